"""What is being analysed: a fit's marks on some rows, with their votes and gold."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.analysis.quoting import Focus, Quoter, Tag
from weaklabel.analysis.tasks.readings import MARK, LabelReading, Reading, SpanReading, among
from weaklabel.errors import WeaklabelWarning
from weaklabel.pipeline.tasks.estimator import TaskModels
from weaklabel.pipeline.tasks.voting import gold_columns
from weaklabel.pipeline.voting import Sample
from weaklabel.sources.rules import Rule
from weaklabel.tables.columns import matching
from weaklabel.tables.partitions import select

EXAMPLES = 3


class Claims(NamedTuple):
    """The distinct things that the votes say."""

    frame: pd.DataFrame  # sorted marks, with ``present``, ``judged`` and ``right``
    of_vote: np.ndarray
    made_by: sparse.csr_array  # (claims, sources)
    opposed_by: sparse.csr_array  # (claims, sources): how many of the source's claims clash with it
    clashes: sparse.csr_array  # (claims, claims)


@dataclass(frozen=True, eq=False)
class TaskCase:
    models: TaskModels
    sample: Sample
    sources: Any = None
    gold_column: str | None = None
    id_column: str | None = None
    fitted_on_gold: bool = False  # the models have just been fitted on this sample
    gold_rows: int = 0  # that the fit had

    @cached_property
    def reading(self) -> Reading:
        return (SpanReading if self.has_spans else LabelReading)(self.models, self.sample)

    @property
    def has_spans(self) -> bool:
        return self.models.task.column is not None

    @cached_property
    def _gold(self) -> tuple[pd.DataFrame, np.ndarray]:
        return self.reading.gold()

    @property
    def gold(self) -> pd.DataFrame:
        return self._gold[0]

    @cached_property
    def known(self) -> np.ndarray:
        """The rows with any gold."""
        return np.asarray(self._gold[1].any(axis=1))

    def judged(self, marks: pd.DataFrame) -> np.ndarray:
        """Whether gold can tell if each mark is true."""
        return self._gold[1][marks["row"], marks["code"]]

    @cached_property
    def claims(self) -> Claims:
        votes = self.reading.votes
        of_vote = votes.groupby([*MARK, "present"]).ngroup().to_numpy()
        frame = votes[[*MARK, "present"]].iloc[np.unique(of_vote, return_index=True)[1]].reset_index(drop=True)
        frame["judged"] = self.judged(frame)
        frame["right"] = frame["judged"] & (among(frame, self.gold) == frame["present"])
        made_by = _ones(of_vote, votes["source"], len(frame), len(self.reading.sources))
        one, other = self.reading.clashes(frame)
        clashes = _ones(np.append(one, other), np.append(other, one), len(frame), len(frame))
        return Claims(frame, of_vote, made_by, clashes @ made_by, clashes)

    @cached_property
    def votes(self) -> pd.DataFrame:
        """The reading's, with whether gold ``judged`` each and found it ``right``; whether it is ``contradicted`` by
        another source; and whether it is ``alone``, with no other source that says the same.
        """
        claims, votes = self.claims, self.reading.votes
        at, opponents = claims.of_vote, np.diff(claims.opposed_by.indptr)
        opposes_itself = claims.opposed_by[at, votes["source"].to_numpy()] > 0 if len(at) else False
        return votes.assign(
            **{name: claims.frame[name].to_numpy()[at] for name in ("judged", "right")},
            contradicted=opponents[at] > opposes_itself,
            alone=np.diff(claims.made_by.indptr)[at] == 1,
        )

    @cached_property
    def voted(self) -> pd.DataFrame:
        """The marks that some source votes for."""
        return self.claims.frame[self.claims.frame["present"]]

    @cached_property
    def weighed(self) -> pd.DataFrame:
        """As the output has them: a run that is fitted with gold keeps it."""
        marks = self.reading.weighed()
        if self.fitted_on_gold and self.known.any():
            marks = pd.concat([marks[~self.judged(marks)], self.gold.assign(probability=1.0, kept=True)])
        return marks.sort_values(MARK, ignore_index=True)

    @cached_property
    def final(self) -> pd.DataFrame:
        return self.weighed[self.weighed["kept"]]

    @cached_property
    def inferred(self) -> pd.DataFrame:
        """The final marks that are the model's own, not gold that it kept."""
        return self.final[~(self.judged(self.final) & self.fitted_on_gold)]

    @cached_property
    def held_out(self) -> dict[str, pd.DataFrame]:
        """By method, its marks that gold can judge, each with whether it is ``right``."""
        parts: dict[str, list[pd.DataFrame]] = {}
        for models, rows in self._fits():
            sample = Sample(self.sample.table.iloc[rows], self.sample.votes[rows], None)
            for method, marks in type(self.reading)(models, sample).by_method().items():
                parts.setdefault(method, []).append(marks.assign(row=rows[marks["row"]]))
        found = {method: pd.concat(marks) for method, marks in parts.items()}
        return {name: marks.assign(right=among(marks, self.gold))[self.judged(marks)] for name, marks in found.items()}

    def _fits(self) -> Iterator[tuple[TaskModels, np.ndarray]]:
        """The gold rows, with the models to score on them. A fit is costly, so there are only two folds."""
        known, models = np.flatnonzero(self.known), self.models
        if not (self.fitted_on_gold and len(known)):
            yield models, known
            return
        assert self.sample.gold is not None
        for rows in filter(len, (known[::2], known[1::2])):
            gold = self.sample.gold.copy()
            gold[rows] = None
            with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):
                features = getattr(models.model, "features", None)
                model = models.task.fit(replace(self.sample, gold=gold), models.columns, features)
            yield replace(models, model=model), rows

    @property
    def gold_caveat(self) -> str:
        if self.fitted_on_gold:
            return "The model was fitted with these gold rows, so each half is scored by a refit without it."
        return "The model was fitted with gold. If it saw these gold rows, its scores are too high." * (
            self.gold_rows > 0
        )

    @cached_property
    def quoter(self) -> Quoter:
        task, table = self.models.task, self.sample.table
        if isinstance(self.reading, SpanReading):
            return Quoter(table, pd.DataFrame({task.column: self.reading.texts}), self.id_column)
        names = [self.models.columns] if isinstance(self.models.columns, str) else self.models.columns
        if not names:
            gold = [*gold_columns(task, self.gold_column, list(table)).values()] or [*filter(None, [self.gold_column])]
            names = task.feature_columns(None, self.sample, self.sources, gold, self.id_column)
            names = names or [name for name in table if not matching(name, gold)]
        return Quoter(table, select(table, names) if names else None, self.id_column)

    def phrases(self, marks: pd.DataFrame) -> list[str]:
        """The words of each mark; "" for a label on a whole row."""
        if not isinstance(self.reading, SpanReading):
            return [""] * len(marks)
        return [self.reading.texts[row][start:end] for row, start, end in marks[MARK[:3]].to_numpy().tolist()]

    def examples(self, marks: pd.DataFrame, source: str | None = None) -> tuple[list[int], Focus]:
        """The first few rows of these marks, each showing its mark, or the words that set ``source`` off."""
        marks = marks.drop_duplicates("row").head(20 * EXAMPLES)
        if self.has_spans:
            marks = marks.iloc[np.argsort(pd.Series(self.phrases(marks)).duplicated(), kind="stable")]
        marks, rule = marks.head(EXAMPLES), next((each for each in self.sources or () if each.name == source), None)
        rows, focus = marks["row"].tolist(), self.focus(marks)
        if self.has_spans:
            return rows, focus
        focus = Focus.of_test(rule.condition) if isinstance(rule, Rule) else focus
        return rows, focus._replace(tags=dict(zip(rows, self.tags(marks), strict=True)))

    def tags(self, marks: pd.DataFrame) -> list[Tag]:
        kept = marks["kept"] if "kept" in marks else [True] * len(marks)
        return [Tag(str(self.reading.classes[code]), code, stays) for code, stays in zip(marks.code, kept, strict=True)]

    def focus(self, marks: pd.DataFrame) -> Focus:
        """Highlights spans that do not overlap. A row is quoted around its first."""
        places: dict[int, list[Any]] = {}
        for (row, start, end), tag in zip(marks[MARK[:3]].to_numpy().tolist(), self.tags(marks), strict=True):
            places.setdefault(row, []).append((start, end, tag))
        return Focus(self.models.task.column, places=places) if self.has_spans else Focus()


def _ones(rows: Any, columns: Any, *shape: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.int64), (rows, columns)), shape)
