"""One accuracy for each source, from votes, features and gold."""

import numpy as np
from scipy.special import betaincinv

from weaklabel.label_models.base import BaseLabelModel
from weaklabel.votes.container import Votes, vote_codes, vote_rows, vote_sources

_WORTH = 4  # an estimate that the label model does not vouch for counts as this many checked votes


def source_accuracy(model: BaseLabelModel, votes: Votes, gold: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each source's accuracy and the ends of its 95% interval, shape (sources, 3). ``labels`` are the final ones.

    The label model's estimate and a source's agreement with the final labels err in opposite directions, so the
    accuracy is their mean. The interval holds the label model's, and the same interval moved to that mean.
    """
    sources, rows, codes, count = vote_sources(votes), vote_rows(votes), vote_codes(votes), len(votes.sources)
    cast, own = np.bincount(sources, minlength=count), np.asarray(model.accuracy_)
    agreement = np.bincount(sources, labels[rows, codes], count) / np.maximum(cast, 1)
    accuracy = np.where(cast > 0, (np.where(np.isnan(own), agreement, own) + agreement) / 2, own)
    if hasattr(model, "accuracy_interval_"):
        low, high = model.accuracy_interval_.T
        low, high = low + np.minimum(accuracy - own, 0), high + np.maximum(accuracy - own, 0)
    else:
        checked, hits = np.bincount(sources, gold[rows] >= 0, count), np.bincount(sources, gold[rows] == codes, count)
        right, wrong = _WORTH * accuracy + hits + 0.5, _WORTH * (1 - accuracy) + checked - hits + 0.5
        low, high = betaincinv(right, wrong, 0.025), betaincinv(right, wrong, 0.975)
    low, high = np.clip(np.nan_to_num(low), 0, accuracy), np.clip(np.nan_to_num(high, nan=1), accuracy, 1)
    return np.column_stack([accuracy, low, high])
