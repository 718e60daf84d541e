"""All that the analysis reads from fitted models beyond the ``Task`` protocol."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from weaklabel.analysis.binomial import ShareEstimate
from weaklabel.classifiers import estimator as socratic
from weaklabel.classifiers.estimator import SocraticClassifier
from weaklabel.features.conditions import Condition
from weaklabel.features.inputs import as_samples, take
from weaklabel.label_models.base import evidence_of, knowledge_of, matched_votes
from weaklabel.label_models.display import estimates
from weaklabel.tables.partitions import Table
from weaklabel.tasks.models import Models, Scores
from weaklabel.votes.container import Votes, vote_sources
from weaklabel.votes.long import TaskVotes
from weaklabel.votes.partitioned import Sample
from weaklabel.votes.tallies import leanings, vote_labels

_LEAST_PROBABILITY = 1e-300


@dataclass(frozen=True)
class BareModels(Models):
    """A model outside a pipeline. Its inputs need not be a table, so a table's index picks the rows from them."""

    X: Any = None
    by_row: dict[str, Any] = field(default_factory=dict)  # keyword arguments of the model, each with a line per row

    def inputs(self, table: Table) -> Any:
        return _rows_of(self.X, table)

    def scores(self, table: Table, votes: TaskVotes | None, gold: np.ndarray | None = None) -> Scores:
        keywords = _keywords(self, table)
        if votes is None or not keywords:
            return super().scores(table, votes, gold)
        if self.classifier is None:
            return self.model.predict_proba(votes, **keywords)
        return self.model.label_proba(self.inputs(table), votes, **keywords)


def _rows_of(samples: Any, table: pd.DataFrame) -> Any:
    return (
        samples if np.array_equal(table.index, np.arange(samples.shape[0])) else take(samples, table.index.to_numpy())
    )


def _keywords(models: Models, table: pd.DataFrame) -> dict[str, Any]:
    """What the model's methods take about these rows, beside their features and votes."""
    if not isinstance(models, BareModels):
        return {} if models.regions is None else {"regions": models.regions_of(table)}
    # The keywords of a classifier are not for its label model.
    wanted = ["subset_marks"] if models.classifier is None else ["difference_features", "regions"]
    return {name: _rows_of(models.by_row[name], table) for name in wanted if name in models.by_row}


def _socratic(models: Models) -> SocraticClassifier | None:
    return models.model if isinstance(models.model, SocraticClassifier) else None


def model_estimates(models: Models, sources: pd.Index) -> ShareEstimate:
    """What the model itself makes of each source: the share of its votes for a label that are right."""
    if models.task.exclusive:
        table = estimates(models.label_model, models.classifier).reindex(sources)
        return ShareEstimate(*table[["accuracy", "accuracy_low", "accuracy_high"]].to_numpy(float).T)
    precision = models.label_model.summary()["precision"].reindex(sources).to_numpy(float)
    return ShareEstimate(precision, *np.full((2, len(sources)), np.nan))


def model_warnings(models: Models) -> list[str]:
    return list(getattr(models.model, "warnings_", None) or getattr(models.label_model, "warnings_", ()))


def matched(models: Models, votes: Any) -> Votes:
    """Votes for one class a row, in any form, with the classes and sources of the fit."""
    return matched_votes(models.label_model, votes)


def is_ordered(models: Models) -> bool:
    return models.task.exclusive and knowledge_of(models.label_model).ordered


def learned_from_gold(models: Models) -> bool:
    classifier = _socratic(models)
    if classifier is not None and pinned_rows(classifier).any():
        return True
    return getattr(models.label_model, "gold_rows_", 0) > 0


def pinned_rows(classifier: SocraticClassifier) -> np.ndarray:
    """The training rows whose label is their gold."""
    return np.count_nonzero(classifier.label_proba_, axis=1) == 1


class TrainingScores(NamedTuple):
    """What a classifier kept about its own training rows."""

    output: np.ndarray
    pinned: np.ndarray  # the rows that had gold
    # The final labels and the classifier's own probabilities, each made without the row's gold.
    held_out: np.ndarray | None
    out_of_fold: np.ndarray | None


