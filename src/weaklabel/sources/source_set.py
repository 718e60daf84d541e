"""Sources and classes together: a table goes in and votes come out."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.errors import WeaklabelError, WeaklabelWarning, suggestion
from weaklabel.sources.applying import Failures, Job, Part, run_all
from weaklabel.sources.base import Source, check_count, check_name
from weaklabel.sources.cells import check_labels
from weaklabel.sources.functions import FunctionSource, LabelingFunctionSource, is_labeling_function
from weaklabel.sources.llm.calls import spending
from weaklabel.sources.matches import NO_SPANS, matched
from weaklabel.sources.rows import Rows, as_rows, place_of
from weaklabel.sources.rules import Rule
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.fields import pickled, stored
from weaklabel.storage.model_files import Saveable
from weaklabel.votes.classes import check_classes
from weaklabel.votes.container import Votes, check_sources, from_places, with_soft

Progress = bool | Callable[[int], object] | None


@pickled("python_sources")
class PythonSources(tuple[Source, ...]):
    """Sources saved in one pickle, so that those which share a preprocessor or a model still do once loaded."""


class Sources(Saveable):
    """Named sources and their classes, for any task."""

    task: ClassVar[str]

    def __init__(self, sources: Iterable[Any], classes: Iterable[Any]) -> None:
        if not isinstance(sources, Iterable) or isinstance(sources, str):
            raise WeaklabelError(f"sources must be a list of sources; got {sources!r}.")
        listed = [_as_source(item) for item in sources]
        if not listed:
            raise WeaklabelError("There are no sources.")
        self.sources = (PythonSources if any(isinstance(item, FunctionSource) for item in listed) else tuple)(listed)
        self.classes = check_labels(classes)
        check_sources(self.names)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.sources)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the sources are known to read. See also ``reads_any_column``."""
        return tuple(dict.fromkeys(column for item in self.sources for column in item.columns or ()))

    @property
    def reads_any_column(self) -> bool:
        """Whether some source, such as a Python function, does not say which columns it reads."""
        return any(item.columns is None for item in self.sources)

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[Source]:
        return iter(self.sources)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} sources, classes {list(self.classes)}>"

    def only(self, names: Iterable[str]) -> Self:
        """A set of the same kind with just these sources."""
        wanted = list(names)
        if unknown := [name for name in wanted if name not in self.names]:
            raise WeaklabelError(f"There is no source {unknown[0]!r}. {suggestion(unknown[0], self.names)}")
        chosen = self._with([item for item in self.sources if item.name in wanted])
        chosen.origins.update(self.origins)
        return chosen

    def matches(self, name: str, table: Any, column: str | None = None) -> pd.DataFrame:
        """``row, start, end`` of what a rule's keywords, dictionaries and regexes match in the rows that it votes on.

        ``column`` is by default the rule's own. A source that is no rule matches nothing.
        """
        (item,) = self.only([name])
        found = self._matches(item, as_rows(table), column) if isinstance(item, Rule) else NO_SPANS
        return pd.DataFrame(found, columns=["row", "start", "end"])

    def _matches(self, rule: Rule, rows: Rows, column: str | None) -> np.ndarray:
        found = matched(rule.condition, rows, column)
        return found[rule.holds(rows)[found[:, 0]]]

    def _with(self, sources: Iterable[Source]) -> Self:
        return type(self)(sources, self.classes)

    def _parts(
        self, job: Job, rows: Rows, n_jobs: int | None, cache: PathLike | None, progress: Progress
    ) -> tuple[list[Part], dict[str, Failures]]:
        if n_jobs is not None and n_jobs != -1:
            check_count(n_jobs, "n_jobs, unless -1 for all cores,")
        self._check_columns(rows, paths=False)  # one chunk of a file may lack a nested field
        with spending(cache=cache), job.caching(cache) as job, _advancing(progress, len(rows)) as advance:
            parts = list(run_all(job, rows, n_jobs, advance))
        failures = dict[str, Failures]()
        for name, failed in (item for part in parts for item in part.failures.items()):
            failures.setdefault(name, Failures([], failed.first)).rows.extend(failed.rows)
        return parts, failures

    def _check_columns(self, rows: Rows, paths: bool) -> None:
        for column in self.columns if len(rows) else ():
            try:
                place = place_of(column, rows.names)
                if paths and place.path and (problem := place.problem(rows.column(place.column))):
                    raise WeaklabelError(problem)
            except WeaklabelError as error:
                name = next(item.name for item in self.sources if column in (item.columns or ()))
                where = f"{self.origins[name, column]()} ({name!r})" if (name, column) in self.origins else None
                raise WeaklabelError(f"{where or f'Source {name!r}'}: {error}") from None

    @cached_property
    def origins(self) -> dict[tuple[str, str], Callable[[], str]]:
        """Where in its rules file a source names a column. Not saved: by then the file may have changed."""
        return {}


