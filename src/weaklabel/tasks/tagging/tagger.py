"""A tagger taught by the label model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d
from sklearn.base import BaseEstimator

from weaklabel.errors import WeaklabelError
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.tasks.tagging.abbreviations import with_abbreviations
from weaklabel.tasks.tagging.candidates import find_candidates
from weaklabel.tasks.tagging.chain import Found, states_of
from weaklabel.tasks.tagging.crf import train
from weaklabel.tasks.tagging.inputs import Gold, Marked, check_texts, checked
from weaklabel.tasks.tagging.label_model import TaggingLabelModel, check_fitted, found_frame
from weaklabel.tasks.tagging.tokens import Tokens, tokenize_all

_UNMARKED_SHARE = (
    0.3  # of the tokens away from any span, which are taught as outside: some are mentions that all missed
)
_NEAR, _STRETCH = 2, 8  # in tokens: what is always taught around a span, and what is drawn at a time of the rest
_THRESHOLD = 0.25  # on the field's own probability, which missed mentions have lowered
_ALONE = 0.6  # about how often a span that the field is sure of is right, if no source marks it and there is no gold
_LEAST_OWN = 0.45  # the probability from which ``label`` takes a span from the tagger
_TRUSTED_GOLD = 300  # spans, with which the tagger is half as good a judge as it could be of what the sources miss

_MOST_TOKENS, _MOST_STEPS = 300_000, 2e8  # taught tokens, and those times the square of the states
_CHARACTERS_A_TOKEN = 10  # read for each token that can be taught
_MARKED_ODDS = 5  # how much likelier a text with votes is to be among those read
_BATCH_CHARACTERS = 500_000


@stored("tagger_scale", "threshold power usual alone opposed least_own")
@dataclass(frozen=True)
class Scale:
    """From the field's probability, which is that of a span being taught, to that of the span being right.

    Mentions that the sources miss lower the former, and ``power`` lifts it. What is taught is not always right, so it
    is then multiplied: by ``usual`` where the votes are unknown, by ``alone`` where they say nothing of the place, and
    by ``opposed`` where they say otherwise.
    """

    threshold: float
    power: float
    usual: float
    alone: float
    opposed: float
    least_own: float


@stored("tagger", "classes classes_ label_model_", field="_field", scale="_scale")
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
        is_taught = (
            is_gold
            | (marked.read.sum(axis=1) > 0)[tokens.rows]
            | is_drawn
            | maximum_filter1d(states > 0, 2 * _NEAR + 1)
        )
        states[~is_taught | (np.cumsum(is_taught) > most)] = -1
        self._field = train(marked.texts, tokens, states, is_gold, count)
        self._scale = _scale(spans.probability, is_gold[spans.first])
        self.label_model_, self.classes_ = model, model.classes_
        return self

    def predict(self, texts: Any) -> pd.DataFrame:
        """A frame of ``row``, ``start``, ``end`` and ``label``, in order and without overlaps."""
        return self.predict_proba(texts).drop(columns="probability")

    def predict_proba(self, texts: Any) -> pd.DataFrame:
        """The spans of ``predict``, each with the ``probability`` that its edges and label are all right."""
        spans = self._spans(check_texts(texts))
        return spans.assign(probability=spans["probability"] * self._scale.usual)

    def label(self, texts: Any, votes: pd.DataFrame, seen_by: Any = None) -> pd.DataFrame:
        """The label model's spans, and the tagger's where the sources say nothing; with ``probability``.

        Only a tagger that has learned from much gold overrules a source's span or a reader's silence.
        """
        check_fitted(self)
        marked, weights = self.label_model_.matched(texts, votes, seen_by), self.label_model_.weights_
        candidates, spans, scale = find_candidates(marked), self._spans(marked.texts), self._scale
        voted, tokens = weights.likely(candidates).disjoint(weights.threshold), candidates.tokens
        first, stop = tokens.covering(spans[["row", "start", "end"]].to_numpy())
        label = pd.Index(self.classes_).get_indexer(spans["label"])
        is_read = (marked.read.astype(int) @ ~weights.blind_for(marked.sources))[spans["row"].to_numpy(), label] > 0
        is_opposed = is_read | (np.searchsorted(voted.first, stop) > np.searchsorted(voted.stop, first, "right"))
        probability = spans["probability"].to_numpy() * np.where(is_opposed, scale.opposed, scale.alone)
        both = voted.plus(Found(first, stop, label, probability).at(probability > scale.least_own))
        return found_frame(both.disjoint(weights.threshold), tokens, self.classes_)

    def _spans(self, texts: Sequence[str]) -> pd.DataFrame:
        """With probabilities that still lack their factor."""
        check_fitted(self)
        batch = np.cumsum([len(text) for text in texts]) // _BATCH_CHARACTERS
        frames = []
        for low, high in pairwise([0, *np.flatnonzero(np.diff(batch)) + 1, len(texts)]):
            tokens = tokenize_all(part := texts[low:high])
            found = self._field.likely(part, tokens).disjoint(self._scale.threshold)
            frame = found_frame(with_abbreviations(found, part, tokens).longest(), tokens, self.classes_)
            frames.append(frame.assign(row=frame["row"] + low, probability=frame["probability"] ** self._scale.power))
        return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def _scale(taught: np.ndarray, is_gold: np.ndarray) -> Scale:
    """From the probabilities of the taught spans, and which of them are gold."""
    trust = float(is_gold.sum() / (is_gold.sum() + _TRUSTED_GOLD))
    power, usual = float(1 + is_gold.mean()) / 2, float(taught.mean())
    return Scale(_THRESHOLD, power, usual, _ALONE + trust * (1 - _ALONE), trust, _LEAST_OWN)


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
    voted = with_abbreviations(voted, marked.texts, tokens)
    gold = Found(*tokens.covering(marked.gold), marked.gold[:, 3], np.ones(len(marked.gold)))
    spans = voted.at(~marked.known[tokens.rows[voted.first]]).plus(gold)
    return spans.longest()
