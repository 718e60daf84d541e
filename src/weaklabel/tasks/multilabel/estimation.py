"""Dawid and Skene's model on all labels at once, with each source's rates shared between its labels.

A *judge* (a worker, a model, a prompt) answers yes or no. It has a rate of yes on present and on absent cells, and its
silence says nothing. EM learns the rates, with the labels held partly at the vote.

A *rule* is unipolar: it votes one way or not at all, and has a precision. Real rules fire together for many reasons
besides the label, and EM would learn those. So rules are learned from one another only on a *trusted* label, one that
passes the test of how pairs of sources agree. Elsewhere they are learned on the cells that a judge can check.
Without those, one vote is enough, and a label is taken to have some more rows than its rules find.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from weaklabel.label_models.dependencies.pairs import Pairs
from weaklabel.label_models.estimation import fixed_point
from weaklabel.label_models.misfit import PairTest
from weaklabel.tasks.multilabel.cells import Cells
from weaklabel.tasks.multilabel.weights import LabelWeights

_SIGN = np.array([-1.0, 1.0])  # of a vote against, and of one for
_FEWEST_TESTED, _MOST_TESTED = 4, 200  # rules on a label: three fit any votes, and the test is quadratic
_MOST_PAIRS = 20_000_000  # of votes, in the search for judges that err together
_MOST_SILENT = 0.4  # no cell is tagged without a vote


@dataclass(frozen=True)
class LabelConstants:
    """All that was tuned for fits without gold. ``benchmarks/multilabel.py`` measures what each is worth."""

    shrinkage: float = 0.2  # the vote's part in EM's labels, if the judges are independent
    lone_shrinkage: float = 0.5  # the same where one judge votes, whose errors no other can show
    doubt: float = 0.2  # the label's usual share joins that vote as this many votes, so that one voter is not certain
    source_votes: float = 3  # the weight of all judges' rates as a prior on one judge's
    label_votes: float = 100  # and on one label's
    judge_votes: float = 300  # the weight of those two together as a prior on one judge's rates on one label
    taste_votes: float = 10  # and on how often that judge names that label
    overlap: float = 1  # 0 to 1: how far judges that err together count for less
    shared_error: float = 0.2  # see LabelWeights
    precision: float = 0.7  # of a rule that nothing checks
    missed: float = 0.75  # the rows of a label that such rules miss, for each that they find
    rule_votes: float = 5  # the weight of those two as priors
    tolerance: float = 0.03  # the misfit up to which a label is trusted


@dataclass(frozen=True)
class LabelProblem:
    """*Counts* have a column for absent and for present cells, and hold only the cells that can be checked.

    They have a line for each ``[source, label, against or for]``. A last line for each label holds its cells on which
    no rule fires, or all its cells if it is trusted.
    """

    cells: Cells
    trusted: np.ndarray  # (labels,)
    worth: np.ndarray  # (sources,), up to 1: what a judge's vote counts for, given the others that err with it
    constants: LabelConstants = LabelConstants()

    @cached_property
    def vote(self) -> np.ndarray:
        """Each line's probability by a plain vote, or 0 without one."""
        against, votes_for = (self.cells.by_line(side * self.worth[:, None, None]) for side in np.eye(2))
        by_rules = expit((votes_for - against) * logit(self.constants.precision)) * (votes_for > 0)
        cells, cast, doubt = self.cells, votes_for + against + 1e-9, self.constants.doubt
        usual = cells.by_label(votes_for / cast * (cells.judges > 0)) / (cells.by_label(cells.judges > 0) + 1e-9)
        return np.where(cells.judges > 0, (votes_for + doubt * usual[cells.label]) / (cast + doubt), by_rules)

    @cached_property
    def found(self) -> np.ndarray:
        """Each label's share of the rows, by the vote."""
        return (self.cells.by_label(self.vote) + 0.5) / (self.cells.rows + 1)

    @cached_property
    def unruled(self) -> np.ndarray:
        """A first guess of each label's share of the cells on which no rule fires."""
        cells, is_ruled = self.cells, self.cells.rules > 0
        judged = (cells.by_label(self.vote) + 0.5) / (cells.by_label(cells.judges > 0) + 1)
        missed = self.constants.missed * (cells.by_label(self.vote * is_ruled) + 0.5) / (cells.by_label(~is_ruled) + 1)
        return np.where(cells.is_only_judged, judged, np.minimum(missed, _MOST_SILENT * self.constants.precision))

    @cached_property
    def shrinkage(self) -> np.ndarray:
        """Each line's. Judges that err together would win EM over, so what they lose in worth goes to the vote."""
        cells, constants = self.cells, self.constants
        worth = cells.by_line((self.worth[:, None] * ~cells.unipolar)[..., None]) / np.maximum(cells.judges, 1e-9)
        least = np.where(cells.judges > 1, constants.shrinkage, constants.lone_shrinkage)
        return (1 - (1 - least) * worth) * (cells.judges > 0)

    @cached_property
    def share_shrinkage(self) -> np.ndarray:
        """The same for a label's share, less what independent judges get: their false alarms swamp a rare label."""
        return np.maximum(self.shrinkage - self.constants.shrinkage * (self.cells.judges > 1), 0)

    @property
    def guess(self) -> np.ndarray:
        """The labels that EM starts from."""
        return np.where(self.cells.judges + self.cells.rules > 0, self.vote, self.unruled[self.cells.label])

    def counts(self, for_votes: np.ndarray, for_shares: np.ndarray) -> np.ndarray:
        """The votes' lines and the labels' lines, each under its own probabilities."""
        present = self._sums(for_votes, for_shares)
        return np.column_stack([np.maximum(self._totals - present, 0), present])

    @cached_property
    def _totals(self) -> np.ndarray:
        ones = np.ones(len(self.vote))
        return self._sums(ones, ones)

    def _sums(self, for_votes: np.ndarray, for_shares: np.ndarray) -> np.ndarray:
        cells, trusted = self.cells, self.trusted[self.cells.label]
        is_checked = trusted | (cells.judges > 0)
        is_counted = is_checked & (trusted | (cells.rules == 0))
        return np.r_[cells.by_vote(for_votes * is_checked), cells.by_label(for_shares * is_counted)]


