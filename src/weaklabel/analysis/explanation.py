"""One row's label, taken apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from weaklabel.analysis.case import Case, ClassifierLabels
from weaklabel.analysis.wording import shortened, text_table
from weaklabel.errors import printable
from weaklabel.votes.container import vote_sources
from weaklabel.votes.tallies import leanings, vote_labels

_NOTHING = 1e-12

# The kind of part, its source, vote and subset, and its log scores.
Part = tuple[str, Any, Any, Any, np.ndarray]


class Told:
    """How the explanations of all tasks are displayed, from their ``outcome``, ``shown`` parts and ``legend``."""

    def __repr__(self: Any) -> str:
        heading = "\n".join(shortened(line, 400) for line in self._heading())
        return "\n\n".join([heading, text_table(self.shown), self.legend] if len(self.shown) else [heading])

    def _repr_html_(self: Any) -> str:
        heading = "<br>".join(escape(printable(line)) for line in self._heading())
        table = self.shown.map(printable).to_html(index=False, border=0)
        return f"<div><p>{heading}</p>{table}<p>{escape(self.legend)}</p></div>"

    def _heading(self: Any) -> list[str]:
        return [f"Row {self.row}{': ' * bool(self.text)}{self.text}", self.outcome]


@dataclass(frozen=True, repr=False)
class Explanation(Told):
    """The softmax of the sums of the ``score_<class>`` columns of ``parts`` is ``proba``, the model's output.

    A part's ``push`` is the log odds that it adds for ``label`` against ``rival``, the next most probable class.
    """

    row: int
    text: str
    label: Any
    rival: Any
    proba: pd.Series
    parts: pd.DataFrame

    @property
    def outcome(self) -> str:
        chances = ", ".join(f"{printable(name)} {p:.1%}" for name, p in self.proba.nlargest(5).items())
        silent = "" if (self.parts["part"] == "vote").any() else " No source voted."
        return f"Label: {self.label} ({chances}).{silent}"

    @property
    def shown(self) -> pd.DataFrame:
        """Internal: the parts as text."""
        so_far = softmax(self.parts.filter(regex="^score_").cumsum().to_numpy(), axis=1)
        chances = so_far[:, list(self.proba.index).index(self.label)]
        shown = self.parts[["part", "source", "vote", "subset"]].dropna(axis=1, how="all").astype(object).fillna("")
        push = self.parts["push"].map("{:+.2f}".format).where(self.parts["part"] != "gold", "decides")
        return shown.assign(push=push, running=[f"{p:.1%}" for p in chances])

    @property
    def legend(self) -> str:
        label, rival = (shortened(repr(name), 40) for name in (self.label, self.rival))
        return f"push: log odds added for {label} against {rival}. running: the probability of {label} so far."


def explain(case: Case, row: int, number: int) -> Explanation:
    """``number`` is what to call the row."""
    classes, proba = case.votes.classes, case.labels.proba[row]
    label, rival = np.lexsort((-case.labels.opinion[row].round(12), -proba))[:2]
    parts = [part for part in _parts(case, row) if part[0] in ("vote", "prior") or np.ptp(part[4]) > _NOTHING]
    scores = np.array([part[4] - part[4].mean() for part in parts])
    table = pd.DataFrame([part[:4] for part in parts], columns=["part", "source", "vote", "subset"], dtype=object)
    table["push"] = scores[:, label] - scores[:, rival]
    table = table.join(pd.DataFrame(scores, columns=[f"score_{name}" for name in classes]))
    chances = pd.Series(proba, pd.Index(classes, dtype=object))
    text = "".join(piece for piece, _ in case.quoter.line(row))
    return Explanation(number, text, classes[label], classes[rival], chances, table)


def _parts(case: Case, row: int) -> Iterator[Part]:
    labels, classes = case.labels, case.votes.classes
    parts = labels.parts(np.array([row]))
    evidence, votes = parts.evidence, parts.votes
    if isinstance(labels, ClassifierLabels) and not votes.has_votes[0]:
        yield "prior", None, None, None, np.zeros(len(classes))
        yield "end model", None, None, None, parts.scores[0]
    else:
        yield "prior", None, None, None, evidence.prior
        for at, (source, label) in enumerate(zip(vote_sources(votes), vote_labels(votes), strict=True)):
            vote = votes.sources[source], label
            yield "vote", *vote, None, evidence.votes[at]
            for subset in np.flatnonzero(parts.subsets[at]):
                change = parts.subsets[at, subset] * leanings(votes).toarray()[at]
                yield "subset", *vote, labels.classifier.subsets_[subset].description, change
        yield "abstentions", None, None, None, evidence.silence[0]
        yield "end model", None, None, None, parts.end_model[0]
    for kind, name, scores in labels.extras(row):
        yield kind, None, None, name, scores
