"""The tagging label model as an estimator."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from weaklabel.errors import WeaklabelError
from weaklabel.io.fields import stored
from weaklabel.io.model_files import Saveable
from weaklabel.tasks.tagging.chain import Found, best_disjoint, likely_spans, within
from weaklabel.tasks.tagging.inputs import Gold, Marked, checked, span_frame
from weaklabel.tasks.tagging.tokens import Tokens, tokenize_all
from weaklabel.votes.classes import class_array


@stored("tagging_label_model", "classes classes_ sources_ warnings_ accuracy_ recall_ coverage_ spans_")
class TaggingLabelModel(Saveable, BaseEstimator):
    """Settles the spans that several sources mark in texts."""

    def __init__(self, classes: Iterable[Any] | None = None) -> None:
        self.classes = classes

    def fit(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None, gold: Gold | None = None) -> Self:
        marked = checked(texts, votes, seen_by, gold, self.classes)
        if not len(marked.votes):
            raise WeaklabelError("There are no votes at all: no source marks a span in any text.")
        self.classes_, self.sources_, self.warnings_ = class_array(marked.classes), marked.sources, []
        found = self.predict_proba(texts, votes, seen_by)
        cast = span_frame(marked.votes, self.classes_).merge(found, how="left")["probability"].fillna(0)
        source, count = marked.votes[:, 4], len(marked.sources)
        self.spans_, right = np.bincount(source, minlength=count), np.bincount(source, cast, count)
        self.accuracy_ = right / np.where(self.spans_, self.spans_, np.nan)
        self.recall_ = right / max(found["probability"].sum(), 1e-9)
        self.coverage_ = np.bincount(np.unique(marked.votes[:, [0, 4]], axis=0)[:, 1], minlength=count) / len(
            marked.texts
        )
        return self

    def predict_proba(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None) -> pd.DataFrame:
        """The spans of ``predict``, each with the probability that its edges and label are all right."""
        if not hasattr(self, "classes_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        marked = checked(texts, votes, seen_by, None, self.classes_.tolist(), self.sources_)
        tokens = tokenize_all(marked.texts, marked.votes)
        return chosen(self._likely(marked, tokens), tokens, self.classes_)

    def predict(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None) -> pd.DataFrame:
        """A frame of ``row``, ``start``, ``end`` and ``label``, in order and without overlaps."""
        return self.predict_proba(texts, votes, seen_by).drop(columns="probability")

    def summary(self) -> pd.DataFrame:
        """For each source: its spans, the share of rows that it marks, and its estimated precision and recall."""
        columns = {
            "spans": self.spans_,
            "coverage": self.coverage_,
            "precision": self.accuracy_,
            "recall": self.recall_,
        }
        return pd.DataFrame(columns, index=pd.Index(self.sources_, name="source"))

    def _likely(self, marked: Marked, tokens: Tokens) -> Found:
        first, stop = tokens.covering(marked.votes)
        vote, token = within(first, stop)
        states = 2 * len(marked.classes) + 1
        scores, label = np.zeros((len(tokens), states)), marked.votes[vote, 3]
        for state in (1, 2):
            np.add.at(scores, (token, 2 * label + state), 2 + ((token == first[vote]) == (state == 1)))
        readers = np.repeat(marked.read.sum(axis=1), np.diff(tokens.edges))
        cast = np.bincount(token, minlength=len(tokens))
        scores[:, 0] = np.where(cast, 3 * np.maximum(readers - cast, 0), 30)
        return likely_spans(scores, np.zeros((states, states)), tokens.edges)


def chosen(found: Found, tokens: Tokens, classes: np.ndarray) -> pd.DataFrame:
    kept = found.at(best_disjoint(found.first, found.stop, found.probability - 0.3))
    lines = np.column_stack([tokens.offsets(kept.first, kept.stop), kept.label])
    return span_frame(lines, classes).assign(probability=kept.probability)
