"""Read a folder of data sets, and score probabilities against their gold.

Two layouts are read. Ours is ``meta.json`` (classes, metric, suites) beside ``data.parquet`` (split, gold, a
``lf_*`` column per source). WRENCH's is ``label.json`` beside ``train.json``, ``valid.json`` and ``test.json``.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

_SKEWED = 0.35  # WRENCH's files name no metric; it scores its skewed two-class sets by F1


@dataclass
class Dataset:
    name: str
    table: pd.DataFrame
    class_names: list[str]
    metric: str
    suites: list[str]

    @property
    def votes(self) -> np.ndarray:
        return self.table.filter(regex="^lf_").to_numpy(np.int64)

    @property
    def gold(self) -> np.ndarray:
        return self.table["gold"].to_numpy(np.int64)

    @property
    def classes(self) -> list[int]:
        return list(range(len(self.class_names)))

    def rows(self, split: str) -> np.ndarray:
        return (self.table["split"] == split).to_numpy(bool)


def load(folder: Path) -> Dataset:
    if not (folder / "meta.json").exists():
        return _load_wrench(folder)
    meta = _json(folder / "meta.json")
    return Dataset(
        folder.name, pd.read_parquet(folder / "data.parquet"), meta["classes"], meta["metric"], meta["suites"]
    )


def suite(data: Path, name: str, only: Sequence[str] = ()) -> Iterator[Dataset]:
    """The data sets under ``data`` that belong to a suite: rules, panels or end-to-end."""
    for folder in sorted({file.parent for pattern in ("meta.json", "label.json") for file in data.rglob(pattern)}):
        meta = folder / "meta.json"
        if meta.exists() and name not in _json(meta).get("suites", ()):
            continue
        if (not only or folder.name in only) and name in (dataset := load(folder)).suites:
            yield dataset


def _load_wrench(folder: Path) -> Dataset:
    rows = [
        {"split": split, "gold": item["label"], "text": item["data"].get("text")}
        | {f"lf_{source:03}": vote for source, vote in enumerate(item["weak_labels"])}
        for split in ("train", "valid", "test")
        if (folder / f"{split}.json").exists()
        for item in _json(folder / f"{split}.json").values()
    ]
    table = pd.DataFrame(rows).fillna({"gold": -1})
    names = [name for _, name in sorted((int(code), name) for code, name in _json(folder / "label.json").items())]
    skewed = len(names) == 2 and table.loc[table["gold"] >= 0, "gold"].mean() < _SKEWED
    suites = ["rules", "end-to-end"] if table["text"].notna().all() else ["rules"]
    return Dataset(folder.name, table, names, "f1" if skewed else "accuracy", suites)


def _json(path: Path) -> dict:
    return json.loads(path.read_text(encoding="utf-8"))


def score(proba: np.ndarray, gold: np.ndarray, metric: str) -> float:
    """Accuracy, or F1 of class 1, in points, over the rows with gold. Tied classes share the credit."""
    known = gold >= 0
    leading = np.isclose(proba[known], proba[known].max(axis=1, keepdims=True), rtol=0, atol=1e-9)
    confusion = np.eye(proba.shape[1])[gold[known]].T @ (leading / leading.sum(axis=1, keepdims=True))
    if metric == "accuracy":
        return float(100 * np.trace(confusion) / known.sum())
    return float(200 * confusion[1, 1] / (confusion[1].sum() + confusion[:, 1].sum()))
