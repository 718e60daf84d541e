"""Algorithm 1's loop: add subsets one at a time, retrain, and keep the best round."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from weaklabel.end_models.base import NoiseAwareModel
from weaklabel.socratic.augment import Augmentation

_STANDARD_ERRORS = 3.0  # high, as the features were picked from many
_LEAST_GAIN = 0.001


@dataclass(frozen=True)
class Round:
    """The result of using the first ``subsets`` features of the LASSO path."""

    subsets: int
    augmentation: Augmentation
    labels: np.ndarray  # (rows, classes): what the end model was trained on
    agreement: np.ndarray  # for each compared row, the label model's probability of the end model's class
    score: float  # NaN without gold
    answers: np.ndarray  # the end model's class for each gold row
    model: NoiseAwareModel | None = None


def is_higher(new: Round, best: Round) -> bool:
    """The paper's rule: the score on gold, or else the agreement."""
    return bool(new.agreement.mean() > best.agreement.mean() if np.isnan(new.score) else new.score > best.score)


def is_clearly_better(new: Round, best: Round) -> bool:
    """Gold decides if the change in score exceeds its noise. Otherwise agreement must rise by more than chance."""
    if len(new.answers):
        noise = np.sqrt(np.count_nonzero(new.answers != best.answers) + 1) / len(new.answers)
        if abs(new.score - best.score) > noise:
            return new.score > best.score
    gains = new.agreement - best.agreement
    return bool(gains.sum() > _STANDARD_ERRORS * np.sqrt(np.square(gains).sum()) and gains.mean() > _LEAST_GAIN)


def search(
    first: Round, play: Callable[[int], Round], most: int, patience: int, better: Callable[[Round, Round], bool]
) -> tuple[Round, dict[str, list]]:
    """The best round, and the columns of the history. It ends after ``patience`` rounds that are no better."""
    best, lines = first, [(0, float(first.agreement.mean()), first.score)]
    for subsets in range(1, most + 1):
        current = play(subsets)
        lines.append((subsets, float(current.agreement.mean()), current.score))
        if better(current, best):
            best = current
        if subsets - best.subsets >= patience:
            break
    history = dict(zip(("subsets", "agreement", "score"), map(list, zip(*lines, strict=True)), strict=True))
    return best, history | {"chosen": [subsets == best.subsets for subsets in history["subsets"]]}
