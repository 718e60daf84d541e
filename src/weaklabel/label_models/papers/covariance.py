"""Algorithms 2 and 3 of the incremental paper, as label models."""

from collections.abc import Iterable
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing
from weaklabel.label_models.base import BaseLabelModel, Evidence, where_checked
from weaklabel.label_models.dependencies.declared import Dependencies, dependent_pairs
from weaklabel.label_models.papers.accuracies import joint_tables, moments, table_evidence
from weaklabel.label_models.papers.groups import Groups
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import ClassName
from weaklabel.votes.container import Votes, vote_sizes, vote_sources, with_knowledge
from weaklabel.votes.knowledge import StatedBalance
from weaklabel.votes.matching import VotesLike
from weaklabel.votes.tallies import chance_right, has_sets, source_totals


@stored(
    "covariance_model",
    "classes class_balance dependencies class_balance_ dependencies_ coverage_ accuracy_ classes_ sources_",
    "warnings_ gold_rows_",
    groups="_groups",
    tables="_tables",
    named="_named",
)
class CovarianceModel(BaseLabelModel):
    """Algorithm 2 of the incremental paper: accuracies from the covariance of the votes, with no likelihood.

    The model is here for comparison. It needs three independent groups of sources and the right class balance, and
    without those it can fall far below majority vote.

    Parameters
    ----------
    classes : list, optional
        The names of the classes. By default, those of the votes.
    class_balance : dict or list, optional
        The share or the count of each class. By default it is what the rules file states, else that of the gold, else
        equal shares.
    dependencies : "learn", None or list of groups of sources, default="learn"
        Which sources depend on each other. "learn" is the paper's Algorithm 1. Each group gets one joint table.

    Attributes
    ----------
    dependencies_ : list of pairs of str
        The sources that depend on each other.
    classes_, sources_, class_balance_, coverage_, accuracy_, warnings_
        As in ``BaseLabelModel``.

    Examples
    --------
    >>> import numpy as np
    >>> import weaklabel as wl
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.integers(2, size=(5000, 1))
    >>> votes = np.where(rng.random((5000, 3)) < [0.9, 0.8, 0.7], truth, 1 - truth)
    >>> wl.CovarianceModel().fit(votes).accuracy_.round(1).tolist()
    [0.9, 0.8, 0.7]
    """

    def __init__(
        self,
        classes: Iterable[ClassName] | None = None,
        *,
        class_balance: StatedBalance | None = None,
        dependencies: Dependencies = "learn",
    ) -> None:
        self.classes = classes
        self.class_balance = class_balance
        self.dependencies = dependencies

    def learn(self, votes: Votes, gold: np.ndarray | None) -> list[str]:
        m, k = len(votes.sources), len(votes.classes)
        if m * k > limits.MAX_COVARIANCE_CELLS:
            raise WeaklabelError(
                f"The covariance of {m:,} sources and {k} classes is too large: the limit is "
                f"{limits.MAX_COVARIANCE_CELLS:,} sources x classes. Use LabelModel."
            )
        stated = with_knowledge(votes, class_balance=self.class_balance).knowledge.balance_array(votes.classes)
        if stated is not None:
            self.class_balance_ = stated
        else:
            counts = np.ones(k) if gold is None else 1.0 + np.bincount(gold[gold >= 0], minlength=k)
            self.class_balance_ = counts / counts.sum()
        pairs = dependent_pairs(self.dependencies, votes)
        self._groups = Groups.from_pairs(pairs, m, k)
        self.dependencies_ = [(votes.sources[i], votes.sources[j]) for i, j in sorted(pairs)]
        self._adopt(self._estimate(votes), votes)
        notes = self._warnings(pairs, votes.sources)
        self.accuracy_ = where_checked(self.accuracy_, votes, gold)
        return notes

    def _estimate(self, votes: Votes) -> np.ndarray:
        return joint_tables(moments(votes, self._groups), self._groups, self.class_balance_)

    def _adopt(self, tables: np.ndarray, votes: Votes) -> None:
        self._tables, k = tables, self._groups.k
        by_vote = (self._groups.cells.T @ tables).reshape(-1, k, k)
        self.coverage_ = by_vote.sum(axis=(1, 2)).round(12)
        right = np.einsum("jyy->j", by_vote)
        self.accuracy_ = np.clip(right / np.where(self.coverage_ > 0, self.coverage_, np.nan), 0, 1)
        if has_sets(votes):  # the tables say how often a member is right, which is less often than its set
            sources, cast = vote_sources(votes), np.maximum(source_totals(votes), 1)
            right = np.bincount(sources, chance_right(votes, self.probabilities(votes)), len(cast))
            names_sets = np.bincount(sources, vote_sizes(votes) > 1, len(cast)) > 0
            self.accuracy_ = np.where(names_sets, right / cast, self.accuracy_)

    def _warnings(self, pairs: list[tuple[int, int]], sources: tuple[str, ...]) -> list[str]:
        notes, group = [], self._groups.group
        if len(set(group[self.coverage_ > 0])) < 3:
            notes.append("Accuracies cannot be learned from fewer than three independent sources or groups that vote.")
        impossible = [sources[j] for j in np.flatnonzero(np.isin(self.accuracy_, (0, 1)))]
        if impossible:
            notes.append(
                f"The covariance implies an accuracy outside 0 to 1 for {listing(impossible)}. "
                "Check class_balance and dependencies, or use LabelModel."
            )
        split = sum(group[i] != group[j] for i, j in pairs)
        if split:
            notes.append(f"{split} dependent pairs are treated as independent: their joint table would be too large.")
        return notes

    def _evidence(self, votes: Votes) -> Evidence:
        return table_evidence(votes, self._groups, self._tables, self.class_balance_)


