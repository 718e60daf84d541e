"""One row's answer, taken apart."""

from dataclasses import dataclass, field, replace
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from weaklabel.analysis import internals
from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.display.formatting import percent, shortened
from weaklabel.analysis.display.sections import Column, Section, Table
from weaklabel.analysis.display.text import as_text, table_text
from weaklabel.analysis.held_out import SeenGold
from weaklabel.analysis.sources import rows_read
from weaklabel.errors import printable
from weaklabel.votes.annotations import KEY

_NOTHING = 1e-12
_WORTH_SHOWING = 0.25  # the probability of a label without a vote for it
_SUREST = 1 - 1e-15
_MOST_LINES, _MOST_NAMED, _LONGEST_HEADING = 60, 20, 400
_FIGURES = {"push", "running", "start", "end", "probability"}


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why one row got its answer. Print it, or display it in a notebook, to read it.

    Attributes
    ----------
    row : int
        The row's position.
    text : str
        The start of the row.
    labels : list
        The classes that the row was given.
    label, rival : object
        Where a row has one class: that class, and the next most probable one.
    proba : Series or None
        The probability of each class or label. Spans have theirs in `parts`.
    parts : DataFrame
        The evidence, a line each. `Analysis.explain` gives its columns for each task.
    shown : DataFrame
        The parts that matter, written out.
    outcome, legend : str
        The answer in a sentence, and what the columns of `shown` mean.
    """

    row: int
    text: str
    parts: pd.DataFrame
    shown: pd.DataFrame
    outcome: str
    legend: str
    labels: list[Any] = field(default_factory=list)
    label: Any = None
    rival: Any = None
    proba: pd.Series | None = None

    def __repr__(self) -> str:
        return explanation_text(self)

    def _repr_html_(self) -> str:
        heading = "<br>".join(escape(line) for line in _heading(self))
        table = self.shown.map(printable).to_html(index=False, border=0, max_rows=_MOST_LINES)
        return f"<div><p>{heading}</p>{table}<p>{escape(self.legend)}</p></div>"


def _heading(explanation: Explanation) -> list[str]:
    row = f"Row {explanation.row}: {explanation.text}" if explanation.text else f"Row {explanation.row}"
    return [shortened(line, _LONGEST_HEADING) for line in (row, explanation.outcome)]


def explanation_text(explanation: Explanation, in_full: bool = False) -> str:
    heading, shown = as_text([Section(text=_heading(explanation))]), explanation.shown
    if not len(shown):
        return heading
    columns = [Column(name.capitalize(), shown[name].tolist(), [] if name in _FIGURES else None) for name in shown]
    table = table_text(Table(columns, brief_lines=_MOST_LINES, keeps_end=True), in_full=in_full)
    return "\n\n".join([heading, "\n".join(table), as_text([Section(text=[explanation.legend])])])


def explain(data: AnalysisData, row: int) -> Explanation:
    """Only that row is scored. It is named by its position in the whole data."""
    one = replace(data, sample=data.sample[np.array([row])], seen=SeenGold(np.zeros(1, bool)), all_rows=0)
    name = int(data.sample.table.index[row]), str(data.quoter.excerpt(row))
    if data.task.exclusive:
        return _one_class(one, *name, data.stored_output(row))
    if "log_odds" in one.votes:
        return _several_labels(one, *name)
    return _annotations(one, *name)


def _one_class(one: AnalysisData, row: int, text: str, stored: np.ndarray | None) -> Explanation:
    """``stored`` is the output that a classifier kept for a training row, where its own view was out of fold."""
    classes, is_gold = one.task.classes, stored is not None and np.count_nonzero(stored) == 1
    own = one.scores[0] if stored is None or is_gold else stored
    proba = own if stored is None else stored
    terms = internals.label_parts(one.models, one.sample.table, one.packed_votes, own)
    if is_gold:
        terms.append(internals.ScoreTerm("gold", internals.log_scores(proba) - internals.log_scores(own)))
    terms = [term for term in terms if term.kind in ("vote", "prior") or np.ptp(term.scores) > _NOTHING]

    label = int(one.models.predictions(proba[None])["label"].iloc[0])
    rival = next(code for code in np.lexsort((-own.round(12), -proba)) if code != label)
    scores = np.array([term.scores - term.scores.mean() for term in terms])
    names = [(term.kind, term.source, term.vote, term.subset) for term in terms]
    words = pd.DataFrame(names, columns=["part", "source", "vote", "subset"], dtype=object)
    push = pd.Series(scores[:, label] - scores[:, rival])
    parts = words.assign(push=push).join(pd.DataFrame(scores, columns=[f"score_{name}" for name in classes]))

    shown = words.dropna(axis=1, how="all").map(lambda cell: "" if cell is None else str(cell))
    if "subset" in shown:  # a cluster's first typical words are enough to know it by
        shown["subset"] = shown["subset"].str.replace(
            r" \(typical words: ([^,]*(?:, [^,]*){0,2}).*\)$", r": \1", regex=True
        )
    shown["push"] = push.map("{:+.2f}".format).where(words["part"] != "gold", "decides")
    shown["running"] = [percent(share) for share in softmax(scores.cumsum(axis=0), axis=1)[:, label]]
    chances = pd.Series(proba, pd.Index(classes, dtype=object))
    given, other = (shortened(repr(classes[code]), 40) for code in (label, rival))
    legend = f"Push: log odds added for {given} against {other}. Running: the probability of {given} so far."
    outcome = _class_outcome(one, chances, label)
    return Explanation(
        row, text, parts, shown, outcome, legend, [classes[label]], classes[label], classes[rival], chances
    )


def _class_outcome(one: AnalysisData, chances: pd.Series, label: int) -> str:
    likeliest = ", ".join(f"{name} {share:.1%}" for name, share in chances.nlargest(5).items())
    sentences = [f"Label: {chances.index[label]} ({likeliest})."]
    if chances.iloc[label] < chances.max():
        sentences.append("It is not the likeliest class, but the best choice for the metric or the ordered scale.")
    if not one.has_votes[0]:
        sentences.append("No source voted.")
    unused = [region.description for region in one.regions if region.mask[0] and not region.changes_labels]
    if unused:
        sentences.append(f"It is among the rows {unused[0]}, a place to check that changes no label.")
    return " ".join(sentences)


def _several_labels(one: AnalysisData, row: int, text: str) -> Explanation:
    classes, final = one.task.classes, one.scores[0]
    by_votes, with_classifier = (logit(each.clip(1 - _SUREST, _SUREST)) for each in (one.label_model_scores[0], final))
    lines: list[tuple[Any, ...]] = []
    for code in np.argsort(-final, kind="stable"):
        votes = one.votes[one.votes["label"] == code]
        lines.append((classes[code], "without votes", None, None, by_votes[code] - votes["log_odds"].sum()))
        for source, present, log_odds in votes[["source", "present", "log_odds"]].itertuples(index=False):
            lines.append((classes[code], "vote", one.source_index[source], "for" if present else "against", log_odds))
        if not np.isclose(with_classifier[code], by_votes[code], rtol=0, atol=1e-9):
            lines.append((classes[code], "classifier", None, None, with_classifier[code] - by_votes[code]))
    parts = pd.DataFrame(lines, columns=["label", "part", "source", "vote", "push"], dtype=object)
    parts = parts.astype({"push": float})

    proba = pd.Series(final, pd.Index(classes, dtype=object))
    labels = [classes[code] for code in one.labels.sort_values("probability", ascending=False)["label"]]
    likely = proba.index[proba >= min(_WORTH_SHOWING, proba.max())]
    discussed = {*parts.loc[parts["vote"] == "for", "label"], *likely, *labels}
    shown = parts.drop(columns="push").map(lambda cell: "" if cell is None else str(cell))
    shown["push"] = parts["push"].map("{:+.2f}".format)
    shown["running"] = expit(parts.groupby("label", sort=False)["push"].cumsum()).map(percent)

    legend = "Push: log odds added for the label. Running: its probability so far."
    others = proba[~proba.index.isin(discussed)]
    if len(others):
        legend += f" No source votes for another label, and none is above {others.max():.1%}."
    outcome = f"Labels: {', '.join(f'{name} ({proba[name]:.1%})' for name in labels) or 'none'}."
    return Explanation(row, text, parts, shown[parts["label"].isin(discussed)], outcome, legend, labels, proba=proba)


def _annotations(one: AnalysisData, row: int, text: str) -> Explanation:
    """Each annotation that a source or the output gives, and what became of it."""
    marked_by: dict[tuple[int, ...], list[str]] = {}
    names, votes = one.source_index.tolist(), one.votes[one.votes["present"]]
    for *key, source in votes[[*KEY, "source"]].to_numpy().tolist():
        marked_by.setdefault(tuple(key), []).append(names[source])
    readers = [names[source] for source in rows_read(one).nonzero()[1]]

    # The model weighs only the likeliest label of a span, so any other that was given has no probability.
    spans = one.candidates.merge(votes[KEY].drop_duplicates(), "outer").sort_values(KEY, ignore_index=True)
    givers = [marked_by.get(tuple(key), []) for key in spans[KEY].to_numpy().tolist()]
    parts = spans[["start", "end"]].assign(
        text=one.phrases(spans),
        label=pd.Series([one.task.classes[code] for code in spans["label"]], dtype=object),
        probability=spans["probability"],
        kept=spans["kept"].eq(True),
    )
    parts["outcome"] = _outcomes(one, parts, givers)
    parts["marked_by"] = pd.Series(givers, dtype=object)
    parts["passed_over_by"] = pd.Series([[name for name in readers if name not in own] for own in givers], dtype=object)

    shown = parts[["start", "end", "text", "label"]].astype(str)
    shown = shown.assign(probability=parts["probability"].map(percent), outcome=parts["outcome"])
    shown["marked by"] = parts["marked_by"].map(", ".join)
    legend = "Probability: that the edges and label are all right."
    if any(parts["passed_over_by"]):
        shown["passed over by"] = parts["passed_over_by"].map(", ".join)
        legend += " Passed over by: sources that read the row, and did not mark this."
    kept = parts[parts["kept"]]
    given = ", ".join(map("{!r} ({})".format, kept["text"][:_MOST_NAMED], kept["label"]))
    outcome = f"{one.task.noun.title()}s: {given or 'none'}."
    return Explanation(row, text, parts, shown, outcome, legend, kept["label"].unique().tolist())


def _outcomes(one: AnalysisData, parts: pd.DataFrame, givers: list[list[str]]) -> list[str]:
    kept = parts[parts["kept"]]
    # Kept spans are in order and do not overlap, so only the first to end after a span's start can be its rival.
    rivals = np.searchsorted(kept["end"], parts["start"], "right")
    loses = np.append(kept["start"], np.inf)[rivals] < parts["end"]
    phrases, outcomes = kept["text"].tolist(), []
    for is_kept, has_rival, rival, names in zip(parts["kept"], loses, rivals, givers, strict=True):
        if is_kept:
            outcomes.append("kept" if names or one.models.classifier is None else f"found by the {one.task.learner}")
        else:
            outcomes.append(f"loses to {phrases[rival]!r}" if has_rival else "too unlikely")
    return outcomes
