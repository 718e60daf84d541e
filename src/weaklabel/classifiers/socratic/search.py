"""Which subsets change the sources' weights, and which are only places to check.

Without gold, a text model that learned from the votes tends to confirm them, so agreement with it proves nothing. Only
disagreement counts: a subset lowers a source's weight if its votes there run against the text, though they follow it
elsewhere. Gold fits every source's weight in the subsets, and held-out gold checks them.
"""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from weaklabel.classifiers.gold import GoldRegression
from weaklabel.classifiers.self_training import Combined
from weaklabel.classifiers.socratic.candidates import MOST_SEARCHED_ROWS, Candidates
from weaklabel.classifiers.socratic.difference import LEAST_VOTED_ROWS, disagreement, lasso_path
from weaklabel.classifiers.soft_labels import hardened, probabilities
from weaklabel.classifiers.training_set import TrainingSet
from weaklabel.classifiers.vote_worth import judges, labels_of_source, trust_of
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.label_models.subsets import SubsetWeights, fit_subset_weights, freedom
from weaklabel.votes.container import Votes, vote_rows, vote_sources
from weaklabel.votes.tallies import chance_right

_DEVIATIONS = 4.0  # high, as the subsets were picked from many
_LEAST_FALL = 0.15  # in a source's accuracy
_GOLD_AGAINST, _GOLD_FOR = -1.25, 2.0  # standard errors of the gain in the gold's held-out likelihood
_LEAST_SHIFT = 0.25  # in log odds


class Round(NamedTuple):
    """One try of some subsets, as a line of the history."""

    subsets: int
    agreement: float  # the votes' mean probability of the text's class
    score: float  # on gold; NaN without


@dataclass(frozen=True)
class Search:
    """The subsets go by their numbers among the candidates."""

    chosen: list[int]  # those that change labels
    marks: np.ndarray  # (rows, chosen)
    weights: SubsetWeights  # for the chosen, as far as they are known without gold
    places: list[int]  # those that are only worth a look
    rounds: list[Round]
    best_round: int = 0


def search_without_gold(candidates: Candidates, rows: TrainingSet, model: BaseLabelModel, combined: Combined) -> Search:
    """The difference model proposes subsets, and each is then tested."""
    searched = np.flatnonzero(rows.training & rows.votes.has_votes)[:MOST_SEARCHED_ROWS]
    votes, by_text = rows.votes[searched], combined.text_scores[searched]
    right = chance_right(votes, probabilities(combined.scores[searched]))
    proposed = _proposals(candidates, searched, votes, right, combined.vote_scores[searched], by_text)

    chosen: dict[int, list[int]] = {}
    places = []
    for subset, mark in zip(proposed, candidates.marks(proposed)[searched].T, strict=True):
        fallen = _fallen_sources(votes, right, mark)
        refuted = [source for source in fallen if _contradicts_text(votes, source, by_text, mark)]
        if refuted and combined.weighing.reference is None:
            chosen[subset] = refuted
        elif fallen or subset in candidates.named:
            places.append(subset)
        if len(chosen) + len(places) == candidates.max_subsets:
            break

    marks = candidates.marks(list(chosen))
    weights = _weights_without_gold(rows, model, combined, marks, list(chosen.values()))
    rounds = [Round(0, _agreement(combined.vote_scores[searched], by_text), np.nan)]
    if chosen:
        changed = combined.vote_scores[searched] + weights.changes(votes, marks[searched])
        rounds.append(Round(len(chosen), _agreement(changed, by_text), np.nan))
    return Search(list(chosen), marks, weights, places, rounds, len(rounds) - 1)


def _proposals(
    candidates: Candidates,
    searched: np.ndarray,
    votes: Votes,
    right: np.ndarray,
    vote_scores: np.ndarray,
    text_scores: np.ndarray,
) -> list[int]:
    """The user's subsets, and then the first candidates on two LASSO paths, taken in turn.

    One path explains where the votes' label and the text disagree, as in the paper. The other explains where more
    votes than usual are overruled, which finds a failing source even where the others make up for it.
    """
    if not len(searched) or not len(candidates.marking):
        return []
    sources, binary = vote_sources(votes), candidates.binary(searched)
    usual = np.bincount(sources, right) / np.maximum(np.bincount(sources), 1)
    targets = [np.bincount(vote_rows(votes), usual[sources] - right)]
    if np.ptp(text_scores, axis=0).any():
        targets.append(disagreement(probabilities(vote_scores), text_scores.argmax(axis=1)))
    paths = [lasso_path(binary, target, candidates.max_subsets) for target in targets]
    in_turn = (subset for step in zip_longest(*paths) for subset in step if subset is not None)
    return list(dict.fromkeys([*candidates.named, *in_turn]))


def _agreement(vote_scores: np.ndarray, text_scores: np.ndarray) -> float:
    if not len(vote_scores):
        return np.nan
    return float((1 - disagreement(probabilities(vote_scores), text_scores.argmax(axis=1))).mean() / 2)


