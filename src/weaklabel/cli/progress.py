"""Progress bars, on a terminal only."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from weaklabel.hub.sentences import bars_in
from weaklabel.pipeline.partitions import Progress


class _Bars(Progress):
    def __init__(self, display: bars.Progress) -> None:
        self._display = display

    def start(self, stage: str, rows: int | None = None) -> None:
        for task in self._display.task_ids:
            self._display.remove_task(task)
        self._task = self._display.add_task(stage, total=rows)

    def advance(self, rows: int) -> None:
        self._display.advance(self._task, rows)


@contextmanager
def shown_progress(quiet: bool) -> Iterator[Progress]:
    console = Console(stderr=True)
    if quiet or not console.is_terminal:
        with bars_in(bars.Progress(disable=True)):
            yield Progress()
        return
    columns = *bars.Progress.get_default_columns(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as display, bars_in(display):
        yield _Bars(display)
