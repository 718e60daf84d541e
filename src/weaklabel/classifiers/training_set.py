"""From what ``fit`` was given to a training set: check the rows, and arrange them in folds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from weaklabel.classifiers.end_models import Inputs
from weaklabel.errors import WeaklabelError
from weaklabel.features.inputs import Matrix, Samples, as_samples, stack
from weaklabel.votes.classes import ABSTAIN, Classes, encode_gold
from weaklabel.votes.combining import concatenate
from weaklabel.votes.container import Votes, from_codes
from weaklabel.votes.matching import VotesLike, as_votes, match_sources
from weaklabel.votes.tallies import indicators

_FOLDS = 5
_LARGEST_GROUP = 0.02  # of the rows; more that are alike are a category, and no copies of one row
_COPIES = 20  # so many rows may always be copies


@dataclass(frozen=True)
class GivenRows:
    """The arguments of ``fit``, checked, in the caller's order."""

    rows: Samples
    votes: Votes
    gold: np.ndarray

    @classmethod
    def of(cls, X: object, votes: Votes, y: ArrayLike | None) -> Self:
        rows = checked_rows(X, len(votes))
        gold = np.full(len(votes), ABSTAIN) if y is None else encode_gold(y, votes.classes, len(votes))
        return cls(rows, votes, gold)

    def with_valid(self, X_valid: object, y_valid: ArrayLike | None, votes_valid: VotesLike | None) -> Self:
        """This table, followed by the valid rows."""
        if X_valid is None and y_valid is None and votes_valid is None:
            return self
        if X_valid is None or y_valid is None:
            raise WeaklabelError("A valid split needs both X_valid and y_valid; votes_valid is optional.")
        own, rows = self.votes, as_samples(X_valid, "X_valid")
        if votes_valid is None:
            votes = no_votes(rows.shape[0], own.classes, own.sources)
        else:
            votes = match_sources(as_votes(votes_valid, own.classes), own.sources, own.named)
            checked_rows(rows, len(votes), "X_valid", "votes_valid")
        gold = encode_gold(y_valid, own.classes, len(votes), "y_valid")
        if not len(votes):
            return self
        return type(self)(stack(self.rows, rows), concatenate([own, votes]), np.concatenate([self.gold, gold]))


def no_votes(rows: int, classes: Classes, sources: tuple[str, ...] = ()) -> Votes:
    none = np.empty(0, int)
    return from_codes(none, none, none, classes, sources, range(rows))


def checked_rows(X: object, count: int, argument: str = "X", other: str = "votes") -> Samples:
    rows = as_samples(X, argument)
    if rows.shape[0] != count:
        raise WeaklabelError(
            f"{argument} has {rows.shape[0]:,} rows and {other} has {count:,}. They must be the same rows, in order."
        )
    return rows


def shuffle(matrix: Matrix, votes: Votes, gold: np.ndarray, random_state: int | None) -> tuple[np.ndarray, np.ndarray]:
    """A random order of the rows and, in that order, a number for each that only its copies share.

    Both follow the rows' content, so that reordering the input changes no fold. Copies must share a fold, or a row
    would be scored by a model that has seen it. The numbers go through the gold by class, to spread it evenly.
    """
    rng = np.random.default_rng(random_state)
    content = (matrix @ rng.standard_normal(matrix.shape[1])).astype(np.float32)
    cast = indicators(votes) @ rng.random(len(votes.sources) * len(votes.classes))
    order = np.lexsort((gold, cast, content))[rng.permutation(len(votes))]

    _, first, copy_of, copies = np.unique(content[order], return_index=True, return_inverse=True, return_counts=True)
    is_copy = copies[copy_of] <= min(max(_COPIES, _LARGEST_GROUP * len(order)), len(order) / _FOLDS)
    leader = np.where(is_copy, first[copy_of], np.arange(len(order)))
    leaders, group = np.unique(leader, return_inverse=True)
    number = np.empty(len(leaders), np.int64)
    number[np.argsort(gold[order][leaders], kind="stable")] = np.arange(len(leaders))
    return order, number[group]


@dataclass(frozen=True)
class TrainingSet:
    """The training and valid rows as one table, in an order that does not depend on how they arrived."""

    inputs: Inputs
    votes: Votes
    gold: np.ndarray  # -1 where unknown
    groups: np.ndarray  # from ``shuffle``
    position: np.ndarray  # in the caller's order, where the valid rows follow the training rows
    training: np.ndarray  # False for the valid rows
    embedding: slice  # the columns of the matrix that hold embeddings

    def __len__(self) -> int:
        return len(self.gold)

    @property
    def classes(self) -> int:
        return len(self.votes.classes)

    @cached_property
    def folds(self) -> np.ndarray:
        return self.groups % _FOLDS

    def restored(self, values: np.ndarray) -> np.ndarray:
        """The training rows' values in the caller's order."""
        return values[np.argsort(self.position)[: self.training.sum()]]
