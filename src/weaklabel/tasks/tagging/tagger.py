"""A tagger taught by the label model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d
from sklearn.base import BaseEstimator

from weaklabel.errors import WeaklabelError
from weaklabel.features.seen import SeenInputs
from weaklabel.label_models.base import fitted_classes
from weaklabel.label_models.display import Displayed
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.tasks.tagging.abbreviations import with_abbreviations
from weaklabel.tasks.tagging.candidates import SpanCandidates, find_candidates
from weaklabel.tasks.tagging.chain import ScoredSpans, best_disjoint, states_of
from weaklabel.tasks.tagging.crf import train
from weaklabel.tasks.tagging.inputs import Gold, SeenBy, TaggedTexts, Texts, check_texts, checked
from weaklabel.tasks.tagging.label_model import TaggingLabelModel, found_frame, matched_spans, span_weights
from weaklabel.tasks.tagging.tokens import TokenOffsets, tokenize_all
from weaklabel.votes.classes import ClassName
from weaklabel.votes.knowledge import StatedAccuracy, accuracy_for

_UNMARKED_SHARE = 0.3  # of the tokens away from any span, which are taught as outside: some are missed mentions
_NEAR, _STRETCH = 2, 8  # in tokens: what is always taught around a span, and what is drawn at a time of the rest
_THRESHOLD = 0.25  # on the field's own probability, which missed mentions have lowered
_ALONE = 0.6  # about how often a span that the field is sure of is right, if no source marks it and there is no gold
_LEAST_OWN = 0.45  # the probability from which ``label`` takes a span from the tagger
_MANY_LONE = 0.7  # the share of spans that only one source marks, from which the sources are taken to miss many
_PRIOR_SPANS = 5  # the weight of ``alone`` against the tagger's record on gold
_TRUSTED_GOLD = 300  # spans, with which the tagger is half as good a judge as it could be of what the sources miss

_MOST_TOKENS, _MOST_STEPS = 300_000, 2e8  # taught tokens, and those times the square of the states
_CHARACTERS_A_TOKEN = 10  # read for each token that can be taught
_MARKED_ODDS = 5  # how much likelier a text with votes is to be among those read
_BATCH_CHARACTERS = 500_000


@stored("tagger_scale", "threshold power usual alone opposed least_own")
@dataclass(frozen=True)
class TaggerCalibration:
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


@stored("tagger", "classes accuracy classes_ label_model_", field="_field", scale="_calibration")
class Tagger(Saveable, Displayed, BaseEstimator):
    """Learns from the label model's spans, and any gold, to find mentions from the text alone.

    It is a linear-chain conditional random field on words, their shapes and their affixes. On a large input, the label
    model is fitted on all of it, and the tagger on a sample.

    Parameters
    ----------
    classes, accuracy
        As in ``TaggingLabelModel``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The types of spans.
    label_model_ : TaggingLabelModel
        The model of the votes, which taught the tagger.

    Examples
    --------
    >>> import pandas as pd
    >>> import weaklabel as wl
    >>> cities = ["Oslo", "Lima", "Riga", "Kiev", "Bern"]
    >>> texts = [f"we flew to {city} {day}" for city in cities for day in ("today", "again", "twice")]
    >>> votes = pd.DataFrame({"row": range(15), "source": "atlas", "start": 11, "end": 15, "label": "place"})
    >>> wl.Tagger().fit(texts, votes).predict(["they flew to Quito today"])
       row  start  end  label
    0    0     13   18  place
    """

    def __init__(self, classes: Iterable[ClassName] | None = None, *, accuracy: StatedAccuracy | None = None) -> None:
        self.classes = classes
        self.accuracy = accuracy

    def fit(self, texts: Texts, votes: pd.DataFrame, seen_by: SeenBy | None = None, gold: Gold | None = None) -> Self:
        """Combine the votes into spans, and learn to find those in the texts.

        Parameters
        ----------
        texts, votes, seen_by, gold
            As in ``TaggingLabelModel.fit``.

        Returns
        -------
        self

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> texts = [f"we flew to {city} today" for city in ("Oslo", "Lima", "Riga", "Bern")] * 5
        >>> votes = pd.DataFrame({"row": range(20), "source": "atlas", "start": 11, "end": 15, "label": "place"})
        >>> tagger = wl.Tagger(accuracy={"atlas": 0.95}).fit(texts, votes)
        >>> tagger.classes_.tolist()
        ['place']
        """
        marked = checked(texts, votes, seen_by, gold, self.classes)
        model = TaggingLabelModel(self.classes, accuracy=self.accuracy)
        model._fit_checked(marked, accuracy_for(votes, self.accuracy, marked.sources))
        state_count, random = 2 * len(marked.classes) + 1, np.random.default_rng(0)
        most_tokens = int(min(_MOST_TOKENS, _MOST_STEPS / state_count**2))
        marked = _sample(marked, most_tokens * _CHARACTERS_A_TOKEN, random)
        tokens = tokenize_all(marked.texts)
        spans, lone_share = _taught_spans(model, marked, tokens)
        if not len(spans.first):
            raise WeaklabelError("No marked span is likely to be right, so a tagger has nothing to learn. Add sources.")
        is_gold = marked.known[tokens.rows]
        states = _taught_states(spans, marked, tokens, most_tokens, random)
        self._field = train(marked.texts, tokens, states, is_gold, state_count)
        self._calibration = _calibration(spans.probability, is_gold[spans.first], lone_share)
        self.label_model_, self.classes_ = model, model.classes_
        if marked.known.any():
            self._calibration = self._checked_on_gold(marked[np.flatnonzero(marked.known)])
        return self

    def predict(self, texts: Texts) -> pd.DataFrame:
        """Find the mentions in texts, without any votes.

        Parameters
        ----------
        texts : list of str
            The texts.

        Returns
        -------
        DataFrame
            The columns ``row``, ``start``, ``end`` and ``label``, in order and without overlaps.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> texts = [f"we flew to {city} today" for city in ("Oslo", "Lima", "Riga", "Bern")] * 5
        >>> votes = pd.DataFrame({"row": range(20), "source": "atlas", "start": 11, "end": 15, "label": "place"})
        >>> tagger = wl.Tagger(accuracy={"atlas": 0.95}).fit(texts, votes)
        >>> tagger.predict(["we flew to Quito today"])
           row  start  end  label
        0    0     11   16  place
        """
        return self.predict_proba(texts).drop(columns="probability")

    def predict_proba(self, texts: Texts) -> pd.DataFrame:
        """Find the mentions in texts, and say how sure each is.

        Parameters
        ----------
        texts : list of str
            The texts.

        Returns
        -------
        DataFrame
            The spans of ``predict``, each with the ``probability`` that its edges and label are all right.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> texts = [f"we flew to {city} today" for city in ("Oslo", "Lima", "Riga", "Bern")] * 5
        >>> votes = pd.DataFrame({"row": range(20), "source": "atlas", "start": 11, "end": 15, "label": "place"})
        >>> tagger = wl.Tagger(accuracy={"atlas": 0.95}).fit(texts, votes)
        >>> tagger.predict_proba(["we flew to Lima today"]).round(1)
           row  start  end  label  probability
        0    0     11   15  place          0.9
        """
        spans = self._spans(check_texts(texts))
        return spans.assign(probability=spans["probability"] * self._calibration.usual)

    def label(self, texts: Texts, votes: pd.DataFrame, seen_by: SeenBy | None = None) -> pd.DataFrame:
        """Take the label model's spans, and add the tagger's where the sources say nothing.

        Only a tagger that has learned from much gold overrules a source's span or a reader's silence.

        Parameters
        ----------
        texts, votes, seen_by
            As in ``TaggingLabelModel.fit``.

        Returns
        -------
        DataFrame
            The columns of ``predict_proba``.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> texts = [f"we flew to {city} today" for city in ("Oslo", "Lima", "Riga", "Bern")] * 5
        >>> votes = pd.DataFrame({"row": range(20), "source": "atlas", "start": 11, "end": 15, "label": "place"})
        >>> tagger = wl.Tagger(accuracy={"atlas": 0.95}).fit(texts, votes)
        >>> tagger.label(["we flew to Oslo today", "we flew to Quito today"], votes.head(1))["end"].tolist()
        [15, 16]
        """
        fitted_classes(self)
        marked, weights = matched_spans(self.label_model_, texts, votes, seen_by), span_weights(self.label_model_)
        candidates, calibration = find_candidates(marked), self._calibration
        voted, own, is_opposed = self._voted_and_own(candidates)
        own = own._replace(probability=own.probability * np.where(is_opposed, calibration.opposed, calibration.alone))
        both = voted.plus(own.at(own.probability > calibration.least_own))
        return found_frame(both.disjoint(weights.threshold), candidates.tokens, self.classes_)

    def _voted_and_own(self, candidates: SpanCandidates) -> tuple[ScoredSpans, ScoredSpans, np.ndarray]:
        """The label model's spans, the field's, and whether a vote or a reader's silence opposes each of the latter."""
        marked, weights = candidates.marked, span_weights(self.label_model_)
        voted, spans = weights.likely(candidates).disjoint(weights.threshold), self._spans(marked.texts)
        first, stop = candidates.tokens.covering(spans[["row", "start", "end"]].to_numpy())
        label = pd.Index(self.classes_).get_indexer(spans["label"])
        readers_by_label = marked.read.astype(int) @ ~weights.blind_for(marked.sources)
        is_passed_over = readers_by_label[spans["row"].to_numpy(), label] > 0
        overlaps_a_vote = np.searchsorted(voted.first, stop) > np.searchsorted(voted.stop, first, "right")
        return voted, ScoredSpans(first, stop, label, spans["probability"].to_numpy()), is_passed_over | overlaps_a_vote

    def _checked_on_gold(self, marked: TaggedTexts) -> TaggerCalibration:
        """The field learned this gold, so it does no better elsewhere: its record here bounds the factor ``alone``."""
        candidates, calibration = find_candidates(marked), self._calibration
        _, own, is_opposed = self._voted_and_own(candidates)
        added = own.at(~is_opposed & (own.probability * calibration.alone > calibration.least_own))
        gold = set(zip(*candidates.tokens.covering(marked.gold), marked.gold[:, 3], strict=True))
        right = sum(span in gold for span in zip(added.first, added.stop, added.label, strict=True))
        record = (right + _PRIOR_SPANS * calibration.alone) / (added.probability.sum() + _PRIOR_SPANS)
        return replace(calibration, alone=min(calibration.alone, float(record)))

    @property
    def _seen_inputs(self) -> SeenInputs | None:
        return self.label_model_._seen_inputs

    def _spans(self, texts: Sequence[str]) -> pd.DataFrame:
        """With probabilities that still lack their factor."""
        fitted_classes(self)
        batch = np.cumsum([len(text) for text in texts]) // _BATCH_CHARACTERS
        frames = []
        for low, high in pairwise([0, *np.flatnonzero(np.diff(batch)) + 1, len(texts)]):
            part = texts[low:high]
            tokens = tokenize_all(part)
            found = self._field.likely(part, tokens).disjoint(self._calibration.threshold)
            frame = found_frame(with_abbreviations(found, part, tokens).longest(), tokens, self.classes_)
            frames.append(
                frame.assign(row=frame["row"] + low, probability=frame["probability"] ** self._calibration.power)
            )
        return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def _calibration(taught: np.ndarray, is_gold: np.ndarray, lone_share: float) -> TaggerCalibration:
    """From the probabilities of the taught spans, which of them are gold, and the share that only one source marks.

    As in Good and Turing's estimate, few mentions are missed by all sources if few are found by only one. A span that
    only the tagger finds is then more likely its own mistake.
    """
    trust = float(is_gold.sum() / (is_gold.sum() + _TRUSTED_GOLD))
    alone = _ALONE * min(lone_share / _MANY_LONE, 1)
    return TaggerCalibration(
        threshold=_THRESHOLD,
        power=float(1 + is_gold.mean()) / 2,
        usual=float(taught.mean()),
        alone=alone + trust * (1 - alone),
        opposed=trust,
        least_own=_LEAST_OWN,
    )