def estimate(cells: Cells, constants: LabelConstants = LabelConstants()) -> tuple[LabelWeights, np.ndarray]:
    """The weights, and the sources whose accuracy other votes bear on. That of the rest is only assumed."""
    rules = cells.is_rule.sum(axis=0)
    testable = (rules >= _FEWEST_TESTED) & (rules <= _MOST_TESTED)
    problem = LabelProblem(cells, testable, np.ones(cells.shape[0]), constants)
    counts = _fitted_counts(problem, problem.guess)
    if testable.any():
        passed, posterior = _passed(problem, counts), _posterior(problem, counts)
        # Three rules can be learned but not tested, so they go with most labels.
        problem = replace(problem, trusted=passed | ((rules == _FEWEST_TESTED - 1) & (passed.mean() > 0.5)))
        counts = _fitted_counts(problem, np.where(passed[cells.label], posterior, problem.guess))
    if (cells.judges > 1).any():
        problem = replace(problem, worth=_worth(problem, counts))
        counts = _fitted_counts(problem, problem.guess)
    is_checked = problem.trusted[cells.label] | ((cells.judges > 0) & (cells.judges + cells.rules > 1))
    checked = cells.by_vote(is_checked).reshape(cells.shape[0], -1).sum(axis=1) > 0
    return _maximised(problem, counts), checked


def _fitted_counts(problem: LabelProblem, start: np.ndarray) -> np.ndarray:
    def step(counts: np.ndarray) -> np.ndarray:
        posterior = _posterior(problem, counts)
        pull = problem.vote - posterior
        return problem.counts(posterior + problem.shrinkage * pull, posterior + problem.share_shrinkage * pull)

    return fixed_point(step, problem.counts(start, start))[0]


