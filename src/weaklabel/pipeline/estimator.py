"""The whole job as one estimator, which saves to one file.

The label model is fitted on every row, and the classifier on a sample.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.metadata_routing import UNUSED

from weaklabel.classifiers.estimator import SocraticClassifier
from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import as_samples
from weaklabel.features.text import TextColumn
from weaklabel.label_models.default import LabelModel
from weaklabel.label_models.display import Displayed
from weaklabel.pipeline.budget import gather_within_cap
from weaklabel.pipeline.feature_columns import chosen_columns
from weaklabel.pipeline.voting import Ballot, Sample, SourceOptions, Voted, draw_sample
from weaklabel.sources.base import check_count
from weaklabel.sources.source_set import SourceSet
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Partitions, Table, as_table, in_memory, select
from weaklabel.votes.class_order import warn_if_read_as_sorted
from weaklabel.votes.classes import Classes, encode_gold
from weaklabel.votes.container import Votes
from weaklabel.votes.matching import as_votes
from weaklabel.votes.output import label_frame

OnError = Literal["raise", "abstain"]


@dataclass(frozen=True)
class Models:
    """What labels a partition. This is all of a pipeline that travels to a cluster's workers."""

    model: Any  # a SocraticClassifier, or a label model where there is nothing else to learn from
    columns: list[str]
    plain_column: bool  # whether the classifier takes its one column bare, as scikit-learn's vectorisers do

    @property
    def classifier(self) -> Any:
        return self.model if isinstance(self.model, SocraticClassifier) else None

    @property
    def label_model(self) -> Any:
        return self.model if self.classifier is None else self.model.label_model_

    def features(self, table: Table) -> Any:
        """The ``X`` that the classifier takes."""
        frame = select(table, self.columns)
        return frame.iloc[:, 0] if self.plain_column else frame

    def as_table(self, given: Any) -> Table:
        """Bare texts are the classifier's one column, whatever its name."""
        if len(self.columns) == 1 and self._kinds() in (None, [TextColumn]) and (texts := _bare(given)) is not None:
            return pd.DataFrame({self.columns[0]: texts}, given.index if isinstance(given, pd.Series) else None)
        return as_table(given)

    def texts(self, given: Any) -> np.ndarray | None:
        """The one column of text, if the classifier takes it bare: a table takes longer to make than one prediction."""
        if len(self.columns) != 1 or self._kinds() != [TextColumn] or self.model.end_model_.takes_raw_input:
            return None
        (name,) = self.columns
        if isinstance(given, pd.DataFrame) and given.columns.is_unique and name in given.columns:
            given = given[name]
        elif isinstance(given, list) and all(isinstance(row, dict) and type(row.get(name)) is str for row in given):
            given = [row[name] for row in given]
        return _bare(given)

    def _kinds(self) -> list[type] | None:
        """The encoders' classes, unless the features are the user's own."""
        features = self.model.features_
        return list(map(type, features.encoders_.values())) if isinstance(features, DefaultFeatures) else None

    def proba(self, table: Table, ballot: Ballot | None) -> np.ndarray:
        """From votes and features together or, without a ballot, from features alone."""
        if not len(table):
            return np.empty((0, len(self.model.classes_)))
        if ballot is None:
            return self.model.predict_proba(self.features(table))
        if self.classifier is None:
            return self.model.predict_proba(ballot.votes)
        return self.model.label_proba(self.features(table), ballot.votes)

    def frame(self, table: Table, ballot: Ballot | None, known: np.ndarray | None = None) -> pd.DataFrame:
        """The output columns. ``known`` holds the probabilities if fitting has already worked them out."""
        classes = tuple(self.model.classes_.tolist())
        proba = np.array(self.proba(table, ballot) if known is None else known, np.float64)
        if ballot is not None and ballot.gold is not None:
            proba[ballot.gold >= 0] = np.eye(len(classes))[ballot.gold[ballot.gold >= 0]]
        frame = label_frame(proba, classes, None if ballot is None else ballot.votes.has_votes)
        return frame.set_axis(table.index) if isinstance(table, pd.DataFrame) else frame


