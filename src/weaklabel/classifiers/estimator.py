"""Socratic learning as an estimator, and the functions through which the rest of the package reads a fitted one."""

import warnings
import zlib
from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from weaklabel.classifiers.accuracy import source_accuracy
from weaklabel.classifiers.end_models import Blend, Inputs, NoiseAwareModel
from weaklabel.classifiers.fitting import Fit, Job, fit_refined
from weaklabel.classifiers.gold import is_enough
from weaklabel.classifiers.labeller import FinalLabeller, LabelParts, split_scores
from weaklabel.classifiers.preparation import Prepared, blind_copy, fitted_copy, no_candidates
from weaklabel.classifiers.reader import Reader
from weaklabel.classifiers.socratic.candidates import Candidates
from weaklabel.classifiers.socratic.marking import checked_regions
from weaklabel.classifiers.socratic.paper import fit_algorithm_1
from weaklabel.classifiers.socratic.subset import Describer, Subset
from weaklabel.classifiers.thresholds import check_metric
from weaklabel.classifiers.training_set import GivenRows, TrainingSet, checked_rows, no_votes
from weaklabel.classifiers.wrapper import as_end_model
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import as_samples
from weaklabel.features.seen import SeenInputs
from weaklabel.label_models.base import BaseLabelModel, fitted_classes, knowledge_of, matched_votes
from weaklabel.label_models.decisions import DecisionRule
from weaklabel.label_models.default import LabelModel
from weaklabel.label_models.display import Displayed
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.votes.class_order import check_class_order
from weaklabel.votes.classes import ClassName, as_series, check_classes, encode_gold, infer_classes, tally
from weaklabel.votes.container import Votes, is_hard, row_starts, vote_cells, vote_shares, with_knowledge
from weaklabel.votes.knowledge import StatedAccuracy, StatedBalance
from weaklabel.votes.matching import VotesLike, as_votes