@stored("source_set", "sources classes")
class SourceSet(Sources):
    """Named sources that vote for the same classes."""

    task = "classification"

    def __init__(self, sources: Iterable[Any], classes: Iterable[Any]) -> None:
        super().__init__(sources, classes)
        self.classes = check_classes(self.classes)
        for item in self.sources:
            item.check(self.classes)

    def apply(
        self,
        table: Any,
        *,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: Literal["raise", "abstain"] = "raise",
        progress: Progress = False,
        first_row: int = 0,
    ) -> Votes:
        """The votes on each row of a pandas, Polars or Arrow table, or of a list of texts or dicts, in order.

        ``n_jobs`` is the number of cores, -1 for all. By default all are used once the work is large enough to gain.
        ``cache`` is a file that keeps the votes of functions and models between runs.
        With ``on_error="abstain"`` a row on which a source fails is an abstention, and a warning counts them.
        ``progress`` shows a bar, or is called with each number of rows done. Messages count rows from ``first_row``.
        """
        rows = as_rows(table)
        self._check_columns(rows, paths=True)
        votes, failures = self.votes_and_failures(
            rows, n_jobs=n_jobs, cache=cache, on_error=on_error, progress=progress, first_row=first_row
        )
        warn_of(failures, len(rows))
        return votes

    def votes_and_failures(
        self,
        table: Any,
        *,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: str = "raise",
        progress: Progress = False,
        first_row: int = 0,
    ) -> tuple[Votes, dict[str, Failures]]:
        """``apply`` for a caller that reports failed rows itself, and may pass one chunk of a file at a time."""
        rows, width = as_rows(table), len(self.sources) * len(self.classes)
        job = Job(dict(enumerate(self.sources)), self.classes, width, keeps_going(on_error), first_row)
        parts, failures = self._parts(job, rows, n_jobs, cache, progress)
        keys, soft = [np.empty(0, np.int64), *(part.keys for part in parts)], [s for part in parts for s in part.soft]
        votes = from_places(np.concatenate(keys), len(rows), self.classes, self.names)
        if soft:
            places, shares = zip(*soft, strict=True)
            votes = with_soft(votes, np.concatenate(places), sparse.csr_array(sparse.vstack(shares, "csr")))
        return votes, failures


def keeps_going(on_error: str) -> bool:
    if on_error not in ("raise", "abstain"):
        raise WeaklabelError(f"on_error must be 'raise' or 'abstain'; got {on_error!r}.")
    return on_error == "abstain"


def warn_of(failures: dict[str, Failures], rows: int) -> None:
    for name, failed in failures.items():
        warnings.warn(
            f"Source {name!r} failed on {len(failed.rows):,} of {rows:,} rows and abstains there. "
            f"The first was row {failed.rows[0]}: {failed.first}",
            WeaklabelWarning,
            stacklevel=3,
        )


def _as_source(item: Any) -> Source:
    if is_labeling_function(item):
        return LabelingFunctionSource(item)
    if not isinstance(item, Source):
        remedy = "Decorate it with @weaklabel.source." if callable(item) else "See source, Rule and ClassifierSource."
        raise WeaklabelError(f"{getattr(item, '__name__', item)!r} is not a source. {remedy}")
    check_name(getattr(item, "name", None))
    return item


@contextmanager
def _advancing(progress: Progress, rows: int) -> Iterator[Callable[[int], object]]:
    if callable(progress) or not progress:
        yield progress or (lambda _: None)
        return
    from rich.console import Console
    from rich.progress import Progress as Bars

    console = Console(stderr=True)
    with Bars(console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter)) as bars:
        yield partial(bars.advance, bars.add_task("Applying sources", total=rows))