def _posterior(problem: LabelProblem, counts: np.ndarray) -> np.ndarray:
    return expit(problem.cells.log_odds(_maximised(problem, counts)))


def _maximised(problem: LabelProblem, counts: np.ndarray) -> LabelWeights:
    """The M step."""
    cells, trusted = problem.cells, problem.trusted
    precision, share = _precisions(problem, counts), _shares(problem, counts)
    # On a trusted label each rule's vote is fresh evidence. On another, the rules together replace the start once.
    table, (source, label) = _SIGN * np.log(precision / (1 - precision)), np.nonzero(cells.is_rule & trusted)
    silence = np.diff(np.log1p(-_firing(cells, precision, share, source, label)))[..., 0]
    start = logit(share) + np.bincount(label, silence.sum(axis=1), len(share))
    table -= np.outer(trusted * logit(share), [1, 1])
    table[source, label] -= silence
    if not cells.unipolar.all():
        yes = _yes_rates(problem, counts)
        by_judges = np.concatenate([np.diff(np.log1p(-yes)), np.diff(np.log(yes))], axis=2)
        table = np.where(cells.unipolar[..., None], table, by_judges * problem.worth[:, None, None])
    silent = np.minimum(start, logit(_MOST_SILENT))
    return LabelWeights(silent, start, -start * ~trusted, table, cells.unipolar, problem.constants.shared_error)


