"""The default label model."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from weaklabel.label_models.base import BaseLabelModel, Evidence
from weaklabel.storage.codec import stored
from weaklabel.votes.classes import check_balance
from weaklabel.votes.container import Votes, cell_counts, indicators


@stored("label_model")
class LabelModel(BaseLabelModel):
    """A vote in which classes with few votes count for more, refined by two EM steps where sources have a choice."""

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

    def _fit(self, votes: Votes, gold: np.ndarray | None) -> list[str]:
        k, counts, matrix = len(votes.classes), cell_counts(votes), indicators(votes)
        totals = counts.sum(axis=0) + 1.0
        weights = np.tile(1.5 * np.diag((totals / totals.mean()) ** -0.25), (len(counts), 1))
        prior, choosing = np.zeros(k), np.repeat((counts > 0).sum(axis=1) > 1, k)
        for _ in range(2):
            proba = softmax(prior + matrix @ weights, axis=1)
            if gold is not None:
                proba[gold >= 0] = np.eye(k)[gold[gold >= 0]]
            joint = (matrix.T @ proba).reshape(-1, k, k)
            confusion = joint + 1 + 2 * np.eye(k)
            weights[choosing] = np.log(confusion / confusion.sum(axis=1, keepdims=True)).reshape(-1, k)[choosing]
        cast = np.where(counts.any(axis=1), counts.sum(axis=1), np.nan)
        self.class_balance_ = proba[votes.has_votes].mean(axis=0)
        if self.class_balance is not None:
            self.class_balance_ = check_balance(self.class_balance, votes.classes)
            prior = np.log(self.class_balance_)
        self.accuracy_, self.coverage_ = np.einsum("jyy->j", joint) / cast, np.nan_to_num(cast) / len(votes)
        margin = 2 * np.sqrt(self.accuracy_ * (1 - self.accuracy_) / cast)
        self.accuracy_interval_ = np.clip(self.accuracy_[:, None] + np.outer(margin, [-1, 1]), 0, 1)
        self.dependencies_: list[tuple[str, str]] = []
        self.copies_: list[tuple[str, ...]] = []
        self._prior, self._weights = prior, weights
        return []

    def _evidence(self, votes: Votes) -> Evidence:
        return Evidence(self._prior, self._weights[votes.cells], np.zeros((len(votes), len(self._prior))))
