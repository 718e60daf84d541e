"""Classification as a task. An answer is the position of a class, and scores are probabilities by row and class."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from weaklabel.classifiers.estimator import SocraticClassifier, label_decision
from weaklabel.errors import WeaklabelError, warn
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.text import TextColumn
from weaklabel.label_models.base import BaseLabelModel, decision_rule
from weaklabel.sources.applying import Part, VotingJob
from weaklabel.sources.base import Source, coder
from weaklabel.tables.columns import name_key
from weaklabel.tables.partitions import Table, bare_texts
from weaklabel.tasks.base import Task, Where
from weaklabel.tasks.cells import warn_of_lookalikes
from weaklabel.tasks.classification.fitting import fit_models
from weaklabel.tasks.models import FitOptions, Model, Models, Scores
from weaklabel.votes.annotations import GoldAnnotations, annotations_of
from weaklabel.votes.classes import (
    ABSTAIN,
    ClassCoder,
    Classes,
    ClassName,
    Tally,
    as_series,
    check_classes,
    class_array,
    infer_classes,
    tally,
)
from weaklabel.votes.combining import side_by_side
from weaklabel.votes.container import (
    Votes,
    from_codes,
    from_places,
    named_classes,
    vote_rows,
    vote_shares,
    vote_sizes,
    vote_sources,
    with_knowledge,
    with_soft,
)
from weaklabel.votes.knowledge import StatedAccuracy, StatedBalance
from weaklabel.votes.long import Readers
from weaklabel.votes.matching import as_votes
from weaklabel.votes.partitioned import Sample, VotedPartitions

_LEAST_CANDIDATE = 0.05  # the probability below which a class that was not given is no close call


class Classification(Task[Votes]):
    name = "classification"
    exclusive = True
    learns_online = True
    metric = "accuracy"
    output = "weak_label"
    spelling = "write the row's class. An empty cell is unknown."
    vote_columns = ("label",)
    model_types = (BaseLabelModel, SocraticClassifier)
    options = frozenset(
        {
            "accuracy",
            "catch_all",
            "class_balance",
            "classifier",
            "descriptions",
            "features",
            "metric",
            "ordered",
            "probabilities",
            "subsets",
            "vote_lists",
        }
    )

    @classmethod
    def check_classes(cls, classes: Iterable[Any]) -> Classes:
        return check_classes(classes)

    def bind(self, source: Source) -> Source:
        source.check(self.classes)
        return source

    def job(self, bound: Sequence[Source], keep_going: bool, first_row: int) -> VotingJob:
        return VotingJob(dict(enumerate(bound)), self.classes, len(bound) * len(self.classes), keep_going, first_row)

    def collect(self, parts: Sequence[Part], bound: Sequence[Source], rows: int) -> Votes:
        hard = np.concatenate([np.empty(0, np.int64), *(part.keys for part in parts)])
        votes = from_places(hard, rows, self.classes, tuple(source.name for source in bound))
        soft = [some for part in parts for some in part.soft]
        if not soft:
            return votes
        places, shares = zip(*soft, strict=True)
        return with_soft(votes, np.concatenate(places), sparse.csr_array(sparse.vstack(shares, "csr")))

    def read_votes(self, votes: Any, table: Table, seen_by: Readers | None = None) -> Votes:
        self.check_options({"seen_by": seen_by})
        return as_votes(votes, self.classes or None)

    def plain_votes(self, votes: Votes) -> Votes:
        return votes

    def votes_of(self, rows: Sequence[int], sources: pd.Categorical, answers: Sequence[int], size: int) -> Votes:
        positions = sources.codes.astype(np.int64)
        codes = np.asarray(answers, np.int16)
        return from_codes(
            np.asarray(rows, np.int64), positions, codes, self.classes, sources.categories, np.arange(size)
        )

    def join(self, parts: Sequence[Votes]) -> Votes:
        if len(parts) == 1:
            return parts[0]
        middle = len(parts) // 2  # by halves, so that no vote is moved once for every source
        joined = side_by_side(self.join(parts[:middle]), self.join(parts[middle:]))
        return replace(joined, lists_silent=all(part.lists_silent for part in parts))

    def with_knowledge(
        self,
        votes: Votes,
        accuracy: StatedAccuracy,
        class_balance: StatedBalance | None,
        ordered: bool,
        catch_all: ClassName | None,
    ) -> Votes:
        if not len(accuracy) and class_balance is None and not ordered and catch_all is None:
            return votes
        return with_knowledge(
            votes, accuracy=accuracy, class_balance=class_balance, ordered=ordered, catch_all=catch_all
        )

    def read_cell(self, cell: Any, text: str) -> int | None:
        code = coder(*self.classes).code(cell)
        if code is None:
            raise coder(*self.classes).rejection(cell, "The cell")
        return None if code == ABSTAIN else code

    def format_cell(self, answer: int) -> str:
        return str(self.classes[answer])

    def no_gold(self, rows: int) -> np.ndarray:
        return np.full(rows, ABSTAIN, np.int16)

    def read_cells(
        self,
        cells: Iterable[Any],
        texts: Iterable[str],
        where: Where,
        abstain: Sequence[str] = (),
        failures: list[str] | None = None,
    ) -> np.ndarray:
        reader, column = ClassCoder(self.classes, abstain), _as_column(cells)
        if failures is None:
            return reader.encode(column, where)
        codes, unknown = reader.read(column)
        failures += [str(reader.rejection(column.iloc[at], where(at))) for at in unknown.tolist()]
        return codes

    def tally(self, cells: Iterable[Any], lenient: bool = False) -> Tally:
        return tally(_as_column(cells), lenient=lenient)

    def with_classes_in(
        self, tallies: Iterable[Tally], abstain: Sequence[str] = (), one_vote_a_row: bool = False
    ) -> Self:
        classes = infer_classes(tallies, abstain, one_vote_a_row=one_vote_a_row)
        warn_of_lookalikes(classes)
        warn_of_other_tasks(classes)
        return replace(self, classes=classes)

    def cell_of(self, vote: Mapping[str, Any]) -> Any:
        return vote.get("label")

    def union(self, answers: Sequence[int]) -> int:
        if len(set(answers)) > 1:
            raise WeaklabelError("It votes for two different classes. Keep one of them.")
        return answers[0]

    def agreed(self, answers: Sequence[int]) -> int | None:
        (first, most), *others = Counter(answers).most_common(2)
        return None if others and others[0][1] == most else first

    def y_of(self, gold: np.ndarray) -> np.ndarray:
        """As names, since positions would be misread where the classes are themselves numbers."""
        return np.array([*self.classes, None], object)[gold]

    def vote_annotations(self, votes: Votes) -> pd.DataFrame:
        named = named_classes(votes).tocoo()
        vote = named.row
        weight = 1 / vote_sizes(votes)[vote]
        return annotations_of(vote_rows(votes)[vote], named.col, source=vote_sources(votes)[vote], weight=weight)

    def gold_annotations(self, gold: np.ndarray, table: Table) -> GoldAnnotations:
        known = gold >= 0
        judged = np.broadcast_to(known[:, None], (len(gold), len(self.classes)))
        return GoldAnnotations(annotations_of(np.flatnonzero(known), gold[known]), judged)

    def answer_of(self, annotations: Sequence[tuple[int, int, int]]) -> int:
        if len(annotations) != 1:
            raise WeaklabelError("A row's gold is one class.")
        return annotations[0][2]

    def majority(self, votes: Votes, annotations: pd.DataFrame, table: Table) -> pd.DataFrame:
        shares = vote_shares(votes).tocoo()
        shape = len(votes), len(self.classes)
        totals = sparse.csr_array((shares.data, (vote_rows(votes)[shares.row], shares.col)), shape).tocoo()
        leads = np.isclose(totals.data, totals.max(axis=1).toarray().ravel()[totals.row])
        rows, labels = totals.row[leads], totals.col[leads]
        return annotations_of(rows, labels, weight=1 / np.bincount(rows, minlength=len(votes))[rows])

    def contradicted(self, annotations: pd.DataFrame) -> np.ndarray:
        """No class is named by all the votes on the row."""
        rows, labels = annotations["row"].to_numpy(), annotations["label"].to_numpy()
        cast = np.bincount(rows, annotations["weight"], minlength=1)
        named = sparse.csr_array((np.ones(len(rows)), (rows, labels)), (len(cast), len(self.classes)))
        return (named.max(axis=1).toarray().ravel() < cast - 0.5)[rows]

    def conflicts(self, annotations: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Any two different classes on one row."""
        rows = annotations["row"].to_numpy()
        on_row = sparse.csr_array(
            (np.ones(len(rows), bool), (np.arange(len(rows)), rows)), (len(rows), rows.max(initial=0) + 1)
        )
        return sparse.triu(on_row @ on_row.T, k=1).nonzero()

    def fit(self, plan: Models, sample: Sample, voted: VotedPartitions | None = None) -> Model:
        return fit_models(plan, sample, voted)

    def options_of(self, model: Model) -> FitOptions:
        is_classifier = isinstance(model, SocraticClassifier)
        template = (
            model if is_classifier else SocraticClassifier(label_model=type(model)(**model.get_params(deep=False)))
        )
        return FitOptions(classifier=template)

    def training_scores(self, models: Models) -> np.ndarray | None:
        return None if models.classifier is None else models.classifier.label_proba_

    def scores(self, models: Models, table: Table, votes: Votes | None) -> np.ndarray:
        if not len(table):
            return np.empty((0, len(self.classes)))
        if votes is None:
            return models.model.predict_proba(models.inputs(table))
        if models.classifier is None:
            return models.model.predict_proba(votes)
        return models.model.label_proba(models.inputs(table), votes, regions=models.regions_of(table))

    def quick_scores(self, models: Models, given: Any) -> np.ndarray | None:
        """A table takes longer to make than one prediction, so one column of text goes straight to the classifier."""
        if len(models.columns) != 1 or not _reads_one_text(models.model):
            return None
        (name,) = models.columns
        if isinstance(given, pd.DataFrame) and given.columns.is_unique and name in given.columns:
            given = given[name]
        elif isinstance(given, list) and all(isinstance(row, dict) and type(row.get(name)) is str for row in given):
            given = [row[name] for row in given]
        texts = bare_texts(given)
        return None if texts is None or not len(texts) else models.model.predict_proba(texts)

    def with_gold(self, scores: Scores, gold: np.ndarray) -> np.ndarray:
        proba, known = np.array(scores, np.float64), np.flatnonzero(gold >= 0)
        proba[known] = 0
        proba[known, gold[known]] = 1
        return proba

    def _chosen(self, models: Models, scores: Scores) -> np.ndarray:
        if models.classifier is None:
            return decision_rule(models.model).codes(scores)
        return label_decision(models.classifier, from_votes=models.has_votes).codes(scores)

    def predictions(self, models: Models, scores: Scores) -> pd.DataFrame:
        rows, labels = np.arange(len(scores)), self._chosen(models, scores)
        return annotations_of(rows, labels, probability=scores[rows, labels])

    def candidates(self, models: Models, table: Table, votes: Votes, scores: Scores) -> pd.DataFrame:
        kept = self._chosen(models, scores)[:, None] == np.arange(len(self.classes))
        rows, labels = np.nonzero(kept | (scores >= _LEAST_CANDIDATE))
        return annotations_of(rows, labels, probability=scores[rows, labels], kept=kept[rows, labels])

    def confidence(self, models: Models, scores: Scores, rows: int) -> np.ndarray:
        return scores[np.arange(rows), self._chosen(models, scores)]

    def output_arrays(self, scores: Scores, predictions: pd.DataFrame, table: Table) -> list[pa.Array]:
        proba = np.asarray(scores, np.float64)
        return [self.label_array(predictions["label"].to_numpy()), *map(pa.array, proba.T)]

    def plain_predictions(self, frame: Callable[[], pd.DataFrame], models: Models, scores: Scores) -> np.ndarray:
        """Class names, as from any scikit-learn classifier."""
        return class_array(self.classes)[self._chosen(models, scores)]


def _reads_one_text(classifier: SocraticClassifier) -> bool:
    features = classifier.features_
    if not isinstance(features, DefaultFeatures) or classifier.end_model_.takes_raw_input:
        return False
    return [type(encoder) for encoder in features.encoders_.values()] == [TextColumn]


def _as_column(cells: Iterable[Any]) -> pd.Series:
    return as_series(cells if hasattr(cells, "__len__") else list(cells))


def warn_of_other_tasks(classes: Classes) -> None:
    """Without ``--task``, each different list of labels or spans becomes a class."""
    keys = set(map(name_key, classes))
    for name in map(str, classes):
        parts = set(map(name_key, re.split("[;,|]", name)))
        if re.match(r"\[\s*[\[({]", name):
            return warn(f"{name[:60]!r} was taken for a class. If the votes are spans, add --task tagging.")
        if len(parts) > 1 and parts <= keys:
            return warn(f"{name!r} was taken for one class. If a row may have several labels, add --task multilabel.")
