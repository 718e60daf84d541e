"""Score predicted labels against gold, on the cells that the gold knows."""

from typing import Any

import numpy as np
import pandas as pd

from weaklabel.tasks.multilabel.votes import LabelVotes, read_gold


def label_scores(y: Any, predicted: pd.DataFrame) -> pd.DataFrame:
    """By label: ``judged`` rows, the ``gold``, ``found`` and ``right`` ones among them, precision, recall and F1.

    ``predicted`` is rows by labels: booleans, or probabilities that count from one half.
    """
    gold, found = read_gold(y, tuple(predicted.columns), len(predicted)), predicted.to_numpy(float) >= 0.5
    cells = {"judged": gold >= 0, "gold": gold == 1, "found": found & (gold >= 0), "right": found & (gold == 1)}
    counts = {name: marked.sum(axis=0) for name, marked in cells.items()}
    return _with_rates(pd.DataFrame(counts, pd.Index(predicted.columns, name="label")))


def overall_scores(y: Any, predicted: pd.DataFrame) -> dict[str, float]:
    """``precision``, ``recall`` and ``f1`` over all cells, and ``macro_f1``, the mean of the labels' own."""
    labels = label_scores(y, predicted)
    total = _with_rates(labels[["gold", "found", "right"]].sum().to_frame().T).iloc[0]
    return {name: float(total[name]) for name in ("precision", "recall", "f1")} | {"macro_f1": float(labels.f1.mean())}


def source_totals(votes: LabelVotes, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of votes and of right ones, each as ``[source, label, against or for]``.

    ``present`` is rows by labels: probabilities, or gold with -1 in the cells to leave out.
    """
    shape, known = (len(votes.sources), len(votes.classes), 2), present >= 0
    place, listed = np.ravel_multi_index((votes.source, votes.label, votes.present), shape), votes.listed.T * 1.0

    def total(values: np.ndarray) -> np.ndarray:
        amounts = values[votes.row, votes.label].astype(float)
        sums = np.bincount(place, amounts, np.prod(shape)).reshape(shape).astype(float)
        if votes.listed.nnz:
            named = np.bincount(place // 2, amounts * votes.in_list, sums.size // 2).reshape(shape[:2])
            sums[..., 0] += listed @ values - named
        return sums

    cast, on_present = total(known), total(present * known)
    return cast, np.stack([cast[..., 0] - on_present[..., 0], on_present[..., 1]], axis=-1)


def _with_rates(counts: pd.DataFrame) -> pd.DataFrame:
    gold, found, right = counts["gold"], counts["found"], counts["right"]
    return counts.assign(precision=right / found, recall=right / gold, f1=2 * right / (gold + found))
