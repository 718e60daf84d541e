"""Labelling functions, and the appliers that give a matrix of their votes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from weaklabel import limits
from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.source_set import SourceSet, apply_sources
from weaklabel.sources.functions import LabelingFunctionSource, ObjectSource, Stage, is_labeling_function
from weaklabel.votes.container import Votes


class LabelingFunction:
    """A named function from a data point to a class number, or -1. ``resources`` are passed to it as keywords."""

    def __init__(
        self,
        name: str,
        f: Callable[..., int],
        resources: Mapping[str, Any] | None = None,
        pre: Sequence[Any] | None = None,
    ) -> None:
        self.name, self._f, self._resources, self._pre = name, f, resources or {}, list(pre or ())

    def __call__(self, x: Any) -> int:
        return self._f(Stage(x).after(self._pre).point, **self._resources)

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.name}, Preprocessors: {self._pre}"


def labeling_function(
    name: str | None = None, resources: Mapping[str, Any] | None = None, pre: Sequence[Any] | None = None
) -> Callable[[Callable[..., int]], LabelingFunction]:
    """Decorate a function to make a ``LabelingFunction``."""
    if callable(name):
        raise WeaklabelError("This decorator is missing parentheses: write @labeling_function().")
    return lambda f: LabelingFunction(name or f.__name__, f, resources, pre)


class ApplierMetadata(NamedTuple):
    faults: dict[str, int]


class BaseLFApplier:
    """What the appliers share. The functions' names must differ."""

    _source = LabelingFunctionSource

    def __init__(self, lfs: Sequence[LabelingFunction]) -> None:
        sources: list[Any] = [self._source(lf) if is_labeling_function(lf) else lf for lf in lfs]
        # An applier is not told the number of classes.
        self._sources = SourceSet(sources, range(limits.MAX_CLASSES))

    def _apply(
        self,
        table: Any,
        progress_bar: bool = False,
        fault_tolerant: bool = False,
        return_meta: bool = False,
        n_jobs: int = 1,  # a script written for Snorkel may count on its functions' side effects
    ) -> Any:
        votes, failures = apply_sources(
            self._sources,
            table,
            n_jobs=n_jobs,
            on_error="abstain" if fault_tolerant else "raise",
            progress=bool(progress_bar),
        )
        assert isinstance(votes, Votes)
        matrix = votes.to_array().astype(np.int64)
        faults = defaultdict(int, {name: len(failed.rows) for name, failed in failures.items()})
        return (matrix, ApplierMetadata(faults)) if return_meta else matrix

    def __repr__(self) -> str:
        return f"{type(self).__name__}, LFs: {list(self._sources.names)}"


class LFApplier(BaseLFApplier):
    """Applies labelling functions to a list of any objects, or to the rows of an array."""

    _source = ObjectSource

    def apply(
        self,
        data_points: Iterable[Any],
        progress_bar: bool = True,
        fault_tolerant: bool = False,
        return_meta: bool = False,
    ) -> Any:
        """The (rows, functions) matrix of votes and, with ``return_meta``, each function's count of ``faults``."""
        return self._apply({"point": list(data_points)}, progress_bar, fault_tolerant, return_meta)


class PandasLFApplier(BaseLFApplier):
    """Applies labelling functions to the rows of a data frame."""

    def apply(self, df: Any, progress_bar: bool = True, fault_tolerant: bool = False, return_meta: bool = False) -> Any:
        """The (rows, functions) matrix of votes and, with ``return_meta``, each function's count of ``faults``."""
        return self._apply(df, progress_bar, fault_tolerant, return_meta)
