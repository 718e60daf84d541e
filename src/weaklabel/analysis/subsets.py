"""Subsets in plain words."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from weaklabel.analysis.candidates import is_plain
from weaklabel.analysis.case import Case, ClassifierLabels
from weaklabel.analysis.wording import counted
from weaklabel.classifiers.socratic.subset import Subset
from weaklabel.votes.tallies import chance_right

_EXAMPLES = 3
_SUREST = 0.995
_COLUMNS = ["rows", "source", "votes_inside", "accuracy_inside", "accuracy_outside", "text", "examples"]


class Finding(NamedTuple):
    """What a subset says about one source. It ``is_shown`` if it has the evidence, and is new and readable."""

    text: str
    is_shown: bool = False
    source: int | None = None
    accuracies: tuple[float, float] = (np.nan, np.nan)  # inside and outside

    @property
    def is_fall(self) -> bool:
        return self.accuracies[0] < self.accuracies[1]


def findings(classifier: Any) -> list[Finding]:
    """One for each of the classifier's subsets. Beside a source's fall, its rises add nothing."""
    found = [_finding(classifier, subset) for subset in classifier.subsets_]
    fallen = {each.source for each in found if each.is_shown and each.is_fall}
    return [each._replace(is_shown=False) if each.source in fallen and not each.is_fall else each for each in found]


def _finding(classifier: Any, subset: Subset) -> Finding:
    rows, at = f"the {counted(subset.rows, 'row')} {subset.description}", subset.most_changed
    if at is None:
        return Finding(f"No one source's accuracy clearly changes on {rows}.")
    name, votes = subset.sources[at], subset.votes_inside[at]
    cast = classifier.label_model_.coverage_[at] * len(classifier.label_proba_)
    judged = subset.accuracy_inside[at], subset.accuracy_outside[at]
    inside, outside = _averaging(judged, min(votes / max(cast, 1), 1), classifier.accuracy_[at])
    text = (
        f"{name!r} is right {inside:.0%} of the time on {rows} ({counted(votes, 'vote')}), {outside:.0%} on the others."
    )
    if subset.rival:
        text = (
            f"{name!r} is overruled by {subset.rival!r} on {rows} ({counted(votes, 'vote')}). "
            "That is one source's word against another's: gold on a few of those rows would settle it."
        )
    return Finding(text, subset.repeats < 0 and is_plain(subset.condition), at, (inside, outside))


def _averaging(judged: tuple[float, float], share_inside: float, accuracy: float) -> tuple[float, float]:
    """Two accuracies that the final labels gave, moved by the same log odds to average the source's one accuracy."""
    odds, shares = logit(np.clip(judged, 1 - _SUREST, _SUREST)), np.array([share_inside, 1 - share_inside])
    wanted = np.clip(np.nan_to_num(accuracy, nan=shares @ judged), 1e-6, 1 - 1e-6)
    inside, outside = expit(odds + brentq(lambda shift: shares @ expit(odds + shift) - wanted, -30, 30))
    return float(inside), float(outside)


def weak_spots(case: Case) -> dict[int, np.ndarray]:
    """For each useful source, a mark on the rows of the subsets where it does worse.

    It may be mostly wrong there even if the figure is over half, since its own vote has a say in the labels.
    """
    spots: dict[int, np.ndarray] = {}
    if isinstance(case.labels, ClassifierLabels):
        for finding, mark in zip(findings(case.labels.classifier), case.labels.marks.T, strict=True):
            if finding.is_shown and finding.source is not None and finding.is_fall and finding.accuracies[1] > 0.5:
                spots[finding.source] = spots.get(finding.source, False) | mark
    return spots


def subset_table(case: Case) -> pd.DataFrame:
    labels, lines = case.labels, {}
    if isinstance(labels, ClassifierLabels):
        for subset, finding, mark in zip(
            labels.classifier.subsets_, findings(labels.classifier), labels.marks.T, strict=True
        ):
            at = finding.source
            about = (None, None) if at is None else (subset.sources[at], subset.votes_inside[at])
            examples = _examples(case, mark, at)
            lines[subset.description] = [subset.rows, *about, *finding.accuracies, finding.text, examples]
    return pd.DataFrame.from_dict(lines, orient="index", columns=_COLUMNS).rename_axis("subset")


def _examples(case: Case, inside: np.ndarray, source: int | None) -> list[int]:
    """Rows of the subset, first those on which the source votes, and of those the ones where it is overruled."""
    rank = np.full(len(inside), 2.0)
    if source is not None:
        rows, own = case.votes_of(source)
        rank[rows] = chance_right(own, case.labels.proba)
    candidates = np.flatnonzero(inside)
    return case.distinct(candidates[np.argsort(rank[candidates], kind="stable")], _EXAMPLES)
