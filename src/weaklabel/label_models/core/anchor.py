"""The anchor: a weighted vote that needs no assumption of independence.

A *rule* only ever votes for one class, so all that it says is in when it fires. A *chooser* picks among classes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from weaklabel.label_models.core.pairs import Pairs
from weaklabel.storage.fields import stored

_DOUBT = 0.5  # votes' worth of doubt on every row, so that one vote alone does not prove itself right
_MERIT = 0.25  # small enough to settle ties between classes and little else
_CHANCE_MEETINGS = 30  # added to both sides of a ratio of meetings, so that a handful says little


@stored("anchor", "is_rule copies strength checked doubt")
@dataclass(frozen=True)
class Anchor:
    """One value per source."""

    is_rule: np.ndarray
    copies: np.ndarray  # the size of its group of exact copies
    strength: np.ndarray  # what its vote counts for, about 1
    checked: np.ndarray  # 0 to 1: how far the other votes on its rows can vouch for it
    doubt: np.ndarray  # per class: the part of a vote that every row gets

    def rule_share(self, cast: np.ndarray) -> float:
        """The share of all votes that rules cast."""
        votes = cast.sum(axis=1) / self.copies
        return float(self.is_rule @ votes / max(votes.sum(), 1e-9))


def find_anchor(cast: np.ndarray, rows: float, pairs: Pairs) -> Anchor:
    k, copies = cast.shape[1], pairs.copies(len(cast))
    counted = cast / copies[:, None]
    is_rule = find_rules(cast)
    # Copies of a source are one source here, and are no company for each other.
    share = 1 / copies[pairs.kept]
    others = (pairs.original[:, None] != pairs.original) * share
    strength = _class_strength(counted.sum(axis=0) + 1, pairs, others * share[:, None])[cast.argmax(axis=1)]
    # A rule that fires on more rows than a class holds must fire on the other classes too.
    false_alarms = np.clip((cast.sum(axis=1) / rows - 1 / k) / (1 - 1 / k), 1e-9, 0.95)
    strength *= np.minimum(1, -np.log(false_alarms) / vote_weight(k))

    company = np.full(len(cast), counted.sum() / rows)
    company[pairs.kept] = (pairs.together.sum(axis=(1, 3)) * others).sum(axis=1) / pairs.cast.sum(axis=1)
    by_choosers = counted[~is_rule].sum() / counted.sum()
    # Other rules vouch for a rule only in numbers; choosers, who do not share its reasons for firing, soon do.
    checked = np.maximum(
        (company / (company + 1)) ** 4, by_choosers**2 * (3 - 2 * by_choosers) * np.minimum(company / 2, 1)
    )
    doubt = _DOUBT * (counted.sum(axis=0) + 1) / (counted.sum() + k)
    return Anchor(is_rule, copies, np.where(is_rule, strength, 1), checked, doubt)


def vote_weight(k: int) -> float:
    """The log likelihood ratio of a vote among ``k`` classes, if half of all votes know and the others guess."""
    return float(np.log(k + 1))


def find_rules(cast: np.ndarray) -> np.ndarray:
    """A worker with three answers may well give the same one each time, so it matters what the other sources are."""
    total, k = cast.sum(axis=1), cast.shape[1]
    one_sided = (np.count_nonzero(cast, axis=1) == 1).astype(float)
    share = ((cast.sum(axis=0) + 1) / (cast.sum() + k))[cast.argmax(axis=1)]
    habit = 2 * k  # choosers' own class shares vary as a Dirichlet of this concentration
    repeat = gammaln(habit * share + total) - gammaln(habit * share) + gammaln(habit) - gammaln(habit + total)
    by_chance = np.minimum(np.exp(repeat) / share, 1)
    rules = np.full(len(cast), 0.5)
    for _ in range(30):
        prevalence = np.clip(rules[total > 0].mean(), 1e-3, 1 - 1e-3)
        rules = one_sided * prevalence / (prevalence + (1 - prevalence) * by_chance)
    return rules > 0.5 - 1e-9


def _class_strength(totals: np.ndarray, pairs: Pairs, counted: np.ndarray) -> np.ndarray:
    """Votes for a class count for more when they are scarce, and when they meet each other more than their rivals."""
    met = np.einsum("ij,icjd->cd", counted, pairs.together)
    by_chance = pairs.cast.T @ counted @ pairs.cast / pairs.rows

    def lift(part: np.ndarray) -> np.ndarray:
        return np.log(
            ((met * part).sum(axis=1) + _CHANCE_MEETINGS) / ((by_chance * part).sum(axis=1) + _CHANCE_MEETINGS)
        )

    own = np.eye(len(totals))
    merit = _MERIT * (lift(own) - lift(1 - own) - np.log(totals))
    return np.clip(np.exp(merit - merit @ totals / totals.sum()), 0.5, 2)
