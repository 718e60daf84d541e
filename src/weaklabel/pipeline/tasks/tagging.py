"""Spans in a text: its votes, gold and output column."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.pipeline.feature_columns import prose_columns
from weaklabel.pipeline.tasks.task import Task, lists_by_row
from weaklabel.pipeline.tasks.votes import LongVotes
from weaklabel.pipeline.voting import Sample, has_gold
from weaklabel.sources.cells import is_empty, read_spans, span_labels_named
from weaklabel.sources.llm.prompts import cells_of
from weaklabel.sources.rows import as_rows
from weaklabel.sources.task_sets import TaggingSources
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import Partitions, Table, take_rows
from weaklabel.tasks.tagging.inputs import checked, span_frame
from weaklabel.tasks.tagging.label_model import TaggingLabelModel
from weaklabel.tasks.tagging.tagger import Tagger
from weaklabel.votes.classes import class_array

_SPAN = ["row", "start", "end", "label", "probability"]
_CHARACTERS_AT_ONCE = 1_000_000  # the models hold some numbers for each token and tag
_INSPECTED = 2_000  # rows that show which column is the text, and spans that show how offsets count
_FEWEST_SPANS = 5


class Tagging(Task):
    name, output, vote_columns = "tagging", "weak_spans", ("start", "end", "label")
    spelling = 'list all of a row\'s spans, as in [[0, 7, "label"]], or write none. An empty cell is unknown.'

    def located(self, partitions: Partitions) -> Self:
        if self.column is not None or matching("text", partitions.columns):
            partitions.find(self.column or "text", "The text to tag is missing: the table has no column")
            return replace(self, column=self.column or "text")
        first = partial(take_rows, positions=np.arange(min(partitions.sizes[0], _INSPECTED)))
        (rows,) = partitions.workers.gather(first, partitions.tables[:1])
        if len(found := prose_columns(rows)) != 1:
            raise WeaklabelError(
                f"Name the column of text to tag, as in --features text, from {listing(found or partitions.columns)}."
            )
        return replace(self, column=found[0])

    def texts(self, table: Table) -> list[str]:
        return cells_of(as_rows(table), str(self.column))

    def answer(self, cell: Any, text: str) -> list[tuple[int, int, Any]] | None:
        found = read_spans(cell, text, self.classes)
        return None if found is None else [(start, end, self.classes[code]) for start, end, code in sorted(set(found))]

    def cell_of(self, vote: Mapping[str, Any]) -> Any:
        return None if is_empty(vote.get("start")) and is_empty(vote.get("end")) else [vote]

    def labels_named(self, cell: Any) -> list[Any]:
        return span_labels_named(cell)

    def joined(self, answers: Sequence[Any]) -> Any:
        return sorted({span for answer in answers for span in answer}, key=lambda span: (*span[:2], str(span[2])))

    def lines(self, answer: Any) -> Iterator[tuple[Any, ...]]:
        return iter(answer)

    def agreed(self, answers: Sequence[Any]) -> Any:
        """Gold is all of a row's spans, so one in doubt leaves the row without."""
        counts = Counter(span for answer in answers for span in answer)
        if any(2 * count == len(answers) for count in counts.values()):
            return None
        return sorted((span for span, count in counts.items() if 2 * count > len(answers)), key=lambda span: span[:2])

    def source_set(self, sources: Iterable[Any]) -> TaggingSources:
        return TaggingSources(sources, self.classes, column=self.column)

    def given(self, votes: Any, seen_by: Any, table: Table) -> LongVotes:
        marked = checked(self.texts(table), votes, seen_by, None, self.classes or None)
        frame = span_frame(marked.votes, class_array(marked.classes))
        frame.insert(1, "source", pd.Categorical.from_codes(marked.votes[:, 4], marked.sources))
        names, read = np.array(marked.sources, object), marked.read
        readers = [tuple(part) for part in np.split(names[read.indices], read.indptr[1:-1])][: len(table)]
        return LongVotes(frame, len(table), marked.classes, None if seen_by is None else readers)

    def feature_columns(self, named: Any, sample: Sample, sources: Any, gold: Sequence[str], ids: Any) -> list[str]:
        return [str(self.column)] if named is None or named else []

    def inputs(self, table: Table, columns: Sequence[str] | str) -> list[str]:
        return self.texts(table)

    def gold_of(self, gold: np.ndarray) -> list[Any]:
        return gold.tolist()

    def fit(self, sample: Sample, columns: Sequence[str] | str, features: Any) -> Any:
        votes, gold = sample.votes, None if sample.gold is None else self.gold_of(sample.gold)
        texts = self.texts(sample.table)
        for name, spans in votes.frame.groupby("source", observed=True):
            _warn_of_cut_words(f"the spans of {name!r}", texts, spans[_SPAN[:3]].itertuples(index=False))
        golden = ((row, start, end) for row, spans in enumerate(gold or ()) for start, end, _ in spans or ())
        _warn_of_cut_words("the gold spans", texts, golden)
        model = Tagger(self.classes) if columns else TaggingLabelModel(self.classes)
        return model.fit(texts, votes.frame, votes.seen_by, gold)

    def scores(self, model: Any, table: Table, columns: Sequence[str] | str, votes: LongVotes | None) -> pd.DataFrame:
        """A frame of row, start, end, label and probability."""
        texts = self.texts(table)
        batch = np.cumsum([len(text) + 1 for text in texts]) // _CHARACTERS_AT_ONCE
        found = []
        for rows in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(batch)) + 1):
            some = [texts[row] for row in rows]
            if votes is None:
                spans = model.predict_proba(some)
            else:
                part = votes[rows]
                spans = (model.label if columns else model.predict_proba)(some, part.frame, part.seen_by)
            found.append(spans.assign(row=rows[spans["row"]]))
        return pd.concat(found, ignore_index=True)

    def prediction(self, new: dict[str, Any]) -> tuple[list[dict[str, Any]], float | None]:
        results = []
        for number, span in enumerate(new[self.output]):
            value = {key: span[key] for key in ("start", "end", "text")} | {"labels": [str(span["label"])]}
            results.append(
                {"id": f"s{number}", "type": "labels", "value": value, "score": round(span["probability"], 4)}
            )
        return results, min((span["probability"] for span in new[self.output]), default=None)

    def columns(self, scores: Any, table: Table, gold: np.ndarray | None) -> tuple[list[pa.Array], np.ndarray]:
        spans, texts = scores[_SPAN], self.texts(table)
        if gold is not None:
            known = has_gold(gold)
            lines = [(row, *span, 1.0) for row in np.flatnonzero(known) for span in gold[row]]
            spans = spans[~known[spans["row"]]]
            spans = pd.concat([spans, pd.DataFrame(lines, columns=_SPAN)]) if lines else spans
        spans = spans.sort_values(["row", "start"], kind="stable")
        row, start, end = spans[_SPAN[:3]].to_numpy(np.int64).T
        codes = pd.Index(self.classes, dtype=object).get_indexer(spans["label"].astype(object))
        fields = {
            "start": pa.array(start),
            "end": pa.array(end),
            "text": pa.array([texts[at][a:b] for at, a, b in zip(row, start, end, strict=True)], pa.string()),
            "label": self.label_array(codes),
            "probability": pa.array(spans["probability"].to_numpy(float)),
        }
        found = lists_by_row(row, pa.StructArray.from_arrays(list(fields.values()), list(fields)), len(table))
        return [found], np.bincount(codes, minlength=len(self.classes))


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
