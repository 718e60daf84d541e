"""How often each source is right inside a part of the rows, and the classifier's subsets in plain words."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit

from weaklabel.analysis.advice.candidates import is_readable
from weaklabel.analysis.binomial import posterior, ratio
from weaklabel.analysis.data import AnalysisData, once
from weaklabel.analysis.display.excerpts import Focus
from weaklabel.analysis.display.formatting import counted
from weaklabel.analysis.internals import SubsetRows
from weaklabel.analysis.opposition import ROWS_TO_SETTLE, opposition
from weaklabel.analysis.sources import source_estimates, vote_counts
from weaklabel.votes.container import vote_rows, vote_sources
from weaklabel.votes.tallies import chance_right, names_class

LEAST_VOTES = 20  # inside a subset and outside, for a source's accuracy there to be worth words
_LEAST_CHANGE = 0.15
_MOST_TRIED = 200  # pairs of a subset and a source
_LABELS_WORTH = 10  # gold votes that the labels' opinion of a source counts as, in one part of the rows
_SUREST = 0.995
_COLUMNS = ["rows", "changes_labels", "source", "votes_inside", "accuracy_inside", "accuracy_outside"]


class AccuracySplit(NamedTuple):
    """Each source's votes inside some parts of the rows, and its estimated accuracy there and elsewhere.

    All have the shape (parts, sources).
    """

    votes_inside: np.ndarray
    judged_inside: np.ndarray  # by gold
    inside: np.ndarray
    outside: np.ndarray


@once
def _tallies(data: AnalysisData) -> list[sparse.csr_array]:
    """By row and source: the vote, whether gold judges it, whether it is right, and else its chance by the labels."""
    votes = data.packed_votes
    places = vote_rows(votes), vote_sources(votes)
    judged = data.known[places[0]]
    values = np.ones(len(judged)), judged, names_class(votes, data.answers), chance_right(votes, data.own_scores)
    return [sparse.csr_array((np.asarray(each, float), places), votes.shape) for each in values]


def split_accuracy(data: AnalysisData, masks: np.ndarray) -> AccuracySplit:
    """Every figure about a source on a part of the rows comes from here. ``masks`` has the shape (parts, rows).

    On each side, the labels' opinion of the source is updated by the gold there. Both sides are then moved by the same
    log odds, so that they average to the source's one estimate.
    """
    sides = np.concatenate([masks, ~masks])
    cast, judged, right, expected = ((tally.T @ sides.T).T.reshape(2, len(masks), -1) for tally in _tallies(data))
    by_labels = ratio(expected, cast)
    unjudged = np.where(judged > 0, posterior(by_labels, _LABELS_WORTH, right, judged).value, by_labels)
    log_odds = logit(np.clip(np.nan_to_num(unjudged, nan=0.5), 1 - _SUREST, _SUREST))

    def right_votes(shift: np.ndarray) -> np.ndarray:
        return right + (cast - judged) * expit(log_odds + shift)

    overall = source_estimates(data).value
    low, high = np.full(cast.shape[1:], -20.0), np.full(cast.shape[1:], 20.0)
    for _ in range(40):  # bisection, for every part and source at once
        middle = (low + high) / 2
        is_above = right_votes(middle).sum(axis=0) > overall * cast.sum(axis=0)
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    inside, outside = np.where(np.isnan(overall), np.nan, ratio(right_votes(low), cast))
    return AccuracySplit(cast[0].round().astype(int), judged[0].round().astype(int), inside, outside)


def accuracy_sentence(inside: float, outside: float) -> str:
    return f"It is right an estimated {inside:.0%} of the time there, and {outside:.0%} elsewhere."


class Finding(NamedTuple):
    """What one subset says about the source whose accuracy differs most surely there, if any does."""

    region: SubsetRows
    text: str
    source: int | None = None
    votes: int = 0
    inside: float = np.nan
    outside: float = np.nan
    is_shown: bool = False  # it has the evidence, can be read, and repeats no earlier one

    @property
    def is_fall(self) -> bool:
        return self.inside < self.outside

    @property
    def focus(self) -> Focus:
        return (
            Focus(terms=self.region.words)
            if self.region.condition is None
            else Focus.of_condition(self.region.condition)
        )


@once
def subset_split(data: AnalysisData) -> AccuracySplit:
    """For the classifier's subsets, of which there must be some."""
    return split_accuracy(data, np.array([region.mask for region in data.regions]))


@once
def findings(data: AnalysisData) -> list[Finding]:
    """One for each of the classifier's subsets.

    Subsets overlap, so the surest changes go first: each takes its subset, unless it repeats one that is shown.
    """
    if not data.regions:
        return []
    sureness, found = _sureness(data), dict[int, Finding]()
    surest_first = np.argsort(-sureness, axis=None, kind="stable")[: min(np.count_nonzero(sureness), _MOST_TRIED)]
    for subset, source in zip(*np.unravel_index(surest_first, sureness.shape), strict=True):
        condition = data.regions[subset].condition
        if subset not in found and (condition is None or is_readable(condition)):
            finding = _finding(data, int(subset), int(source))
            if not any(_repeats(data, finding, earlier) for earlier in found.values()):
                found[int(subset)] = finding._replace(is_shown=True)
    for subset, by_source in enumerate(sureness):
        if subset not in found:
            found[subset] = _finding(data, subset, int(by_source.argmax()) if by_source.any() else None)
    return [found[subset] for subset in range(len(data.regions))]


