"""Socratic learning as an estimator."""

import warnings
import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from weaklabel.classifiers.end_models import Inputs, NoiseAwareModel
from weaklabel.classifiers.fitting import Fit, LabelParts, fit_plain, fit_refined
from weaklabel.classifiers.gold import fitted_copy, is_enough, source_accuracy
from weaklabel.classifiers.self_training import DISATTENUATION
from weaklabel.classifiers.socratic.difference import candidate_cuts
from weaklabel.classifiers.socratic.loop import Dialogue, log_scores, trust_of
from weaklabel.classifiers.socratic.subset import describe
from weaklabel.classifiers.thresholds import check_metric
from weaklabel.classifiers.training_set import GivenRows, Reader, TrainingSet, checked_rows, shuffled_order
from weaklabel.classifiers.wrapper import as_end_model
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.features.conditions import Cuts
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import Matrix, as_samples
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.label_models.default import LabelModel
from weaklabel.label_models.display import Displayed
from weaklabel.label_models.subsets import Guess, SubsetWeights, fit_subset_weights, subset_statistics
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.votes.class_order import warn_if_read_as_sorted
from weaklabel.votes.container import Votes, is_hard, row_starts, vote_cells, vote_shares
from weaklabel.votes.matching import as_votes


@stored(
    "socratic_classifier",
    "classes end_model label_model features metric max_subsets patience refine random_state label_model_ classes_",
    "metric_ label_proba_ subsets_ warnings_ out_of_fold_proba_ held_out_labels_",
    accuracy="_accuracy",
    reader="_reader",
    blend="_end_model",
    history="_history",
    checksum="_checksum",
    labeller="_labeller",
)
class SocraticClassifier(Saveable, Displayed, ClassifierMixin, BaseEstimator):
    """Trains a classifier on noisy votes, and uses its disagreement with them to find where sources go wrong.

    ``end_model`` is a noise-aware model or any scikit-learn classifier; the default is linear.
    ``label_model`` defaults to ``LabelModel``; one that is already fitted is kept as it is.
    ``features`` is any transformer; the default is ``DefaultFeatures``.
    ``metric`` is accuracy, balanced_accuracy, f1, macro_f1 or log_loss; auto is F1 for two skewed classes.
    The search for subsets ends at ``max_subsets``, or after ``patience`` rounds without gain.
    ``refine=False`` runs the paper's Algorithm 1 with nothing added.

    Fitted, it has ``label_proba_``, ``subsets_``, ``history_``, ``label_model_``, ``end_model_``, ``features_``,
    ``metric_``, ``classes_`` and ``warnings_``, and per source ``accuracy_`` and ``accuracy_interval_``.
    """

    # For the training rows, unless refine is False: probabilities from the features alone by models that did not see
    # the row, and the labels as they would be without the row's own gold.
    out_of_fold_proba_: np.ndarray | None
    held_out_labels_: np.ndarray | None
    _accuracy: np.ndarray | None  # (sources, 3): the estimate and its interval; None leaves them to the label model

    def __init__(
        self,
        classes: Iterable[Any] | None = None,
        *,
        end_model: Any = None,
        label_model: BaseLabelModel | None = None,
        features: Any = None,
        metric: str = "auto",
        max_subsets: int = 10,
        patience: int = 3,
        refine: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.classes = classes
        self.end_model = end_model
        self.label_model = label_model
        self.features = features
        self.metric = metric
        self.max_subsets = max_subsets
        self.patience = patience
        self.refine = refine
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        votes: Any,
        y: Any = None,
        *,
        X_valid: Any = None,
        y_valid: Any = None,
        votes_valid: Any = None,
        difference_features: Any = None,
    ) -> Self:
        """Learn from rows and their votes. ``y`` holds gold for some rows, with None, NaN or -1 for the others.

        ``difference_features``, in any form that ``X`` takes, gives other features for marking subsets.
        """
        self._check_options()
        self.__dict__.pop("_labeller", None)  # a fit that fails must not leave half of each model
        end_model = None if self.end_model is None else as_end_model(self.end_model)
        train = GivenRows.of(X, self._votes(votes), y)
        table = train.with_valid(X_valid, y_valid, votes_valid)
        self._fit_label_model(table if self.refine else train)
        reader = self._reader = Reader(DefaultFeatures() if self.features is None else clone(self.features, safe=False))
        count, matrix = len(train.votes), reader.learn_matrix(table.rows)
        rows, marked, candidates = self._training_set(table, count, matrix, end_model), train.rows, matrix
        if difference_features is not None:
            reader.difference, marked = (
                DefaultFeatures(),
                checked_rows(difference_features, count, "difference_features"),
            )
            candidates = reader.difference.fit_transform(marked)
        source, cuts = reader.difference or reader.features, Cuts.learn(candidates[:, :0])
        if self.max_subsets:
            cuts = candidate_cuts(candidates[:count], source, train.votes.has_votes, marked.ndim == 1)

        fit = self._fit_rows(rows, rows.arranged(cuts.apply(candidates)), end_model)
        self._adopt(fit, rows)
        cuts = reader.cuts = cuts[np.array(fit.found.features, int)]
        self.subsets_ = describe(cuts, candidates[:count], source, train.rows, train.votes, self.label_proba_, marked)
        self._checksum, self._labeller = _checksum(train.votes), fit.labeller
        self._warn(table, matrix)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities from features alone, shifted so that the largest is the best answer for the metric."""
        check_is_fitted(self, "_labeller")
        warn_if_read_as_sorted(self.classes_)
        rows = as_samples(X)
        inputs = Inputs(rows, None) if self.end_model_.takes_raw_input else self._reader.inputs(rows)
        return softmax(self._end_model.scores(inputs), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The best class for each row."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def label_proba(self, X: Any, votes: Any, *, difference_features: Any = None) -> np.ndarray:
        """Labels for new rows that have votes too, by the rule that gave ``label_proba_``."""
        return softmax(self.label_scores(X, votes, difference_features)[2], axis=1)

    def subset_marks(self, X: Any, *, difference_features: Any = None) -> np.ndarray:
        """Which rows are in each of ``subsets_``, as True or False; shape (rows, subsets)."""
        check_is_fitted(self, "_labeller")
        return self._reader.marks(as_samples(X), difference_features)

    @property
    def accuracy_(self) -> np.ndarray:
        """The estimated share of each source's votes that are right; NaN for one that never voted."""
        return self.label_model_.accuracy_ if self._accuracy is None else self._accuracy[:, 0]

    @property
    def accuracy_interval_(self) -> np.ndarray:
        """A 95% interval around ``accuracy_``, shape (sources, 2)."""
        if self._accuracy is None:
            return getattr(self.label_model_, "accuracy_interval_", np.tile([0.0, 1.0], (len(self.accuracy_), 1)))
        return self._accuracy[:, 1:]

    @property
    def features_(self) -> Any:
        """The fitted transformer."""
        return self._reader.features

    @property
    def end_model_(self) -> NoiseAwareModel:
        """The fitted end model. One that you gave takes the output of ``features_``, or else the rows themselves."""
        return self._end_model.members[0]

    @property
    def history_(self) -> pd.DataFrame:
        """A line per round: how many ``subsets``, ``agreement``, ``score`` on gold, and which was ``chosen``."""
        return pd.DataFrame(self._history)

    def _check_options(self) -> None:
        check_metric(self.metric)
        for name, value, least in (("max_subsets", self.max_subsets, 0), ("patience", self.patience, 1)):
            if not isinstance(value, Integral) or value < least:
                raise WeaklabelError(f"{name} must be a whole number, {least} or more; got {value!r}.")
        if self.label_model is not None and not isinstance(self.label_model, BaseLabelModel):
            raise WeaklabelError(f"label_model must be a label model, such as LabelModel(); got {self.label_model!r}.")
        if self.features is not None and (
            isinstance(self.features, type) or not hasattr(self.features, "fit_transform")
        ):
            raise WeaklabelError(f"features must be a transformer, such as TfidfVectorizer(); got {self.features!r}.")

    def _votes(self, votes: Any) -> Votes:
        model = self.label_model
        if model is None:
            return as_votes(votes, self.classes)
        if not hasattr(model, "classes_"):
            return as_votes(votes, model.classes if self.classes is None else self.classes)
        if self.classes is not None and list(self.classes) != list(model.class_names):
            raise WeaklabelError(
                f"label_model was fitted on the classes {list(model.class_names)}, not {self.classes}."
            )
        return model.matched(votes)

    def _fit_label_model(self, table: GivenRows) -> None:
        model = LabelModel() if self.label_model is None else self.label_model
        if not hasattr(model, "classes_"):
            model = fitted_copy(model, table.votes, table.gold)
        self.label_model_, self.classes_ = model, model.classes_

    def _training_set(
        self, table: GivenRows, count: int, matrix: Matrix, end_model: NoiseAwareModel | None
    ) -> TrainingSet:
        order = shuffled_order(matrix, table.votes, table.gold, self.random_state)
        if end_model is None and self.refine:
            self._reader.learn_extension(table.rows, matrix[order])
            matrix = self._reader.extended(table.rows, matrix)
        # The raw rows are carried along only for a model that reads them.
        inputs = Inputs(table.rows if end_model is not None and end_model.takes_raw_input else matrix, matrix)
        votes, gold = table.votes[order], table.gold[order]
        return TrainingSet(inputs.take(order), votes, gold, order, order < count, self._reader.embedding)

    def _fit_rows(self, rows: TrainingSet, binary: Any, end_model: NoiseAwareModel | None) -> Fit:
        model = self.label_model_
        dialogue = Dialogue(model, rows.votes, rows.gold, rows.training, binary, self.max_subsets, self.patience)
        if not self.refine:
            return fit_plain(rows, dialogue, end_model, self.metric)
        return fit_refined(rows, dialogue, end_model, self.metric, keep=model is self.label_model)

    def _adopt(self, fit: Fit, rows: TrainingSet) -> None:
        self.metric_, self._end_model, self._history = fit.metric, fit.end_model, fit.found.history
        self.out_of_fold_proba_ = None if fit.out_of_fold is None else rows.restored(fit.out_of_fold)
        labels, known = fit.labels.copy(), rows.gold >= 0
        if len(silent := np.flatnonzero(rows.training & ~rows.votes.has_votes & ~known)):
            labels[silent] = softmax(fit.end_model.scores(rows.inputs.take(silent)), axis=1)
        self.held_out_labels_ = rows.restored(labels) if self.refine else None
        labels[known] = np.eye(rows.classes)[rows.gold[known]]
        self.label_proba_ = rows.restored(labels)
        self._accuracy = source_accuracy(self.label_model_, rows.votes, rows.gold, labels, fit.out_of_fold)

    def _warn(self, table: GivenRows, matrix: Matrix) -> None:
        notes = []
        if not self.end_model_.takes_raw_input and not abs(matrix).max():
            notes.append("X gives no features, so the classifier knows only the class balance. Pass texts or numbers.")
        if self.refine and (table.gold >= 0).any() and not is_enough(table.gold):
            notes.append(
                "There is too little gold to choose anything by, so it only serves as labels. "
                "Give at least 10 rows, with two or more in each of two classes."
            )
        self.warnings_ = [*self.label_model_.warnings_, *notes]
        for note in notes:
            warnings.warn(note, WeaklabelWarning, stacklevel=3)

    # What follows is internal: the analysis, the pipeline and the stream call it.

    def was_trained_on(self, votes: Votes) -> bool:
        """Whether these matched votes are those of ``label_proba_``, in the same order."""
        return _checksum(votes) == self._checksum

    @property
    def subset_weights(self) -> SubsetWeights:
        return self._labeller.augmentation.weights

    def label_scores(self, X: Any, votes: Any, difference_features: Any = None) -> tuple[Votes, np.ndarray, np.ndarray]:
        """The matched votes, the subset marks and the final log scores."""
        check_is_fitted(self, "_labeller")
        votes = self.label_model_.matched(votes)
        rows = checked_rows(X, len(votes))
        inputs, silent = self._reader.inputs(rows), np.flatnonzero(~votes.has_votes)
        marks = self._reader.marks(rows, difference_features, inputs.matrix)
        scores = self._labeller.scores(self.label_model_, votes, marks, inputs)
        if len(silent):
            scores[silent] = self._end_model.scores(inputs.take(silent))
        return votes, marks, scores

    def label_parts(self, votes: Votes, marks: np.ndarray, scores: np.ndarray) -> LabelParts:
        """The result of ``label_scores``, taken apart."""
        return self._labeller.parts(self.label_model_, votes, marks, scores)

    def refit_subsets(
        self, map_partitions: Callable[[Callable[[Any, Any], Any]], Iterable[Any]], passes: int = 2
    ) -> None:
        """Refine the subsets' weights on more rows. ``map_partitions(f)`` gives ``f(X, votes)`` for each partition."""
        old = self._labeller.augmentation
        if self.subsets_ and old.refitted is None:
            weights = fit_subset_weights(
                lambda guess: np.sum(list(map_partitions(partial(self._subset_statistics, guess))), axis=0),
                old.weights,
                self.label_model_.accuracy_,
                old.choice,
                trust_of(self.label_model_),
                passes,
            )
            self._labeller = replace(self._labeller, augmentation=replace(old, weights=weights))

    def _subset_statistics(self, guess: Guess, X: Any, votes: Any) -> np.ndarray:
        votes, rows, witness = self.label_model_.matched(votes), as_samples(X), self._labeller.witness
        inputs = self._reader.inputs(rows)
        scores = log_scores(self.label_model_, votes) + (
            0 if witness is None else witness.scores(inputs) / DISATTENUATION
        )
        return subset_statistics(guess, votes, self._reader.marks(rows, matrix=inputs.matrix), scores)


def _checksum(votes: Votes) -> int:
    named = zlib.crc32(vote_cells(votes).astype("<i4").tobytes(), zlib.crc32(row_starts(votes).astype("<i8").tobytes()))
    return named if is_hard(votes) else zlib.crc32(vote_shares(votes).data.astype("<f4").tobytes(), named)
