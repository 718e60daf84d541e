"""Check what ``fit`` was given, and arrange its rows for cross-validation."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from weaklabel.classifiers.end_models import Inputs
from weaklabel.errors import WeaklabelError
from weaklabel.features.inputs import Matrix, Rows, as_rows, stack
from weaklabel.votes.classes import ABSTAIN, encode_gold
from weaklabel.votes.container import Votes, concatenate, indicators
from weaklabel.votes.matching import as_votes, match_sources


@dataclass(frozen=True)
class Table:
    rows: Rows
    votes: Votes
    gold: np.ndarray

    @classmethod
    def of(cls, X: Any, votes: Votes, y: Any) -> Self:
        rows = checked_rows(X, len(votes))
        if not votes.has_votes.any():
            raise WeaklabelError("There are no votes at all: every source abstains on every row.")
        return cls(
            rows, votes, np.full(len(votes), ABSTAIN) if y is None else encode_gold(y, votes.classes, len(votes))
        )

    def with_valid(self, X_valid: Any, y_valid: Any, votes_valid: Any) -> Self:
        """This table, followed by the valid rows."""
        if X_valid is None and y_valid is None and votes_valid is None:
            return self
        if X_valid is None or y_valid is None:
            raise WeaklabelError("A valid split needs both X_valid and y_valid; votes_valid is optional.")
        own, rows = self.votes, as_rows(X_valid, "X_valid")
        if votes_valid is None:
            votes = replace(own, indptr=np.zeros(rows.shape[0] + 1, np.int64), cells=own.cells[:0])
        else:
            votes = match_sources(as_votes(votes_valid, own.classes), own.sources, own.named)
            checked_rows(rows, len(votes), "X_valid", "votes_valid")
        gold = encode_gold(y_valid, own.classes, len(votes), "y_valid")
        if not len(votes):
            return self
        return type(self)(stack(self.rows, rows), concatenate([own, votes]), np.concatenate([self.gold, gold]))


def checked_rows(X: Any, count: int, argument: str = "X", other: str = "votes") -> Rows:
    rows = as_rows(X, argument)
    if rows.shape[0] != count:
        raise WeaklabelError(
            f"{argument} has {rows.shape[0]:,} rows and {other} has {count:,}. They must be the same rows, in order."
        )
    return rows


def shuffled_order(matrix: Matrix, votes: Votes, gold: np.ndarray, random_state: int | None) -> np.ndarray:
    """A random order that follows each row's content, so that reordering the input changes no fold."""
    rng = np.random.default_rng(random_state)
    projection = matrix @ rng.standard_normal(matrix.shape[1])
    cast = indicators(votes) @ rng.random(len(votes.sources) * len(votes.classes))
    return np.lexsort((gold, cast, projection.astype(np.float32)))[rng.permutation(len(votes))]


@dataclass(frozen=True)
class TrainingSet:
    """The training and valid rows as one table, in an order that does not depend on how they arrived."""

    inputs: Inputs
    votes: Votes
    gold: np.ndarray  # -1 where unknown
    position: np.ndarray  # in the caller's order, where the valid rows follow the training rows
    training: np.ndarray  # False for the valid rows
    embedding: slice  # the columns of the matrix that hold embeddings

    def __len__(self) -> int:
        return len(self.gold)

    @property
    def classes(self) -> int:
        return len(self.votes.classes)

    def folds(self, count: int) -> np.ndarray:
        """A fold per row, with each class's gold rows spread evenly."""
        folds = np.empty(len(self), np.int64)
        folds[np.argsort(self.gold, kind="stable")] = np.arange(len(self)) % count
        return folds

    def arranged(self, binary: sparse.sparray) -> sparse.csc_array:
        """Binary features in this order. Where they cover only the training rows, the valid rows have none."""
        padded = sparse.csr_array(binary)
        padded.resize(len(self), binary.shape[1])
        return padded[self.position].tocsc()

    def restored(self, values: np.ndarray) -> np.ndarray:
        """The training rows' values in the caller's order."""
        return values[np.argsort(self.position)[: self.training.sum()]]
