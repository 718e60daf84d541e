"""Tagging as a task. An answer is a list of ``(start, end, label)``, and scores are spans with their probabilities."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.sources.annotating import BoundRule
from weaklabel.sources.base import Source
from weaklabel.sources.cells import is_empty, read_spans, span_labels_named
from weaklabel.sources.rows import Rows, as_rows, cells_of
from weaklabel.sources.rules import Rule
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Partitions, Table
from weaklabel.tables.values import as_json
from weaklabel.tasks.feature_columns import main_text
from weaklabel.tasks.long_task import LongTask, lists_by_row
from weaklabel.tasks.models import Model, Models, Scores
from weaklabel.tasks.tagging.candidates import find_candidates
from weaklabel.tasks.tagging.chain import within
from weaklabel.tasks.tagging.inputs import checked, span_frame
from weaklabel.tasks.tagging.label_model import TaggingLabelModel, matched_spans
from weaklabel.tasks.tagging.scoring import majority_vote
from weaklabel.tasks.tagging.sources import check_kind, for_tagging, text_column
from weaklabel.tasks.tagging.tagger import Tagger
from weaklabel.votes.annotations import KEY, GoldAnnotations, annotations_of
from weaklabel.votes.classes import class_array
from weaklabel.votes.long import LongVotes, Readers
from weaklabel.votes.partitioned import Sample, has_gold

SpanList = list[tuple[int, int, Any]]

_SCORED = [*KEY, "probability"]
_CHARACTERS_AT_ONCE = 1_000_000  # the models hold some numbers for each token and tag
_INSPECTED = 2_000  # spans that show how offsets count
_FEWEST_SPANS = 5
_ROW_LENGTH = 2**32  # row * _ROW_LENGTH + offset orders the places of a whole table


class Tagging(LongTask):
    name = "tagging"
    has_spans = True
    noun = "span"
    learner = "tagger"
    output = "weak_spans"
    spelling = 'list all of a row\'s spans, as in [[0, 7, "label"]], or write none. An empty cell is unknown.'
    vote_columns = ("start", "end", "label")
    model_types = (TaggingLabelModel, Tagger)
    options = frozenset({"column", "vote_lists", "seen_by", "accuracy"})

    def reading(self, columns: Sequence[str] | str | None) -> Self:
        named = [columns] if isinstance(columns, str) else list(columns or ())
        if len(named) > 1 or (named and self.column and not matching(self.column, named)):
            only = f"the sources' column {self.column!r}" if self.column else "one column, its text"
            raise WeaklabelError(f"A tagger reads only {only}; got {listing(named)}.")
        return replace(self, column=self.column or next(iter(named), None))

    def located(self, partitions: Partitions) -> Self:
        if self.column is None:
            return replace(self, column=main_text(partitions, partitions.columns, "to tag"))
        partitions.find(self.column, "The text to tag is missing: the table has no column")
        return self

    def texts(self, table: Table) -> list[str]:
        return cells_of(as_rows(table), str(self.column)) if len(table) else []

    @classmethod
    def check_kind(cls, kind: str) -> None:
        check_kind(kind)

    def for_sources(self, sources: Sequence[Source]) -> tuple[Self, Sequence[Source]]:
        """By default the text is the column that the rules search. If it is named, rules search it by default."""
        if self.column is None:
            return replace(self, column=text_column(sources)), sources
        return self, [source._on_column(self.column) if isinstance(source, Rule) else source for source in sources]

    def bind(self, source: Source) -> Source:
        return for_tagging(source, self.classes, str(self.column))

    def matches(self, rule: Rule, rows: Rows, column: str | None) -> np.ndarray:
        bound = self.bind(rule)
        if column not in (None, self.column) or not isinstance(bound, BoundRule):
            return super().matches(rule, rows, column)
        return bound.find(rows)[:, :3]

    def read_votes(self, votes: Any, table: Table, seen_by: Readers | None = None) -> LongVotes:
        marked = checked(self.texts(table), votes, seen_by, None, self.classes or None)
        frame = span_frame(marked.votes, class_array(marked.classes))
        frame.insert(1, "source", pd.Categorical.from_codes(marked.votes[:, 4], marked.sources))
        names, read = np.array(marked.sources, object), marked.read
        readers = [tuple(of_row) for of_row in np.split(names[read.indices], read.indptr[1:-1])][: len(table)]
        return LongVotes(frame, len(table), marked.classes, None if seen_by is None else readers, dict(votes.attrs))

    def read_cell(self, cell: Any, text: str) -> SpanList | None:
        found = read_spans(cell, text, self.classes)
        return None if found is None else self.answer_of(found)

    def format_cell(self, answer: SpanList) -> str:
        return as_json([[start, end, str(label)] for start, end, label in answer])

    def labels_named(self, cell: Any) -> list[Any]:
        return span_labels_named(cell)

    def cell_of(self, vote: Mapping[str, Any]) -> Any:
        return None if is_empty(vote.get("start")) and is_empty(vote.get("end")) else [vote]

    def lines(self, answer: SpanList) -> SpanList:
        return answer

    def union(self, answers: Sequence[SpanList]) -> SpanList:
        return sorted({span for answer in answers for span in answer}, key=lambda span: (*span[:2], str(span[2])))

    def agreed(self, answers: Sequence[SpanList]) -> SpanList | None:
        """Gold is all of a row's spans, so one in doubt leaves the row without."""
        counts = Counter(span for answer in answers for span in answer)
        if any(2 * count == len(answers) for count in counts.values()):
            return None
        return sorted((span for span, count in counts.items() if 2 * count > len(answers)), key=lambda span: span[:2])

    def y_of(self, gold: np.ndarray) -> list[SpanList | None]:
        return gold.tolist()

    def gold_annotations(self, gold: np.ndarray, table: Table) -> GoldAnnotations:
        """A span loses the spaces at its ends, as the models take them off the votes."""
        known, lines = has_gold(gold), set()
        texts = self.texts(table) if known.any() else []
        for row in np.flatnonzero(known).tolist():
            for start, end, label in gold[row]:
                words = texts[row][start:end]
                if words.strip():
                    lines.add((row, end - len(words.lstrip()), start + len(words.rstrip()), self.classes.index(label)))
        rows, starts, ends, labels = np.array(sorted(lines), np.int64).reshape(-1, 4).T
        judged = np.broadcast_to(known[:, None], (len(gold), len(self.classes)))
        return GoldAnnotations(annotations_of(rows, labels, starts, ends), judged)

    def answer_of(self, annotations: Sequence[tuple[int, int, int]]) -> SpanList:
        return [(start, end, self.classes[label]) for start, end, label in sorted(set(annotations))]

    def rows_read(self, votes: LongVotes, annotations: pd.DataFrame) -> sparse.csr_array:
        position = {name: at for at, name in enumerate(votes.sources)}
        read = [(row, position[name]) for row, names in enumerate(votes.seen_by or ()) for name in names]
        rows, sources = np.array(read, np.int64).reshape(-1, 2).T
        marked = annotations[annotations["source"].isin(sources)]
        places = np.append(rows, marked["row"]), np.append(sources, marked["source"])
        return sparse.csr_array((np.ones(len(places[0]), bool), places), (len(votes), len(votes.sources)))

    def majority(self, votes: LongVotes, annotations: pd.DataFrame, table: Table) -> pd.DataFrame:
        return self._annotations(majority_vote(self.texts(table), votes.frame, votes.seen_by, self.classes))

    def contradicted(self, annotations: pd.DataFrame) -> np.ndarray:
        """The span overlaps one with other edges or another label: its chain of overlaps is not all one span."""
        starts, ends = _places(annotations)
        order = np.argsort(starts, kind="stable")
        starts, ends, labels = starts[order], ends[order], annotations["label"].to_numpy()[order]
        begins_chain = starts >= np.maximum.accumulate(np.append(0, ends))[:-1]
        differs = np.any([np.diff(values, prepend=0) != 0 for values in (starts, ends, labels)], axis=0)
        chain, found = np.cumsum(begins_chain), np.empty(len(annotations), bool)
        found[order] = np.bincount(chain, differs & ~begins_chain)[chain] > 0
        return found

    def conflicts(self, annotations: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Any two that overlap."""
        starts, ends = _places(annotations)
        return within(np.arange(1, len(annotations) + 1), np.searchsorted(starts, ends))

    def is_new(self, own: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
        """Every other span that starts before its end is over by its start."""
        starts, ends = _places(own)
        their_starts, their_ends = map(np.sort, _places(others))
        return np.searchsorted(their_starts, ends) == np.searchsorted(their_ends, starts, "right")

    def feature_columns(
        self,
        named: Sequence[str] | str | None,
        table: pd.DataFrame,
        sources: Sequence[Source],
        unfit: Sequence[str],
        id_column: str | None = None,
    ) -> list[str]:
        return [str(self.column)] if named is None or named else []

    def inputs(self, table: Table, columns: Sequence[str], plain_column: bool) -> Any:
        return self.texts(table)

    def fit_sample(self, plan: Models, sample: Sample, votes: LongVotes, y: Any) -> Model:
        texts = self.texts(sample.table)
        for name, spans in votes.frame.groupby("source", observed=True):
            _warn_of_cut_words(f"the spans of {name!r}", texts, spans[KEY[:3]].itertuples(index=False))
        gold_spans = ((row, start, end) for row, spans in enumerate(y or ()) for start, end, _ in spans or ())
        _warn_of_cut_words("the gold spans", texts, gold_spans)
        model = Tagger(self.classes) if plan.columns else TaggingLabelModel(self.classes)
        return model.fit(texts, self.plain_votes(votes), votes.seen_by, y)

    def scores(self, models: Models, table: Table, votes: LongVotes | None) -> pd.DataFrame:
        if votes is not None and not votes.sources and models.classifier is not None:
            votes = None  # the label model would take the silence for evidence against every span
        texts, found = self.texts(table), []
        batch = np.cumsum([len(text) + 1 for text in texts]) // _CHARACTERS_AT_ONCE
        for rows in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(batch)) + 1):
            some_texts = [texts[row] for row in rows]
            if votes is None:
                spans = models.model.predict_proba(some_texts)
            else:
                some_votes = votes[rows]
                weigh = models.model.predict_proba if models.classifier is None else models.model.label
                spans = weigh(some_texts, some_votes.frame, some_votes.seen_by)
            found.append(spans.assign(row=rows[spans["row"]]))
        return pd.concat(found, ignore_index=True)[_SCORED]

    def with_gold(self, scores: Scores, gold: np.ndarray) -> pd.DataFrame:
        assert isinstance(scores, pd.DataFrame)
        known = has_gold(gold)
        lines = [(row, *span, 1.0) for row in np.flatnonzero(known) for span in gold[row]]
        inferred = scores[~known[scores["row"]]]
        spans = pd.concat([inferred, pd.DataFrame(lines, columns=_SCORED)]) if lines else inferred
        return spans.sort_values(["row", "start"], kind="stable", ignore_index=True)

    def predictions(self, models: Models, scores: Scores) -> pd.DataFrame:
        return self._annotations(scores, probability=np.asarray(scores["probability"], float))

    def candidates(self, models: Models, table: Table, votes: LongVotes, scores: Scores) -> pd.DataFrame:
        voted = models.label_model.candidates(self.texts(table), votes.frame, votes.seen_by)
        both = [self.predictions(models, scores).assign(kept=True), self.predictions(models, voted).assign(kept=False)]
        return pd.concat(both).drop_duplicates(KEY).sort_values(KEY, ignore_index=True)

    def weighed_votes(self, models: Models, table: Table, votes: LongVotes) -> pd.DataFrame:
        """Without the spaces at their ends, and each once."""
        found = find_candidates(matched_spans(models.label_model, self.texts(table), votes.frame, votes.seen_by))
        candidate, source, label = found.marks.T
        rows, starts, ends = found.offsets[candidate].T
        sources = pd.Index(votes.sources, dtype=object).get_indexer(list(found.marked.sources))[source]
        return annotations_of(rows, label, starts, ends, source=sources)

    def confidence(self, models: Models, scores: Scores, rows: int) -> np.ndarray:
        """A row without spans gets one half: no model here can tell how likely it is that a mention was missed."""
        least = np.full(rows, np.inf)
        np.minimum.at(least, np.asarray(scores["row"], np.int64), np.asarray(scores["probability"], float))
        return np.where(np.isinf(least), 0.5, least)

    @property
    def output_columns(self) -> list[str]:
        return [self.output]

    def output_arrays(self, scores: Scores, predictions: pd.DataFrame, table: Table) -> list[pa.Array]:
        texts = self.texts(table)
        rows, starts, ends, labels = (predictions[name].to_numpy() for name in KEY)
        words = [texts[row][start:end] for row, start, end in zip(rows, starts, ends, strict=True)]
        fields = {
            "start": pa.array(starts),
            "end": pa.array(ends),
            "text": pa.array(words, pa.string()),
            "label": self.label_array(labels),
            "probability": pa.array(predictions["probability"].to_numpy()),
        }
        return [lists_by_row(rows, pa.StructArray.from_arrays(list(fields.values()), list(fields)), len(table))]

    def _annotations(self, spans: pd.DataFrame, **columns: np.ndarray) -> pd.DataFrame:
        return annotations_of(spans["row"], self.positions(spans["label"]), spans["start"], spans["end"], **columns)


def _places(spans: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The starts and ends, as if all the texts were one."""
    before = spans["row"].to_numpy() * _ROW_LENGTH
    return before + spans["start"].to_numpy(), before + spans["end"].to_numpy()


def _warn_of_cut_words(whose: str, texts: Sequence[str], spans: Iterable[tuple[int, int, int]]) -> None:
    """Offsets that count bytes or tokens, include the end, or belong to an edited text, mostly cut words."""
    inspected = [(texts[row], start, end) for row, start, end in islice(spans, _INSPECTED)]
    cut = [text[start:end] for text, start, end in inspected if _is_in_word(text, start) or _is_in_word(text, end)]
    if len(cut) >= _FEWEST_SPANS and 2 * len(cut) > len(inspected):
        warn(
            f"Most of {whose} begin or end inside a word, as {listing(cut[:2])} do. Unless that is meant, check that "
            "the offsets count this text's characters from 0, and that the end is exclusive."
        )


def _is_in_word(text: str, at: int) -> bool:
    """Only letters that have a case count, as other scripts may leave no gaps between words."""
    return 0 < at < len(text) and all(letter.islower() or letter.isupper() for letter in text[at - 1 : at + 1])
