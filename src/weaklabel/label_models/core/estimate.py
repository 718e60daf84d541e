"""From counts to weights: the M step, pulled towards the anchor as far as trust is lacking."""

from dataclasses import dataclass

import numpy as np

from weaklabel.label_models.core.anchor import vote_weight
from weaklabel.label_models.core.plan import Plan
from weaklabel.label_models.core.rows import SILENT, VOTED, by_source
from weaklabel.label_models.core.weights import Weights

# With no trust: the anchor's part in the labels, and the common errors' weight beside a source's own.
_ANCHORED = 0.45
_POOLED = 0.25
# Priors, in votes: for a source's accuracy, for each class's column of its confusion table, and for where it fires.
_ACCURACY_PRIOR = 5
_CONFUSION_PRIOR = 10
_FIRING_PRIOR = 8


@dataclass(frozen=True)
class Tables:
    """The generative model."""

    balance: np.ndarray  # (classes,)
    rate: np.ndarray  # (sources, classes): P(the source votes | class)
    choice: np.ndarray  # [source, vote, class]: P(vote | class, the source votes)
    selective: np.ndarray  # (sources,), 0 to 1: how surely its rate depends on the class


def estimate(plan: Plan, counts: np.ndarray, voted: np.ndarray) -> tuple[Weights, Tables]:
    """``counts`` are the model's own expectations and ``voted`` the anchor's."""
    anchor, speech, k = plan.anchor, plan.speech_trust, counts.shape[1]
    held = _ANCHORED * (1 - plan.choice_trust)
    mixed = counts + held * (voted - counts) if held else counts
    joint = by_source(mixed)
    cast = joint.sum(axis=2)
    mass = mixed[VOTED] + speech * counts[SILENT] + 1
    balance = mass / mass.sum() if plan.balance is None else plan.balance

    active, rules = cast.any(axis=1), anchor.is_rule
    choosers, own = active & ~rules, np.eye(k)[cast.argmax(axis=1)]
    choice, table = np.repeat(own[:, :, None], k, axis=2), np.zeros_like(joint)
    choice[choosers] = _choices(joint[choosers], _POOLED * (1 - plan.choice_trust))
    table[choosers] = np.log(choice[choosers])

    anchored = own * (vote_weight(k) * anchor.strength * rules)[:, None]
    guess = np.exp(anchored) * balance
    guess *= _FIRING_PRIOR / guess.sum(axis=1, keepdims=True)
    rate, selective = _rates(counts, guess, rules)
    silence = speech * np.log1p(-rate) * active[:, None]
    # Which rule fires, given that one does, is robust to rows that set off every rule, such as long texts.
    spoke = joint.sum(axis=1) + guess
    robust = np.log(spoke / ((active / anchor.copies) @ spoke + 1e-9))
    untrusted = rules[:, None] * (anchored + anchor.checked[:, None] * (robust - anchored))
    table += ((speech * np.log(rate) - silence + (1 - speech) * untrusted) * active[:, None])[:, None]
    # Should a rule later vote for another class, that counts as an ordinary vote.
    table[rules] = np.where(own[rules, :, None], table[rules], vote_weight(k) * np.eye(k))
    table -= table.mean(axis=2, keepdims=True)

    # Rules cannot reveal the balance, so without trust it counts only as far as the votes are choosers'.
    unknown = (1 - speech) * anchor.rule_share(cast)
    prior, spoken = np.log(balance) * (1 - unknown), 1 / (1 + plan.overlap.sum(axis=1)) @ silence
    unspoken = spoken + np.log(balance) - prior
    if plan.balance is None:  # a class that no rule votes for can only be among the rows without votes
        unspoken += unknown * ~cast.any(axis=0) * (np.log(balance.max() / balance) + vote_weight(k))
    return Weights(prior, spoken, unspoken, table.reshape(-1, k), plan.overlap), Tables(
        balance, rate, choice, selective
    )


def _choices(joint: np.ndarray, pooling: float) -> np.ndarray:
    """Confusion tables, shrunk towards the errors common to all sources at each source's own accuracy."""
    right_vote = np.eye(joint.shape[1])

    def even_errors(accuracy: np.ndarray) -> np.ndarray:
        return accuracy * right_vote + (1 - accuracy) / (len(right_vote) - 1) * (1 - right_vote)

    seen = joint.sum(axis=1, keepdims=True)
    right, total = np.einsum("jyy->j", joint), seen.sum(axis=(1, 2))
    typical = (right.sum() + 1.5) / (total.sum() + 2)
    common = joint.sum(axis=0) + _CONFUSION_PRIOR * even_errors(typical)
    accuracy = (right + _ACCURACY_PRIOR * typical) / (total + _ACCURACY_PRIOR)
    expected = even_errors(accuracy[:, None, None]) * (common / even_errors(typical))
    pseudo = _CONFUSION_PRIOR + pooling * seen
    return (joint + expected * (pseudo / expected.sum(axis=1, keepdims=True))) / (seen + pseudo)


def _rates(counts: np.ndarray, guess: np.ndarray, rules: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A chooser's rate is the same for every class unless its votes show otherwise."""
    spoke, rows = by_source(counts).sum(axis=1), counts[VOTED] + counts[SILENT] + 1e-9
    cast = spoke.sum(axis=1, keepdims=True)
    coverage = np.minimum(cast / rows.sum(), 1)
    surprise = ((spoke - coverage * rows) ** 2 / (coverage * (1 - coverage) * rows + 1e-3)).sum(axis=1)
    by_chance = 2 * (len(rows) + np.log1p(np.count_nonzero(cast)) + 2)
    selective = np.where(rules, 1, np.clip(1 - by_chance / (surprise + 1e-9), 0, 1))
    rate = (spoke + guess) / (cast + _FIRING_PRIOR) * cast / rows
    return np.clip(coverage + selective[:, None] * (rate - coverage), 1e-12, 1 - 1e-4), selective
