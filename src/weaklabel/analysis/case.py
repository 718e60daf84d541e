"""What is being analysed: a model's labels for some rows, with their votes and their gold, each checked once."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone

from weaklabel.analysis.counts import SourceCounts, source_counts
from weaklabel.analysis.quoting import Quoter
from weaklabel.classifiers.estimator import SocraticClassifier
from weaklabel.classifiers.fitting import LabelParts
from weaklabel.classifiers.self_training import hardened
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.features.inputs import as_samples
from weaklabel.label_models.base import BaseLabelModel
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.feature_columns import chosen_columns
from weaklabel.sources.source_set import SourceSet
from weaklabel.tables.columns import column_in, find_column
from weaklabel.tables.partitions import as_table, select
from weaklabel.votes.classes import ABSTAIN, ClassCoder, class_array, encode_gold
from weaklabel.votes.container import Votes, as_pandas, only_votes, vote_count, vote_rows, vote_sources

_LEAST = 1e-300

# A part of a row's log scores that belongs to no one vote: its kind, the subset behind it, and the scores.
Extra = tuple[str, str | None, np.ndarray]
_FOLDS = 5
_REPEATS_SKIPPED = 20  # for each row wanted


class Labels:
    """A label model's. ``marks`` is for those that take ``subset_marks``."""

    classifier: Any = None

    def __init__(self, model: BaseLabelModel, votes: Votes, marks: Any = None) -> None:
        self.model, self.votes, self._marks = model, votes, marks

    @cached_property
    def proba(self) -> np.ndarray:
        """The model's real output."""
        return self._predict(self.votes, self._marks)

    @property
    def opinion(self) -> np.ndarray:
        """The output, except that a row which the fit held at its gold has what the model would say itself."""
        return self.proba

    @property
    def of_label_model(self) -> "Labels":
        return self

    def with_votes(self, rows: np.ndarray, votes: Votes) -> np.ndarray:
        """The class of each of ``rows``, had it got these votes."""
        return self._predict(votes, None if self._marks is None else self._marks[rows]).argmax(axis=1)

    def parts(self, rows: np.ndarray) -> LabelParts:
        votes = self.votes[rows]
        evidence = self.model.evidence(votes)
        return LabelParts(votes, evidence, np.zeros((vote_count(votes), 0)), np.zeros_like(evidence.silence))

    def extras(self, row: int) -> list[Extra]:
        """What the output holds beyond ``parts``. Here that is each subset in turn."""
        if self._marks is None:
            return []
        marks, votes = self._marks[row] == 1, self.votes[row]
        counts = range(len(marks) + 1)
        scores = [logs(self._predict(votes, (marks & (np.arange(len(marks)) < n))[None])[0]) for n in counts]
        return [("subset", f"in subset {at}", scores[at + 1] - scores[at]) for at in np.flatnonzero(marks)]

    def _predict(self, votes: Votes, marks: Any) -> np.ndarray:
        model: Any = self.model
        return model.probabilities(votes) if marks is None else model.predict_proba(votes, subset_marks=marks)


class ClassifierLabels(Labels):
    """A classifier's: ``label_proba_`` for the rows that it was trained on, and ``label_proba`` for others."""

    def __init__(self, classifier: SocraticClassifier, X: Any, votes: Votes, difference_features: Any = None) -> None:
        super().__init__(classifier.label_model_, votes)
        self.classifier, self._X, self._difference_features = classifier, X, difference_features

    @cached_property
    def proba(self) -> np.ndarray:
        return self.classifier.label_proba_ if self.trained else self.opinion

    @cached_property
    def opinion(self) -> np.ndarray:
        return softmax(self._scored[1], axis=1)

    @cached_property
    def predicted(self) -> np.ndarray:
        """From the features alone."""
        return self.classifier.predict_proba(self._X)

    @cached_property
    def of_label_model(self) -> Labels:
        """From the votes alone."""
        return Labels(self.model, self.votes)

    @property
    def marks(self) -> np.ndarray:
        """Which rows are in each subset."""
        return self._scored[0]

    @cached_property
    def trained(self) -> bool:
        return self.classifier.was_trained_on(self.votes)

    def parts(self, rows: np.ndarray) -> LabelParts:
        marks, scores = self._scored
        return self.classifier.label_parts(self.votes[rows], marks[rows], scores[rows])

    def extras(self, row: int) -> list[Extra]:
        if not (self.trained and self.proba[row].max() == 1 and self.proba[row].min() == 0):
            return []
        return [("gold", None, logs(self.proba[row]) - logs(self.opinion[row]))]

    @cached_property
    def _scored(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's subset marks, and the log scores of ``opinion``."""
        _, marks, scores = self.classifier.label_scores(self._X, self.votes, self._difference_features)
        if self.trained:  # in training, the end model's view of a row came from the other folds
            free = np.count_nonzero(self.proba, axis=1) > 1
            scores = np.where(free[:, None], logs(self.proba), scores)
        return marks, scores


def logs(proba: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(np.asarray(proba, float), _LEAST))


def lead(scores: np.ndarray) -> np.ndarray:
    """How far each row's best class is ahead of the next."""
    return np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0]