@stored(
    "socratic_classifier",
    "classes end_model label_model features metric max_subsets patience refine random_state",
    "class_balance ordered catch_all label_model_ classes_ metric_ label_proba_ subsets_ warnings_",
    stated_accuracy="accuracy",
    accuracy="_accuracy",
    out_of_fold_proba_="_out_of_fold",
    held_out_labels_="_held_out_labels",
    reader="_reader",
    blend="_end_model",
    history="_history",
    checksum="_checksum",
    labeller="_labeller",
    label_decision="_label_decision",
    prediction_decision="_prediction_decision",
    seen_inputs="_seen_inputs",
)
class SocraticClassifier(Saveable, Displayed, ClassifierMixin, BaseEstimator):
    """Turn rows and their noisy votes into labels for those rows, and a classifier that needs no votes.

    The labels combine the votes, a model of the features and any gold, each with the weight that it earns out of fold.
    Where the features and the votes disagree, the fit looks for subsets of the rows in which a source is less accurate.

    Parameters
    ----------
    classes : list, optional
        The names of the classes, in the order of the columns of probabilities. By default, those of the votes.
    end_model : estimator, optional
        The classifier to train: one of ours, or any from scikit-learn. The default is linear.
    label_model : label model, optional
        By default ``LabelModel()``. One that is already fitted is kept as it is.
    features : transformer, optional
        By default ``DefaultFeatures()``.
    class_balance : dict or list, optional
        The share of each class, if you know it. Enough gold can overrule it.
    accuracy : dict, optional
        The share of its votes that a source gets right, by the source's name. Enough gold can overrule it.
    ordered : bool, optional
        Whether the classes are the steps of a scale. The label is then the median class.
    catch_all : class name, optional
        The class that a row probably has if no source votes on it.
    metric : str, default="auto"
        What the labels should score well on: ``"accuracy"``, ``"balanced_accuracy"``, ``"macro_f1"``, ``"log_loss"``
        or ``"f1"``, which is that of the rarer of two classes. ``"auto"`` is F1 if one of two classes is under 40%,
        and otherwise accuracy. The metric moves the threshold that picks a label, and never the probabilities.
    max_subsets : int, default=10
        The most subsets.
    patience : int, default=3
        The search for subsets ends after this many tries without a gain.
    refine : bool, default=True
        False runs Algorithm 1 of the Socratic learning paper, with nothing added.
    random_state : int or None, default=0
        The seed of the folds. They follow the rows' content, so the order of the rows does not matter.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The names of the classes.
    label_proba_ : ndarray of shape (n_rows, n_classes)
        The training rows' probabilities. A row with gold keeps it, and one without votes gets the end model's.
    subsets_ : list of Subset
        The subsets that change labels, followed by those that are only places to check. Each has a ``description``,
        ``changes_labels``, a count of ``rows``, the positions of some ``examples``, and for each of the ``sources``
        its ``votes_inside``, ``accuracy_inside`` and ``accuracy_outside``.
    label_model_ : label model
        The fitted label model.
    metric_ : str
        The metric, with ``"auto"`` resolved.
    warnings_ : list of str
        The warnings of the fit.

    Examples
    --------
    >>> import weaklabel as wl
    >>> texts = ["win free cash", "free cash prize", "a lovely song", "lovely voice and song"] * 10
    >>> votes = [[1, -1], [1, -1], [-1, 0], [-1, 0]] * 10
    >>> classifier = wl.SocraticClassifier(["ham", "spam"]).fit(texts, votes)
    >>> classifier.predict(["cash prize", "lovely voice"]).tolist()
    ['spam', 'ham']
    """

    subsets_: list[Subset]
    _labeller: FinalLabeller
    _end_model: Blend
    _accuracy: np.ndarray | None  # (sources, 3): the estimate and its interval; None leaves them to the label model
    # For the training rows, as they would be without the row's own gold: the end model's probabilities, and the labels.
    _out_of_fold: np.ndarray | None
    _held_out_labels: np.ndarray | None
    _seen_inputs: SeenInputs | None = None

    def __init__(
        self,
        classes: Iterable[ClassName] | None = None,
        *,
        end_model: BaseEstimator | None = None,
        label_model: BaseLabelModel | None = None,
        features: TransformerMixin | None = None,
        class_balance: StatedBalance | None = None,
        accuracy: StatedAccuracy | None = None,
        ordered: bool | None = None,
        catch_all: ClassName | None = None,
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
        self.class_balance = class_balance
        self.accuracy = accuracy
        self.ordered = ordered
        self.catch_all = catch_all
        self.metric = metric
        self.max_subsets = max_subsets
        self.patience = patience
        self.refine = refine
        self.random_state = random_state

    def fit(
        self,
        X: object,
        votes: VotesLike | None,
        y: ArrayLike | None = None,
        *,
        X_valid: object = None,
        y_valid: ArrayLike | None = None,
        votes_valid: VotesLike | None = None,
        difference_features: object = None,
        regions: pd.DataFrame | None = None,
    ) -> Self:
        """Learn from some rows, their votes and any gold.

        Parameters
        ----------
        X : list of texts, data frame, array or sparse matrix
            The rows.
        votes : Votes, data frame or array of shape (n_rows, n_sources), or None
            Their votes. With None, the fit starts from the gold alone.
        y : array-like of shape (n_rows,), optional
            Gold for some rows, with None, NaN or -1 for the others. It is trained on, so keep a separate test set.
            With under ten rows, or under two classes that have two each, it serves only as labels.
        X_valid, y_valid, votes_valid : optional
            Further rows with gold, which are used like those in ``y``. With their votes, they correct each source.
        difference_features : optional
            Other features to mark subsets by, in any form that ``X`` takes.
        regions : data frame, optional
            Further candidates for subsets, with a line for each row. A boolean column is a subset that you name. Any
            other column, such as a channel or a language, offers a subset for each of its values.

        Returns
        -------
        self

        Examples
        --------
        >>> import weaklabel as wl
        >>> texts = ["free cash", "lovely song"] * 10
        >>> classifier = wl.SocraticClassifier(["ham", "spam"]).fit(texts, None, ["spam", "ham"] * 10)
        >>> classifier.predict(["cash"]).tolist()
        ['spam']
        """
        self._check_options()
        self.__dict__.pop("_labeller", None)  # a fit that fails must not leave half of each model
        train = GivenRows.of(X, self._training_votes(X, votes, y), y)
        table = train.with_valid(X_valid, y_valid, votes_valid)
        self._fit_label_model(table if self.refine else train)

        end_model = None if self.end_model is None else as_end_model(self.end_model)
        reader = Reader(DefaultFeatures() if self.features is None else clone(self.features, safe=False))
        count, is_extended = len(train.votes), end_model is None and self.refine
        regions = checked_regions(regions, count)
        prepared = Prepared.of(
            reader, table, count, end_model, is_extended, difference_features, regions, self.random_state
        )
        job = self._job(prepared, reader, end_model)
        fit = fit_refined(job) if self.refine else fit_algorithm_1(job)

        self._keep_labels(fit, prepared.rows)
        self._keep_subsets(fit, job, prepared, reader, train)
        self._checksum, self._seen_inputs = _checksum(train.votes), SeenInputs.of(table.rows, table.gold >= 0)
        self._reader, self._labeller = reader, fit.labeller
        self._warn(prepared)
        return self

    def predict_proba(self, X: object) -> np.ndarray:
        """Estimate each row's class probabilities from its features alone.

        Parameters
        ----------
        X : list of texts, data frame, array or sparse matrix
            Rows in the form that ``fit`` was given.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow ``classes_``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> classifier = wl.SocraticClassifier().fit(["free cash", "lovely song"] * 10, [[1], [0]] * 10)
        >>> classifier.predict_proba(["cash"]).argmax(axis=1).tolist()
        [1]
        """
        check_is_fitted(self, "_labeller")
        check_class_order(self.classes_)
        return self._end_proba(X)

    def predict(self, X: object) -> np.ndarray:
        """Pick each row's label from its features alone.

        That is its most probable class, unless the metric moves the threshold or the classes are ordered.

        Parameters
        ----------
        X : list of texts, data frame, array or sparse matrix
            Rows in the form that ``fit`` was given.

        Returns
        -------
        ndarray of shape (n_rows,)
            Class names.

        Examples
        --------
        >>> import weaklabel as wl
        >>> classifier = wl.SocraticClassifier(["ham", "spam"]).fit(["free cash", "lovely song"] * 10, [[1], [0]] * 10)
        >>> classifier.predict(["a song"]).tolist()
        ['ham']
        """
        check_is_fitted(self, "_labeller")
        return self.classes_[self._prediction_decision.codes(self._end_proba(X))]

    def label_proba(
        self, X: object, votes: VotesLike, *, difference_features: object = None, regions: pd.DataFrame | None = None
    ) -> np.ndarray:
        """Estimate the probabilities of new rows that have votes too, by the rule that gave ``label_proba_``.

        Parameters
        ----------
        X : list of texts, data frame, array or sparse matrix
            The rows.
        votes : Votes, data frame or array of shape (n_rows, n_sources)
            Their votes, from the sources of the fit.
        difference_features, regions : optional
            As in ``fit``. They are needed if a subset was found in them.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow ``classes_``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> classifier = wl.SocraticClassifier().fit(["free cash", "lovely song"] * 10, [[1], [0]] * 10)
        >>> classifier.label_proba(["hello"], [[1]]).argmax(axis=1).tolist()
        [1]
        """
        check_is_fitted(self, "_labeller")
        votes = matched_votes(self.label_model_, votes)
        inputs = self._reader.inputs(checked_rows(X, len(votes)))
        changing = sum(subset.changes_labels for subset in self.subsets_)
        marks = np.zeros((len(votes), len(self.subsets_)), bool)
        marks[:, :changing] = self._reader.marks(inputs, difference_features, regions, changing)
        scores = self._labeller.scores(self.label_model_, votes, marks, inputs)
        silent = np.flatnonzero(~votes.has_votes)
        if len(silent):
            scores[silent] = self._end_model.scores(inputs.take(silent))
        return softmax(scores, axis=1)

    def subset_marks(
        self, X: object, *, difference_features: object = None, regions: pd.DataFrame | None = None
    ) -> np.ndarray:
        """Say which of ``subsets_`` each row is in.

        Parameters
        ----------
        X : list of texts, data frame, array or sparse matrix
            The rows.
        difference_features, regions : optional
            As in ``fit``. They are needed if a subset was found in them.

        Returns
        -------
        boolean ndarray of shape (n_rows, n_subsets)

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> texts, regions = ["free cash", "lovely song"] * 10, pd.DataFrame({"early": [True] * 5 + [False] * 15})
        >>> classifier = wl.SocraticClassifier().fit(texts, [[1], [0]] * 10, regions=regions)
        >>> int(classifier.subset_marks(texts, regions=regions).sum())
        5
        """
        check_is_fitted(self, "_labeller")
        rows = as_samples(X)
        if not self.subsets_:
            return np.zeros((rows.shape[0], 0), bool)
        return self._reader.marks(self._reader.inputs(rows), difference_features, regions, len(self.subsets_))

    @property
    def accuracy_(self) -> np.ndarray:
        """The estimated share of each source's votes that are right. It is NaN where nothing can check a source."""
        return self.label_model_.accuracy_ if self._accuracy is None else self._accuracy[:, 0]

    @property
    def accuracy_interval_(self) -> np.ndarray:
        """A 95% interval around ``accuracy_``, of shape (n_sources, 2)."""
        if self._accuracy is None:
            return getattr(self.label_model_, "accuracy_interval_", np.tile([0.0, 1.0], (len(self.accuracy_), 1)))
        return self._accuracy[:, 1:]

    @property
    def features_(self) -> TransformerMixin:
        """The fitted transformer."""
        return self._reader.features

    @property
    def end_model_(self) -> NoiseAwareModel:
        """The fitted end model. One that you gave takes the output of ``features_``, or else the rows themselves."""
        return self._end_model.members[0]

    @property
    def history_(self) -> pd.DataFrame:
        """A line for each try of the search for subsets.

        It has the number of ``subsets``, the votes' ``agreement`` with the features, the ``score`` on gold (NaN
        without), and which try was ``chosen``. The score is the metric's in Algorithm 1, and otherwise the negated
        log loss.
        """
        return pd.DataFrame(self._history)

    @cached_property
    def _training_marks(self) -> np.ndarray | None:
        """Which subsets each training row is in. A saved file leaves that out, as it would tell of people's words."""
        return None

    def _end_proba(self, X: object) -> np.ndarray:
        rows = as_samples(X)
        inputs = Inputs(rows, None) if self.end_model_.takes_raw_input else self._reader.inputs(rows)
        return softmax(self._end_model.scores(inputs), axis=1)

    def _check_options(self) -> None:
        check_metric(self.metric)
        for name, value, least in (("max_subsets", self.max_subsets, 0), ("patience", self.patience, 1)):
            if not isinstance(value, Integral) or value < least:
                raise WeaklabelError(f"{name} must be a whole number, {least} or more; got {value!r}.")
        if self.label_model is not None and not isinstance(self.label_model, BaseLabelModel):
            raise WeaklabelError(f"label_model must be a label model, such as LabelModel(); got {self.label_model!r}.")
        is_transformer = hasattr(self.features, "fit_transform") and not isinstance(self.features, type)
        if self.features is not None and not is_transformer:
            raise WeaklabelError(f"features must be a transformer, such as TfidfVectorizer(); got {self.features!r}.")

    def _training_votes(self, X: object, given: VotesLike | None, y: ArrayLike | None) -> Votes:
        """With the classes of the fit, and with what the user stated."""
        model, classes = self.label_model, self.classes
        if classes is None and model is not None:
            classes = model.classes
        if given is None:
            if classes is None and y is None:
                raise WeaklabelError("There is nothing to learn from. Pass votes, or gold in y.")
            names = infer_classes([tally(as_series(y))]) if classes is None else check_classes(classes)
            votes = no_votes(as_samples(X).shape[0], names)
        elif model is not None and hasattr(model, "classes_"):
            if self.classes is not None and tuple(self.classes) != fitted_classes(model):
                fitted = list(fitted_classes(model))
                raise WeaklabelError(f"label_model was fitted on the classes {fitted}, not {self.classes}.")
            votes = matched_votes(model, given)
        else:
            votes = as_votes(given, classes)
        return with_knowledge(
            votes,
            accuracy=self.accuracy,
            class_balance=self.class_balance,
            ordered=self.ordered,
            catch_all=self.catch_all,
        )

    def _fit_label_model(self, table: GivenRows) -> None:
        has_two_classes = len(np.unique(table.gold[table.gold >= 0])) > 1
        if not table.votes.has_votes.any() and not (self.refine and has_two_classes):
            raise WeaklabelError(
                "There are no votes at all: every source abstains on every row. Mend them, or give gold of two classes."
            )
        model = LabelModel() if self.label_model is None else self.label_model
        if not hasattr(model, "classes_"):
            model = fitted_copy(model, table.votes, table.gold)
        self.label_model_, self.classes_ = model, model.classes_

    def _job(self, prepared: Prepared, reader: Reader, end_model: NoiseAwareModel | None) -> Job:
        rows, model = prepared.rows, self.label_model_
        if self.refine and is_enough(rows.gold):
            model = blind_copy(model, rows.votes)
        searches = self.max_subsets and rows.votes.has_votes.any()
        marking = prepared.candidates(reader, with_regions=self.refine) if searches else no_candidates()
        candidates = Candidates(marking, prepared.in_training_order(), self.max_subsets, self.patience)
        catch_all = None
        if self.catch_all is not None:
            catch_all = int(encode_gold([self.catch_all], rows.votes.classes, 1, "catch_all")[0])
        return Job(rows, model, candidates, end_model, self.metric, catch_all)

    def _keep_labels(self, fit: Fit, rows: TrainingSet) -> None:
        ordered = knowledge_of(self.label_model_).ordered or rows.votes.knowledge.ordered
        self._label_decision = DecisionRule(None if ordered else fit.label_shift, ordered)
        self._prediction_decision = DecisionRule(None if ordered else fit.prediction_shift, ordered)
        self.metric_, self._end_model = fit.metric, fit.end_model

        labels, known = fit.labels.copy(), rows.gold >= 0
        silent = np.flatnonzero(rows.training & ~rows.votes.has_votes & ~known)
        if len(silent):
            labels[silent] = softmax(fit.end_model.scores(rows.inputs.take(silent)), axis=1)
        self._held_out_labels = rows.restored(labels) if self.refine and known.any() else None
        self._out_of_fold = None if fit.out_of_fold is None else rows.restored(fit.out_of_fold)
        labels[known] = np.eye(rows.classes)[rows.gold[known]]
        self.label_proba_ = rows.restored(labels)
        self._accuracy = source_accuracy(self.label_model_, rows.votes, rows.gold, labels)

    def _keep_subsets(self, fit: Fit, job: Job, prepared: Prepared, reader: Reader, train: GivenRows) -> None:
        search, subsets = fit.search, [*fit.search.chosen, *fit.search.places]
        reader.marking = job.candidates.marking[subsets]
        marks = job.rows.restored(job.candidates.marks(subsets))
        cut_features = reader.difference or reader.features
        describer = Describer(
            train.rows, train.votes, self.label_proba_, prepared.marked, cut_features, prepared.cut_rows
        )
        self.subsets_ = describer.subsets(reader.marking, marks, [subset in search.chosen for subset in subsets])
        self._training_marks = marks
        history = pd.DataFrame(search.rounds).assign(chosen=np.arange(len(search.rounds)) == search.best_round)
        self._history = history.to_dict("list")

    def _warn(self, prepared: Prepared) -> None:
        notes, rows = [], prepared.rows
        if not self.end_model_.takes_raw_input and not prepared.has_features:
            notes.append("X gives no features, so the classifier knows only the class balance. Pass texts or numbers.")
        if self.refine and (rows.gold >= 0).any() and not is_enough(rows.gold):
            notes.append(
                "There is too little gold to choose anything by, so it only serves as labels. "
                "Give at least 10 rows, with two or more in each of two classes."
            )
        self.warnings_ = [*self.label_model_.warnings_, *notes]
        for note in notes:
            warnings.warn(note, WeaklabelWarning, stacklevel=3)


def label_decision(classifier: SocraticClassifier, from_votes: bool) -> DecisionRule:
    """How a label is picked from ``label_proba``'s probabilities or, without votes, from ``predict_proba``'s."""
    return classifier._label_decision if from_votes else classifier._prediction_decision


def was_trained_on(classifier: SocraticClassifier, votes: Votes) -> bool:
    """Whether these matched votes are those of ``label_proba_``, in the same order."""
    return _checksum(votes) == classifier._checksum


def held_out_proba(classifier: SocraticClassifier) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The training rows' labels and the end model's probabilities, each without the row's own gold, if known."""
    return classifier._held_out_labels, classifier._out_of_fold


def training_marks(classifier: SocraticClassifier) -> np.ndarray | None:
    """``subset_marks`` of the training rows, unless the classifier was loaded from a file."""
    return classifier._training_marks


def label_parts(classifier: SocraticClassifier, votes: Votes, marks: np.ndarray, scores: np.ndarray) -> LabelParts:
    """The logarithm of ``label_proba``, given as ``scores``, taken apart."""
    return split_scores(classifier._labeller, classifier.label_model_, votes, marks, scores)


def _checksum(votes: Votes) -> int:
    named = zlib.crc32(vote_cells(votes).astype("<i4").tobytes(), zlib.crc32(row_starts(votes).astype("<i8").tobytes()))
    return named if is_hard(votes) else zlib.crc32(vote_shares(votes).data.astype("<f4").tobytes(), named)
