"""A tagger taught by the label model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d
from sklearn.base import BaseEstimator

from weaklabel.errors import WeaklabelError
from weaklabel.io.fields import stored
from weaklabel.io.model_files import Saveable
from weaklabel.tasks.tagging.abbreviations import with_abbreviations
from weaklabel.tasks.tagging.candidates import find_candidates
from weaklabel.tasks.tagging.chain import Found, best_disjoint, states_of, within
from weaklabel.tasks.tagging.crf import train
from weaklabel.tasks.tagging.inputs import Gold, Marked, check_texts, checked
from weaklabel.tasks.tagging.label_model import TaggingLabelModel, check_fitted, found_frame
from weaklabel.tasks.tagging.tokens import Tokens, tokenize_all

_UNMARKED_SHARE = (
    0.3  # of the tokens away from any span, which are taught as outside: some are mentions that all missed
)
_NEAR, _STRETCH = 2, 8  # in tokens: what is always taught around a span, and what is drawn at a time of the rest
_THRESHOLD = 0.3  # on the field's own probability, which missed mentions have lowered
_ALONE = 0.6  # about how often a span that the field is sure of is right, if no source marks it

_MOST_TOKENS, _MOST_STEPS = 300_000, 2e8  # taught tokens, and those times the square of the states
_CHARACTERS_A_TOKEN = 10  # read for each token that can be taught
_MARKED_ODDS = 5  # how much likelier a text with votes is to be among those read
_BATCH_CHARACTERS = 500_000


@stored("tagger", "classes classes_ label_model_", field="_field", scale="_scale", least="_least", alone="_alone")
class Tagger(Saveable, BaseEstimator):
    """Learns from the label model's spans, and any gold, to find mentions from the text alone.

    Its arguments are those of ``TaggingLabelModel``, which it keeps as ``label_model_``. On a large input, the label
    model is fitted on all of it, and the tagger on a sample.
    """

    def __init__(self, classes: Iterable[Any] | None = None) -> None:
        self.classes = classes

    def fit(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None, gold: Gold | None = None) -> Self:
        marked = checked(texts, votes, seen_by, gold, self.classes)
        model = TaggingLabelModel(self.classes).fit_marked(marked)
        count, random = 2 * len(marked.classes) + 1, np.random.default_rng(0)
        most = int(min(_MOST_TOKENS, _MOST_STEPS / count**2))
        marked = _sample(marked, most * _CHARACTERS_A_TOKEN, random)
        tokens = tokenize_all(marked.texts)
        spans, is_gold = _taught_spans(model, marked, tokens), marked.known[tokens.rows]
        if not len(spans.first):
            raise WeaklabelError("No marked span is likely to be right, so a tagger has nothing to learn. Add sources.")
        states = states_of(spans.first, spans.stop, spans.label, len(tokens))
        is_drawn = random.random(len(tokens) // _STRETCH + 1).repeat(_STRETCH)[: len(tokens)] < _UNMARKED_SHARE
        is_taught = is_gold | is_drawn | maximum_filter1d(states > 0, 2 * _NEAR + 1)
        states[~is_taught | (np.cumsum(is_taught) > most)] = -1
        self._field = train(marked.texts, tokens, states, is_gold, count)
        # The field learns how likely the label model is to give a span, and that is not always right.
        self._scale, self._least, self._alone = float(spans.probability.mean()), _THRESHOLD, _ALONE
        self.label_model_, self.classes_ = model, model.classes_
        return self

    def predict(self, texts: Any) -> pd.DataFrame:
        """A frame of ``row``, ``start``, ``end`` and ``label``, in order and without overlaps."""
        return self.predict_proba(texts).drop(columns="probability")

    def predict_proba(self, texts: Any) -> pd.DataFrame:
        """The spans of ``predict``, each with the ``probability`` that its edges and label are all right."""
        spans = self._spans(check_texts(texts))
        return spans.assign(probability=spans["probability"] * self._scale)

    def label(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None) -> pd.DataFrame:
        """The label model's spans, and the tagger's where no source marks anything; with ``probability``.

        Where both have a span, the sources' is right far more often. A reader's silence counts against the tagger's.
        """
        check_fitted(self)
        marked, weights = self.label_model_.matched(texts, votes, seen_by), self.label_model_.weights_
        candidates = find_candidates(marked)
        voted, tokens = weights.likely(candidates).disjoint(weights.threshold), candidates.tokens
        spans = self._spans(marked.texts)
        row, label = spans["row"].to_numpy(), pd.Index(self.classes_).get_indexer(spans["label"])
        readers = (marked.read.astype(int) @ ~weights.blind_for(marked.sources))[row, label]
        probability = spans["probability"].to_numpy() * self._alone ** (1 + readers)
        own = Found(*tokens.covering(spans[["row", "start", "end"]].to_numpy()), label, probability)
        marked_before = np.cumsum(np.bincount(within(voted.first, voted.stop)[1] + 1, minlength=len(tokens) + 1))
        is_new = (marked_before[own.first] == marked_before[own.stop]) & (probability > weights.threshold)
        both = voted.plus(own.at(is_new))
        return found_frame(both.at(np.argsort(both.first)), tokens, self.classes_)

    def _spans(self, texts: Sequence[str]) -> pd.DataFrame:
        """With the field's own probabilities."""
        check_fitted(self)
        batch = np.cumsum([len(text) for text in texts]) // _BATCH_CHARACTERS
        frames = []
        for low, high in pairwise([0, *np.flatnonzero(np.diff(batch)) + 1, len(texts)]):
            tokens = tokenize_all(part := texts[low:high])
            found = self._field.likely(part, tokens).disjoint(self._least)
            frame = found_frame(with_abbreviations(found, part, tokens).disjoint(0), tokens, self.classes_)
            frames.append(frame.assign(row=frame["row"] + low))
        return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def _sample(marked: Marked, characters: int, random: np.random.Generator) -> Marked:
    """Texts in random order up to so many characters, with those that have gold first. The last may be cut short."""
    has_votes = np.bincount(marked.votes[:, 0], minlength=len(marked.texts)) > 0
    order = np.lexsort((random.exponential(np.where(has_votes, 1, _MARKED_ODDS)), ~marked.known))
    ends = np.cumsum([0, *(len(marked.texts[row]) for row in order)])
    sample = marked[order[ends[:-1] < characters]]
    last, room = len(sample.texts) - 1, characters - ends[len(sample.texts) - 1]
    votes, gold = (spans[(spans[:, 0] < last) | (spans[:, 2] <= room)] for spans in (sample.votes, sample.gold))
    return replace(sample, texts=[*sample.texts[:last], sample.texts[last][:room]], votes=votes, gold=gold)


def _taught_spans(model: TaggingLabelModel, marked: Marked, tokens: Tokens) -> Found:
    """Gold where a text has it, and otherwise the label model's spans; widened to whole tokens."""
    candidates = find_candidates(marked)
    voted = model.weights_.likely(candidates).disjoint(model.weights_.threshold)
    voted = Found(*tokens.covering(candidates.tokens.offsets(voted.first, voted.stop)), voted.label, voted.probability)
    voted = with_abbreviations(voted, marked.texts, tokens, across_texts=True)
    gold = Found(*tokens.covering(marked.gold), marked.gold[:, 3], np.ones(len(marked.gold)))
    spans = voted.at(~marked.known[tokens.rows[voted.first]]).plus(gold)
    return spans.at(best_disjoint(spans.first, spans.stop, (spans.stop - spans.first) * spans.probability))
