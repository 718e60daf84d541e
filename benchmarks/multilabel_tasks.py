"""Multi-label tasks to measure on: real ones, ones derived from other tasks' data, and planted ones."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import Dataset, suite

MOST_ROWS = 6_000


@dataclass
class Task:
    name: str
    family: str
    votes: pd.DataFrame  # row, source, label, present
    gold: pd.DataFrame  # rows by labels: 1, 0 or NaN
    texts: pd.Series | None = None
    is_held_out: bool = False

    @property
    def classes(self) -> list:
        return list(self.gold.columns)

    def take(self, rows: np.ndarray) -> "Task":
        position = self.votes["row"].map(pd.Series(range(len(rows)), rows))
        votes = self.votes.assign(row=position).dropna(subset="row").astype({"row": int})
        texts = None if self.texts is None else self.texts.iloc[rows].reset_index(drop=True)
        return replace(self, votes=votes, gold=self.gold.iloc[rows].reset_index(drop=True), texts=texts)


def vote_table(row: object, source: object, label: object, present: object = True) -> pd.DataFrame:
    votes = pd.DataFrame({"row": row, "source": source, "label": label, "present": present})
    return votes.astype({"source": str}).drop_duplicates(ignore_index=True).astype({"source": "category"})


def marked(lists: object, classes: list) -> pd.DataFrame:
    return pd.DataFrame([[label in set(labels) for label in classes] for labels in lists], columns=classes, dtype=float)


def name_rules(texts: pd.Series, classes: list[str]) -> pd.DataFrame:
    """Each word of a label's name votes for that label."""
    found = [
        (row, f"{label}:{word}", label)
        for label in classes
        for word in label.split("_")
        if len(word) > 2
        for row in np.flatnonzero(texts.str.contains(rf"\b{re.escape(word)}", case=False))
    ]
    return vote_table(*zip(*found, strict=True))


def given(folder: Path) -> Task:
    """A multi-label set as it is; or a tagging set, where a row's labels are the types of its spans."""
    table, meta = pd.read_parquet(folder / "data.parquet")[:MOST_ROWS], json.loads((folder / "meta.json").read_text())
    classes, texts = meta["classes"], table["text"]
    if "votes" not in table:
        return Task(folder.name, "rules", name_rules(texts, classes), marked(table["gold"], classes), texts)
    votes = pd.DataFrame([{"row": row, **vote} for row, cast in enumerate(table["votes"]) for vote in cast])
    votes = vote_table(votes["row"], votes["source"], votes["label"], votes.get("present", True))
    if meta["task"] == "tagging":
        gold = marked([[span["label"] for span in spans] for spans in table["gold"]], classes)
        return Task(folder.name, "span types", votes, gold, texts)
    gold = marked(table["gold"], classes)
    gold = gold.where(marked(table["judged"], classes) > 0) if "judged" in table else gold
    return Task(folder.name, "multi-label", votes, gold, texts if texts.str.contains(" ").all() else None)


def derived(dataset: Dataset, family: str) -> Task:
    """Of two classes, the second is the one label. With more, each class is a label and a vote is only for it.

    Rules' rows are then joined in ones, twos and threes, so that a row has several labels.
    """
    rng, k = np.random.default_rng(0), len(dataset.classes)
    kept = rng.permutation(np.flatnonzero(dataset.gold >= 0))[:MOST_ROWS]
    cast, is_joined = dataset.votes[kept], family == "rules" and k > 2
    joined = np.repeat(np.arange(len(kept)), rng.choice([1, 1, 2, 3], len(kept)) if is_joined else 1)[: len(kept)]
    row, source = np.nonzero(cast >= 0)
    vote, gold = cast[row, source], np.zeros((joined[-1] + 1, k))
    gold[joined, dataset.gold[kept]] = 1
    is_text = "text" in dataset.table and "entity1" not in dataset.table
    texts = dataset.table["text"].iloc[kept].fillna("").groupby(joined).agg(" ".join) if is_text else None
    if k == 2:
        votes, name = vote_table(row, source, 1, vote == 1), f"{family}, one label"
        return Task(dataset.name, name, votes, pd.DataFrame({1: gold[:, 1]}), texts)
    return Task(dataset.name, family, vote_table(joined[row], source, vote), pd.DataFrame(gold), texts)