@stored(
    "incremental_covariance_model",
    "classes class_balance dependencies alpha class_balance_ dependencies_ coverage_ accuracy_ classes_ sources_",
    "warnings_ gold_rows_",
    groups="_groups",
    tables="_tables",
    named="_named",
)
class IncrementalCovarianceModel(CovarianceModel):
    """Algorithm 3 of the incremental paper, as printed. ``IncrementalLabelModel`` is the one to use on real streams.

    The first batch fixes the dependencies and the class balance. Each later batch gets its own estimate from
    Algorithm 2, and ``mu = (1 - alpha) mu + alpha mu_batch``.

    Parameters
    ----------
    alpha : float, default=0.05
        The weight of each new batch's estimate.
    classes, class_balance, dependencies
        As in ``CovarianceModel``, whose attributes it has too.

    Examples
    --------
    >>> import numpy as np
    >>> import weaklabel as wl
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.integers(2, size=(9000, 1))
    >>> votes = np.where(rng.random((9000, 3)) < [0.9, 0.8, 0.7], truth, 1 - truth)
    >>> stream = wl.IncrementalCovarianceModel([0, 1])
    >>> for batch in np.split(votes, 3):
    ...     stream = stream.partial_fit(batch)
    >>> stream.accuracy_.round(1).tolist()
    [0.9, 0.8, 0.7]
    """

    def __init__(
        self,
        classes: Iterable[ClassName] | None = None,
        *,
        alpha: float = 0.05,
        class_balance: StatedBalance | None = None,
        dependencies: Dependencies = "learn",
    ) -> None:
        super().__init__(classes, class_balance=class_balance, dependencies=dependencies)
        self.alpha = alpha

    def partial_fit(self, votes: VotesLike, y: ArrayLike | None = None) -> Self:
        """Learn from one more batch.

        Parameters
        ----------
        votes, y
            As in ``BaseLabelModel.fit``. Only the first batch's gold is used, for the class balance.

        Returns
        -------
        self

        Examples
        --------
        >>> import weaklabel as wl
        >>> batch = [[1, 1, 1], [0, 0, 0]] * 20 + [[0, 1, 1], [1, 0, 1], [1, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
        >>> stream = wl.IncrementalCovarianceModel(["ham", "spam"]).partial_fit(batch).partial_fit(batch)
        >>> stream.predict([[1, 1, 0]]).tolist()
        ['spam']
        """
        if not isinstance(self.alpha, Real) or not 0 <= self.alpha <= 1:
            raise WeaklabelError(f"alpha is the weight of a new batch, from 0 to 1; got {self.alpha!r}.")
        if not hasattr(self, "classes_"):
            return self.fit(votes, y)
        batch = self._matched(votes)
        if len(batch):
            self._adopt((1 - self.alpha) * self._tables + self.alpha * self._estimate(batch), batch)
        return self
