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
from weaklabel.analysis.opposition import opposition
from weaklabel.analysis.sources import source_estimates
from weaklabel.votes.container import vote_rows, vote_sources
from weaklabel.votes.tallies import chance_right, names_class

LEAST_VOTES = 20  # inside a subset, for a source's accuracy there to be worth a sentence
_LEAST_CHANGE = 0.15
_LABELS_WORTH = 10  # gold votes that the labels' opinion of a source counts as, in one part of the rows
_SUREST = 0.995
_COLUMNS = ["rows", "changes_labels", "source", "votes_inside", "accuracy_inside", "accuracy_outside"]


class AccuracySplit(NamedTuple):
    """Each source's votes inside some parts of the rows, and its estimated accuracy there and elsewhere.

    All have the shape (parts, sources).
    """

    votes_inside: np.ndarray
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
    return AccuracySplit(cast[0].round().astype(int), inside, outside)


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
    def focus(self) -> Focus | None:
        return None if self.region.condition is None else Focus.of_condition(self.region.condition)


@once
def subset_split(data: AnalysisData) -> AccuracySplit:
    """For the classifier's subsets, of which there must be some."""
    return split_accuracy(data, np.array([region.mask for region in data.regions]))


@once
def findings(data: AnalysisData) -> list[Finding]:
    """One for each of the classifier's subsets."""
    found: list[Finding] = []
    for at, region in enumerate(data.regions):
        finding = _finding(data, region, *(part[at] for part in subset_split(data)))
        is_repeat = any(_repeats(data, finding, earlier) for earlier in found if earlier.is_shown)
        found.append(finding._replace(is_shown=finding.is_shown and not is_repeat))
    # Beside a source's fall, its rises say nothing new.
    fallen = {each.source for each in found if each.is_shown and each.is_fall}
    return [each._replace(is_shown=False) if each.source in fallen and not each.is_fall else each for each in found]


def _finding(
    data: AnalysisData, region: SubsetRows, votes: np.ndarray, inside: np.ndarray, outside: np.ndarray
) -> Finding:
    place = f"the {counted(region.mask.sum(), 'row')} {region.description}"
    change = np.nan_to_num(inside - outside)
    # A fall counts double, as it can be mended.
    evidence = np.maximum(change, -2 * change) * np.sqrt(votes)
    evidence[(np.abs(change) < _LEAST_CHANGE) | (votes < LEAST_VOTES)] = 0
    if not evidence.any():
        return Finding(region, f"No one source's accuracy clearly changes on {place}.")

    source = int(evidence.argmax())
    text = f"On {place}, {data.source_index[source]!r} has {counted(votes[source], 'vote')}. "
    rival = _only_witness(data, source, region.mask) if change[source] < 0 else None
    if rival is None:
        text += accuracy_sentence(inside[source], outside[source])
    else:
        text += f"Only {rival!r} speaks against it there, so gold on a few of those rows would show which is right."
    is_shown = region.condition is None or is_readable(region.condition)
    return Finding(region, text, source, int(votes[source]), inside[source], outside[source], is_shown)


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
    """Whether two findings are mostly about the same votes."""
    if finding.source is None or finding.source != earlier.source:
        return False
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