class HeldOut(NamedTuple):
    """Probabilities for the gold rows. If ``crossed``, the model was fitted on them, and each row's gold is hidden."""

    label_model: np.ndarray
    final: np.ndarray
    classifier: np.ndarray | None
    crossed: bool


@dataclass(frozen=True, eq=False)
class Case:
    labels: Labels
    gold: np.ndarray  # codes, -1 where unknown
    table: pd.DataFrame | None  # None where the rows have nothing that a person could read
    sources: SourceSet | None = None
    feature_columns: Sequence[str] = ()
    gold_column: str | None = None
    id_column: str | None = None
    fitted_on_gold: bool = False  # known for certain, as when the model has just been fitted
    gold_was_chosen: bool = False  # known not to be a random draw
    row_names: Any = None  # the index of votes that came as a data frame

    @property
    def votes(self) -> Votes:
        return self.labels.votes

    @property
    def model(self) -> Any:
        return self.labels.model

    @property
    def known(self) -> np.ndarray:
        return self.gold >= 0

    @property
    def may_have_seen_gold(self) -> bool:
        """Only some label models keep count."""
        return bool(self.known.any()) and (self.fitted_on_gold or vars(self.model).get("gold_rows_", 1) > 0)

    @cached_property
    def counts(self) -> SourceCounts:
        return source_counts(self.votes, self.gold)

    @cached_property
    def best_guess(self) -> np.ndarray:
        """The gold, or else the final label, as weights of shape (rows, classes)."""
        guess = hardened(self.labels.proba)
        guess[self.known] = np.eye(guess.shape[1])[self.gold[self.known]]
        return guess

    @cached_property
    def content(self) -> pd.DataFrame | None:
        """The columns that say what a row is about: no ids, votes or gold."""
        if self.table is None:
            return None
        names = self.feature_columns or chosen_columns(
            None, self.table, self.votes.classes, self.sources, self.gold_column, self.id_column
        )
        return select(self.table, names) if names else None

    @property
    def gold_holder(self) -> str | None:
        """The column that holds the gold, which may be a field nested in it."""
        if self.table is None or self.gold_column is None:
            return None
        return find_column(self.gold_column, list(self.table.columns)).column

    @cached_property
    def held_out(self) -> HeldOut:
        labels, rows = self.labels, np.flatnonzero(self.known)
        alone = labels.of_label_model.proba[rows]
        if not isinstance(labels, ClassifierLabels):
            if self.fitted_on_gold and len(rows):
                alone = self.cross_fitted(rows)
            return HeldOut(alone, alone, None, self.fitted_on_gold)
        fit, final, predicted = labels.classifier, labels.opinion[rows], labels.predicted[rows]
        seen = labels.trained & (np.count_nonzero(labels.proba[rows], axis=1) == 1)
        if not seen.any() or fit.held_out_labels_ is None:
            return HeldOut(alone, final, predicted, False)
        final[seen], predicted[seen] = fit.held_out_labels_[rows[seen]], fit.out_of_fold_proba_[rows[seen]]
        if fit.label_model is not self.model:  # one that was given fitted is kept as it is
            alone[seen] = self.cross_fitted(rows[seen])
        return HeldOut(alone, final, predicted, True)

    def cross_fitted(self, rows: np.ndarray) -> np.ndarray:
        """The label model's probabilities for these rows, each from a fit that had the other folds' gold."""
        proba, gold = np.empty((len(rows), len(self.votes.classes))), self.gold[rows]
        folds = np.argsort(np.argsort(gold < 0, kind="stable")) % _FOLDS  # the gold rows are spread evenly
        for fold in np.unique(folds):
            y, taught = np.full(len(self.votes), None), (gold >= 0) & (folds != fold)
            y[rows[taught]] = class_array(self.votes.classes)[gold[taught]]
            with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):
                model = clone(self.model).fit(self.votes, y)
            proba[folds == fold] = model.predict_proba(self.votes[rows[folds == fold]])
        return proba

    def votes_of(self, source: int) -> tuple[np.ndarray, Votes]:
        """The rows on which a source votes, and all rows with its votes alone."""
        own = only_votes(self.votes, vote_sources(self.votes) == source)
        return vote_rows(own), own

    def distinct(self, rows: np.ndarray, count: int) -> list[int]:
        """The first ``count`` of these rows, passing over any whose content repeats an earlier one's."""
        rows = rows[: _REPEATS_SKIPPED * count]
        if self.content is not None and len(rows):
            repeats = self.content.iloc[rows].astype(str).duplicated().to_numpy()
            # Rows of a few categories are alike without being the same item, so repeats still fill the list.
            rows = rows[np.argsort(repeats, kind="stable")]
        return rows[:count].tolist()

    def without_gold(self, order: np.ndarray, count: int) -> np.ndarray:
        """The first ``count`` distinct rows of ``order`` that have no gold."""
        return np.array(self.distinct(order[~self.known[order]], count), int)

    def rows_to_label(self, count: int, random_state: int | None) -> np.ndarray:
        """Drawn at random: doubtful rows teach no more, and would make gold a biased judge."""
        return self.without_gold(np.random.default_rng(random_state).permutation(len(self.votes)), count)

    @cached_property
    def quoter(self) -> Quoter:
        columns = self.content
        if columns is None and self.table is not None:
            columns = self.table.drop(columns=self.gold_holder or [])
        ids = self.row_names if self.votes.row_ids is None else self.votes.row_ids
        return Quoter(self.table, columns, self.id_column, ids)


