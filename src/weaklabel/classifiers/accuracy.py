"""Each source's accuracy, by the classifier's final labels."""

import numpy as np
from scipy.special import betaincinv

from weaklabel.label_models.base import BaseLabelModel
from weaklabel.votes.container import Votes, vote_rows, vote_sources, votes_per_row
from weaklabel.votes.tallies import chance_right, names_class, source_totals

_WORTH = 2  # an unchecked estimate counts as this many checked votes


def source_accuracy(model: BaseLabelModel, votes: Votes, gold: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each source's agreement with the ``labels``, and the ends of its 95% interval, shape (sources, 3).

    The labels cannot vouch for a source that shares no row with another. Such a source keeps the label model's
    estimate, which comes from gold or the user, and otherwise is NaN.
    """
    sources, count = vote_sources(votes), len(votes.sources)
    agreement = np.bincount(sources, chance_right(votes, labels), count) / np.maximum(source_totals(votes), 1)
    meets_others = np.bincount(sources, votes_per_row(votes)[vote_rows(votes)] > 1, count) > 0
    accuracy = np.where(meets_others, agreement, model.accuracy_)

    if hasattr(model, "accuracy_interval_"):
        low, high = model.accuracy_interval_.T
    else:
        checked = np.bincount(sources, gold[vote_rows(votes)] >= 0, count)
        hits = np.bincount(sources, names_class(votes, gold), count)
        right, wrong = _WORTH * accuracy + hits + 0.5, _WORTH * (1 - accuracy) + checked - hits + 0.5
        low, high = betaincinv(right, wrong, 0.025), betaincinv(right, wrong, 0.975)
    low, high = np.minimum(np.nan_to_num(low), accuracy), np.maximum(np.nan_to_num(high, nan=1), accuracy)
    return np.column_stack([accuracy, low, high])
