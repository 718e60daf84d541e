"""Which subsets change the sources' weights, and which are only places to check.

Without gold, a text model that learned from the votes tends to confirm them, so agreement with it proves nothing. Only
disagreement counts: a subset lowers a source's weight if its votes there run against the text, though they follow it
elsewhere. With gold, subsets are kept if they raise the likelihood of gold that was held out.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from weaklabel.classifiers.gold import GoldRegression
from weaklabel.classifiers.self_training import Combined
from weaklabel.classifiers.socratic.candidates import MOST_SEARCHED_ROWS, Candidates
from weaklabel.classifiers.socratic.difference import LEAST_VOTED_ROWS, disagreement, lasso_path
from weaklabel.classifiers.soft_labels import hardened, kappa, probabilities
from weaklabel.classifiers.training_set import TrainingSet
from weaklabel.classifiers.vote_worth import labels_of_source, trust_of
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.label_models.subsets import SubsetWeights, fit_subset_weights, freedom
from weaklabel.votes.container import Votes, vote_rows, vote_sources
from weaklabel.votes.tallies import chance_right

_DEVIATIONS = 4.0  # high, as the subsets were picked from many
_LEAST_FALL = 0.15  # in a source's accuracy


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
    """The difference model proposes subsets, in the order of its LASSO path, and each is then tested."""
    searched = np.flatnonzero(rows.training & rows.votes.has_votes)[:MOST_SEARCHED_ROWS]
    votes, by_text = rows.votes[searched], combined.text_scores[searched]
    target = disagreement(probabilities(combined.vote_scores[searched]), by_text.argmax(axis=1))
    named = candidates.named[: candidates.max_subsets]
    has_opinion = len(searched) and np.ptp(by_text, axis=0).any() and len(candidates.marking)
    path = lasso_path(candidates.binary(searched), target, candidates.max_subsets) if has_opinion else []
    proposed = list(dict.fromkeys([*named, *path]))[: candidates.max_subsets]

    chosen, places, failures = {}, [], 0
    right = chance_right(votes, probabilities(combined.scores[searched]))
    for subset, mark in zip(proposed, candidates.marks(proposed)[searched].T, strict=True):
        fallen = _fallen_sources(votes, right, mark)
        refuted = [source for source in fallen if _contradicts_text(votes, source, by_text, mark)]
        if refuted and combined.weighing.reference is None:
            chosen[subset] = refuted
        elif fallen or subset in named:
            places.append(subset)
        failures = 0 if fallen or subset in named else failures + 1
        if failures >= candidates.patience:
            break

    marks = candidates.marks(list(chosen))
    weights = _weights_without_gold(rows, model, combined, marks, list(chosen.values()))
    rounds = [Round(0, _agreement(combined.vote_scores[searched], by_text), np.nan)]
    if chosen:
        changed = combined.vote_scores[searched] + weights.changes(votes, marks[searched])
        rounds.append(Round(len(chosen), _agreement(changed, by_text), np.nan))
    return Search(list(chosen), marks, weights, places, rounds, len(rounds) - 1)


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

    Chance is judged among the rows themselves, so this can never be shown of a source that always names one class.
    """
    labels, by_text = labels_of_source(votes, source), hardened(text_scores)
    inside, outside = labels.any(axis=1) & mark, labels.any(axis=1) & ~mark
    observed = (labels[inside] * by_text[inside]).sum(axis=1).mean()
    by_chance = labels[inside].mean(axis=0) @ by_text[inside].mean(axis=0)
    standard_error = np.sqrt(by_chance * (1 - by_chance) / inside.sum())
    return by_chance - observed > _DEVIATIONS * standard_error and kappa(labels[outside], by_text[outside]) > 0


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
    """Add groups of subsets to the regression while its held-out likelihood rises.

    A few gold rows are too noisy to pick single subsets by, so regions that belong together are tried together.
    """
    others = [subset for subset in before.places if subset not in candidates.named]
    groups = [candidates.named, *candidates.divisions, others] if regression.rows.votes.has_votes.any() else []
    chosen, best_round, failures = before.chosen, before.best_round, 0
    rounds = [*before.rounds[:-1], _round(regression)]
    for group in groups:
        waiting = [subset for subset in candidates.named if subset not in chosen and subset not in group]
        room = max(candidates.max_subsets - len(chosen) - len(waiting), 0)
        added = [subset for subset in group if subset not in chosen][:room]
        if not added or failures >= candidates.patience:
            continue
        tried = replace(regression, marks=np.hstack([regression.marks, candidates.marks(added)]))
        rounds.append(_round(tried))
        failures += 1
        if tried.held_out_likelihood > regression.held_out_likelihood:
            regression, chosen, best_round, failures = tried, [*chosen, *added], len(rounds) - 1, 0

    places = [subset for subset in before.places if subset not in chosen][: candidates.max_subsets - len(chosen)]
    weights = before.weights.padded(len(chosen))
    return regression, Search(chosen, regression.marks, weights, places, rounds, best_round)


def _round(regression: GoldRegression) -> Round:
    """Its score is the gold's mean log likelihood, and its agreement is counted on the gold rows."""
    text_scores = regression.texts[0].scores[regression.rows.gold >= 0]
    score = regression.held_out_likelihood / len(text_scores)
    return Round(regression.marks.shape[1], _agreement(regression.held_out_scores, text_scores), score)