def _by_vote(cells: Cells, counts: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The votes of the marked sources, as ``[source, label, vote, truth]``."""
    return counts[: -cells.shape[1]].reshape(*cells.shape, 2) * sources[..., None, None]


def _shares(problem: LabelProblem, counts: np.ndarray) -> np.ndarray:
    """The share of present cells in each label's line."""
    lines, guess = counts[-len(problem.trusted) :], problem.unruled
    cases = np.where(problem.trusted | problem.cells.is_only_judged, 1, problem.constants.rule_votes)
    weight = cases / np.minimum(guess, 0.5)
    return (lines[:, 1] + weight * guess) / (lines.sum(axis=1) + weight)


def _yes_rates(problem: LabelProblem, counts: np.ndarray) -> np.ndarray:
    """The judges' rates of yes, as ``[source, label, truth]``."""
    constants, by_vote = problem.constants, _by_vote(problem.cells, counts, ~problem.cells.unipolar)
    yes, seen = by_vote[:, :, 1], by_vote.sum(axis=2)
    usual = (yes.sum(axis=(0, 1)) + np.array([0.5, 1.5])) / (seen.sum(axis=(0, 1)) + 2)
    by_label = (yes.sum(axis=0) + constants.label_votes * usual) / (seen.sum(axis=0) + constants.label_votes)
    rates = _pooled(yes, seen, by_label, constants.source_votes, constants.judge_votes)
    # How readily a judge names each label is its own. Or EM would explain judges' tastes by one label on every row.
    total, expected = seen.sum(axis=2) + 1e-9, (seen * rates).sum(axis=2)
    usual_share = (expected + 1e-10) / total
    share = (yes.sum(axis=2) + constants.taste_votes * usual_share) / (total + constants.taste_votes)
    return expit(logit(rates) + (logit(share) - logit(usual_share))[..., None])


def _precisions(problem: LabelProblem, counts: np.ndarray) -> np.ndarray:
    """The share of a rule's votes that are right, as ``[source, label, vote]``."""
    constants, by_vote = problem.constants, _by_vote(problem.cells, counts, problem.cells.unipolar)
    # A vote against errs only where the label is present, so it is the more precise, and wins a tie.
    errors = np.column_stack([np.minimum(2 * problem.found, 0.9), np.ones(len(problem.found))])
    usual, right = 1 - (1 - constants.precision) * errors, np.einsum("slyy->sly", by_vote)
    return _pooled(right, by_vote[..., 0] + by_vote[..., 1], usual, constants.rule_votes, constants.rule_votes)


def _pooled(hits: np.ndarray, tries: np.ndarray, usual: np.ndarray, by_source: float, by_label: float) -> np.ndarray:
    """Rates as ``[source, label, ...]``, with priors that weigh ``by_source`` and ``by_label`` tries.

    The prior is each label's ``usual`` rate, moved in log odds by as much as the source departs from it on all labels.
    """
    guess, total = by_source * usual.mean(axis=0), np.einsum("slv->sv", tries) + by_source
    achieved, expected = np.einsum("slv->sv", hits), np.einsum("slv,lv->sv", tries, usual)
    lead = logit((achieved + guess) / total) - logit((expected + guess) / total)
    odds = usual / (1 - usual) * np.exp(lead)[:, None]
    return (hits + by_label * odds / (1 + odds)) / (tries + by_label)


def _firing(
    cells: Cells, precision: np.ndarray, share: np.ndarray, source: np.ndarray, label: np.ndarray | int
) -> np.ndarray:
    """P(a rule casts this vote | truth), as ``[rule, vote, truth]``, for the rules at these sources and labels."""
    right, balance = precision[source, label, :, None], np.column_stack([1 - share, share])[label, None]
    joint = cells.cast[source, label, :, None] / cells.rows * np.where(np.eye(2), right, 1 - right)
    return np.minimum(joint / balance, 0.999)


def _worth(problem: LabelProblem, counts: np.ndarray) -> np.ndarray:
    """A judge's vote counts for ``1 / (1 + its errors' correlations with those of the others on its cell)``.

    So copies share one vote. Only what exceeds two standard errors is taken for a correlation.
    """
    cells, yes = problem.cells, _yes_rates(problem, counts)
    present = _posterior(problem, counts)
    # Patterns are sampled by their counts. The lines for lists' mean votes hold no true pairs, but nearly.
    chance = np.minimum(cells.count * _MOST_PAIRS / ((cells.count > 0) @ cells.judges**2), 1)
    kept = np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance)
    votes = cells.votes[kept].tocoo()
    source, label, vote = np.unravel_index(votes.col, cells.shape)
    cast = votes.data * ~cells.unipolar[source, label] * np.sqrt(cells.count[kept] / chance[kept])[votes.row]

    def products(values: np.ndarray) -> sparse.csr_array:
        matrix = sparse.csr_array((cast * values, (votes.row, source)), (len(kept), cells.shape[0]))
        return matrix.T @ matrix

    truths = np.sqrt([1 - present, present])[:, kept[votes.row]]
    errors = products(truths[0] * (vote - yes[source, label, 0])) + products(truths[1] * (vote - yes[source, label, 1]))
    met = products(np.ones(len(cast))).tocoo()
    own, (a, b) = np.maximum(met.diagonal(), 1e-9), (met.row, met.col)
    spread = np.sqrt(errors.diagonal() / own + 1e-12)
    alike = np.clip(errors[a, b] / met.data / spread[a] / spread[b] - 2 / np.sqrt(met.data), 0, 1)
    return 1 / (1 + problem.constants.overlap * np.bincount(a, alike * met.data * (a != b), len(own)) / own)


def _passed(problem: LabelProblem, counts: np.ndarray) -> np.ndarray:
    """The trusted labels on which the fit explains how each two rules' votes go together.

    A fit that puts the label on most rows has more likely found something else that rules share.
    """
    cells, share, passed = problem.cells, _shares(problem, counts), np.zeros_like(problem.trusted)
    precision, balance = _precisions(problem, counts), np.column_stack([1 - share, share])
    for label, together in cells.together(cells.is_rule & problem.trusted):
        every, unrelated = np.arange(len(together)), np.zeros(together.shape[::2])
        test = PairTest(Pairs(cells.rows, every, together, every, unrelated, False), np.ones(len(every), bool))
        firing = _firing(cells, precision, share, np.flatnonzero(cells.is_rule[:, label]), label)
        misfit = test.misfit(firing, balance[label]) if test.power == 1 else np.inf
        passed[label] = misfit < problem.constants.tolerance and share[label] < 0.5
    return passed