def open_case(
    model: Any,
    table: Any,
    votes: Any,
    y: Any = None,
    gold: Any = None,
    sources: Any = None,
    difference_features: Any = None,
    subset_marks: Any = None,
) -> Case:
    label_model, classifier = _models(model)
    X, columns = table, []
    if isinstance(model, Pipeline):
        sources = model.sources if sources is None else sources
        if table is not None and classifier is not None:
            X, columns = model.models.features(as_table(table)), model.feature_columns_
    if table is None and (classifier is not None or votes is None or gold is not None):
        raise WeaklabelError(f"To analyse this {type(model).__name__}, pass {_needed(classifier, sources)}.")
    frame = _readable(table, classifier is not None and not columns)
    names = votes.index if isinstance(votes, pd.DataFrame) and votes.index.dtype.kind not in "iu" else None
    votes = label_model.matched(_applied(sources, table, classifier) if votes is None else votes)
    rows = len(votes) if table is None else (np.shape(as_samples(table))[0] if frame is None else len(frame))
    if rows != len(votes) or not rows:
        raise WeaklabelError(f"Pass the same rows, and at least one: the table has {rows:,}, the votes {len(votes):,}.")
    if classifier is None:
        labels = Labels(label_model, votes, _checked_marks(label_model, votes, subset_marks))
    else:
        labels = ClassifierLabels(classifier, X, votes, difference_features)
    return Case(labels, _gold_codes(frame, votes, y, gold), frame, sources, columns, gold, row_names=names)


def _models(model: Any) -> tuple[BaseLabelModel, Any]:
    if not isinstance(model, Pipeline | SocraticClassifier | BaseLabelModel):
        raise WeaklabelError(
            f"model must be a label model, a SocraticClassifier or a Pipeline; got {model!r:.60}. "
            "For multi-label and tagging, use TaskAnalysis."
        )
    if not hasattr(model, "classes_"):
        raise WeaklabelError(f"This {type(model).__name__} is not fitted yet. Call fit first.")
    if isinstance(model, BaseLabelModel):
        return model, None
    return model.label_model_, model.classifier_ if isinstance(model, Pipeline) else model


def _needed(classifier: Any, sources: Any) -> str:
    if sources is not None:
        return "the table"
    return "votes=, and the table if gold names a column" if classifier is None else "the rows and votes="


def _applied(sources: Any, table: Any, classifier: Any) -> Votes:
    if sources is None:
        raise WeaklabelError(f"There are no sources to apply, so pass {_needed(classifier, None)}.")
    if not isinstance(sources, SourceSet):
        raise WeaklabelError(f"sources must be a SourceSet, as from load_rules(path); got {type(sources).__name__}.")
    return sources.apply(as_table(table))


def _readable(table: Any, is_features: bool) -> pd.DataFrame | None:
    """A classifier's ``X`` may also be a matrix or images, which mean nothing to a reader."""
    if table is None:
        return None
    rows: Any = as_samples(table, "table") if is_features else table
    if is_features and not isinstance(rows, pd.DataFrame):
        if sparse.issparse(rows) or rows.ndim != 1 or not any(isinstance(row, str) for row in rows[:100]):
            return None
    elif isinstance(table, Votes) or (isinstance(table, np.ndarray) and table.ndim > 1):
        raise WeaklabelError("table must be a data frame or a list of texts. If these are votes, pass them as votes=.")
    return as_pandas(as_table(table))


def _checked_marks(model: Any, votes: Votes, marks: Any) -> np.ndarray | None:
    if marks is None:
        if getattr(model, "subset_weights_", np.empty(0)).size:
            raise WeaklabelError("This model was fitted with subset_marks, so pass those for these rows too.")
        return None
    if "subset_marks" not in signature(model.predict_proba).parameters:
        raise WeaklabelError(f"A {type(model).__name__} takes no subset_marks.")
    model.predict_proba(votes, subset_marks=marks)  # it checks them
    return marks.toarray() if sparse.issparse(marks) else np.asarray(marks)


def _gold_codes(table: pd.DataFrame | None, votes: Votes, y: Any, gold: Any) -> np.ndarray:
    if gold is None:
        return np.full(len(votes), ABSTAIN, np.int16) if y is None else encode_gold(y, votes.classes, len(votes))
    if y is not None or table is None or not isinstance(gold, str):
        raise WeaklabelError("Give either gold, the name of a column of the table, or y, a value for each row.")
    cells = column_in(table, gold, "There is no gold column")
    return ClassCoder(votes.classes).encode(cells, lambda row: f"Column {gold!r}, row {row}")
