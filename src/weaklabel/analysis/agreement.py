"""How far the sources agree with each other, and on an ordered scale, which of them rate higher or lower."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.analysis.binomial import ratio
from weaklabel.votes.classes import Classes
from weaklabel.votes.container import Votes, single_votes, vote_codes, vote_count, vote_rows, vote_sources


def krippendorff_alpha(votes: Votes, is_ordered: bool = False) -> float:
    """1 less the mean distance between two votes on one row, over the mean distance between any two votes.

    For nominal classes the distance is 1 between any two that differ. For ordered ones it is the squared difference
    of their mean ranks among all the votes, which is Krippendorff's ordinal metric. A vote for a set of classes counts
    as an abstention. The result is NaN if no row has two votes, or all such votes are for one class.
    """
    votes = single_votes(votes)
    shape = len(votes), len(votes.classes)
    counts = sparse.csr_array((np.ones(vote_count(votes)), (vote_rows(votes), vote_codes(votes))), shape)
    counts = counts[counts.sum(axis=1) > 1]
    totals = counts.sum(axis=0)
    if is_ordered:
        ranks = np.cumsum(totals) - totals / 2
        distances = np.subtract.outer(ranks, ranks) ** 2
    else:
        distances = 1 - np.eye(len(totals))
    # This also pairs each vote with itself, at a distance of 0.
    coincidences = (counts.T @ counts.multiply(1 / (counts.sum(axis=1)[:, None] - 1))).toarray()
    observed, expected = (coincidences * distances).sum(), totals @ distances @ totals
    return float(1 - (totals.sum() - 1) * observed / expected) if expected else np.nan


def scale_of(classes: Classes) -> np.ndarray:
    """Each ordered class as a number: itself if they are all numbers in ascending order, or else its position."""
    if all(isinstance(name, Real) for name in classes) and list(classes) == sorted(classes):
        return np.array(classes, float)
    return np.arange(len(classes), dtype=float)


def rating_table(votes: Votes, gold: np.ndarray) -> pd.DataFrame:
    """For each source, in units of the scale: how much higher it rates than others do, and how far it is from gold.

    ``bias`` is the mean of its rating less the mean of the other ratings of the same row, so a harsh judge's is below
    0. ``gold_bias`` is the same against gold, and ``gold_mae`` is its mean absolute error there.
    """
    votes, scale = single_votes(votes), scale_of(votes.classes)
    rows, sources, ratings = vote_rows(votes), vote_sources(votes), scale[vote_codes(votes)]

    def by_source(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
        totals = np.bincount(sources[counted], values[counted], len(votes.sources))
        return ratio(totals, np.bincount(sources[counted], minlength=len(votes.sources)))

    others = np.bincount(rows)[rows] - 1
    others_mean = ratio(np.bincount(rows, ratings)[rows] - ratings, others)
    errors, has_gold = ratings - scale[gold[rows]], gold[rows] >= 0
    columns = {
        "bias": by_source(ratings - others_mean, others > 0),
        "gold_bias": by_source(errors, has_gold),
        "gold_mae": by_source(np.abs(errors), has_gold),
    }
    return pd.DataFrame(columns, pd.Index(votes.sources, name="source"))
