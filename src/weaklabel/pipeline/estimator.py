"""The whole job as one estimator, which saves to one file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from weaklabel.classifiers.socratic import SocraticClassifier
from weaklabel.errors import WeaklabelError
from weaklabel.io.atomic import PathLike
from weaklabel.io.fields import stored
from weaklabel.io.model_files import Saveable
from weaklabel.label_models.display import Displayed
from weaklabel.pipeline.feature_columns import chosen_columns
from weaklabel.pipeline.fitting import Fit, fit_models
from weaklabel.pipeline.labeller import Labeller
from weaklabel.pipeline.partitions import Partitions, Progress, as_table, in_memory
from weaklabel.pipeline.voting import SourceOptions, Voted, apply_sources, draw_sample, given_votes
from weaklabel.sources.base import check_count
from weaklabel.sources.source_set import SourceSet
from weaklabel.votes.container import Votes
from weaklabel.votes.matching import as_votes

OnError = Literal["raise", "abstain"]


@stored("pipeline", "sources feature_columns classifier sample_size random_state feature_columns_", model="_model")
class Pipeline(Saveable, Displayed, BaseEstimator):
    """Applies sources to a table, fits a label model and a classifier, and saves them all in one file.

    ``sources`` may be None if ``votes`` are passed to each method instead.
    ``feature_columns`` reach the classifier as a data frame, or one name as a plain column; ``[]`` fits no classifier.
    ``classifier`` is an unfitted ``SocraticClassifier`` with your choice of end model, label model or metric.
    The classifier trains on at most ``sample_size`` rows; the label model uses every row.

    Fitted, it has ``classes_``, ``feature_columns_``, ``label_model_`` and ``classifier_``, which may be None.
    """

    def __init__(
        self,
        sources: SourceSet | None = None,
        *,
        feature_columns: Sequence[str] | str | None = None,
        classifier: SocraticClassifier | None = None,
        sample_size: int = 100_000,
        random_state: int = 0,
    ) -> None:
        self.sources = sources
        self.feature_columns = feature_columns
        self.classifier = classifier
        self.sample_size = sample_size
        self.random_state = random_state

    def fit(
        self,
        table: Any,
        *,
        gold: str | None = None,
        votes: Any = None,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: OnError = "raise",
    ) -> Self:
        """Learn from a table. ``gold`` names a partly filled column; the other options are ``SourceSet.apply``'s."""
        options = SourceOptions(n_jobs, cache, on_error)
        self._fit(self._vote(in_memory(as_table(table)), gold, votes, options, Progress()), gold, Progress())
        return self

    def fit_label(
        self,
        table: Any,
        *,
        gold: str | None = None,
        votes: Any = None,
        n_jobs: int | None = None,
        cache: PathLike | None = None,
        on_error: OnError = "raise",
    ) -> pd.DataFrame:
        """``fit``, and return each row's ``weak_label``, ``p_<class>`` and ``has_votes``. Gold rows keep their gold."""
        table = as_table(table)
        voted = self._vote(in_memory(table), gold, votes, SourceOptions(n_jobs, cache, on_error), Progress())
        fit = self._fit(voted, gold, Progress())
        return self._labeller.frame(table, voted.ballots[0], fit.proba[0])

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
        labeller, table = self._labeller, as_table(table)
        voted = self._vote_as_fitted(in_memory(table), None, votes, SourceOptions(n_jobs, cache, on_error), Progress())
        return labeller.frame(table, voted.ballots[0])

    def predict_proba(self, table: Any) -> np.ndarray:
        """Class probabilities from the classifier alone, or from the sources if there is no classifier."""
        labeller, table = self._labeller, as_table(table)
        if labeller.classifier is not None:
            return labeller.proba(table, None)
        return labeller.proba(
            table, self._vote_as_fitted(in_memory(table), None, None, SourceOptions(), Progress()).ballots[0]
        )

    def predict(self, table: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(table).argmax(axis=1)]

    @property
    def classes_(self) -> np.ndarray:
        return self.label_model_.classes_

    @property
    def label_model_(self) -> Any:
        return self._labeller.label_model

    @property
    def classifier_(self) -> Any:
        return self._labeller.classifier

    @property
    def _labeller(self) -> Labeller:
        if not hasattr(self, "feature_columns_"):
            raise NotFittedError("This Pipeline is not fitted yet. Call fit first.")
        return Labeller(self._model, self.feature_columns_, isinstance(self.feature_columns, str))

    def _features(self, table: Any) -> Any:
        """The ``X`` that ``classifier_`` takes."""
        return self._labeller.features(as_table(table))

    def _vote(
        self, partitions: Partitions, gold: str | None, votes: Any, options: SourceOptions, progress: Progress
    ) -> Voted:
        if votes is not None:
            classes = getattr(self.sources or self.classifier, "classes", None)
            return given_votes(votes, classes, partitions, gold, options)
        if self.sources is None:
            raise WeaklabelError("This pipeline has no sources, so it needs votes: pass votes=, or --triples.")
        if not isinstance(self.sources, SourceSet):
            raise WeaklabelError(
                f"sources must be a SourceSet, as from load_rules(path); got {type(self.sources).__name__}."
            )
        return apply_sources(self.sources, partitions, gold, options, progress)

    def _vote_as_fitted(
        self, partitions: Partitions, gold: str | None, votes: Any, options: SourceOptions, progress: Progress
    ) -> Voted:
        """A pipeline that was fitted on its sources and a crowd together takes ``votes``, if any, for the crowd's."""
        if self.sources is not None and set(self.sources.names) < set(self.label_model_.sources_):
            classes = self.sources.classes
            crowd = Votes.from_array(np.empty((0, 0), int), classes, ()) if votes is None else as_votes(votes, classes)
            if crowd.named and not set(crowd.sources) & set(self.sources.names):
                return apply_sources(self.sources, partitions, gold, options, progress, crowd)
        return self._vote(partitions, gold, votes, options, progress)

    def _fit(self, voted: Voted, gold: str | None, progress: Progress) -> Fit:
        if not voted.covered:
            raise WeaklabelError("There are no votes at all: every source abstains on every row.")
        sample = draw_sample(voted, check_count(self.sample_size, "sample_size"), self.random_state)
        columns = chosen_columns(
            self.feature_columns, sample.table, sample.votes.classes, self.sources, gold, voted.partitions.id_column
        )
        template = SocraticClassifier(random_state=self.random_state) if self.classifier is None else self.classifier
        fit = fit_models(Labeller(template, columns, isinstance(self.feature_columns, str)), voted, sample, progress)
        self._model, self.feature_columns_ = fit.model, columns
        if voted.partitions.order is not None and fit.proba[0] is not None:
            return replace(fit, proba=[fit.proba[0][np.argsort(sample.table.index)]])
        return fit
