"""From the checked arguments of ``fit`` to what a fit works on: a label model, a training set and candidate subsets."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from weaklabel.classifiers.end_models import Inputs, NoiseAwareModel
from weaklabel.classifiers.reader import Reader
from weaklabel.classifiers.socratic.candidates import MOST_SEARCHED_ROWS, given_regions
from weaklabel.classifiers.socratic.clusters import LEAST_COLUMNS, Clusters
from weaklabel.classifiers.socratic.difference import candidate_cuts
from weaklabel.classifiers.socratic.marking import Marked, Marking
from weaklabel.classifiers.training_set import GivenRows, TrainingSet, checked_rows, shuffle
from weaklabel.errors import WeaklabelWarning
from weaklabel.features.conditions import Cuts
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import Matrix, Samples
from weaklabel.label_models.base import BaseLabelModel, knowledge_of
from weaklabel.label_models.majority import MajorityVote
from weaklabel.votes.container import Votes, with_knowledge

_FIRST_ROWS = 1_000


def fitted_copy(model: BaseLabelModel, votes: Votes, gold: np.ndarray) -> BaseLabelModel:
    """A copy of the model, fitted on these votes. ``gold`` holds positions among the classes, or -1."""
    if not votes.has_votes.any():
        return _without_votes(votes, gold)
    names = np.array([*votes.classes, None], dtype=object)[gold]
    copy = clone(model).set_params(classes=list(votes.classes)).fit(votes, names if (gold >= 0).any() else None)
    if "class_balance" not in copy.get_params():
        copy._knowledge = votes.knowledge  # a model that takes no statements still hands them to the classifier
    return copy


def _without_votes(votes: Votes, gold: np.ndarray) -> BaseLabelModel:
    """A stand-in for a fit from gold alone, which knows only the classes."""
    model, sources = MajorityVote(list(votes.classes)), len(votes.sources)
    model._remember(votes)
    model.accuracy_, model.coverage_, model.warnings_ = np.full(sources, np.nan), np.zeros(sources), []
    model.class_balance_ = np.bincount(gold[gold >= 0], minlength=len(votes.classes)) / (gold >= 0).sum()
    model._knowledge = votes.knowledge
    return model


def blind_copy(model: BaseLabelModel, votes: Votes) -> BaseLabelModel:
    """The model as it is without gold, which enters the classifier's labels only once.

    The user's statements stay as the gold has revised them.
    """
    if not model.gold_rows_:
        return model
    known = knowledge_of(model)
    votes = with_knowledge(votes, accuracy=known.accuracy, class_balance=known.class_balance)
    template = clone(model).set_params(**dict.fromkeys({"accuracy", "class_balance"} & model.get_params().keys()))
    with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):  # the model itself has given them
        return fitted_copy(template, votes, np.full(len(votes), -1))


@dataclass(frozen=True)
class Prepared:
    """The features of the given rows, in the caller's order and as a training set."""

    rows: TrainingSet
    marked: Marked  # the training rows, in the caller's order
    cut_rows: Samples  # what the matrix for the cuts was made from
    cut_width: int  # its columns before any extension

    @classmethod
    def of(
        cls,
        reader: Reader,
        table: GivenRows,
        count: int,
        end_model: NoiseAwareModel | None,
        is_extended: bool,
        difference_features: object,
        regions: pd.DataFrame | None,
        random_state: int | None,
    ) -> Self:
        """Fits the ``reader``. The first ``count`` rows of the table are the training rows."""
        matrix = reader.learn_matrix(table.rows)
        width = matrix.shape[1]
        order, groups = shuffle(matrix, table.votes, table.gold, random_state)
        shuffled = matrix[order]
        if is_extended:
            reader.learn_extension(table.rows, shuffled)
        if reader.extension is not None:
            matrix = reader.extended(table.rows, matrix)
            shuffled = matrix[order]

        # The raw rows are carried along only for a model that reads them.
        reads_rows = end_model is not None and end_model.takes_raw_input
        inputs = Inputs(table.rows, matrix).take(order) if reads_rows else Inputs(shuffled, shuffled)
        rows = TrainingSet(
            inputs, table.votes[order], table.gold[order], groups, order, order < count, reader.embedding
        )

        training = matrix if count == len(order) else matrix[:count]
        if difference_features is None:
            return cls(rows, Marked(training, training, regions), table.rows[:count], width)
        reader.difference = DefaultFeatures()
        cut_rows = checked_rows(difference_features, count, "difference_features")
        cut_matrix = reader.difference.fit_transform(cut_rows)
        return cls(rows, Marked(cut_matrix, training, regions), cut_rows, cut_matrix.shape[1])

    @property
    def has_features(self) -> bool:
        """Whether the first rows differ in any feature."""
        first = self.rows.inputs.matrix[:_FIRST_ROWS]
        return bool(abs(first[1:] - first[:-1]).sum())

    def candidates(self, reader: Reader, with_regions: bool) -> Marking:
        """Every subset that the fit may choose."""
        rows = self.rows
        sampled = np.flatnonzero(rows.training)[: MOST_SEARCHED_ROWS if with_regions else None]
        matrix, voted = self.marked.cut_matrix[rows.position[sampled]], rows.votes.has_votes
        if matrix.shape[1] > self.cut_width:
            matrix = matrix[:, : self.cut_width]
        cuts = candidate_cuts(matrix, reader.difference or reader.features, voted[sampled], self.cut_rows.ndim == 1)
        if not with_regions:
            return Marking(cuts)
        is_wide = self.cut_width >= LEAST_COLUMNS and reader.difference is None
        clusters = Clusters.learn(rows.inputs.matrix, rows.embedding) if is_wide else None
        given = given_regions(self.marked.regions, rows.restored(voted))
        return Marking(cuts, clusters, tuple(range(len(clusters or ()))), given)

    def in_training_order(self) -> Marked:
        """What marks the training set's rows. The valid rows have no difference features or regions."""
        rows, marked = self.rows, self.marked
        regions = marked.regions
        if regions is not None:
            is_named = {name: pd.api.types.is_bool_dtype(column) for name, column in regions.items()}
            regions = regions.reindex(rows.position)
            regions = regions.assign(**{name: regions[name].eq(True) for name in is_named if is_named[name]})
        if marked.cut_matrix is marked.matrix:
            return Marked(rows.inputs.matrix, rows.inputs.matrix, regions)
        return Marked(_padded(marked.cut_matrix, len(rows))[rows.position], rows.inputs.matrix, regions)


def no_candidates() -> Marking:
    return Marking(Cuts.learn(np.zeros((1, 0))))


def _padded(matrix: Matrix, rows: int) -> Matrix:
    if isinstance(matrix, np.ndarray):
        return np.pad(matrix, ((0, rows - len(matrix)), (0, 0)))
    return sparse.vstack([matrix, sparse.csr_array((rows - matrix.shape[0], matrix.shape[1]))], "csr")
