"""What the batch and streaming forms of the default model share: one solution, and all that follows from it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from weaklabel import limits
from weaklabel.compiled import over_blocks
from weaklabel.errors import WeaklabelError
from weaklabel.label_models.base import BaseLabelModel, Evidence
from weaklabel.label_models.core.accuracy import accuracy_interval, accuracy_of
from weaklabel.label_models.core.findings import Findings
from weaklabel.label_models.core.memory import Memory
from weaklabel.label_models.core.pairs import Pair
from weaklabel.label_models.core.rows import VOTED, Rows, cast_in
from weaklabel.label_models.core.sparse_layout import SparseLayout
from weaklabel.label_models.core.weights import Weights
from weaklabel.label_models.structure.declared import declared_pairs
from weaklabel.votes.classes import check_balance
from weaklabel.votes.container import Votes, vote_rows

Dependencies = str | Sequence[Sequence[str | int]] | None


class TrustingModel(BaseLabelModel):
    classes: Iterable[Any] | None
    class_balance: Any
    dependencies: Dependencies
    _memory: Memory

    @property
    def accuracy_(self) -> np.ndarray:  # type: ignore[override]
        return accuracy_of(self._memory.label_counts)

    @property
    def accuracy_interval_(self) -> np.ndarray:
        return accuracy_interval(self._memory.solution, self._memory.label_counts, self._memory.known)

    @property
    def coverage_(self) -> np.ndarray:  # type: ignore[override]
        counts = self._memory.solution.counts
        return np.minimum(cast_in(counts).sum(axis=1) / max(counts[VOTED:].sum(), 1e-9), 1)

    @property
    def class_balance_(self) -> np.ndarray:  # type: ignore[override]
        mass = self._memory.label_counts[VOTED:].sum(axis=0) + 1e-9
        return mass / mass.sum() if self._memory.solution.plan.balance is None else self._memory.solution.plan.balance

    @property
    def trust_(self) -> float:
        return self._memory.solution.trust

    def _options(self, like: Votes) -> tuple[np.ndarray | None, list[Pair] | None]:
        """The checked class balance and the declared dependencies."""
        sources, k = len(like.sources), len(like.classes)
        if sources * k * k > limits.MAX_CONFUSION_CELLS:
            raise WeaklabelError(
                f"{sources:,} sources and {k:,} classes need {sources * k * k:,} confusion table entries; "
                f"the limit is {limits.MAX_CONFUSION_CELLS:,}. Use fewer of either, or MajorityVote."
            )
        balance = None if self.class_balance is None else check_balance(self.class_balance, like.classes)
        learn = isinstance(self.dependencies, str) and self.dependencies == "learn"
        return balance, None if learn else declared_pairs(self.dependencies, like.sources)

    def _adopt(self, found: Findings) -> None:
        self.dependencies_, self.copies_ = found.dependencies, found.copies

    def _weights(self, votes: Votes) -> Weights:
        return self._memory.correction.applied(self._memory.solution.weights, leaning=True)

    def _proba(self, votes: Votes) -> np.ndarray:
        weights, proba = self._weights(votes), np.empty((len(votes), len(votes.classes)))
        over_blocks(lambda start, stop: Rows(votes[start:stop]).proba(weights, proba[start:stop]), len(votes))
        return proba

    def _evidence(self, votes: Votes) -> Evidence:
        weights, rows = self._weights(votes), Rows(votes)
        damping = rows.damping(rows.scores(weights), weights)
        shares = SparseLayout(votes, weights.overlap).discounted.data * damping[vote_rows(votes)]
        rest = weights.prior + np.where(votes.has_votes[:, None], weights.spoken, weights.unspoken)
        # Damping shrinks the prior too, and that part, which differs by row, is shown with the silence.
        return Evidence(
            weights.prior, weights.table[votes.cells] * shares[:, None], rest * damping[:, None] - weights.prior
        )