def _fallen_sources(votes: Votes, right: np.ndarray, mark: np.ndarray) -> list[int]:
    """The sources whose votes are clearly less often ``right`` on the marked rows, by the labels as they stand."""
    sides, size = 2 * vote_sources(votes) + mark[vote_rows(votes)], 2 * len(votes.sources)
    cast = np.bincount(sides, minlength=size).reshape(-1, 2)
    outside, inside = (np.bincount(sides, right, size).reshape(-1, 2) / np.maximum(cast, 1)).T
    standard_error = np.sqrt((1 / np.maximum(cast, 1)).sum(axis=1)) / 2  # at its largest
    is_clear = outside - inside > np.maximum(_LEAST_FALL, _DEVIATIONS * standard_error)
    return np.flatnonzero(is_clear & (cast.min(axis=1) >= LEAST_VOTED_ROWS)).tolist()


def _contradicts_text(votes: Votes, source: int, text_scores: np.ndarray, mark: np.ndarray) -> bool:
    """Whether a source agrees with the text clearly less than chance on the marked rows, and more elsewhere.

    Chance is judged among the rows themselves, so this can never be shown of a rule that always names one class. The
    text model may overrule such a rule only because it has learned a rival rule's keyword.
    """
    labels, by_text = labels_of_source(votes, source) > 0, hardened(text_scores)

    def deviations(rows: np.ndarray) -> float:
        observed = (labels[rows] * by_text[rows]).sum(axis=1).mean()
        by_chance = labels[rows].mean(axis=0) @ by_text[rows].mean(axis=0)
        return (observed - by_chance) / np.sqrt(max(by_chance * (1 - by_chance), 1e-9) / rows.sum())

    voted = labels.any(axis=1)
    return deviations(voted & mark) < -_DEVIATIONS and deviations(voted & ~mark) > 0


def _weights_without_gold(
    rows: TrainingSet, model: BaseLabelModel, combined: Combined, marks: np.ndarray, refuted: list[list[int]]
) -> SubsetWeights:
    """Fitted by EM, for only those sources that each subset has ``refuted``."""
    may_change = np.zeros((len(rows.votes.sources), len(refuted)), bool)
    for subset, sources in enumerate(refuted):
        may_change[sources, subset] = True
    if not may_change.any():
        return SubsetWeights.zeros(*may_change.shape)
    scores, is_refuted = combined.temperature * combined.scores, may_change.any(axis=1)
    choice = freedom(rows.votes) * is_refuted
    weights = fit_subset_weights(rows.votes, marks, scores, None, model.accuracy_, choice, trust_of(model))
    return SubsetWeights(weights.offsets * is_refuted, weights.weights * may_change).times(1 / combined.temperature)


def search_with_gold(
    candidates: Candidates, regression: GoldRegression, before: Search
) -> tuple[GoldRegression, Search]:
    """Add groups of subsets to the regression, as far as the held-out gold allows.

    A few hundred gold rows are too noisy to pick single subsets by, so regions that belong together are tried together,
    the most promising group first. Models and judges often differ by region, and shrunk weights cost little where they
    do not. So with such sources the first group is kept unless the gold clearly speaks against it, and so are the
    user's own subsets. The gold must clearly speak for any other group.
    """
    chosen, best_round, failures = before.chosen, before.best_round, 0
    rounds = [*before.rounds[:-1], _round(regression)]
    if not regression.rows.votes.has_votes.any():
        return regression, replace(before, rounds=rounds)

    def new_in(group: list[int]) -> list[int]:
        waiting = [subset for subset in candidates.named if subset not in chosen and subset not in group]
        room = max(candidates.max_subsets - len(chosen) - len(waiting), 0)
        return [subset for subset in group if subset not in chosen][:room]

    def with_subsets(added: list[int]) -> GoldRegression:
        return replace(regression, marks=np.hstack([regression.marks, candidates.marks(added)]))

    divisions = [group for group in candidates.divisions if new_in(group)]
    if len(divisions) > 1:
        divisions.sort(key=lambda group: -with_subsets(new_in(group)).held_out_likelihoods.sum())
    has_judges = judges(regression.rows.votes).any()
    words = [subset for subset in before.places if subset not in candidates.named]
    for group in [candidates.named, *divisions, words]:
        added = new_in(group)
        if not added or failures >= candidates.patience:
            continue
        tried = with_subsets(added)
        gains = tried.held_out_likelihoods - regression.held_out_likelihoods
        is_presumed = group == candidates.named or (has_judges and group in divisions[:1])
        is_kept = gains.sum() > (_GOLD_AGAINST if is_presumed else _GOLD_FOR) * np.linalg.norm(gains)

        # A subset in which no source's weight moves is not worth a reader's attention.
        moves = np.abs(tried.correction.by_subset.weights[:, len(chosen) :]).max(axis=0) > _LEAST_SHIFT
        if is_kept and moves.any() and not moves.all():
            added = np.array(added)[moves].tolist()
            tried = with_subsets(added)
        rounds.append(_round(tried))
        failures += 1
        if is_kept and moves.any():
            regression, chosen, best_round, failures = tried, [*chosen, *added], len(rounds) - 1, 0

    places = [subset for subset in before.places if subset not in chosen][: candidates.max_subsets - len(chosen)]
    weights = before.weights.padded(len(chosen))
    return regression, Search(chosen, regression.marks, weights, places, rounds, best_round)


def _round(regression: GoldRegression) -> Round:
    """Its score is the gold's mean log likelihood, and its agreement is counted on the gold rows."""
    text_scores = regression.texts[0].scores[regression.rows.gold >= 0]
    agreement = _agreement(regression.held_out_scores, text_scores)
    return Round(regression.marks.shape[1], agreement, float(regression.held_out_likelihoods.mean()))
