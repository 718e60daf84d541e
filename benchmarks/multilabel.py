"""The multi-label model and classifier against gold, by family of sets.

    python -m benchmarks.multilabel DATA [model] [classifier] [constants] [--sets]

F1 is over all cells with gold. The Brier score is 100 times the squared error of their probabilities. The calibration
error is in points, over ten bins. The vote's probability is the share of a cell's votes that are for it.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import weaklabel as wl
from benchmarks.multilabel_tasks import Task, planted, real
from weaklabel.tasks.multilabel.cells import Cells, listing_sources
from weaklabel.tasks.multilabel.estimation import LabelConstants, estimate
from weaklabel.tasks.multilabel.votes import LabelVotes, read_votes

_GOLD_ROWS, _MOST_TEXTS = 100, 4_000
_WITHOUT = {
    "shrinkage": {"shrinkage": 0, "lone_shrinkage": 0},
    "doubt": {"doubt": 0},
    "sharing between labels": {"judge_votes": 1},
    "tastes": {"taste_votes": 1e9},
    "overlap": {"overlap": 0},
    "damping": {"shared_error": 0},
    "missed rows": {"missed": 0.01},
    "trust": {"tolerance": 0},
    "the test of trust": {"tolerance": 2},
}


def f1(proba: np.ndarray, gold: pd.DataFrame) -> float:
    """A tie gets half credit."""
    known = gold.notna().to_numpy()
    found, truth = np.heaviside(np.asarray(proba)[known] - 0.5, 0.5), gold.to_numpy()[known]
    return 200 * (found @ truth) / (found.sum() + truth.sum())


def errors(name: str, proba: np.ndarray, gold: pd.DataFrame) -> dict[str, float]:
    known = gold.notna().to_numpy()
    chance, error = np.asarray(proba)[known], (np.asarray(proba) - gold.to_numpy())[known]
    by_bin = np.bincount(np.minimum(10 * chance, 9).astype(int), error)
    return {f"Brier, {name}": 100 * np.mean(error**2), f"calibration, {name}": 100 * np.abs(by_bin).sum() / len(error)}


def read(task: Task) -> LabelVotes:
    votes = read_votes(task.votes, task.classes, len(task.gold))
    return votes.as_lists(listing_sources(votes))


def vote(task: Task) -> np.ndarray:
    votes, share = read(task), np.zeros(task.gold.shape)
    both = np.ones((len(votes.sources), len(votes.classes), 2))
    share.ravel()[votes.voted_cells[0]] = votes.sums(both * [0, 1]) / votes.sums(both)
    return share


def model(task: Task) -> dict[str, float]:
    """All are scored on the rows that give no gold: 100 do, or a fifth if that is fewer."""
    rows = len(task.gold)
    is_given = np.random.default_rng(0).permutation(rows)[:, None] < np.full(task.gold.shape, min(_GOLD_ROWS, rows / 5))
    ours, corrected = (
        wl.MultiLabelModel(task.classes).fit(task.votes, y, rows=rows).predict_proba(task.votes, rows)
        for y in (None, task.gold.where(is_given))
    )
    methods, gold = {"vote": vote(task), "ours": ours, "with gold": corrected}, task.gold.mask(is_given)
    scores = {f"F1, {name}": f1(proba, gold) for name, proba in methods.items()}
    return scores | {key: value for name, proba in methods.items() for key, value in errors(name, proba, gold).items()}


def classifier(task: Task) -> dict[str, float]:
    """It learns from 70% of the rows. On the others it has only the text, and the label model only the votes."""
    if task.texts is None:
        return {}
    rows = np.random.default_rng(0).permutation(len(task.gold))[:_MOST_TEXTS]
    train, test = map(task.take, np.split(rows, [len(rows) * 7 // 10]))
    fitted = wl.MultiLabelClassifier(task.classes).fit(train.texts, train.votes)
    by_votes, alone = fitted.label_model_.predict_proba(test.votes, len(test.gold)), fitted.predict_proba(test.texts)
    methods = {"votes": by_votes, "classifier": alone, "both": fitted.label_proba(test.texts, test.votes)}
    methods["classifier"] = fitted.predict(test.texts).astype(float)
    tagged = {name: (methods[name] >= 0.5).where(test.gold.notna()).sum().sum() for name in ("votes", "classifier")}
    gold = train.gold.where(np.broadcast_to(np.arange(len(train.gold))[:, None] < _GOLD_ROWS, train.gold.shape))
    taught = wl.MultiLabelClassifier(task.classes).fit(train.texts, train.votes, gold)
    methods["votes with gold"] = taught.label_model_.predict_proba(test.votes, len(test.gold))
    methods["both with gold"] = taught.label_proba(test.texts, test.votes)
    scores = {f"F1, {name}": f1(proba, test.gold) for name, proba in methods.items()}
    scores |= {f"tags per true one, {name}": count / test.gold.sum().sum() for name, count in tagged.items()}
    return scores | errors("classifier", alone, test.gold)


def constants(task: Task) -> dict[str, float]:
    """What F1 and the Brier score gain without each mechanism."""
    votes, scores = read(task), {}
    cells = Cells.of(votes, None)
    for name, changes in ({"": {}} | _WITHOUT).items():
        proba = expit(estimate(cells, LabelConstants(**changes))[0].log_odds(votes))
        scores[name] = np.array([f1(proba, task.gold), errors("", proba, task.gold)["Brier, "]])
    return {
        f"{of}, {name}": (scores[name] - scores[""])[at] for at, of in enumerate(["F1", "Brier"]) for name in _WITHOUT
    }


def tables(tasks: list[Task], parts: list[str], by_set: bool) -> Iterator[str]:
    for part in parts:
        scores = {(task.is_held_out, task.family, task.name): PARTS[part](task) for task in tasks}
        table = pd.DataFrame({key: row for key, row in scores.items() if row}).T.sort_index()
        families = table.rename_axis(["held out", "family", "set"]).groupby(level=[0, 1])
        shown = table if by_set else families.mean().assign(sets=families.size())
        yield f"{part}\n{shown.to_string(float_format='{:.1f}'.format)}\n"


PARTS = {"model": model, "classifier": classifier, "constants": constants}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; the first two by default"
    )
    parser.add_argument("--sets", action="store_true", help="a line for each set")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    for text in tables([*real(given.data), *planted()], given.parts or ["model", "classifier"], given.sets):
        print(text, flush=True)
