"""The tagging label model as an estimator. Its maths is in ``candidates`` and ``estimation``."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.tasks.tagging.candidates import Candidates, find_candidates
from weaklabel.tasks.tagging.chain import Found, best_disjoint
from weaklabel.tasks.tagging.estimation import SpanConstants, fit_weights
from weaklabel.tasks.tagging.inputs import Gold, Marked, checked, span_frame
from weaklabel.tasks.tagging.tokens import Tokens
from weaklabel.votes.classes import class_array

_ESTIMATES = "spans_ coverage_ accuracy_ relative_recall_"
_LEAST_MET, _LEAST_GOLD = 0.2, 10  # a source is judged by others that vote on this share of its spans, or by gold spans


@stored("tagging_label_model", "classes classes_ sources_ readers_ warnings_ weights_", _ESTIMATES)
class TaggingLabelModel(Saveable, BaseEstimator):
    """Settles the edges and types of the spans that several sources mark in texts.

    ``votes`` is a frame of ``row`` (a position in ``texts``), ``source``, ``start``, ``end`` and ``label``. ``seen_by``
    lists for each row the sources that read it, whose silence says "no entity". ``gold`` has for each row its spans as
    ``(start, end, label)``, or None where unknown.

    Fitted, it has ``classes_``, ``sources_``, ``readers_``, ``warnings_`` and, per source, ``spans_``, ``coverage_``
    (the share of rows that it marks), ``accuracy_`` (its estimated precision on exact spans, or NaN where neither other
    sources nor gold can tell) and ``relative_recall_`` (its estimated share of the mentions that some source marks;
    votes cannot show the mentions that all of them miss).
    """

    def __init__(self, classes: Iterable[Any] | None = None) -> None:
        self.classes = classes

    def fit(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None, gold: Gold | None = None) -> Self:
        return self.fit_marked(checked(texts, votes, seen_by, gold, self.classes))

    def fit_marked(self, marked: Marked) -> Self:
        """``fit`` on input that is already checked."""
        candidates = find_candidates(marked)
        if not len(candidates):
            raise WeaklabelError("There are no votes at all: no source marks a span in any text.")
        if (sources := len(marked.sources)) * (k := len(marked.classes)) ** 2 > limits.MAX_CONFUSION_CELLS:
            raise WeaklabelError(f"{sources:,} sources and {k:,} classes are too many together. Use fewer of either.")
        self.weights_ = fit_weights(candidates, SpanConstants())
        self.classes_, self.sources_ = class_array(marked.classes), marked.sources
        self.readers_ = tuple(marked.sources[source] for source in np.flatnonzero(marked.read.sum(axis=0)))
        self._judge_sources(candidates)
        self.warnings_ = _warnings(candidates, self.spans_)
        for note in self.warnings_:
            warn(note)
        return self

    def predict(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None) -> pd.DataFrame:
        """A frame of ``row``, ``start``, ``end`` and ``label``, in order and without overlaps."""
        return self.predict_proba(texts, votes, seen_by).drop(columns="probability")

    def predict_proba(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None) -> pd.DataFrame:
        """The spans of ``predict``, each with the ``probability`` that its edges and label are all right."""
        spans = self.candidates(texts, votes, seen_by)
        return spans[spans["kept"]].drop(columns="kept").reset_index(drop=True)

    def candidates(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None) -> pd.DataFrame:
        """Every marked span with its likeliest label, its ``probability``, and whether it is ``kept``."""
        candidates = find_candidates(self.matched(texts, votes, seen_by))
        found = self.weights_.likely(candidates)
        kept = best_disjoint(found.first, found.stop, found.probability - self.weights_.threshold)
        is_kept = np.isin(np.arange(len(candidates)), kept)
        return found_frame(found, candidates.tokens, self.classes_).assign(kept=is_kept)

    def summary(self) -> pd.DataFrame:
        """For each source: ``spans``, ``coverage``, and the estimates ``precision`` and ``relative_recall``."""
        check_fitted(self)
        columns = {"spans": self.spans_, "coverage": self.coverage_, "precision": self.accuracy_}
        index = pd.Index(self.sources_, name="source")
        return pd.DataFrame(columns | {"relative_recall": self.relative_recall_}, index)

    def matched(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None) -> Marked:
        """The checked input, with the classes and sources of the fit."""
        check_fitted(self)
        marked = checked(texts, votes, seen_by, None, self.classes_.tolist(), self.sources_)
        if new := marked.sources[len(self.sources_) :]:
            warn(f"The model was fitted without {listing(new)}; such a source counts as an average one. Refit it.")
        if seen_by is None and self.readers_:
            warn("The model was fitted with seen_by. Without it no reader votes against a span, so more are kept.")
        return marked

    def _judge_sources(self, candidates: Candidates) -> None:
        proba, gold = self.weights_.proba(candidates), candidates.gold
        proba[gold.is_known] = gold.label[gold.is_known, None] == np.arange(proba.shape[1])
        (candidate, source, label), read, count = candidates.marks.T, candidates.marked.read, len(self.sources_)
        row, rows = candidates.offsets[:, 0], read.shape[0]
        marked_rows = sparse.csr_array((np.ones(len(source), bool), (row[candidate], source)), read.shape)
        self.spans_ = np.bincount(source, minlength=count)
        self.coverage_ = marked_rows.sum(axis=0) / rows
        right = np.bincount(source, proba[candidate, label], count)
        voters = (candidates.touched_by + candidates.readers(self.weights_.blind)).sum(axis=1)
        met, known = (np.bincount(source, has[candidate], count) for has in (voters > 1, gold.is_known))
        is_judged = (met + known > _LEAST_MET * self.spans_) | (known >= _LEAST_GOLD)
        self.accuracy_ = right / np.where(is_judged, self.spans_, np.nan)
        mentions = np.bincount(row, proba.sum(axis=1), rows)
        due = np.where(read.sum(axis=0), mentions @ (marked_rows + read), mentions.sum())
        self.relative_recall_ = right / np.where(due, due, np.nan)


def check_fitted(model: Any) -> None:
    if not hasattr(model, "classes_"):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet. Call fit first.")


def found_frame(found: Found, tokens: Tokens, classes: np.ndarray) -> pd.DataFrame:
    lines = np.column_stack([tokens.offsets(found.first, found.stop), found.label])
    return span_frame(lines, classes).assign(probability=found.probability)


def _warnings(candidates: Candidates, spans: np.ndarray) -> list[str]:
    """Only what the user can put right."""
    marked, notes = candidates.marked, []
    if np.count_nonzero(spans) < 3 and not marked.known.any():
        notes.append("Precision cannot be learned from fewer than three sources. Add a source, or some gold.")
    if mute := [marked.sources[source] for source in np.flatnonzero((spans == 0) & (marked.read.sum(axis=0) == 0))]:
        notes.append(f"No spans from {listing(mute)}; such a source has no effect. Mend or remove it.")
    if unvoted := [marked.classes[code] for code in np.flatnonzero(~candidates.named.any(axis=0))]:
        notes.append(f"No source ever marks {listing(unvoted)}. Add one that does.")
    return notes
