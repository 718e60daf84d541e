"""From what ``fit`` was given to a training set: check the rows, compute their features, arrange them in folds."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from weaklabel.classifiers.end_models import Inputs
from weaklabel.errors import WeaklabelError
from weaklabel.features.columns import Landmarks
from weaklabel.features.conditions import Cuts
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import Matrix, Samples, as_matrix, as_samples, stack
from weaklabel.features.text import Fragments
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import ABSTAIN, encode_gold
from weaklabel.votes.combining import concatenate
from weaklabel.votes.container import Votes, from_codes
from weaklabel.votes.matching import as_votes, match_sources
from weaklabel.votes.tallies import indicators

_LITTLE_TEXT = 1_000_000  # terms in all; with more, fragments add little and take several times as long


@dataclass(frozen=True)
class GivenRows:
    """The arguments of ``fit``, checked, in the caller's order."""

    rows: Samples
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
        own, rows = self.votes, as_samples(X_valid, "X_valid")
        if votes_valid is None:
            none = np.empty(0, int)
            votes = from_codes(none, none, none, own.classes, own.sources, range(rows.shape[0]))
        else:
            votes = match_sources(as_votes(votes_valid, own.classes), own.sources, own.named)
            checked_rows(rows, len(votes), "X_valid", "votes_valid")
        gold = encode_gold(y_valid, own.classes, len(votes), "y_valid")
        if not len(votes):
            return self
        return type(self)(stack(self.rows, rows), concatenate([own, votes]), np.concatenate([self.gold, gold]))


def checked_rows(X: Any, count: int, argument: str = "X", other: str = "votes") -> Samples:
    rows = as_samples(X, argument)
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


@stored("reader", "features extension difference cuts")
@dataclass(eq=False)
class Reader:
    """The features; further columns that only the linear learners read; and the cuts that mark the subsets."""

    features: Any
    extension: Landmarks | Fragments | None = None
    difference: DefaultFeatures | None = None  # reads the difference features, where they were given apart
    cuts: Cuts | None = None

    @property
    def embedding(self) -> slice:
        """The columns of the matrix that hold sentence embeddings."""
        return getattr(self.features, "embedding_columns_", slice(0, 0))

    def learn_matrix(self, rows: Samples) -> Matrix:
        return _with_columns(as_matrix(self.features.fit_transform(rows)))

    def learn_extension(self, rows: Samples, shuffled: Matrix) -> None:
        if isinstance(shuffled, np.ndarray):
            self.extension = Landmarks.learn(shuffled)
        elif (
            isinstance(self.features, DefaultFeatures)
            and np.count_nonzero(shuffled.indices < self.embedding.start) <= _LITTLE_TEXT
        ):
            texts = self.features.main_text(rows)
            self.extension = None if texts is None else Fragments.learn(texts)

    def extended(self, rows: Samples, matrix: Matrix) -> Matrix:
        """The features keep their positions, so the cuts apply to the result too."""
        if isinstance(self.extension, Fragments):
            pieces = self.extension.encode(self.features.main_text(rows))
            return sparse.hstack([sparse.csr_array(matrix), pieces], format="csr")
        if self.extension is not None:
            return self.extension.extend(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
        return matrix

    def inputs(self, rows: Samples) -> Inputs:
        return Inputs(rows, self.extended(rows, self.matrix(rows)))

    def matrix(self, rows: Samples) -> Matrix:
        return _with_columns(as_matrix(self.features.transform(rows)))

    def marks(self, rows: Samples, difference_features: Any = None, matrix: Matrix | None = None) -> np.ndarray:
        """Which rows are in each subset. ``matrix`` saves computing the features again."""
        if self.cuts is None or not len(self.cuts):
            return np.zeros((rows.shape[0], 0), bool)
        if self.difference is None:
            return self.cuts.apply(self.matrix(rows) if matrix is None else matrix).toarray()
        if difference_features is None:
            raise WeaklabelError("The subsets were found in difference_features, so pass those for these rows too.")
        given = checked_rows(difference_features, rows.shape[0], "difference_features", "X")
        return self.cuts.apply(self.difference.transform(given)).toarray()


def _with_columns(matrix: Matrix) -> Matrix:
    """Rows that yield no features, such as empty texts, get a constant one."""
    return matrix if matrix.shape[1] else np.zeros((matrix.shape[0], 1), np.float32)