def real(data: Path) -> Iterator[Task]:
    """The constants were chosen without the tagging sets, and without those in ``wider`` that have no twin outside."""
    tasks = {meta.parent.name: given(meta.parent) for meta in sorted(data.glob("tasks/*/meta.json"))}
    held_out = {folder.name for folder in data.glob("wider/*")} - set(tasks)
    for task in tasks.values():
        if (task.gold == 0).any(axis=None):
            yield replace(task, is_held_out=task.family == "span types")
    for family in ("rules", "panels"):
        for dataset in suite(data, family):
            yield (task := replace(derived(dataset, family), is_held_out=dataset.name in held_out))
            if task.family == "rules, one label":
                only = task.votes[task.votes["present"]]
                yield replace(task, family="rules for, one label", votes=vote_table(only["row"], only["source"], 1))


def planted_rules(rows: int, labels: int, each: int, worst: float = 0.6, seed: int = 0) -> Task:
    """Independent rules that only vote for a label, with precisions from ``worst`` up, on labels of 1 to 30%."""
    rng = np.random.default_rng(seed)
    prevalence = np.exp(rng.uniform(np.log(0.01), np.log(0.3), labels))
    gold, parts = rng.random((rows, labels)) < prevalence, []
    for label, share in enumerate(prevalence):
        for rule, (recall, precision) in enumerate(rng.uniform([0.15, worst], [0.6, 0.98], (each, 2))):
            false_alarms = recall * share * (1 / precision - 1) / (1 - share)
            fired = np.flatnonzero(rng.random(rows) < np.where(gold[:, label], recall, false_alarms))
            parts.append(pd.DataFrame({"row": fired, "source": f"rule {label}.{rule}", "label": label}))
    votes = vote_table(*(column for _, column in pd.concat(parts, ignore_index=True).items()))
    return Task(f"{each} rules a label, precision from {worst}", "planted rules", votes, pd.DataFrame(gold * 1.0))


def planted_crowd(rows: int, labels: int, workers: int, each: int, seed: int = 0) -> Task:
    """Labels of 2 to 30%, judged by workers."""
    rng = np.random.default_rng(seed)
    gold = rng.random((rows, labels)) < np.exp(rng.uniform(np.log(0.02), np.log(0.3), labels))
    votes = judgements(gold, workers, each, rng)
    return Task(f"{each} of {workers} workers", "planted crowd", votes, pd.DataFrame(gold * 1.0))


def with_judges(task: Task, workers: int, each: int, rows: int) -> Task:
    """The task's sources, and workers on its first rows."""
    judged = judgements(task.gold.to_numpy(bool)[:rows], workers, each, np.random.default_rng(0))
    votes = vote_table(*(column for _, column in pd.concat([task.votes, judged]).items()))
    return Task(f"rules, and {each} of {workers} workers on {rows} rows", "planted mix", votes, task.gold)


def judgements(gold: np.ndarray, workers: int, each: int, rng: np.random.Generator) -> pd.DataFrame:
    """``each`` workers judge every label of a row. A worker is equally good on all labels, and every fifth guesses."""
    hits, false_alarms = rng.uniform([0.5, 0.005], [0.95, 0.08], (workers, 2)).T
    hits[4::5] = false_alarms[4::5] = 0.3
    worker = np.array([rng.choice(workers, each, replace=False) for _ in gold])[..., None]
    chance = np.where(gold[:, None], hits[worker], false_alarms[worker])
    row, turn, label = np.indices(chance.shape).reshape(3, -1)
    return vote_table(row, worker[row, turn, 0], label, (rng.random(chance.shape) < chance).ravel())


def planted() -> Iterator[Task]:
    yield from (planted_rules(5_000, 20, each, worst) for each in (1, 2, 3, 6) for worst in (0.2, 0.6))
    for workers, each in ((5, 5), (30, 3), (500, 5)):
        yield (task := planted_crowd(1_000, 20, workers, each))
        yield replace(task, name=f"{task.name}, ticks alone", votes=task.votes[task.votes["present"]])
    rules = planted_rules(3_000, 20, 2, 0.2)
    for workers, each, rows in ((1, 1, 3_000), (2, 2, 3_000), (20, 3, 300)):
        yield with_judges(rules, workers, each, rows)
