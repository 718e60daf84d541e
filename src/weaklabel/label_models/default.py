"""The default label model as an estimator. Its maths is in ``estimation`` and ``fitting``."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from weaklabel import limits
from weaklabel.compiled import over_blocks
from weaklabel.errors import WeaklabelError
from weaklabel.label_models.base import BaseLabelModel, Evidence, check_any_votes
from weaklabel.label_models.dependencies.declared import Dependencies, declared_pairs
from weaklabel.label_models.dependencies.pairs import Pair, measure_pairs
from weaklabel.label_models.diagnosis import diagnosis, fit_warnings, named_dependencies, overruled_warning
from weaklabel.label_models.estimation import Problem
from weaklabel.label_models.fitting import LabelFit, fit_labels
from weaklabel.label_models.stated import Statements, revised_by_gold
from weaklabel.label_models.statistics import VOTED, Block, Data, VotesInParts, cast_in, in_memory, in_partitions
from weaklabel.label_models.supervision import swapped_classes
from weaklabel.label_models.weights import Weights
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import ClassName
from weaklabel.votes.container import Votes, vote_count
from weaklabel.votes.knowledge import Knowledge, StatedAccuracy, StatedBalance
from weaklabel.votes.matching import as_votes
from weaklabel.votes.sums import vote_sums

SHARED_FIELDS = (
    "classes class_balance accuracy ordered dependencies "
    "classes_ sources_ dependencies_ copies_ trust_ diagnosis_ warnings_ gold_rows_"
)
SHARED_PRIVATE_FIELDS = {
    "fit": "_fitted",
    "named": "_named",
    "decision": "_decision",
    "knowledge": "_knowledge",
    "stated": "_stated",
}


class WeightedModel(BaseLabelModel):
    """What the batch and streaming forms of the default model share."""

    class_balance: StatedBalance | None
    accuracy: StatedAccuracy | None
    ordered: bool | None
    dependencies: Dependencies
    _fitted: LabelFit
    _stated: Knowledge  # before gold revises it

    @property
    def accuracy_(self) -> np.ndarray:  # type: ignore[override]
        """The estimated share of each source's votes that are right, or NaN where nothing can check them."""
        return self._fitted.accuracy.copy()

    @property
    def accuracy_interval_(self) -> np.ndarray:
        """The 95% interval of each accuracy, shape (n_sources, 2)."""
        low, high = self._fitted.interval.T
        return np.column_stack([np.minimum(low, self.accuracy_), np.maximum(high, self.accuracy_)])

    @property
    def coverage_(self) -> np.ndarray:  # type: ignore[override]
        """The share of the rows on which each source votes."""
        counts = self._fitted.counts
        return np.minimum(cast_in(counts).sum(axis=1) / max(counts[VOTED:].sum(), 1e-9), 1)

    @property
    def class_balance_(self) -> np.ndarray:  # type: ignore[override]
        """The estimated share of each class."""
        mass = self._fitted.counts[VOTED:].sum(axis=0) + 1e-9
        return mass / mass.sum() if self._fitted.balance is None else self._fitted.balance

    def probabilities(self, votes: Votes) -> np.ndarray:
        weights, proba = self._weights(votes), np.empty((len(votes), len(votes.classes)))

        def fill(start: int, stop: int) -> None:
            weights.proba(vote_sums(votes[start:stop], weights.overlap), proba[start:stop])

        over_blocks(fill, len(votes))
        return proba

    def _evidence(self, votes: Votes) -> Evidence:
        return self._weights(votes).evidence(votes)

    def _weights(self, votes: Votes) -> Weights:
        return self._fitted.weights

    def _read_statements(self, carried: Knowledge, like: Votes, sources: Sequence[str] | None) -> None:
        """The model's own arguments override what the votes carry."""
        self._stated = self._knowledge = carried.updated(
            like.classes, sources, accuracy=self.accuracy, class_balance=self.class_balance, ordered=self.ordered
        )

    def _declared_pairs(self, like: Votes) -> list[Pair] | None:
        """The declared dependencies, or None to learn them."""
        sources, k = len(like.sources), len(like.classes)
        if sources * k * k > limits.MAX_CONFUSION_CELLS:
            raise WeaklabelError(
                f"{sources:,} sources and {k:,} classes need {sources * k * k:,} confusion table entries; "
                f"the limit is {limits.MAX_CONFUSION_CELLS:,}. Use fewer of either, or MajorityVote."
            )
        is_learned = isinstance(self.dependencies, str) and self.dependencies == "learn"
        return None if is_learned else declared_pairs(self.dependencies, like.sources)

    def _solve(self, problem: Problem, gold: Block | None, like: Votes) -> dict[str, str]:
        """Fit, with the rows ``gold``. Returns the warnings by kind."""
        stated, notes = self._revised_statements(problem.data, gold, like)
        catch_all = self._stated.catch_all_code(like.classes)
        problem = replace(problem, balance=stated.balance, ordered=self._stated.ordered, catch_all=catch_all)
        self._fitted, self._decision, found = fit_labels(problem, stated, gold)
        self.dependencies_, self.copies_ = named_dependencies(problem.pairs, like.sources)
        self.gold_rows_ = 0 if gold is None else round(gold.multiplicity.sum())

        votes_at_all = problem.cast.any(axis=1)
        distinct = votes_at_all.sum() - sum(len(group) - 1 for group in self.copies_)
        self.trust_, self.diagnosis_ = float(found.trust), diagnosis(found, distinct, stated.balance is not None)
        swapped = {} if gold is None else swapped_classes(found.weights, gold)
        too_few = distinct < 3 and gold is None and np.isnan(stated.accuracy[votes_at_all]).all()
        needs_no_votes = {catch_all} if gold is None else {catch_all, *np.unique(np.asarray(gold.gold)).tolist()}
        return fit_warnings(problem.cast, like, needs_no_votes, self.copies_, swapped, too_few) | notes

    def _revised_statements(self, data: Data, gold: Block | None, like: Votes) -> tuple[Statements, dict[str, str]]:
        """The statements after any gold, and warnings of those that it overrules."""
        stated = Statements(self._stated.accuracy_array(like.sources), self._stated.balance_array(like.classes))
        revised = stated if gold is None else revised_by_gold(stated, gold, data)
        accuracy = {name: share for name, share in zip(like.sources, revised.accuracy, strict=True) if share > 0}
        self._knowledge = self._stated.updated(like.classes, None, accuracy=accuracy, class_balance=revised.balance)
        notes = {"accuracy": overruled_warning(like.sources, stated.accuracy, revised.accuracy, "accuracy")}
        if stated.balance is not None and revised.balance is not None:
            notes["balance"] = overruled_warning(like.classes, stated.balance, revised.balance, "share")
        return revised, {kind: note for kind, note in notes.items() if note}