def _taught_states(
    spans: ScoredSpans, marked: TaggedTexts, tokens: TokenOffsets, most: int, random: np.random.Generator
) -> np.ndarray:
    """Each token's state, or -1 where it is not taught."""
    states = states_of(spans.first, spans.stop, spans.label, len(tokens))
    is_read = (marked.known | (marked.read.sum(axis=1) > 0))[tokens.rows]
    is_drawn = random.random(len(tokens) // _STRETCH + 1).repeat(_STRETCH)[: len(tokens)] < _UNMARKED_SHARE
    is_near_a_span = maximum_filter1d(states > 0, 2 * _NEAR + 1)
    is_taught = is_read | is_drawn | is_near_a_span
    return np.where(is_taught & (np.cumsum(is_taught) <= most), states, -1)


def _sample(marked: TaggedTexts, characters: int, random: np.random.Generator) -> TaggedTexts:
    """Texts in random order up to so many characters, with those that have gold first. The last may be cut short."""
    has_votes = np.bincount(marked.votes[:, 0], minlength=len(marked.texts)) > 0
    order = np.lexsort((random.exponential(np.where(has_votes, 1, _MARKED_ODDS)), ~marked.known))
    ends = np.cumsum([0, *(len(marked.texts[row]) for row in order)])
    sample = marked[order[ends[:-1] < characters]]
    last, room = len(sample.texts) - 1, characters - ends[len(sample.texts) - 1]
    votes, gold = (spans[(spans[:, 0] < last) | (spans[:, 2] <= room)] for spans in (sample.votes, sample.gold))
    return replace(sample, texts=[*sample.texts[:last], sample.texts[last][:room]], votes=votes, gold=gold)


def _taught_spans(model: TaggingLabelModel, marked: TaggedTexts, tokens: TokenOffsets) -> tuple[ScoredSpans, float]:
    """Gold where a text has it, and otherwise the label model's spans, widened to whole tokens.

    Also the share of the label model's spans that only one source touches.
    """
    candidates, weights = find_candidates(marked), span_weights(model)
    likely = weights.likely(candidates)
    kept = best_disjoint(likely.first, likely.stop, likely.probability - weights.threshold)
    voted, is_lone = likely.at(kept), candidates.touched_by.sum(axis=1)[kept] == 1
    voted = ScoredSpans(
        *tokens.covering(candidates.tokens.offsets(voted.first, voted.stop)), voted.label, voted.probability
    )
    voted = with_abbreviations(voted, marked.texts, tokens)
    gold = ScoredSpans(*tokens.covering(marked.gold), marked.gold[:, 3], np.ones(len(marked.gold)))
    spans = voted.at(~marked.known[tokens.rows[voted.first]]).plus(gold)
    return spans.longest(), float(is_lone.mean()) if len(kept) else 1.0
