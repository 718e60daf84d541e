"""One accuracy for each source, from votes, features and gold."""

import numpy as np
from scipy.special import betaincinv

from weaklabel.classifiers.gold import is_enough
from weaklabel.classifiers.self_training import hardened
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.socratic.loop import trust_of
from weaklabel.votes.container import Votes, vote_codes, vote_rows, vote_sources

_WORTH = 2  # an unchecked estimate counts as this many checked votes


def source_accuracy(
    model: BaseLabelModel, votes: Votes, gold: np.ndarray, labels: np.ndarray, witness: np.ndarray | None
) -> np.ndarray:
    """Each source's accuracy and the ends of its 95% interval, shape (sources, 3).

    The accuracy is the source's agreement with the final ``labels``, which its own votes helped to make. So where
    neither gold nor the label model vouches for them, the out-of-fold ``witness`` gets up to half the say.
    """
    if witness is not None and not is_enough(gold):
        ours, theirs = hardened(labels[votes.has_votes]), hardened(witness[votes.has_votes])
        chance = ours.mean(axis=0) @ theirs.mean(axis=0)
        kappa = max(0, (ours * theirs).sum(axis=1).mean() - chance) / max(1 - chance, 1e-9)
        labels = labels + (1 - trust_of(model)) * kappa / 2 * (gold < 0)[:, None] * (hardened(witness) - labels)
    sources, rows, codes, count = vote_sources(votes), vote_rows(votes), vote_codes(votes), len(votes.sources)
    cast, own = np.bincount(sources, minlength=count), model.accuracy_
    # A source without votes here keeps the label model's estimate, which may come from more rows.
    accuracy = np.where(cast > 0, np.bincount(sources, labels[rows, codes], count) / np.maximum(cast, 1), own)
    if hasattr(model, "accuracy_interval_"):
        low, high = model.accuracy_interval_.T
    else:
        checked, hits = np.bincount(sources, gold[rows] >= 0, count), np.bincount(sources, gold[rows] == codes, count)
        right, wrong = _WORTH * accuracy + hits + 0.5, _WORTH * (1 - accuracy) + checked - hits + 0.5
        low, high = betaincinv(right, wrong, 0.025), betaincinv(right, wrong, 0.975)
    low, high = np.minimum(np.nan_to_num(low), accuracy), np.maximum(np.nan_to_num(high, nan=1), accuracy)
    return np.column_stack([accuracy, low, high])