@stored("label_model", SHARED_FIELDS, known="_gold", **SHARED_PRIVATE_FIELDS)
class LabelModel(WeightedModel):
    """The default label model: it learns how each source errs, and combines their votes into probabilities.

    It is Dawid and Skene's model as far as the votes bear that model out, and otherwise stays close to a plain vote.

    Parameters
    ----------
    classes : list, optional
        The names of the classes, in the order of the columns of probabilities. By default, those of the votes.
    class_balance : dict or list, optional
        The share or the count of each class, by name or in order. It is a strong prior, which enough random gold
        overrules. By default it is what the rules file states, and otherwise it is learned.
    accuracy : dict, optional
        For some sources, by name or position, the share of their votes that are right. These are strong priors too,
        and are added to those that the rules file states.
    ordered : bool, optional
        Whether the classes are the steps of a scale, in the order given. A vote then also supports the classes near it,
        and the label is the median class. By default it is what the rules file states, and otherwise False.
    dependencies : "learn", None or list of groups of sources, default="learn"
        Which sources repeat each other, so that their votes count for less.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The names of the classes.
    sources_ : tuple of str
        The names of the sources.
    class_balance_ : ndarray of shape (n_classes,)
        The estimated share of each class.
    coverage_ : ndarray of shape (n_sources,)
        The share of the rows on which each source votes.
    accuracy_ : ndarray of shape (n_sources,)
        The estimated share of each source's votes that are right. It is NaN for a source that shares no row with
        another, unless gold or a statement gives it.
    accuracy_interval_ : ndarray of shape (n_sources, 2)
        The 95% interval of each accuracy.
    dependencies_ : list of pairs of str
        The sources that depend on each other.
    copies_ : list of tuples of str
        The groups of sources that are exact copies.
    trust_ : float
        The share of the weights that comes from the maximum-likelihood fit, from 0 to 1.
    diagnosis_ : str
        A sentence on why ``trust_`` is what it is.
    warnings_ : list of str
        The warnings of the last fit.

    Examples
    --------
    >>> import pandas as pd
    >>> import weaklabel as wl
    >>> votes = pd.DataFrame({
    ...     "link": ["spam", "spam", None, "spam"],
    ...     "short": ["spam", "spam", "ham", None],
    ...     "judge": ["spam", "ham", "ham", "spam"],
    ... })
    >>> wl.LabelModel().fit(votes).predict(votes).tolist()
    ['spam', 'spam', 'ham', 'spam']

    A source that you know to be good is believed over the others.

    >>> wl.LabelModel(accuracy={"judge": 0.98}).fit(votes).predict(votes).tolist()
    ['spam', 'ham', 'ham', 'spam']

    Ratings get their median.

    >>> ratings = pd.DataFrame({"ann": [1, 2, 5], "bo": [4, 2, 5], "cy": [5, 3, 4]})
    >>> wl.LabelModel([1, 2, 3, 4, 5], ordered=True).fit(ratings).predict(ratings).tolist()
    [4, 2, 5]
    """

    _gold: Block | None  # for a stream that starts from this model

    def __init__(
        self,
        classes: Iterable[ClassName] | None = None,
        *,
        class_balance: StatedBalance | None = None,
        accuracy: StatedAccuracy | None = None,
        ordered: bool | None = None,
        dependencies: Dependencies = "learn",
    ) -> None:
        self.classes = classes
        self.class_balance = class_balance
        self.accuracy = accuracy
        self.ordered = ordered
        self.dependencies = dependencies

    def learn(self, votes: Votes, gold: np.ndarray | None) -> list[str]:
        return self._fit_data(in_memory(Block(votes, gold)), votes)

    def _fit_data(self, data: Data, like: Votes) -> list[str]:
        declared = self._declared_pairs(like)
        self._read_statements(like.knowledge, like, like.sources)
        self._gold = data.gold_rows()
        return list(self._solve(Problem(data, measure_pairs(data, declared)), self._gold, like).values())


def fit_partitions(model: LabelModel, partitions: VotesInParts) -> LabelModel:
    """``fit`` on every row of data that is not in memory."""
    shapes = partitions.map(lambda votes, _: (votes[:0], vote_count(votes)))
    check_any_votes(sum(count for _, count in shapes))
    like = as_votes(shapes[0][0], model.classes)
    notes = model._fit_data(in_partitions(partitions, len(like.classes)), like)
    model._remember(like)
    model._warn(notes)
    return model
