"""The tagging label model as an estimator. Its maths is in ``candidates`` and ``estimation``."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.features.inputs import as_samples
from weaklabel.features.seen import SeenInputs
from weaklabel.label_models.base import fitted_classes
from weaklabel.label_models.display import Displayed
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.tasks.tagging.candidates import SpanCandidates, find_candidates
from weaklabel.tasks.tagging.chain import ScoredSpans, best_disjoint
from weaklabel.tasks.tagging.estimation import SpanConstants, SpanWeights, fit_weights
from weaklabel.tasks.tagging.inputs import Gold, SeenBy, TaggedTexts, Texts, checked, span_frame
from weaklabel.tasks.tagging.stated import stated_weights
from weaklabel.tasks.tagging.tokens import TokenOffsets
from weaklabel.votes.classes import ClassName, class_array
from weaklabel.votes.knowledge import StatedAccuracy, accuracy_for

_LEAST_MET, _LEAST_GOLD = 0.2, 10  # a source is judged by others that vote on this share of its spans, or by gold spans


@stored(
    "tagging_label_model",
    "classes accuracy classes_ sources_ readers_ gold_rows_ warnings_ spans_ coverage_ accuracy_ relative_recall_",
    weights_="_weights",
    seen_inputs="_seen_inputs",
)
class TaggingLabelModel(Saveable, Displayed, BaseEstimator):
    """Settles the edges and types of the spans that several sources mark in texts.

    Parameters
    ----------
    classes : list, optional
        The types of spans. By default, those that the votes name.
    accuracy : dict, optional
        For some sources, the share of their spans that are exactly right. These are strong priors, which enough gold
        overrules.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The types of spans.
    sources_ : tuple of str
        The names of the sources.
    readers_ : tuple of str
        The sources that ``seen_by`` names.
    spans_ : ndarray of shape (n_sources,)
        The number of spans that each source marks.
    coverage_ : ndarray of shape (n_sources,)
        The share of the rows that each source marks.
    accuracy_ : ndarray of shape (n_sources,)
        Each source's estimated precision on exact spans, or NaN where nothing can check it.
    relative_recall_ : ndarray of shape (n_sources,)
        Its estimated share of the mentions that some source marks. Votes cannot show those that all of them miss.
    gold_rows_ : int
        The number of rows with gold that the fit learned from.
    warnings_ : list of str
        The warnings of the last fit.

    Examples
    --------
    >>> import pandas as pd
    >>> import weaklabel as wl
    >>> texts = ["She flew to New York"]
    >>> votes = pd.DataFrame(
    ...     [(0, "atlas", 12, 20, "place"), (0, "model", 12, 20, "place"), (0, "towns", 16, 20, "place")],
    ...     columns=["row", "source", "start", "end", "label"],
    ... )
    >>> wl.TaggingLabelModel().fit(texts, votes).predict(texts, votes)
       row  start  end  label
    0    0     12   20  place
    """

    _seen_inputs: SeenInputs | None = None

    def __init__(self, classes: Iterable[ClassName] | None = None, *, accuracy: StatedAccuracy | None = None) -> None:
        self.classes = classes
        self.accuracy = accuracy

    def fit(self, texts: Texts, votes: pd.DataFrame, seen_by: SeenBy | None = None, gold: Gold | None = None) -> Self:
        """Learn how to combine the sources' spans.

        Parameters
        ----------
        texts : list of str
            The texts.
        votes : DataFrame
            The columns ``row`` (a position in ``texts``), ``source``, ``start``, ``end`` and ``label``.
        seen_by : list, optional
            For each row, the sources that read it, whose silence says that there is no mention.
        gold : list, optional
            For each row, its spans as ``(start, end, label)``, or None where they are unknown.

        Returns
        -------
        self

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> texts = ["She flew to New York"]
        >>> votes = pd.DataFrame({"row": 0, "source": list("abc"), "start": [12, 12, 16], "end": 20, "label": "place"})
        >>> model = wl.TaggingLabelModel().fit(texts, votes)
        >>> model.sources_
        ('a', 'b', 'c')
        """
        marked = checked(texts, votes, seen_by, gold, self.classes)
        self._fit_checked(marked, accuracy_for(votes, self.accuracy, marked.sources))
        return self

    def predict(self, texts: Texts, votes: pd.DataFrame, seen_by: SeenBy | None = None) -> pd.DataFrame:
        """Pick the spans of each text.

        Parameters
        ----------
        texts, votes, seen_by
            As in ``fit``.

        Returns
        -------
        DataFrame
            The columns ``row``, ``start``, ``end`` and ``label``, in order and without overlaps.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> texts = ["She flew to New York"]
        >>> votes = pd.DataFrame({"row": 0, "source": list("abc"), "start": [12, 12, 16], "end": 20, "label": "place"})
        >>> model = wl.TaggingLabelModel().fit(texts, votes)
        >>> model.predict(texts, votes)
           row  start  end  label
        0    0     12   20  place
        """
        return self.predict_proba(texts, votes, seen_by).drop(columns="probability")

    def predict_proba(self, texts: Texts, votes: pd.DataFrame, seen_by: SeenBy | None = None) -> pd.DataFrame:
        """Pick the spans of each text, and say how sure each is.

        Parameters
        ----------
        texts, votes, seen_by
            As in ``fit``.

        Returns
        -------
        DataFrame
            The spans of ``predict``, each with the ``probability`` that its edges and label are all right.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> texts = ["She flew to New York"]
        >>> votes = pd.DataFrame({"row": 0, "source": list("abc"), "start": [12, 12, 16], "end": 20, "label": "place"})
        >>> model = wl.TaggingLabelModel().fit(texts, votes)
        >>> model.predict_proba(texts, votes).round(1)
           row  start  end  label  probability
        0    0     12   20  place          0.8
        """
        spans = self.candidates(texts, votes, seen_by)
        return spans[spans["kept"]].drop(columns="kept").reset_index(drop=True)

    def candidates(self, texts: Texts, votes: pd.DataFrame, seen_by: SeenBy | None = None) -> pd.DataFrame:
        """List every marked span, including those that lose.

        Parameters
        ----------
        texts, votes, seen_by
            As in ``fit``.

        Returns
        -------
        DataFrame
            Each span with its likeliest ``label``, its ``probability``, and whether it is ``kept``.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> texts = ["She flew to New York"]
        >>> votes = pd.DataFrame({"row": 0, "source": list("abc"), "start": [12, 12, 16], "end": 20, "label": "place"})
        >>> model = wl.TaggingLabelModel().fit(texts, votes)
        >>> model.candidates(texts, votes)[["start", "end", "kept"]]
           start  end   kept
        0     12   20   True
        1     16   20  False
        """
        candidates = find_candidates(matched_spans(self, texts, votes, seen_by))
        found = self._weights.likely(candidates)
        kept = best_disjoint(found.first, found.stop, found.probability - self._weights.threshold)
        is_kept = np.isin(np.arange(len(candidates)), kept)
        return found_frame(found, candidates.tokens, self.classes_).assign(kept=is_kept)

    def summary(self) -> pd.DataFrame:
        """Describe each source.

        Returns
        -------
        DataFrame
            ``spans``, ``coverage``, and the estimates ``precision`` and ``relative_recall``.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> texts = ["She flew to New York"]
        >>> votes = pd.DataFrame({"row": 0, "source": list("abc"), "start": [12, 12, 16], "end": 20, "label": "place"})
        >>> model = wl.TaggingLabelModel().fit(texts, votes)
        >>> model.summary()["precision"].idxmin()
        'c'
        """
        fitted_classes(self)
        columns = {"spans": self.spans_, "coverage": self.coverage_, "precision": self.accuracy_}
        index = pd.Index(self.sources_, name="source")
        return pd.DataFrame(columns | {"relative_recall": self.relative_recall_}, index)

    def _fit_checked(self, marked: TaggedTexts, stated: np.ndarray) -> None:
        candidates = find_candidates(marked)
        if not len(candidates):
            raise WeaklabelError("There are no votes at all: no source marks a span in any text.")
        sources, k = len(marked.sources), len(marked.classes)
        if sources * k * k > limits.MAX_CONFUSION_CELLS:
            raise WeaklabelError(f"{sources:,} sources and {k:,} classes are too many together. Use fewer of either.")
        self._weights = weights = fit_weights(candidates, SpanConstants())
        if not np.isnan(stated).all():
            self._weights = replace(weights, stated=stated_weights(weights.proba(candidates), candidates, stated))
        self.classes_, self.sources_ = class_array(marked.classes), marked.sources
        self.readers_ = tuple(marked.sources[source] for source in np.flatnonzero(marked.read.sum(axis=0)))
        self.gold_rows_ = int(marked.known.sum())
        self._seen_inputs = SeenInputs.of(as_samples(marked.texts), marked.known)
        self._judge_sources(candidates, ~np.isnan(stated))
        self.warnings_ = _warnings(candidates, self.spans_, has_statement=not np.isnan(stated).all())
        for note in self.warnings_:
            warn(note)

    def _judge_sources(self, candidates: SpanCandidates, is_stated: np.ndarray) -> None:
        proba, gold = self._weights.proba(candidates), candidates.gold
        proba[gold.is_known] = gold.label[gold.is_known, None] == np.arange(proba.shape[1])
        candidate, source, label = candidates.marks.T
        row, read = candidates.offsets[:, 0], candidates.marked.read
        rows, sources = read.shape
        marked_rows = sparse.csr_array((np.ones(len(source), bool), (row[candidate], source)), read.shape)
        self.spans_ = np.bincount(source, minlength=sources)
        self.coverage_ = marked_rows.sum(axis=0) / rows

        right = np.bincount(source, proba[candidate, label], sources)
        voters = (candidates.touched_by + candidates.readers(self._weights.blind)).sum(axis=1)
        met = np.bincount(source, voters[candidate] > 1, sources)
        known = np.bincount(source, gold.is_known[candidate], sources)
        is_judged = (met + known > _LEAST_MET * self.spans_) | (known >= _LEAST_GOLD) | (is_stated & (self.spans_ > 0))
        self.accuracy_ = right / np.where(is_judged, self.spans_, np.nan)

        mentions = np.bincount(row, proba.sum(axis=1), rows)
        due = np.where(read.sum(axis=0), mentions @ (marked_rows + read), mentions.sum())
        self.relative_recall_ = right / np.where(due, due, np.nan)


def matched_spans(
    model: TaggingLabelModel, texts: Texts, votes: pd.DataFrame, seen_by: SeenBy | None = None
) -> TaggedTexts:
    """The checked input, with the classes and sources of the model's fit."""
    marked = checked(texts, votes, seen_by, None, fitted_classes(model), model.sources_)
    new = marked.sources[len(model.sources_) :]
    if new:
        warn(f"The model was fitted without {listing(new)}; such a source counts as an average one. Refit it.")
    if seen_by is None and model.readers_:
        warn("The model was fitted with seen_by. Without it no reader votes against a span, so more are kept.")
    return marked


def span_weights(model: TaggingLabelModel) -> SpanWeights:
    """A fitted model's parameters."""
    return model._weights


def found_frame(found: ScoredSpans, tokens: TokenOffsets, classes: np.ndarray) -> pd.DataFrame:
    lines = np.column_stack([tokens.offsets(found.first, found.stop), found.label])
    return span_frame(lines, classes).assign(probability=found.probability)


def _warnings(candidates: SpanCandidates, spans: np.ndarray, has_statement: bool) -> list[str]:
    """Only what the user can put right."""
    marked, notes = candidates.marked, []
    if np.count_nonzero(spans) < 3 and not marked.known.any() and not has_statement:
        notes.append("Precision cannot be learned from fewer than three sources. Add a source, or some gold.")
    mute = [marked.sources[source] for source in np.flatnonzero((spans == 0) & (marked.read.sum(axis=0) == 0))]
    if mute:
        notes.append(f"No spans from {listing(mute)}; such a source has no effect. Mend or remove it.")
    unvoted = [marked.classes[code] for code in np.flatnonzero(~candidates.named.any(axis=0))]
    if unvoted:
        notes.append(f"No source ever marks {listing(unvoted)}. Add one that does.")
    return notes
