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

from weaklabel.end_models.base import NoiseAwareModel
from weaklabel.end_models.blend import Inputs
from weaklabel.end_models.wrapper import as_end_model
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.features.binary import Cuts
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import Matrix, as_rows
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.label_models.default import LabelModel
from weaklabel.label_models.display import Displayed
from weaklabel.label_models.subsets import Guess, SubsetWeights, fit_subset_weights, subset_statistics
from weaklabel.socratic.augment import fitted_copy, trust_of
from weaklabel.socratic.describe import describe
from weaklabel.socratic.dialogue import Dialogue
from weaklabel.socratic.gold import is_enough
from weaklabel.socratic.metrics import check_metric, resolve_metric
from weaklabel.socratic.pool import Pool, shuffled_order
from weaklabel.socratic.reader import Reader
from weaklabel.socratic.training import Table, checked_rows
from weaklabel.storage.archive import Saveable
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, vote_codes, vote_rows, vote_sources
from weaklabel.votes.matching import as_votes


@stored(
    "socratic_classifier",
    "classes end_model label_model features metric max_subsets patience refine random_state label_model_ classes_",
    "metric_ label_proba_ subsets_ warnings_",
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

    out_of_fold_proba_: np.ndarray | None = None
    held_out_labels_: np.ndarray | None = None
    _agreement: np.ndarray | None = None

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
        train = Table.of(X, self._votes(votes), y)
        table = train.with_valid(X_valid, y_valid, votes_valid)
        self._fit_label_model(table if self.refine else train)
        self.metric_ = resolve_metric(self.metric, self._class_shares(table))
        reader = self._reader = Reader(DefaultFeatures() if self.features is None else clone(self.features, safe=False))
        count, matrix = len(train.votes), reader.learn_matrix(table.rows)
        pool, candidates = self._pool(table, count, matrix, end_model), matrix[:count]
        if difference_features is not None:
            reader.difference = DefaultFeatures()
            candidates = reader.difference.fit_transform(
                checked_rows(difference_features, count, "difference_features")
            )
        cuts = Cuts.learn(candidates if self.max_subsets else candidates[:, :0])
        binary = pool.arranged(cuts.apply(candidates))

        dialogue = Dialogue(pool, self.label_model_, end_model, binary, self.metric_, self.max_subsets, self.patience)
        outcome = dialogue.refined() if self.refine else dialogue.plain()

        reader.cuts, source = cuts[np.array(outcome.features, int)], reader.difference or reader.features
        self._end_model, self._history = outcome.end_model, outcome.history
        if outcome.out_of_fold is not None and outcome.held_out is not None:
            self.out_of_fold_proba_, self.held_out_labels_ = map(pool.restored, (outcome.out_of_fold, outcome.held_out))
        self.label_proba_ = self._training_labels(train, pool, outcome.labels)
        sources, width = vote_sources(train.votes), len(train.votes.sources)
        right, cast = (
            self.label_proba_[vote_rows(train.votes), vote_codes(train.votes)],
            np.bincount(sources, None, width),
        )
        self._agreement = np.bincount(sources, right, width) / np.where(cast, cast, np.nan)
        self.subsets_ = describe(reader.cuts, candidates, source, train.rows, train.votes, self.label_proba_)
        self._checksum, self._labeller = _checksum(train.votes), outcome.labeller
        self._warn(table, matrix)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities from features alone, shifted so that the largest is the best answer for the metric."""
        check_is_fitted(self, "_labeller")
        rows = as_rows(X)
        inputs = Inputs(rows, None) if self.end_model_.takes_raw_input else self._reader.inputs(rows)
        return softmax(self._end_model.scores(inputs), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The best class for each row."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def label_proba(self, X: Any, votes: Any, *, difference_features: Any = None) -> np.ndarray:
        """Labels for new rows that have votes too, by the rule that gave ``label_proba_``."""
        return softmax(self._label_scores(X, votes, difference_features)[2], axis=1)

    def subset_marks(self, X: Any, *, difference_features: Any = None) -> np.ndarray:
        """Which rows are in each of ``subsets_``, as True or False; shape (rows, subsets)."""
        check_is_fitted(self, "_labeller")
        return self._reader.marks(as_rows(X), difference_features)

    @property
    def accuracy_(self) -> np.ndarray:
        """The estimated share of each source's votes that are right; NaN for one that never voted."""
        own = self.label_model_.accuracy_
        return own if self._agreement is None else np.where(np.isnan(self._agreement), own, (own + self._agreement) / 2)

    @property
    def accuracy_interval_(self) -> np.ndarray:
        """A 95% interval around ``accuracy_``, shape (sources, 2)."""
        accuracy = self.accuracy_
        low, high = getattr(self.label_model_, "accuracy_interval_", np.array([[0.0, 1.0]])).T
        return np.column_stack([np.minimum(low, accuracy), np.maximum(high, accuracy)])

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
        if self.classes is not None and list(self.classes) != list(model._classes):
            raise WeaklabelError(f"label_model was fitted on the classes {list(model._classes)}, not {self.classes}.")
        return model._matched(votes)

    def _fit_label_model(self, table: Table) -> None:
        model = LabelModel() if self.label_model is None else self.label_model
        if not hasattr(model, "classes_"):
            model = fitted_copy(model, table.votes, table.gold)
        self.label_model_, self.classes_ = model, model.classes_

    def _class_shares(self, table: Table) -> np.ndarray:
        if is_enough(table.gold):
            codes = table.gold[table.gold >= 0]
        else:
            codes = self.label_model_._proba(table.votes)[table.votes.has_votes].argmax(axis=1)
        return np.bincount(codes, minlength=len(self.classes_)) / len(codes)

    def _pool(self, table: Table, count: int, matrix: Matrix, end_model: NoiseAwareModel | None) -> Pool:
        order = shuffled_order(matrix, table.votes, table.gold, self.random_state)
        if end_model is None and self.refine:
            self._reader.learn_extension(table.rows, matrix[order])
            matrix = self._reader.extended(table.rows, matrix)
        # The raw rows are carried along only for a model that reads them.
        inputs = Inputs(table.rows if end_model is not None and end_model.takes_raw_input else matrix, matrix)
        return Pool(inputs.take(order), table.votes[order], table.gold[order], order, order < count)

    def _training_labels(self, train: Table, pool: Pool, labels: np.ndarray) -> np.ndarray:
        silent, known = np.flatnonzero(pool.training & ~pool.votes.has_votes), train.gold >= 0
        if len(silent):
            labels[silent] = softmax(self._end_model.scores(pool.inputs.take(silent)), axis=1)
        labels = pool.restored(labels)
        labels[known] = np.eye(len(self.classes_))[train.gold[known]]
        return labels

    def _warn(self, table: Table, matrix: Matrix) -> None:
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

    def _was_trained_on(self, votes: Votes) -> bool:
        """Whether these matched votes are those of ``label_proba_``, in the same order."""
        return _checksum(votes) == self._checksum

    @property
    def _subset_weights(self) -> SubsetWeights:
        return self._labeller.augmentation.weights

    def _label_scores(
        self, X: Any, votes: Any, difference_features: Any = None
    ) -> tuple[Votes, np.ndarray, np.ndarray]:
        """The matched votes, the subset marks and the final log scores."""
        check_is_fitted(self, "_labeller")
        votes = self.label_model_._matched(votes)
        rows = checked_rows(X, len(votes))
        inputs, silent = self._reader.inputs(rows), np.flatnonzero(~votes.has_votes)
        marks = self._reader.marks(rows, difference_features, inputs.matrix)
        scores = self._labeller.vote_scores(self.label_model_, votes, marks)
        if self._labeller.view is not None:
            scores = scores + self._labeller.view.scores(inputs)
        if len(silent):
            scores[silent] = self._end_model.scores(inputs.take(silent))
        return votes, marks, scores

    def _refit_subsets(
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
        votes, rows, view = self.label_model_._matched(votes), as_rows(X), self._labeller.view
        inputs = self._reader.inputs(rows)
        scores = self.label_model_._evidence(votes).scores(votes) + (0 if view is None else view.scores(inputs))
        return subset_statistics(guess, votes, self._reader.marks(rows, matrix=inputs.matrix), scores)


def _checksum(votes: Votes) -> int:
    return zlib.crc32(votes.cells.astype("<i4").tobytes(), zlib.crc32(votes.indptr.astype("<i8").tobytes()))
