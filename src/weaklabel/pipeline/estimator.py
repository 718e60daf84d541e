"""The whole job as one estimator, for any task, which saves to one file."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.metadata_routing import UNUSED

from weaklabel.classifiers.acceptance import Promise
from weaklabel.classifiers.estimator import SocraticClassifier
from weaklabel.label_models.display import Displayed
from weaklabel.pipeline.driver import fit_voted, models_of, vote_in_memory
from weaklabel.pipeline.gold_record import GoldRecord
from weaklabel.pipeline.promises import Precision
from weaklabel.pipeline.scoring import score_on_gold
from weaklabel.pipeline.source_set import OnError, SourceSet
from weaklabel.pipeline.voting import SourceOptions
from weaklabel.sources.regions import OfferedRegions
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.tables.partitions import Table, as_table
from weaklabel.tasks.models import Model, Models, Scores
from weaklabel.votes.class_order import check_class_order
from weaklabel.votes.classes import ClassName
from weaklabel.votes.knowledge import StatedAccuracy, StatedBalance
from weaklabel.votes.long import Readers, TaskVotes


@stored(
    "pipeline",
    "sources task classes vote_lists feature_columns features classifier metric class_balance ordered accuracy",
    "catch_all precision sample_size random_state max_calls feature_columns_ text_column_ training_rows_ promise_",
    model="_model",
    regions="_regions",
    rule_names="_rule_names",
    gold_record="_gold_record",
)
class Pipeline(Saveable, Displayed, ClassifierMixin, BaseEstimator):
    """Apply sources to a table, fit a label model and a classifier, and keep them all in one file.

    This is what ``weaklabel label`` runs. It serves classification, multi-label and tagging with the same methods.

    Parameters
    ----------
    sources : SourceSet, optional
        The sources, their classes and their task, as from `load_rules`. Without them, pass ``votes`` to each method,
        or fit on gold alone.
    task : {"classification", "multilabel", "tagging"}, optional
        By default the task of the sources, or else classification.
    classes : list, optional
        By default the classes of the sources, or else those that the votes or the gold name.
    vote_lists : list of str, optional
        Columns whose cells list their row's votes, each as an object with ``source`` and the fields of a vote.
    feature_columns : list of str, or str, optional
        The columns that the classifier reads; for tagging, the text. One name is passed on as a plain column, as
        scikit-learn's vectorisers need, and ``[]`` fits no classifier. By default they are the text and the columns
        that the sources read, without ids and without whatever looks like an answer.
    features : transformer, optional
        Turns those columns into numbers. The default is `DefaultFeatures`. A tagger has features of its own.
    classifier : SocraticClassifier, optional
        For classification: an unfitted classifier with your choice of end model or label model.
    metric : str, optional
        For classification: what the labels should maximise. See `SocraticClassifier`. It never moves a probability.
    class_balance : dict or list, optional
        The share of the rows that you expect in each class. It goes before that of the sources.
    ordered : bool, optional
        For classification: whether the classes are the steps of a scale, so that the label is a median.
    accuracy : dict, optional
        The share of its votes that you expect to be right, for some sources by name.
    catch_all : str or int, optional
        For classification: the class for whatever fits no other.
    precision : float or dict, optional
        Adds the column ``accepted``. With 90% confidence, at least this share of the accepted rows is right. A dict
        such as ``{"spam": 0.95}`` asks for one class. The promise rests on gold that was drawn at random.
    sample_size : int, default=100_000
        The most rows that the classifier trains on.
    random_state : int, default=0
        The seed of that sample.
    max_calls : int, optional
        The most calls that all prompts make, retries included, each time that the sources are applied.

    Attributes
    ----------
    task_ : str
        The name of the task.
    classes_ : ndarray
        The classes, in the order of the columns of probabilities.
    feature_columns_ : list of str
        The columns that the classifier reads.
    text_column_ : str or None
        For tagging, the column in which the offsets count.
    label_model_ : estimator
        The fitted `LabelModel`, `MultiLabelModel` or `TaggingLabelModel`.
    classifier_ : estimator or None
        The fitted `SocraticClassifier`, `MultiLabelClassifier` or `Tagger`. It is None without feature columns.
    training_rows_ : int
        The number of rows in the table that it was fitted on.
    promise_ : Promise or None
        With a ``precision``: the thresholds from which a row is accepted.

    Examples
    --------
    >>> import weaklabel as wl
    >>> texts = ["free gift card", "win a free phone", "gift card inside", "great song", "love this song"] * 10
    >>> offer = wl.Rule("offer", "spam", keywords=["free", "win"])
    >>> gift = wl.Rule("gift", "spam", keywords=["gift"])
    >>> song = wl.Rule("song", "ham", keywords=["song"])
    >>> pipeline = wl.Pipeline(wl.SourceSet([offer, gift, song], ["ham", "spam"]))
    >>> list(pipeline.fit_label(texts))
    ['weak_label', 'p_ham', 'p_spam', 'has_votes']
    >>> pipeline.predict(["a new phone", "love it"]).tolist()
    ['spam', 'ham']
    """

    _model: Model
    _regions: OfferedRegions | None
    _rule_names: list[str] | None  # the rules that plain ``predict`` applies beside the classifier
    _gold_record: GoldRecord | None
    promise_: Promise | None
    feature_columns_: list[str]
    text_column_: str | None
    training_rows_: int | None

    # scikit-learn takes any argument that is not named X or y for metadata to route.
    __metadata_request__fit: ClassVar = {"table": UNUSED}
    __metadata_request__predict = __metadata_request__predict_proba = __metadata_request__fit

    def __init__(
        self,
        sources: SourceSet | None = None,
        *,
        task: str | None = None,
        classes: Iterable[ClassName] | None = None,
        vote_lists: Sequence[str] | None = None,
        feature_columns: Sequence[str] | str | None = None,
        features: TransformerMixin | None = None,
        classifier: SocraticClassifier | None = None,
        metric: str | None = None,
        class_balance: StatedBalance | None = None,
        ordered: bool | None = None,
        accuracy: StatedAccuracy | None = None,
        catch_all: ClassName | None = None,
        precision: Precision | None = None,
        sample_size: int = 100_000,
        random_state: int = 0,
        max_calls: int | None = None,
    ) -> None:
        self.sources = sources
        self.task = task
        self.classes = classes
        self.vote_lists = vote_lists
        self.feature_columns = feature_columns
        self.features = features
        self.classifier = classifier
        self.metric = metric
        self.class_balance = class_balance
        self.ordered = ordered
        self.accuracy = accuracy
        self.catch_all = catch_all
        self.precision = precision
        self.sample_size = sample_size
        self.random_state = random_state
        self.max_calls = max_calls

    def fit(
        self,
        table: Any,
        y: Any = None,
        *,
        gold: str | None = None,
        votes: Any = None,
        seen_by: Readers | None = None,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: OnError = "raise",
    ) -> Self:
        """Learn from a table, its votes and any gold.

        Parameters
        ----------
        table : table
            A pandas, Polars, Arrow or Hugging Face table, a dict of columns, or a list of dicts or texts.
        y : list or array, optional
            The true answer for each row, with None where it is unknown.
        gold : str, optional
            In place of ``y``, the name of a partly filled column that holds those answers.
        votes : Votes, array or DataFrame, optional
            More votes, in the form that the task's label model takes. They join those of the sources. Votes under the
            name of one of the sources stand in for it, and it is not applied again.
        seen_by : list of list of str, optional
            For tagging: for each row, the sources in ``votes`` that read it, whose silence says "no entity".
        n_jobs, cache, on_error
            How to apply the sources. See `SourceSet.apply`.

        Returns
        -------
        Pipeline
            This pipeline, fitted.

        Examples
        --------
        >>> import weaklabel as wl
        >>> crowd = {"ann": ["no", "yes", "yes"], "bo": ["no", "yes", "no"], "cy": ["no", "yes", "yes"]}
        >>> sources = wl.SourceSet([wl.VoteColumn(name) for name in crowd], ["no", "yes"])
        >>> wl.Pipeline(sources).fit(crowd).label_model_.sources_
        ('ann', 'bo', 'cy')
        """
        options = SourceOptions(n_jobs, cache, on_error)
        voted = vote_in_memory(self, as_table(table), options, refit=True, y=y, gold=gold, votes=votes, seen_by=seen_by)
        fit_voted(self, voted, gold)
        return self

    def fit_label(
        self,
        table: Any,
        y: Any = None,
        *,
        gold: str | None = None,
        votes: Any = None,
        seen_by: Readers | None = None,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: OnError = "raise",
    ) -> pd.DataFrame:
        """Fit, and label the same rows, as ``weaklabel label`` does. Rows with gold keep it.

        Parameters
        ----------
        table, y, gold, votes, seen_by, n_jobs, cache, on_error
            See `fit`.

        Returns
        -------
        DataFrame
            Under the table's index: ``weak_label`` or ``weak_labels`` with a ``p_<class>`` for each class, or else
            ``weak_spans``; then ``has_votes``, and ``accepted`` if there is a ``precision``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> crowd = {"ann": ["no", "yes", "yes"], "bo": ["no", "yes", "no"], "cy": ["no", "yes", "yes"]}
        >>> sources = wl.SourceSet([wl.VoteColumn(name) for name in crowd], ["no", "yes"])
        >>> wl.Pipeline(sources).fit_label(crowd)["weak_label"].tolist()
        ['no', 'yes', 'yes']
        """
        table, options = as_table(table), SourceOptions(n_jobs, cache, on_error)
        voted = vote_in_memory(self, table, options, refit=True, y=y, gold=gold, votes=votes, seen_by=seen_by)
        (scores,) = fit_voted(self, voted, gold).scores
        (part,) = voted.parts
        return models_of(self).output(table, part.votes, part.gold, scores).frame(table)

    def label(
        self,
        table: Any,
        *,
        votes: Any = None,
        seen_by: Readers | None = None,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: OnError = "raise",
    ) -> pd.DataFrame:
        """Label new rows from their votes and the classifier together, as ``weaklabel predict --use-sources`` does.

        Parameters
        ----------
        table, votes, seen_by, n_jobs, cache, on_error
            See `fit`.

        Returns
        -------
        DataFrame
            The columns of `fit_label`.

        Examples
        --------
        >>> import weaklabel as wl
        >>> crowd = {"ann": ["no", "yes", "yes"], "bo": ["no", "yes", "no"], "cy": ["no", "yes", "yes"]}
        >>> pipeline = wl.Pipeline(wl.SourceSet([wl.VoteColumn(name) for name in crowd], ["no", "yes"])).fit(crowd)
        >>> pipeline.label([{"ann": "no", "bo": None, "cy": "no"}])["weak_label"].tolist()
        ['no']
        """
        models = models_of(self)
        table, options = models.as_table(table), SourceOptions(n_jobs, cache, on_error)
        (part,) = vote_in_memory(self, table, options, refit=False, votes=votes, seen_by=seen_by).parts
        return models.output(table, part.votes).frame(table)

    def predict(self, table: Any) -> np.ndarray | pd.DataFrame:
        """Label new rows from their features, as ``weaklabel predict`` does. No model, prompt or function is asked.

        For multi-label and tagging the saved rules are applied too, since the classifier may not have learned all
        that they find. Without a classifier, all the sources are applied.

        Parameters
        ----------
        table : table
            The rows, with the feature columns. Where that is one column of text, a list of texts will do.

        Returns
        -------
        ndarray or DataFrame
            For classification, each row's class. For the other tasks, a frame with ``weak_labels`` and the
            probabilities, or with ``weak_spans``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> cities = wl.Rule("cities", "place", keywords=["Oslo", "Bergen"])
        >>> pipeline = wl.Pipeline(wl.SourceSet([cities], ["place"], task="tagging"))
        >>> found = pipeline.fit(["We left Oslo", "Rain in Bergen"], [[(8, 12, "place")], None]).predict(["To Oslo"])
        >>> [span["text"] for span in found["weak_spans"][0]]
        ['Oslo']
        """
        models = models_of(self)
        scores = self._scores(models, table)
        return models.task.plain_predictions(lambda: self._frame(models, table, scores), _as_predict(models), scores)

    def predict_proba(self, table: Any) -> Scores:
        """Get the probabilities behind `predict`.

        Parameters
        ----------
        table : table
            See `predict`.

        Returns
        -------
        ndarray or DataFrame
            For classification and multi-label, an array of shape (rows, classes). For tagging, a frame with the
            ``row``, ``start``, ``end``, ``label`` and ``probability`` of each span.

        Examples
        --------
        >>> import weaklabel as wl
        >>> crowd = {"ann": ["no", "yes", "yes"], "bo": ["no", "yes", "no"], "cy": ["no", "yes", "yes"]}
        >>> pipeline = wl.Pipeline(wl.SourceSet([wl.VoteColumn(name) for name in crowd], ["no", "yes"])).fit(crowd)
        >>> pipeline.predict_proba(crowd).shape
        (3, 2)
        """
        models = models_of(self)
        check_class_order(self.classes_)
        return self._scores(models, table)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score `predict` on the rows that have gold: accuracy for classification, and otherwise F1.

        Gold that the pipeline was fitted with would flatter it. A few such rows are left out. If they are most of the
        gold, each part of them is scored by a refit on this table without that part.

        Parameters
        ----------
        X : table
            The rows.
        y : list or array
            The true answer for each row, with None where it is unknown.
        sample_weight : array, optional
            A weight for each row.

        Returns
        -------
        float
            The score, or NaN, with a warning, if no gold can be held out.

        Examples
        --------
        >>> import weaklabel as wl
        >>> crowd = {"ann": ["no", "yes", "yes"], "bo": ["no", "yes", "no"], "cy": ["no", "yes", "yes"]}
        >>> pipeline = wl.Pipeline(wl.SourceSet([wl.VoteColumn(name) for name in crowd], ["no", "yes"])).fit(crowd)
        >>> pipeline.score(crowd, ["no", None, "no"])
        0.5
        """
        models = models_of(self)
        table = models.as_table(X)
        predictions = _as_predict(models).predictions(self._scores(models, table))
        return score_on_gold(self, table, predictions, models.task.read_y(y, table), sample_weight)

    def to_sklearn(self) -> Any:
        """Export the classifier as a scikit-learn pipeline, which runs where weaklabel is not installed.

        Returns
        -------
        sklearn.pipeline.Pipeline
            It has sorted ``classes_``, and takes a pandas frame with the feature columns or, where that is one column
            of text, a list of texts. It applies no rules. A tagger cannot be exported.

        Examples
        --------
        >>> import weaklabel as wl
        >>> texts, y = ["free gift card", "love this song"] * 10, ["spam", "ham"] * 10
        >>> wl.Pipeline().fit(texts, y).to_sklearn().predict(["a free gift"]).tolist()
        ['spam']
        """
        from weaklabel.pipeline.portable import to_sklearn  # slow to load, and predicting does without it

        return to_sklearn(self)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as for any scikit-learn estimator.

        Parameters
        ----------
        **params
            Names and values. One that starts with ``classifier__`` also works on the default classifier.

        Returns
        -------
        Pipeline
            This pipeline.

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.Pipeline().set_params(classifier__max_subsets=0).classifier.max_subsets
        0
        """
        if params.get("classifier", self.classifier) is None and any(key.startswith("classifier__") for key in params):
            params["classifier"] = SocraticClassifier(random_state=params.get("random_state", self.random_state))
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string, tags.target_tags.required = False, True, False
        return tags

    @property
    def task_(self) -> str:
        return models_of(self).task.name

    @property
    def classes_(self) -> np.ndarray:
        return self.label_model_.classes_

    @property
    def label_model_(self) -> Model:
        return models_of(self).label_model

    @property
    def classifier_(self) -> Model | None:
        return models_of(self).classifier

    def _scores(self, models: Models, given: Any) -> Scores:
        quick = models.task.quick_scores(models, given)
        if quick is not None:
            return quick
        table = models.as_table(given)
        return models.scores(table, self._votes(table) if models.classifier is None else None)

    def _frame(self, models: Models, given: Any, scores: Scores) -> pd.DataFrame:
        table = models.as_table(given)
        return models.output(table, None, scores=scores).frame(table)

    def _votes(self, table: Table) -> TaskVotes:
        return vote_in_memory(self, table, SourceOptions(), refit=False).parts[0].votes


def _as_predict(models: Models) -> Models:
    return models if models.classifier is None else models.without_votes
