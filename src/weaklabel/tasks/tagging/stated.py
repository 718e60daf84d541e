"""Hold a tagging model to the sources' stated accuracies: the share of each one's spans that are exactly right.

As in ``label_models.stated``, each such source gets one more weight, which multiplies the odds of the spans that it
marks, until the model's probabilities bear the statement out.
"""

import numpy as np
from scipy.special import logit

from weaklabel.label_models.stated import SUREST, revised_rate
from weaklabel.tasks.tagging.candidates import SpanCandidates

_ROUNDS, _SETTLED, _LARGEST_WEIGHT = 50, 0.01, 10.0


def reweighed(proba: np.ndarray, candidates: SpanCandidates, by_source: np.ndarray) -> np.ndarray:
    """``proba``, shape (candidates, classes), with these log odds added to each source's spans."""
    candidate, source, label = candidates.marks.T
    is_fitted = source < len(by_source)
    added = np.zeros_like(proba)
    np.add.at(added, (candidate[is_fitted], label[is_fitted]), by_source[source[is_fitted]])
    raised = proba * np.exp(added.clip(-_LARGEST_WEIGHT, 3 * _LARGEST_WEIGHT))
    # Overlapping candidates exclude each other, so what one gains its rivals lose.
    (one, other), gain = candidates.overlapping, (raised - proba).sum(axis=1)
    total = 1 + gain + np.bincount(one, gain[other].clip(min=0), len(gain))
    return raised / np.maximum(total, 1e-12)[:, None]


def stated_weights(proba: np.ndarray, candidates: SpanCandidates, accuracy: np.ndarray) -> np.ndarray | None:
    """Each source's weight for ``reweighed``, under the statements as gold revises them. NaN states nothing."""
    (candidate, source, label), gold, sources = candidates.marks.T, candidates.gold, len(accuracy)
    spans = np.bincount(source, minlength=sources)
    is_stated = ~np.isnan(accuracy) & (spans > 0)
    if not is_stated.any():
        return None
    tried = np.bincount(source, gold.is_known[candidate], sources)
    right = np.bincount(source, gold.label[candidate] == label, sources)
    target = logit(np.clip(revised_rate(accuracy, right, tried), 1 - SUREST, SUREST))
    # Sources that mark the same spans would each make the whole correction, so they share it.
    stated_marks = np.bincount(candidate, is_stated[source], len(candidates))
    sharing = np.maximum(np.bincount(source, stated_marks[candidate], sources), 1) / np.maximum(spans, 1)
    weights = np.zeros(sources)
    for _ in range(_ROUNDS):
        reached = np.bincount(source, reweighed(proba, candidates, weights)[candidate, label], sources)
        gap = np.where(is_stated, target - logit(np.clip(reached / np.maximum(spans, 1), 1e-6, 1 - 1e-6)), 0)
        weights = np.clip(weights + gap / np.maximum(sharing, 1), -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
        if np.abs(gap).max() < _SETTLED:
            break
    return weights