def _bare(given: Any) -> np.ndarray | None:
    """A list, array or column of texts, of which some may be missing; None for any other form of table."""
    rows = as_samples(given) if isinstance(given, list | tuple | np.ndarray | pd.Series) else None
    if not isinstance(rows, np.ndarray) or rows.ndim != 1 or rows.dtype != object:
        return None
    return None if len(rows) and isinstance(rows[0], dict) else rows


def check_new_columns(columns: Sequence[str], classes: Classes, prefix: str, with_votes: bool) -> None:
    new = label_frame(np.empty((0, len(classes))), classes, np.empty(0, bool) if with_votes else None).columns
    if taken := [column for name in new for column in matching(prefix + name, columns)]:
        raise WeaklabelError(
            f"The table already has the columns {listing(taken)}, which would be overwritten. "
            "Rename them, or give the command a prefix for the new ones, as in --prefix new_."
        )


class Fitted(NamedTuple):
    sample: Sample
    proba: Sequence[np.ndarray | None]  # per partition, where fitting has already labelled its rows


@stored(
    "pipeline", "sources feature_columns classifier sample_size random_state max_calls feature_columns_", model="_model"
)
class Pipeline(Saveable, Displayed, ClassifierMixin, BaseEstimator):
    """Applies sources to a table, fits a label model and a classifier, and saves them all in one file.

    ``sources`` may be None if ``votes`` are passed to each method instead.
    ``feature_columns`` reach the classifier as a data frame, or one name as a plain column; ``[]`` fits no classifier.
    ``classifier`` is an unfitted ``SocraticClassifier`` with your choice of end model, label model or metric.
    The classifier trains on at most ``sample_size`` rows; the label model uses every row.
    ``max_calls`` caps the calls of all prompts, retries included, each time that the sources are applied.

    Fitted, it has ``classes_``, ``feature_columns_``, ``label_model_`` and ``classifier_``, which may be None.
    """

    max_calls: int | None = None  # which older files lack

    # scikit-learn takes any argument that is not named X or y for metadata to route.
    __metadata_request__fit: ClassVar = {"table": UNUSED}
    __metadata_request__predict = __metadata_request__predict_proba = __metadata_request__fit

    def __init__(
        self,
        sources: SourceSet | None = None,
        *,
        feature_columns: Sequence[str] | str | None = None,
        classifier: SocraticClassifier | None = None,
        sample_size: int = 100_000,
        random_state: int = 0,
        max_calls: int | None = None,
    ) -> None:
        self.sources = sources
        self.feature_columns = feature_columns
        self.classifier = classifier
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
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: OnError = "raise",
    ) -> Self:
        """Learn from a table. The last three options are ``SourceSet.apply``'s.

        Gold is ``y``, with None, NaN or -1 where it is unknown, or else the partly filled column that ``gold`` names.
        """
        options = SourceOptions(n_jobs, cache, on_error)
        self.fit_voted(self.gather(*self._voters(votes), in_memory(as_table(table)), gold, options, y), gold)
        return self

    def fit_label(
        self,
        table: Any,
        y: Any = None,
        *,
        gold: str | None = None,
        votes: Any = None,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: OnError = "raise",
    ) -> pd.DataFrame:
        """``fit``, and return each row's ``weak_label``, ``p_<class>`` and ``has_votes``. Gold rows keep their gold."""
        table, options = as_table(table), SourceOptions(n_jobs, cache, on_error)
        voted = self.gather(*self._voters(votes), in_memory(table), gold, options, y)
        (proba,) = self.fit_voted(voted, gold).proba
        return self.models.frame(table, voted.ballots[0], proba)

    def label(
        self,
        table: Any,
        *,
        votes: Any = None,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: OnError = "raise",
    ) -> pd.DataFrame:
        """The same columns for new rows, from their votes and the classifier together."""
        models = self.models
        table = models.as_table(table)
        voted = self.vote(in_memory(table), votes, None, SourceOptions(n_jobs, cache, on_error))
        return models.frame(table, voted.ballots[0])

    def predict_proba(self, table: Any) -> np.ndarray:
        """Class probabilities from the classifier alone, or from the sources if there is no classifier."""
        models = self.models
        warn_if_read_as_sorted(self.classes_)
        if (texts := models.texts(table)) is not None:
            return models.model.predict_proba(texts)
        table = models.as_table(table)
        if models.classifier is not None:
            return models.proba(table, None)
        return models.proba(table, self.vote(in_memory(table), None, None, SourceOptions()).ballots[0])

    def predict(self, table: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(table).argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of ``predict`` on those rows of the table ``X`` that have gold in ``y``."""
        predicted = self.predict_proba(X).argmax(axis=1)
        gold = encode_gold(y, self.label_model_.class_names, len(predicted))
        if not (known := gold >= 0).any():
            raise WeaklabelError("y has no gold for these rows, so there is nothing to score against.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(predicted[known] == gold[known], weights=weights))

    def to_sklearn(self) -> Any:
        """The classifier as a scikit-learn ``Pipeline`` with sorted ``classes_``, which needs no weaklabel.

        It takes a pandas data frame with the feature columns or, where that is one column of text, a list of texts.
        """
        from weaklabel.pipeline.portable import to_sklearn  # slow to load, and predicting does without it

        return to_sklearn(self)

    def set_params(self, **params: Any) -> Self:
        """A ``classifier__`` parameter also works on the default classifier."""
        if params.get("classifier", self.classifier) is None and any(key.startswith("classifier__") for key in params):
            params["classifier"] = SocraticClassifier(random_state=params.get("random_state", self.random_state))
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string, tags.target_tags.required = False, True, False
        return tags

    @property
    def classes_(self) -> np.ndarray:
        return self.label_model_.classes_

    @property
    def label_model_(self) -> Any:
        return self.models.label_model

    @property
    def classifier_(self) -> Any:
        return self.models.classifier

    @property
    def models(self) -> Models:
        if not hasattr(self, "feature_columns_"):
            raise NotFittedError("This Pipeline is not fitted yet. Call fit first.")
        return Models(self._model, self.feature_columns_, isinstance(self.feature_columns, str))

    def vote(self, partitions: Partitions, votes: Any, gold: str | None, options: SourceOptions) -> Voted:
        """The votes on new rows. A pipeline that was fitted on sources and a crowd takes ``votes`` for the crowd's."""
        if self.sources is not None and set(self.sources.names) < set(self.label_model_.sources_):
            classes = self.sources.classes
            crowd = Votes.from_array(np.empty((0, 0), int), classes, ()) if votes is None else as_votes(votes, classes)
            if crowd.named and not set(crowd.sources) & set(self.sources.names):
                return self.gather(self.sources, crowd, partitions, gold, options, refit=False)
        return self.gather(*self._voters(votes), partitions, gold, options, refit=False)

    def gather(
        self,
        sources: SourceSet | None,
        given: Votes | None,
        partitions: Partitions,
        gold: str | None,
        options: SourceOptions,
        y: Any = None,
        refit: bool = True,
    ) -> Voted:
        """``gather_votes`` within the cap on calls. Rows are chosen by trial fits, or else by the fitted models."""

        def labels(sample: Sample) -> np.ndarray:
            if refit:
                return _trial_labels(self._plan(sample, gold, partitions), sample)
            return self.models.proba(sample.table, Ballot(sample.votes))

        if options.max_calls is None:
            options = options._replace(max_calls=self.max_calls)
        return gather_within_cap(sources, given, partitions, gold, options, y, labels, self.random_state)

    def _voters(self, votes: Any) -> tuple[SourceSet | None, Votes | None]:
        """Votes that are passed take the place of the sources."""
        if votes is None:
            return self.sources, None
        return None, as_votes(votes, getattr(self.sources or self.classifier, "classes", None))

    def fit_voted(self, voted: Voted, gold: str | None) -> Fitted:
        """Fit on votes that are already gathered, wherever they lie."""
        if not voted.covered:
            raise WeaklabelError("There are no votes at all: every source abstains on every row.")
        partitions = voted.partitions
        sample = draw_sample(voted, check_count(self.sample_size, "sample_size"), self.random_state)
        plan = self._plan(sample, gold, partitions)
        self._model, self.feature_columns_ = _fit_models(plan, voted, sample), plan.columns
        if self.classifier_ is None or len(sample.votes) < partitions.rows:
            return Fitted(sample, [None] * len(voted.ballots))
        proba = self.classifier_.label_proba_
        in_order = proba if partitions.order is None else proba[np.argsort(sample.table.index)]
        return Fitted(sample, np.split(in_order, partitions.starts[1:]))

    def _plan(self, sample: Sample, gold: str | None, partitions: Partitions) -> Models:
        """The unfitted classifier and its columns."""
        columns = chosen_columns(
            self.feature_columns, sample.table, sample.votes.classes, self.sources, gold, partitions.id_column
        )
        template = SocraticClassifier(random_state=self.random_state) if self.classifier is None else self.classifier
        if not isinstance(template, SocraticClassifier):
            raise WeaklabelError(
                f"classifier must be a SocraticClassifier; got {type(template).__name__}. Pass yours as its end_model."
            )
        return Models(template, columns, isinstance(self.feature_columns, str))


def _trial_labels(plan: Models, sample: Sample) -> np.ndarray:
    """From a quick fit: with the linear end model, and without subsets."""
    if not plan.columns:
        return LabelModel().fit(sample.votes).predict_proba(sample.votes)
    quick = {"classes": sample.votes.classes, "end_model": None, "max_subsets": 0}
    classifier = SocraticClassifier(**plan.model.get_params(deep=False) | quick)
    return classifier.fit(plan.features(sample.table), sample.votes).label_proba_


def _fit_models(plan: Models, voted: Voted, sample: Sample) -> Any:
    """Without columns, only the label model of the plan's classifier is fitted."""
    partitions, progress = voted.partitions, voted.partitions.progress
    settings = plan.model.get_params(deep=False) | {"classes": sample.votes.classes}
    sampled = len(sample.votes) < partitions.rows
    if sampled or not plan.columns:
        progress.start("Fitting the label model")
        settings["label_model"] = _fit_label_model(settings["label_model"], voted, sample, sampled)
    if not plan.columns:
        has_gold = sample.gold is not None and (sample.gold >= 0)
        if silent := partitions.rows - voted.covered - np.count_nonzero(has_gold & ~sample.votes.has_votes):
            warn(f"There are no feature columns, so rows without votes get only the class balance ({silent:,}).")
        return settings["label_model"]
    progress.start("Training the classifier")
    classifier = SocraticClassifier(**settings).fit(plan.features(sample.table), sample.votes, _gold_names(sample))
    if sampled:
        progress.start("Fitting the subsets")
        classifier.refit_subsets(partial(_map_features, replace(plan, model=None), voted))
    return classifier


def _fit_label_model(given: Any, voted: Voted, sample: Sample, sampled: bool) -> Any:
    if hasattr(given, "classes_"):
        return given
    model = clone(LabelModel() if given is None else given).set_params(classes=sample.votes.classes)
    if sampled and hasattr(model, "fit_partitions"):
        return model.fit_partitions(voted)
    if sampled:
        name = type(model).__name__
        warn(f"{name} cannot be fitted in parts, so it saw only the sample of {len(sample.votes):,} rows.")
    return model.fit(sample.votes, _gold_names(sample))


def _gold_names(sample: Sample) -> np.ndarray | None:
    """Codes would be misread where the classes are themselves numbers."""
    return None if sample.gold is None else np.array([*sample.votes.classes, None], object)[sample.gold]


def _map_features(plan: Models, voted: Voted, function: Callable[[Any, Votes], Any]) -> Iterator[Any]:
    task = partial(_on_features, plan, function)
    return voted.partitions.workers.gather(task, voted.partitions.tables, voted.ballots)


def _on_features(plan: Models, function: Callable[[Any, Votes], Any], table: Table, ballot: Ballot) -> Any:
    return function(plan.features(table), ballot.votes)
