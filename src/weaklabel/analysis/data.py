"""What is being analysed: a fitted model's labels for some rows, with their votes and their gold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import TypeVar

import numpy as np
import pandas as pd

from weaklabel.analysis import internals
from weaklabel.analysis.claims import Claims
from weaklabel.analysis.display.excerpts import Focus, Highlight, RowQuoter
from weaklabel.analysis.display.sections import Tag
from weaklabel.analysis.held_out import HeldOut, SeenGold
from weaklabel.pipeline.source_set import SourceSet
from weaklabel.sources.rules import ProbabilityColumns, Rule, VoteColumn
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import select
from weaklabel.tasks.base import Task
from weaklabel.tasks.models import Models, Scores
from weaklabel.votes.annotations import KEY, GoldAnnotations
from weaklabel.votes.classes import class_array
from weaklabel.votes.container import Votes, only_votes, vote_rows, vote_sources
from weaklabel.votes.partitioned import Sample

Result = TypeVar("Result")

EXAMPLES = 3
_REPEATS_SKIPPED = 20  # for each row wanted


@dataclass(frozen=True, eq=False)
class AnalysisData:
    """Each figure is worked out once, when it is first asked for. Rows go by their position in the ``sample``."""

    models: Models
    sample: Sample
    seen: SeenGold
    all_rows: int  # of which the sample may be a part
    source_set: SourceSet | None = None
    gold_column: str | None = None
    id_column: str | None = None
    row_ids: np.ndarray | pd.Index | None = None  # for rows that no column names

    def __len__(self) -> int:
        return len(self.sample)

    def __getstate__(self) -> dict[str, object]:
        """Without what has been worked out, which can be large."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def task(self) -> Task:
        return self.models.task

    @property
    def warnings(self) -> list[str]:
        return internals.model_warnings(self.models)

    @cached_property
    def source_index(self) -> pd.Index:
        return pd.Index(self.sample.votes.sources, name="source")

    @property
    def class_noun(self) -> str:
        return "class" if self.task.exclusive else "label"

    @property
    def class_index(self) -> pd.Index:
        return pd.Index(class_array(self.task.classes), name=self.class_noun)

    @property
    def measure(self) -> str:
        """What to call the share of a source's votes for a label that are right."""
        return "accuracy" if self.task.exclusive else "precision"

    def rule_named(self, name: str) -> Rule | None:
        """The source of that name, if it is a plain rule, which can be written out as TOML."""
        return next((source for source in self.source_set or () if source.name == name and type(source) is Rule), None)

    # Votes

    @property
    def has_votes(self) -> np.ndarray:
        return self.sample.votes.has_votes

    @property
    def packed_votes(self) -> Votes:
        """Where each row has one class."""
        assert isinstance(self.sample.votes, Votes)
        return self.sample.votes

    def votes_of(self, source: int) -> tuple[np.ndarray, Votes]:
        """The rows on which a source votes, and the packed votes of that source alone."""
        own = only_votes(self.packed_votes, vote_sources(self.packed_votes) == source)
        return vote_rows(own), own

    @cached_property
    def votes(self) -> pd.DataFrame:
        """As annotations, with whether gold ``judged`` each, and found it ``right``."""
        votes = self.task.weighed_votes(self.models, self.sample.table, self.sample.votes)
        return votes.assign(judged=self.gold.judges(votes), right=self.gold.confirms(votes))

    @cached_property
    def judged_votes(self) -> pd.DataFrame:
        """Those of ``votes`` that are for a label, and that gold judges. Only the rows with gold are read."""
        rows = np.flatnonzero(self.known)
        part = self.sample[rows]
        votes = self.task.weighed_votes(self.models, part.table, part.votes)
        votes = votes.assign(row=rows[votes["row"]])
        votes = votes[votes["present"] & self.gold.judges(votes)]
        return votes.assign(right=self.gold.confirms(votes))

    @cached_property
    def claims(self) -> Claims:
        return Claims.of(self.task, self.votes, len(self.source_index))

    # Gold

    @cached_property
    def answers(self) -> np.ndarray:
        """The gold in the task's own form, which for one class a row is its position, or -1."""
        return self.task.no_gold(len(self)) if self.sample.gold is None else self.sample.gold

    @cached_property
    def gold(self) -> GoldAnnotations:
        return self.task.gold_annotations(self.answers, self.sample.table)

    @cached_property
    def known(self) -> np.ndarray:
        return self.sample.known

    @cached_property
    def with_random_gold(self) -> "AnalysisData":
        """The same without the gold that was asked for because of its labels, which is no fair sample."""
        chosen = self.known & ~self.sample.random_gold
        return replace(self, sample=self.sample.without_gold(chosen)) if chosen.any() else self

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut(self.models, self.sample, self.seen)

    # The model's answers

    @cached_property
    def _stored_scores(self) -> internals.TrainingScores | None:
        """A run on more rows than its sample labels the training rows like all the others."""
        return internals.training_scores(self.models, self.sample) if len(self) == self.all_rows else None

    def stored_output(self, row: int) -> np.ndarray | None:
        """The probabilities that a classifier kept for one of its training rows."""
        return None if self._stored_scores is None else self._stored_scores.output[row]

    @cached_property
    def pinned(self) -> np.ndarray:
        """The rows whose output is their gold, as in the run that fitted the model."""
        pinned = self.known & self.seen.was_just_fitted
        return pinned if self._stored_scores is None else pinned | self._stored_scores.pinned

    @cached_property
    def scores(self) -> Scores:
        """As the output has them."""
        scores = self.own_scores if self._stored_scores is None else self._stored_scores.output
        return self.task.with_gold(scores, self.answers) if self.seen.was_just_fitted else scores

    @cached_property
    def own_scores(self) -> Scores:
        """``scores``, but where those are a row's gold, what the model says itself."""
        stored = self._stored_scores
        if stored is not None and not stored.pinned.any():
            return stored.output
        if stored is not None and stored.held_out is not None:
            return np.where(stored.pinned[:, None], stored.held_out, stored.output)
        return self.models.scores(self.sample.table, self.sample.votes)

    @cached_property
    def label_model_scores(self) -> Scores:
        return self.models.without_classifier.scores(self.sample.table, self.sample.votes)

    @cached_property
    def labels(self) -> pd.DataFrame:
        """The output's annotations, each with its ``probability``."""
        return self.models.predictions(self.scores)

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """The ``labels``, which are ``kept``, and the other annotations that had a chance."""
        return self.task.candidates(self.models, self.sample.table, self.sample.votes, self.scores)

    @cached_property
    def predicted(self) -> pd.DataFrame | None:
        """The annotations of the classifier alone, if there is one."""
        return None if self.models.classifier is None else self.models.predict(self.sample.table, None)

    @cached_property
    def doubt(self) -> np.ndarray:
        """For each row, from 0 to 1: how close its closest call is."""
        if self.task.exclusive:
            return 1 - lead(np.asarray(self.scores))
        doubt = np.zeros(len(self))
        closeness = 1 - np.abs(2 * self.candidates["probability"].to_numpy() - 1)
        np.maximum.at(doubt, self.candidates["row"].to_numpy(), closeness)
        return doubt

    @cached_property
    def regions(self) -> list[internals.SubsetRows]:
        are_training_rows = internals.training_scores(self.models, self.sample) is not None
        return internals.regions(self.models, self.sample.table, are_training_rows)

    # Rows, for people

    @cached_property
    def gold_columns(self) -> list[str]:
        """The columns that hold the gold, or hold it as a nested field."""
        columns = list(self.sample.table.columns)
        names = self.task.gold_columns(self.gold_column, columns)
        return [column for name in names for column in matching(name, columns) or matching(name.split(".")[0], columns)]

    @property
    def vote_columns(self) -> list[str]:
        sources = [source for source in self.source_set or () if isinstance(source, VoteColumn | ProbabilityColumns)]
        return [name for source in sources for name in source.columns]

    @cached_property
    def content(self) -> pd.DataFrame | None:
        """The columns that say what a row is about: no ids, votes or gold."""
        table, names = self.sample.table, [] if isinstance(self.models, internals.BareModels) else self.models.columns
        if not names and len(table.columns):
            gold = self.task.gold_columns(self.gold_column, list(table.columns))
            names = self.task.feature_columns(None, table, list(self.source_set or ()), gold, self.id_column)
        return select(table, names) if names else None

    @cached_property
    def quoter(self) -> RowQuoter:
        table = self.sample.table
        content = self.content
        if content is None:
            content = table.drop(columns=[*self.gold_columns, *self.vote_columns], errors="ignore")
        return RowQuoter(table, content if len(content.columns) else None, self.id_column, self.row_ids)

    @cached_property
    def texts(self) -> list[str]:
        return list(self.task.texts(self.sample.table))

    def phrases(self, annotations: pd.DataFrame) -> list[str]:
        """The words of each span, and "" for a label on a whole row."""
        return [self.texts[row][start:end] for row, start, end in annotations[KEY[:3]].to_numpy().tolist()]

    def focus_on(self, annotations: pd.DataFrame, whose: str = "") -> Focus:
        """Shows these annotations on their rows, perhaps saying ``whose`` they are."""
        spans: dict[int, list[Highlight]] = {}
        tags: dict[int, list[Tag]] = {}
        kept = annotations["kept"] if "kept" in annotations else [True] * len(annotations)
        for (row, start, end, label), is_given in zip(annotations[KEY].to_numpy().tolist(), kept, strict=True):
            tag = Tag(
                f"{whose} {self.task.classes[label]}" if whose else str(self.task.classes[label]), label, is_given
            )
            if end:
                spans.setdefault(row, []).append(Highlight(start, end, tag))
            else:
                tags.setdefault(row, []).append(tag)
        return Focus(self.task.column, spans=spans, tags=tags)

    def distinct(self, rows: np.ndarray, count: int = EXAMPLES) -> list[int]:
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
        return self.without_gold(np.random.default_rng(random_state).permutation(len(self)), count)


def once(function: Callable[[AnalysisData], Result]) -> Callable[[AnalysisData], Result]:
    """Keep a function's result with the data, as ``cached_property`` does."""

    @wraps(function)
    def kept(data: AnalysisData) -> Result:
        if function.__qualname__ not in vars(data):
            vars(data)[function.__qualname__] = function(data)
        return vars(data)[function.__qualname__]

    return kept


def lead(scores: np.ndarray) -> np.ndarray:
    """How far each row's best class is ahead of the next."""
    return np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0]
