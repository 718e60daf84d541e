"""A tagger taught by the label model."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from weaklabel.io.fields import stored
from weaklabel.io.model_files import Saveable
from weaklabel.tasks.tagging.chain import best_disjoint, states_of
from weaklabel.tasks.tagging.crf import token_features, train
from weaklabel.tasks.tagging.inputs import Gold, check_texts
from weaklabel.tasks.tagging.label_model import TaggingLabelModel, found_frame
from weaklabel.tasks.tagging.tokens import tokenize_all


@stored("tagger", "classes classes_ label_model_", field="_field")
class Tagger(Saveable, BaseEstimator):
    """Learns from the label model's spans to find mentions from the text alone."""

    def __init__(self, classes: Iterable[Any] | None = None) -> None:
        self.classes = classes

    def fit(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None, gold: Gold | None = None) -> Self:
        texts = check_texts(texts)
        self.label_model_ = TaggingLabelModel(self.classes).fit(texts, votes, seen_by, gold)
        self.classes_ = self.label_model_.classes_
        spans, tokens = self.label_model_.predict(texts, votes, seen_by), tokenize_all(texts)
        label = pd.Index(self.classes_).get_indexer(spans["label"])
        states = states_of(*tokens.covering(spans.iloc[:, :3].to_numpy()), label, len(tokens))
        self._field = train(*token_features(texts, tokens), states, np.unique(tokens.edges), 2 * len(self.classes_) + 1)
        return self

    def predict_proba(self, texts: Any) -> pd.DataFrame:
        """The spans of ``predict``, each with the probability that its edges and label are all right."""
        tokens = tokenize_all(texts := check_texts(texts))
        found = self._field.likely(texts, tokens)
        return found_frame(
            found.at(best_disjoint(found.first, found.stop, found.probability - 0.35)), tokens, self.classes_
        )

    def predict(self, texts: Any) -> pd.DataFrame:
        """A frame of ``row``, ``start``, ``end`` and ``label``, in order and without overlaps."""
        return self.predict_proba(texts).drop(columns="probability")

    def label(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None) -> pd.DataFrame:
        """Spans from the votes and the tagger together, with ``probability``."""
        both = pd.concat([self.label_model_.predict_proba(texts, votes, seen_by), self.predict_proba(texts)])
        origin = both["row"].to_numpy() * (both["end"].to_numpy().max(initial=0) + 1)
        first, stop, gain = origin + both["start"].to_numpy(), origin + both["end"].to_numpy(), both["probability"]
        return both.iloc[best_disjoint(first, stop, np.asarray(gain))].reset_index(drop=True)
