"""Sources, classes and a task together: a table goes in and votes come out."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError, WeaklabelWarning, printable, suggestion
from weaklabel.sources.applying import Failures, run_all
from weaklabel.sources.base import Source, check_count, check_name, class_code
from weaklabel.sources.functions import FunctionSource, LabelingFunctionSource, is_labeling_function
from weaklabel.sources.llm.calls import spending
from weaklabel.sources.matches import NO_SPANS
from weaklabel.sources.regions import NamedSubset, named_subsets
from weaklabel.sources.rows import Rows, as_rows, place_of
from weaklabel.sources.rules import Rule
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.fields import pickled, stored
from weaklabel.storage.model_files import Saveable
from weaklabel.tasks import DEFAULT_TASK, task_named
from weaklabel.tasks.base import Task
from weaklabel.votes.classes import ABSTAIN, Classes, ClassName
from weaklabel.votes.container import check_sources
from weaklabel.votes.knowledge import StatedBalance
from weaklabel.votes.long import TaskVotes

OnError = Literal["raise", "abstain"]
ShowProgress = bool | Callable[[int], object] | None


@pickled("python_sources")
class PythonSources(tuple[Source, ...]):
    """Sources saved in one pickle, so that those which share a preprocessor or a model still do once loaded."""


@stored("source_set", "sources classes task column class_balance ordered catch_all subsets descriptions")
class SourceSet(Saveable):
    """Named sources that vote on the same classes. It is what a rules file holds.

    Parameters
    ----------
    sources : iterable of Source
        Rules, decorated functions, models, prompts and columns of votes. Snorkel's labelling functions work too.
    classes : list of str or int
        The names of the classes.
    task : {"classification", "multilabel", "tagging"}, default="classification"
        Whether a row gets one class, any number of labels, or labelled spans of its text.
    column : str, optional
        For tagging, the column that holds the text. By default it is the one that the first rule searches.
    class_balance : dict or list, optional
        The share of the rows that you expect in each class. Enough gold overrules it.
    ordered : bool, default=False
        Whether the classes are the steps of a scale, such as ratings, in the order given.
    catch_all : str or int, optional
        The class for whatever fits no other, which therefore needs no source of its own.
    subsets : dict, optional
        Groups of rows in which a source may be more or less accurate than elsewhere. Each name maps to a condition,
        with the keys of a `Rule`, as in ``{"short": {"measure": "words", "below": 5}}``.
    descriptions : dict, optional
        A sentence, or a list of them, on what some classes mean. The commands ``label`` and ``workbench`` make a source
        of them, which compares them with each row's text. In Python, use a `SimilaritySource`.

    Attributes
    ----------
    names : tuple of str
        The names of the sources, in order.
    columns : tuple of str
        The columns that the sources are known to read. A Python function need not say which it reads.

    See Also
    --------
    load_rules : Read a source set from a file.

    Examples
    --------
    >>> import weaklabel as wl
    >>> offer = wl.Rule("offer", "spam", keywords=["free"])
    >>> song = wl.Rule("song", "ham", keywords=["song"])
    >>> sources = wl.SourceSet([offer, song], classes=["ham", "spam"])
    >>> sources.apply(["Free gift cards", "I love this song"]).to_frame()
      offer song
    0  spam  NaN
    1   NaN  ham
    """

    def __init__(
        self,
        sources: Iterable[Source],
        classes: Iterable[ClassName],
        *,
        task: str = DEFAULT_TASK,
        column: str | None = None,
        class_balance: StatedBalance | None = None,
        ordered: bool = False,
        catch_all: ClassName | None = None,
        subsets: Mapping[str, Mapping[str, Any]] | Sequence[NamedSubset] | None = None,
        descriptions: Mapping[ClassName, str | Sequence[str]] | None = None,
    ) -> None:
        if not isinstance(sources, Iterable) or isinstance(sources, str):
            raise WeaklabelError(f"sources must be a list of sources; got {sources!r}.")
        kind = task_named(task)
        unbound = kind(kind.check_classes(classes), column)
        settings = {"class_balance": class_balance, "ordered": ordered, "catch_all": catch_all}
        unbound.check_options({"column": column, "subsets": subsets or None, "descriptions": descriptions, **settings})
        located, listed = unbound.for_sources([_as_source(item) for item in sources])
        has_functions = any(isinstance(source, FunctionSource) for source in listed)
        self.sources = PythonSources(listed) if has_functions else tuple(listed)
        self.classes, self.task, self.column = located.classes, located.name, located.column
        self.class_balance, self.ordered = located.check_balance(class_balance), ordered
        self.catch_all = None if catch_all is None else class_named(catch_all, self.classes, "catch_all")
        self.subsets, self.descriptions = named_subsets(subsets), _checked_descriptions(descriptions, self.classes)
        check_sources(self.names)
        self._bound  # noqa: B018  Refuses a source that does not fit the task or the classes.

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(source.name for source in self.sources)

    @property
    def columns(self) -> tuple[str, ...]:
        read = [column for source in self.sources for column in source.columns or ()]
        return tuple(dict.fromkeys(read if self.column is None else [self.column, *read]))

    def apply(
        self,
        table: Any,
        *,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: OnError = "raise",
        progress: ShowProgress = False,
        first_row: int = 0,
        return_seen_by: bool = False,
    ) -> Any:
        """Get every source's vote on every row of a table.

        Parameters
        ----------
        table : table
            A pandas, Polars, Arrow or Hugging Face table, a dict of columns, or a list of dicts or texts.
        n_jobs : int, optional
            The number of cores, or -1 for all. By default all are used once the work is large enough to gain.
        cache : path, optional
            A file that keeps the votes of functions and models, and the replies to prompts, between runs.
        on_error : {"raise", "abstain"}, default="raise"
            What to do where a source fails on a row. With "abstain", a warning counts those rows.
        progress : bool or callable, default=False
            True shows a bar. A function is called with each number of rows that are done.
        first_row : int, default=0
            The number by which messages call the table's first row.
        return_seen_by : bool, default=False
            Whether to return also, for each row, the sources whose silence there means that nothing is present.

        Returns
        -------
        votes : Votes or DataFrame
            For classification, `Votes`. For multi-label, a frame of ``row``, ``source``, ``label`` and ``present``.
            For tagging, a frame of ``row``, ``source``, ``start``, ``end`` and ``label``.
        seen_by : list of tuple of str, or None
            Only with ``return_seen_by``. It is None if no source is of that kind.

        Examples
        --------
        >>> import weaklabel as wl
        >>> cities = wl.Rule("cities", "place", keywords=["Oslo", "Bergen"])
        >>> wl.SourceSet([cities], ["place"], task="tagging").apply(["From Oslo to Bergen"])
           row  source  start  end  label
        0    0  cities      5    9  place
        1    0  cities     13   19  place
        """
        rows = as_rows(table)
        _check_columns(self, rows, with_paths=True)
        votes, failures = apply_sources(
            self, rows, n_jobs=n_jobs, cache=cache, on_error=on_error, progress=progress, first_row=first_row
        )
        _warn_of(failures, len(rows))
        plain = self._task.plain_votes(votes)
        return (plain, getattr(votes, "seen_by", None)) if return_seen_by else plain

    def only(self, names: Iterable[str]) -> "SourceSet":
        """Make a set with some of the sources, and the same classes and settings.

        Parameters
        ----------
        names : iterable of str
            The sources to keep.

        Returns
        -------
        SourceSet

        Examples
        --------
        >>> import weaklabel as wl
        >>> sources = wl.SourceSet([wl.VoteColumn("ann"), wl.VoteColumn("bo")], ["no", "yes"])
        >>> sources.only(["bo"]).names
        ('bo',)
        """
        wanted = list(names)
        for name in wanted:
            if name not in self.names:
                raise WeaklabelError(f"There is no source {name!r}. {suggestion(name, self.names)}")
        return with_sources(self, [source for source in self.sources if source.name in wanted])

    def __len__(self) -> int:
        return len(self.sources)

    def __bool__(self) -> bool:
        return True  # a set without sources still names the classes

    def __iter__(self) -> Iterator[Source]:
        return iter(self.sources)

    def __repr__(self) -> str:
        return f"<SourceSet for {self.task}: {len(self):,} sources, classes {list(self.classes)}>"

    def _repr_html_(self) -> str:
        lines = {printable(source.name): source._summary() for source in self.sources}
        table = pd.DataFrame.from_dict(lines, "index").map(printable, na_action="ignore").dropna(axis=1, how="all")
        title = f"{self.task}: {', '.join(map(printable, self.classes))}"
        return table.rename_axis(columns=title).to_html(na_rep="", border=0, max_rows=60)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_bound", "_task")}

    @cached_property
    def _task(self) -> Task:
        return task_named(self.task)(self.classes, self.column)

    @cached_property
    def _bound(self) -> list[Source]:
        return list(map(self._task.bind, self.sources))

    @cached_property
    def _origins(self) -> dict[tuple[str, str], Callable[[], str]]:
        """Where in its rules file a source names a column. It is not saved, since the file may change."""
        return {}


def with_sources(like: SourceSet, sources: Iterable[Source]) -> SourceSet:
    """A set with the classes and settings of another, and these sources."""
    settings = {name: getattr(like, name) for name in ("task", "column", "class_balance", "ordered", "catch_all")}
    changed = SourceSet(sources, like.classes, subsets=like.subsets, descriptions=like.descriptions, **settings)
    changed._origins.update(like._origins)
    return changed


def stated_accuracy(sources: Iterable[Source]) -> dict[str, float]:
    """The accuracies that the user expects, by source."""
    stated: dict[str, object] = {source.name: source.accuracy for source in sources}
    return {name: float(share) for name, share in stated.items() if isinstance(share, Real)}


def apply_sources(
    sources: SourceSet,
    table: Any,
    *,
    n_jobs: int | None = None,
    cache: PathLike | None = None,
    on_error: str = "raise",
    progress: ShowProgress = False,
    first_row: int = 0,
) -> tuple[TaskVotes, dict[str, Failures]]:
    """``SourceSet.apply`` for a caller that reports failed rows itself, and may pass one chunk of a file at a time."""
    if n_jobs is not None and n_jobs != -1:
        check_count(n_jobs, "n_jobs, unless -1 for all cores,")
    if on_error not in ("raise", "abstain"):
        raise WeaklabelError(f"on_error must be 'raise' or 'abstain'; got {on_error!r}.")
    rows, task = as_rows(table), sources._task
    _check_columns(sources, rows, with_paths=False)  # one chunk of a file may lack a nested field
    job = task.job(sources._bound, on_error == "abstain", first_row)
    with spending(cache=cache), job.caching(cache) as job, _advancing(progress, len(rows)) as advance:
        parts = list(run_all(job, rows, n_jobs, advance))
    failures = dict[str, Failures]()
    for part in parts:
        for name, failed in part.failures.items():
            failures.setdefault(name, Failures([], failed.first)).rows.extend(failed.rows)
    votes = task.collect(parts, sources._bound, len(rows))
    stated = stated_accuracy(sources), sources.class_balance, sources.ordered, sources.catch_all
    return task.with_knowledge(votes, *stated), failures


def rule_matches(sources: SourceSet, name: str, table: Any, column: str | None = None) -> pd.DataFrame:
    """``row, start, end`` of what a rule's keywords, dictionaries and regexes match in the rows that it votes on.

    ``column`` is by default the rule's own. A source that is no rule matches nothing.
    """
    (source,) = sources.only([name])
    found: np.ndarray = sources._task.matches(source, as_rows(table), column) if isinstance(source, Rule) else NO_SPANS
    return pd.DataFrame(found, columns=["row", "start", "end"])


def _check_columns(sources: SourceSet, rows: Rows, with_paths: bool) -> None:
    for column in sources.columns if len(rows) else ():
        try:
            place = place_of(column, rows.names)
            problem = place.problem(rows.column(place.column)) if with_paths and place.path else None
        except WeaklabelError as error:
            problem = str(error)
        if problem and column == sources.column:
            raise WeaklabelError(f"{problem} To tag another, put column = at the top of the rules file.")
        if problem:
            name = next(source.name for source in sources if column in (source.columns or ()))
            origin = sources._origins.get((name, column))
            where = f"{origin()} ({name!r})" if origin else f"Source {name!r}"
            raise WeaklabelError(f"{where}: {problem}")


def _warn_of(failures: dict[str, Failures], rows: int) -> None:
    for name, failed in failures.items():
        warnings.warn(
            f"Source {name!r} failed on {len(failed.rows):,} of {rows:,} rows and abstains there. "
            f"The first was row {failed.rows[0]}: {failed.first}",
            WeaklabelWarning,
            stacklevel=3,
        )


def _checked_descriptions(given: Mapping[ClassName, Any] | None, classes: Classes) -> dict[ClassName, list[str]] | None:
    checked = {}
    for label, value in (given or {}).items():
        texts = list(value) if isinstance(value, list | tuple) else [value]
        if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
            raise WeaklabelError(f"The description of {label!r} is a text, or a list of texts, and none may be blank.")
        checked[class_named(label, classes, "descriptions")] = texts
    return checked or None


def class_named(name: ClassName, classes: Classes, setting: str) -> ClassName:
    position = class_code(name, classes, setting)
    if position == ABSTAIN:
        raise WeaklabelError(f"{setting}: {name!r} is not a class. {suggestion(name, classes)}")
    return classes[position]


def _as_source(item: Any) -> Source:
    if is_labeling_function(item):
        return LabelingFunctionSource(item)
    if not isinstance(item, Source):
        remedy = "Decorate it with @weaklabel.source." if callable(item) else "See source, Rule and ClassifierSource."
        raise WeaklabelError(f"{getattr(item, '__name__', item)!r} is not a source. {remedy}")
    check_name(getattr(item, "name", None))
    return item


@contextmanager
def _advancing(progress: ShowProgress, rows: int) -> Iterator[Callable[[int], object]]:
    if callable(progress) or not progress:
        yield progress or (lambda _: None)
        return
    from rich.console import Console
    from rich.progress import Progress as Bars

    console = Console(stderr=True)
    with Bars(console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter)) as bars:
        yield partial(bars.advance, bars.add_task("Applying sources", total=rows))
