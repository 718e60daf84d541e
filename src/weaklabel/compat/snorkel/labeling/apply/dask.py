"""Appliers that spread a data frame over processes or a Dask scheduler. Votes come back in the rows' order."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.compat.snorkel.labeling.functions import BaseLFApplier
from weaklabel.errors import WeaklabelError, require

__all__ = ["DaskLFApplier", "PandasParallelLFApplier"]


class DaskLFApplier(BaseLFApplier):
    """Applies labelling functions to each partition of a Dask data frame."""

    def apply(self, df: Any, scheduler: Any = "processes", fault_tolerant: bool = False) -> np.ndarray:
        """The (rows, functions) matrix of votes. ``scheduler`` is the name of one of Dask's, or a ``Client``."""
        if not hasattr(df, "to_delayed"):
            raise WeaklabelError(f"df must be a Dask data frame; got {type(df).__name__}. See PandasParallelLFApplier.")
        return self._on_dask(df.to_delayed(), scheduler, fault_tolerant)

    def _on_dask(self, partitions: Iterable[Any], scheduler: Any, fault_tolerant: bool) -> np.ndarray:
        dask = require("dask", "dask")
        tasks = [dask.delayed(self._partition)(rows, number, fault_tolerant) for number, rows in enumerate(partitions)]
        return np.concatenate(dask.compute(*tasks, scheduler=scheduler))

    def _partition(self, rows: pd.DataFrame, number: int, fault_tolerant: bool) -> np.ndarray:
        try:
            return self._apply(rows, fault_tolerant=fault_tolerant)
        except WeaklabelError as error:
            raise WeaklabelError(f"In partition {number}: {error}") from error


class PandasParallelLFApplier(DaskLFApplier):
    """Applies labelling functions to a pandas data frame in parallel. With "processes" it needs no Dask."""

    def apply(  # type: ignore[override]
        self, df: pd.DataFrame, n_parallel: int = 2, scheduler: Any = "processes", fault_tolerant: bool = False
    ) -> np.ndarray:
        """The (rows, functions) matrix of votes, from ``n_parallel`` processes or partitions."""
        if n_parallel < 2:
            raise WeaklabelError(f"n_parallel should be >= 2; got {n_parallel}. For one process, use PandasLFApplier.")
        if scheduler == "processes":
            return self._apply(df, fault_tolerant=fault_tolerant, n_jobs=n_parallel)
        partitions = (df.iloc[rows] for rows in np.array_split(np.arange(len(df)), n_parallel))
        return self._on_dask(partitions, scheduler, fault_tolerant)