def _sureness(data: AnalysisData) -> np.ndarray:
    """By subset and source: the change in accuracy, in standard errors up to a constant; 0 if it is too slight."""
    split, cast = subset_split(data), vote_counts(data)["votes"].sum(axis=1)
    change, votes_outside = np.nan_to_num(split.inside - split.outside), cast - split.votes_inside
    is_clear = (np.abs(change) >= _LEAST_CHANGE) & (np.minimum(split.votes_inside, votes_outside) >= LEAST_VOTES)
    size = np.maximum(change, -2 * change)  # a fall counts double, as it can be mended
    return np.where(is_clear, size * np.sqrt(split.votes_inside * votes_outside / np.maximum(cast, 1)), 0)


def has_figures(data: AnalysisData) -> np.ndarray:
    """By subset and source: whether the accuracy there is worth stating.

    In a subset that changes no label, the labels still follow the source, so without gold they flatter it.
    """
    changes_labels = np.array([region.changes_labels for region in data.regions])
    return changes_labels[:, None] | (subset_split(data).judged_inside >= ROWS_TO_SETTLE)


def _finding(data: AnalysisData, subset: int, source: int | None) -> Finding:
    region, split = data.regions[subset], subset_split(data)
    place = f"the {counted(region.mask.sum(), 'row')} {region.description}"
    if source is None:
        return Finding(region, f"No one source's accuracy clearly changes on {place}.")
    votes, inside, outside = (part[subset, source] for part in (split.votes_inside, split.inside, split.outside))
    rival = _only_witness(data, source, region.mask) if inside < outside else None
    if rival is not None:
        verdict = f"Only {rival!r} speaks against it there, so gold on a few of those rows would show which is right."
    elif has_figures(data)[subset, source]:
        verdict = accuracy_sentence(inside, outside)
    else:
        verdict = f"It seems to be right {'less' if inside < outside else 'more'} often there than elsewhere."
    text = f"On {place}, {data.source_index[source]!r} has {counted(votes, 'vote')}. {verdict}"
    return Finding(region, text, source, int(votes), inside, outside)


def _only_witness(data: AnalysisData, source: int, mask: np.ndarray) -> str | None:
    """The one source on whose word a fall rests, if neither gold nor the remaining sources bear it out."""
    rows = source_rows(data, source, mask)
    against = opposition(data.packed_votes[rows], source)
    if against.is_outvoted or against.is_settled_by_gold(data.known[rows]) or against.by_rival.mean() <= 0.5:
        return None
    return data.source_index[against.rival]


def source_rows(data: AnalysisData, source: int, mask: np.ndarray) -> np.ndarray:
    """The rows inside a mask on which a source votes."""
    rows, _ = data.votes_of(source)
    return rows[mask[rows]]


def _repeats(data: AnalysisData, finding: Finding, earlier: Finding) -> bool:
    """Whether two findings are mostly about the same votes. A source's rise beside its fall says nothing new either."""
    if finding.source is None or finding.source != earlier.source:
        return False
    if finding.is_fall != earlier.is_fall:
        return True
    shared = source_rows(data, finding.source, finding.region.mask & earlier.region.mask)
    return 2 * len(shared) > min(finding.votes, earlier.votes)


def examples_of(data: AnalysisData, finding: Finding) -> list[int]:
    """Rows of the subset: first those on which the source votes, and of those the ones where it is overruled."""
    rank = np.full(len(data), 2.0)
    if finding.source is not None:
        rows, own = data.votes_of(finding.source)
        rank[rows] = chance_right(own, data.scores) if finding.is_fall else 0
    inside = np.flatnonzero(finding.region.mask)
    return data.distinct(inside[np.argsort(rank[inside], kind="stable")])


def weak_spots(data: AnalysisData) -> dict[int, np.ndarray]:
    """For each useful source, a mask of the subsets where it does worse.

    It may be mostly wrong there even if the figure is over half, since its own vote has a say in the labels.
    """
    spots: dict[int, np.ndarray] = {}
    for finding in findings(data):
        if finding.is_shown and finding.source is not None and finding.is_fall and finding.outside > 0.5:
            spots[finding.source] = spots.get(finding.source, False) | finding.region.mask
    return spots


def subset_table(data: AnalysisData) -> pd.DataFrame:
    lines = []
    for finding in findings(data):
        region, name = finding.region, None if finding.source is None else data.source_index[finding.source]
        figures = [int(region.mask.sum()), region.changes_labels, name, finding.votes, finding.inside, finding.outside]
        lines.append([*figures, finding.text, examples_of(data, finding)])
    index = pd.Index([region.description for region in data.regions], name="subset")
    return pd.DataFrame(lines, index, [*_COLUMNS, "text", "examples"])
