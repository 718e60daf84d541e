"""Algorithms 2 and 3 of the incremental paper, as label models."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing
from weaklabel.label_models.base import BaseLabelModel, Evidence
from weaklabel.label_models.dependencies.declared import dependent_pairs
from weaklabel.label_models.papers.accuracies import joint_tables, moments, table_evidence
from weaklabel.label_models.papers.groups import Groups
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import check_balance
from weaklabel.votes.container import Votes, vote_sizes, vote_sources
from weaklabel.votes.tallies import chance_right, has_sets, source_totals


@stored(
    "covariance_model",
    "classes class_balance dependencies class_balance_ dependencies_ coverage_ accuracy_ classes_ sources_",
    "warnings_",
    groups="_groups",
    tables="_tables",
    named="_named",
)
class CovarianceModel(BaseLabelModel):
    """Algorithm 2 of the incremental paper: accuracies from the covariance of the votes, with no likelihood.

    The class balance is an input: ``class_balance``, else that of the gold in ``y``, else equal classes.
    ``dependencies`` is "learn" (Algorithm 1), None, or groups of sources; each group gets one joint table.
    """

    def __init__(
        self,
        classes: Iterable[Any] | None = None,
        *,
        class_balance: Any = None,
        dependencies: str | Sequence[Sequence[str | int]] | None = "learn",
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
        if self.class_balance is not None:
            self.class_balance_ = check_balance(self.class_balance, votes.classes)
        else:
            counts = np.ones(k) if gold is None else 1.0 + np.bincount(gold[gold >= 0], minlength=k)
            self.class_balance_ = counts / counts.sum()
        pairs = dependent_pairs(self.dependencies, votes)
        self._groups = Groups.from_pairs(pairs, m, k)
        self.dependencies_ = [(votes.sources[i], votes.sources[j]) for i, j in sorted(pairs)]
        self._adopt(self._estimate(votes), votes)
        return self._doubts(pairs, votes.sources)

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

    def _doubts(self, pairs: list[tuple[int, int]], sources: tuple[str, ...]) -> list[str]:
        notes, group = [], self._groups.group
        if len(set(group[self.coverage_ > 0])) < 3:
            notes.append("Accuracies cannot be learned from fewer than three independent sources or groups that vote.")
        if impossible := [sources[j] for j in np.flatnonzero(self.accuracy_ % 1 == 0)]:
            notes.append(
                f"The covariance implies an accuracy outside 0 to 1 for {listing(impossible)}. "
                "Check class_balance and dependencies, or use LabelModel."
            )
        if split := sum(group[i] != group[j] for i, j in pairs):
            notes.append(f"{split} dependent pairs are treated as independent: their joint table would be too large.")
        return notes

    def _evidence(self, votes: Votes) -> Evidence:
        return table_evidence(votes, self._groups, self._tables, self.class_balance_)


@stored(
    "incremental_covariance_model",
    "classes class_balance dependencies alpha class_balance_ dependencies_ coverage_ accuracy_ classes_ sources_",
    "warnings_",
    groups="_groups",
    tables="_tables",
    named="_named",
)
class IncrementalCovarianceModel(CovarianceModel):
    """Algorithm 3 of the incremental paper, as printed. ``IncrementalLabelModel`` is the one to use on real streams.

    The first batch fixes the dependencies and the class balance. Each later batch gets its own estimate from
    Algorithm 2, and ``mu = (1 - alpha) mu + alpha mu_batch``.
    """

    def __init__(
        self,
        classes: Iterable[Any] | None = None,
        *,
        alpha: float = 0.05,
        class_balance: Any = None,
        dependencies: str | Sequence[Sequence[str | int]] | None = "learn",
    ) -> None:
        super().__init__(classes, class_balance=class_balance, dependencies=dependencies)
        self.alpha = alpha

    def partial_fit(self, votes: Any, y: Any = None) -> Self:
        """Learn from one more batch. Only the first batch's gold is used, for the class balance."""
        if not isinstance(self.alpha, Real) or not 0 <= self.alpha <= 1:
            raise WeaklabelError(f"alpha is the weight of a new batch, from 0 to 1; got {self.alpha!r}.")
        if not hasattr(self, "classes_"):
            return self.fit(votes, y)
        if len(batch := self._matched(votes)):
            self._adopt((1 - self.alpha) * self._tables + self.alpha * self._estimate(batch), batch)
        return self