def training_scores(models: Models, sample: Sample) -> TrainingScores | None:
    """None unless these are the rows that a classifier was trained on, whole and in order."""
    classifier = _socratic(models)
    if classifier is None or not socratic.was_trained_on(classifier, cast(Votes, sample.votes)):
        return None
    pinned, record = pinned_rows(classifier), classifier._seen_inputs
    # Without sources, any table of the same length has the same votes, so the rows with gold must match too.
    if record is not None and not sample.votes.sources:
        inputs = as_samples(models.inputs(sample.table[pinned]))
        if not record.holds(inputs).all():
            return None
    return TrainingScores(classifier.label_proba_, pinned, *socratic.held_out_proba(classifier))


def stored_row_count(models: Models) -> int | None:
    """The number of training rows whose output a classifier kept, if it is of a kind that does."""
    classifier = _socratic(models)
    return None if classifier is None else len(classifier.label_proba_)


class SubsetRows(NamedTuple):
    """One of a classifier's subsets."""

    description: str  # words that follow "the rows"
    mask: np.ndarray
    condition: Condition | None  # if a rule could test for it
    changes_labels: bool  # False for a place to check
    words: tuple[str, ...] = ()  # typical of a cluster


def regions(models: Models, table: pd.DataFrame, are_training_rows: bool) -> list[SubsetRows]:
    classifier = _socratic(models)
    if classifier is None or not classifier.subsets_:
        return []
    marks = socratic.training_marks(classifier) if are_training_rows else None
    if marks is None:
        marks = classifier.subset_marks(models.inputs(table), **_keywords(models, table))
    return [
        SubsetRows(subset.description, mask, subset.condition, subset.changes_labels, subset.words)
        for subset, mask in zip(classifier.subsets_, marks.T, strict=True)
    ]


class ScoreTerm(NamedTuple):
    """One term of a row's log scores."""

    kind: str
    scores: np.ndarray
    source: str | None = None
    vote: Any = None
    subset: str | None = None


def log_scores(proba: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(np.asarray(proba, float), _LEAST_PROBABILITY))


def label_parts(models: Models, table: pd.DataFrame, votes: Votes, proba: np.ndarray) -> list[ScoreTerm]:
    """For one row with one class: terms whose sum has ``proba``, the model's answer, as its softmax."""
    classifier = _socratic(models)
    if classifier is None:
        evidence = evidence_of(models.label_model, votes)
        terms = [ScoreTerm("vote", scores, *vote) for scores, vote in zip(evidence.votes, _named(votes), strict=True)]
        by_votes = [ScoreTerm("prior", evidence.prior), *terms, ScoreTerm("abstentions", evidence.silence[0])]
        return by_votes + _marked_subsets(models, table, votes)
    if not votes.has_votes[0]:
        return [ScoreTerm("prior", np.zeros(len(proba))), ScoreTerm("end model", log_scores(proba))]
    marks = classifier.subset_marks(models.inputs(table), **_keywords(models, table))
    split = socratic.label_parts(classifier, votes, marks, log_scores(proba)[None])
    parts, directions = [ScoreTerm("prior", split.evidence.prior)], leanings(votes).toarray()
    for at, vote in enumerate(_named(votes)):
        parts.append(ScoreTerm("vote", split.evidence.votes[at], *vote))
        for subset in np.flatnonzero(split.subsets[at]):
            change = split.subsets[at, subset] * directions[at]
            parts.append(ScoreTerm("subset", change, *vote, classifier.subsets_[subset].description))
    return [*parts, ScoreTerm("abstentions", split.evidence.silence[0]), ScoreTerm("end model", split.end_model[0])]


def _named(votes: Votes) -> list[tuple[str, Any]]:
    sources = [votes.sources[source] for source in vote_sources(votes)]
    return list(zip(sources, vote_labels(votes), strict=True))


def _marked_subsets(models: Models, table: pd.DataFrame, votes: Votes) -> list[ScoreTerm]:
    """What each subset adds in turn, for a label model that takes ``subset_marks``."""
    marks = _keywords(models, table).get("subset_marks")
    if marks is None:
        return []
    inside = marks[0] == 1

    def with_first(count: int) -> np.ndarray:
        some = inside & (np.arange(len(inside)) < count)
        return log_scores(models.model.predict_proba(votes, subset_marks=some[None])[0])

    return [
        ScoreTerm("subset", with_first(at + 1) - with_first(at), subset=f"in subset {at}")
        for at in np.flatnonzero(inside).tolist()
    ]
