"""What the terminal shows while a command runs: progress as it goes, and warnings at the end."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rich import progress as bars
from rich.console import Console

from weaklabel.cli.options import split_names
from weaklabel.errors import WeaklabelWarning
from weaklabel.hub.sentences import bars_in
from weaklabel.interchange.crowd.exports import export_of
from weaklabel.pipeline.plans import Run
from weaklabel.pipeline.voting import SourceOptions
from weaklabel.sources.llm.calls import Account, spending
from weaklabel.tables.partitions import Progress


class _Bars(Progress):
    def __init__(self, display: bars.Progress) -> None:
        self._display = display

    def start(self, stage: str, rows: int | None = None) -> None:
        for task in self._display.task_ids:
            self._display.remove_task(task)
        self._stage, self._task = stage, self._display.add_task(stage, total=rows)

    def advance(self, rows: int) -> None:
        self._display.advance(self._task, rows)

    def note(self, remark: object) -> None:
        self._display.update(self._task, description=f"{self._stage} ({remark})")


@contextmanager
def shown_progress(quiet: bool) -> Iterator[Progress]:
    """Bars, on a terminal only."""
    console = Console(stderr=True)
    if quiet or not console.is_terminal:
        with bars_in(bars.Progress(disable=True)):
            yield Progress()
        return
    columns = *bars.Progress.get_default_columns(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as display, bars_in(display):
        yield _Bars(display)


@contextmanager
def shown_spending(max_calls: int | None, cache: Path | None, quiet: bool) -> Iterator[Account]:
    """One account for a command's prompts, whose total is told however the command ends."""
    with spending(max_calls, cache) as account:
        try:
            yield account
        finally:
            if account.servers and not quiet:
                with suppress(OSError):
                    print(f"Prompts: {account}.", file=sys.stderr)


@contextmanager
def run_of(given: Mapping[str, Any], outputs: Mapping[str, Path | None]) -> Iterator[Run]:
    """The run that a command's arguments describe, by their names. Its progress shows within the block."""
    export = export_of(split_names(given["triples"]), given["tool"], given["repeats"] and given["repeats"].value)
    abstain, quiet = split_names(given["abstain"]) or (), given.get("quiet", False)
    how = SourceOptions(given["n_jobs"], given["cache"], given["on_error"].value, abstain, given.get("max_calls"))
    files = {name: given[name] for name in ("data", "out", "encoding", "sheet", "prefix", "scheduler") if name in given}
    with shown_spending(how.max_calls, given["cache"], quiet) as account, shown_progress(quiet) as progress:
        account.on_change = progress.note
        choices = {name: given[name].value for name in ("to", "quotes") if given.get(name)}
        yield Run(**files, **choices, outputs=outputs, export=export, source_options=how, progress=progress)


@contextmanager
def warnings_last() -> Iterator[None]:
    """Show our warnings once each, after the block's summary, or before its error, as they may say why."""
    show, held = warnings.showwarning, dict[str, tuple[Any, ...]]()

    def hold(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if issubclass(category, WeaklabelWarning):
            held.setdefault(str(message), (category, *place))
        else:
            show(message, category, *place)

    try:
        with warnings.catch_warnings(action="always", category=WeaklabelWarning):
            warnings.showwarning = hold  # type: ignore[assignment]
            yield
    finally:
        for message, more in held.items():
            show(message, *more)
