"""How often ``to_sklearn`` agrees with the pipeline on new rows.

python -m benchmarks.export DATA SET [SET ...]
"""

import argparse
import pickle
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.datasets import Dataset, load

_TRAIN, _TEST, _GOLD, _MISSING = 2_000, 2_000, 200, 0.1
_NO_FEATURE = "^(?!lf_|p_|split$|gold$)"


def pipelines(dataset: Dataset) -> Iterator[tuple[str, Any, pd.DataFrame]]:
    """Each variant's name and pipeline, and rows that it has not seen."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(dataset.table))[: _TRAIN + _TEST]
    train, test = np.array_split(rows, 2)
    every = dataset.table.filter(regex=_NO_FEATURE)
    plain, votes, classes = every[["text"]] if "text" in every else every, dataset.votes[train], dataset.class_names
    gold = np.array([*classes, None], object)[np.where(np.arange(len(train)) < _GOLD, dataset.gold[train], -1)]

    def fitted(table: pd.DataFrame, y: Any = None, **options: Any) -> tuple[Any, pd.DataFrame]:
        pipeline = wl.Pipeline(feature_columns=list(table), classifier=wl.SocraticClassifier(classes, **options))
        return pipeline.fit(table.iloc[train], y, votes=votes), table.iloc[test]

    yield "default", *fitted(plain)
    yield "every column, gaps, gold, F1", *fitted(every.mask(rng.random(every.shape) < _MISSING), gold, metric="f1")


def agreement(pipeline: Any, table: pd.DataFrame) -> str:
    exported = pickle.loads(pickle.dumps(pipeline.to_sklearn()))
    ours = pd.DataFrame(pipeline.predict_proba(table), columns=pipeline.classes_)[exported.classes_]
    gap = np.abs(exported.predict_proba(table) - ours.to_numpy()).max()
    return f"{np.mean(exported.predict(table) == pipeline.predict(table)):.2%} ({gap:.0e})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of data sets, in our layout or WRENCH's")
    parser.add_argument("sets", nargs="+", help="folders within it")
    options = parser.parse_args()
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    print("The share of equal labels, and the largest gap between probabilities")
    for dataset in (load(options.data / name) for name in options.sets):
        cells = (f"{variant} {agreement(pipeline, table)}" for variant, pipeline, table in pipelines(dataset))
        print(f"{dataset.name}: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
