"""One row's labels or spans, taken apart."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from weaklabel.analysis.explanation import Told
from weaklabel.analysis.tasks.case import TaskCase
from weaklabel.analysis.tasks.readings import MARK, among
from weaklabel.analysis.wording import percent
from weaklabel.pipeline.voting import Sample

_WORTH_SHOWING = 0.25  # the probability of a label without a vote for it
_SUREST = 1 - 1e-15


@dataclass(frozen=True, repr=False)
class LabelsExplanation(Told):
    """The sum of a label's ``push`` in ``parts`` is the log odds of its ``proba``, the model's output."""

    row: int
    text: str
    labels: list[Any]
    proba: pd.Series
    parts: pd.DataFrame

    @property
    def outcome(self) -> str:
        return f"Labels: {', '.join(f'{name} ({self.proba[name]:.1%})' for name in self.labels) or 'none'}."

    @property
    def shown(self) -> pd.DataFrame:
        """Internal: the parts as text, for the labels that matter."""
        parts = self.parts.assign(running=expit(self.parts.groupby("label", sort=False)["push"].cumsum()))
        parts = parts[parts["label"].isin(self._discussed)]
        parts = parts.assign(label=parts["label"].astype(str), push=parts["push"].map("{:+.2f}".format))
        return parts.assign(running=parts["running"].map(percent)).fillna("")

    @property
    def _discussed(self) -> set[Any]:
        voted = self.parts.loc[self.parts["vote"] == "for", "label"]
        return {*voted, *self.proba.index[self.proba >= min(_WORTH_SHOWING, self.proba.max())]}

    @property
    def legend(self) -> str:
        others = self.proba.drop(list(self._discussed))
        rest = f" No source votes for another label, and none is above {others.max():.1%}." if len(others) else ""
        return f"push: log odds added for the label. running: its probability so far.{rest}"


@dataclass(frozen=True, repr=False)
class SpansExplanation(Told):
    """``parts`` has every span that a source marks or the output has, and what became of it."""

    row: int
    text: str
    parts: pd.DataFrame

    @property
    def legend(self) -> str:
        readers = " passed over by: sources that read the row, and did not mark this."
        return "probability: that the edges and label are all right." + readers * any(self.parts["passed_over_by"])

    @property
    def outcome(self) -> str:
        kept = self.parts[self.parts["kept"]]
        return f"Spans: {', '.join(map('{!r} ({})'.format, kept['text'], kept['label'])) or 'none'}."

    @property
    def shown(self) -> pd.DataFrame:
        """Internal: the parts as text."""
        parts = self.parts
        shown = parts[["start", "end", "text", "label"]].astype(str)
        shown = shown.assign(probability=parts["probability"].map(percent), outcome=parts["outcome"])
        names = ["marked_by", *["passed_over_by"] * any(parts["passed_over_by"])]
        return shown.assign(**{name.replace("_", " "): parts[name].map(", ".join) for name in names})


def explain(case: TaskCase, row: int, number: int) -> LabelsExplanation | SpansExplanation:
    """``number`` is what to call the row. Only that row is scored."""
    sample = Sample(case.sample.table.iloc[[row]], case.sample.votes[[row]], None)
    one = replace(case, sample=sample, fitted_on_gold=False)
    if one.has_spans:
        return SpansExplanation(number, _text(one), _span_parts(one))
    proba = pd.Series(one.reading.scores[0], pd.Index(one.reading.classes, dtype=object))
    labels = [one.reading.classes[code] for code in one.final.sort_values("probability", ascending=False)["code"]]
    return LabelsExplanation(number, _text(case, row), labels, proba, _label_parts(one))


def _text(case: TaskCase, row: int = 0) -> str:
    return "".join(piece for piece, _ in case.quoter.line(row))


def _label_parts(one: TaskCase) -> pd.DataFrame:
    reading, lines = one.reading, list[tuple[Any, ...]]()
    model, final = reading.label_model, reading.scores[0]
    odds = model.log_odds(model.matched(one.sample.votes.frame, 1))[0]
    for code in np.argsort(-final, kind="stable"):
        label, votes = reading.classes[code], reading.votes[reading.votes["code"] == code]
        lines.append((label, "without votes", None, None, odds[code] - votes["weight"].sum()))
        for source, present, weight in votes[["source", "present", "weight"]].itertuples(index=False):
            lines.append((label, "vote", reading.sources[source], "for" if present else "against", weight))
        if not np.isclose(final[code], expit(odds[code]), rtol=1e-9, atol=0):
            lines.append((label, "classifier", None, None, logit(final[code].clip(1 - _SUREST, _SUREST)) - odds[code]))
    columns = ["label", "part", "source", "vote", "push"]
    return pd.DataFrame(lines, columns=columns, dtype=object).astype({"push": float})


def _span_parts(one: TaskCase) -> pd.DataFrame:
    reading, kept = one.reading, one.final
    # The model weighs only the likeliest label of a span, so any other that was given has no probability.
    spans = one.weighed.merge(one.voted[MARK], "outer").sort_values(MARK, ignore_index=True)
    givers = {key: list(reading.sources[votes]) for key, votes in reading.votes.groupby(MARK)["source"]}
    marked_by = [givers.get(tuple(key), []) for key in spans[MARK].to_numpy().tolist()]
    readers, is_kept = reading.sources[reading.read.nonzero()[1]], among(spans, kept)
    outcomes = []
    for start, end, names, stays in zip(spans["start"], spans["end"], marked_by, is_kept, strict=True):
        rival = one.phrases(kept[(kept["start"] < end) & (kept["end"] > start)])
        if stays:
            outcomes.append("kept" if names else "found by the tagger" if one.models.columns else "kept")
        else:
            outcomes.append(f"loses to {rival[0]!r}" if rival else "too unlikely")
    return spans[["start", "end"]].assign(
        text=one.phrases(spans),
        label=pd.Series([reading.classes[code] for code in spans["code"]], dtype=object),
        probability=spans["probability"],
        kept=is_kept,
        outcome=outcomes,
        marked_by=pd.Series(marked_by, dtype=object),
        passed_over_by=pd.Series(
            [[name for name in readers if name not in names] for names in marked_by], dtype=object
        ),
    )
