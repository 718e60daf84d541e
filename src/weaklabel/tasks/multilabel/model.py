"""The multi-label model as an estimator. Its maths is in ``estimation``."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from weaklabel.errors import listing, warn
from weaklabel.label_models.base import check_any_votes
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.tasks.multilabel.cells import Cells, listing_sources
from weaklabel.tasks.multilabel.estimation import estimate
from weaklabel.tasks.multilabel.scoring import source_totals
from weaklabel.tasks.multilabel.supervision import corrected
from weaklabel.tasks.multilabel.votes import LabelVotes, read_gold, read_votes
from weaklabel.tasks.multilabel.weights import LabelWeights
from weaklabel.votes.classes import class_array

FITTED = "classes classes_ sources_ coverage_ prevalence_ has_rules_ gold_rows_ warnings_"
_PRIVATE = {name: f"_{name}" for name in ("weights", "lists", "cast", "right", "checked", "tagged")}


@stored("multilabel_model", FITTED, **_PRIVATE)
class MultiLabelModel(Saveable, BaseEstimator):
    """Turns votes for and against labels into a probability of each label on each row.

    Votes are a table of ``row`` (a position from 0), ``source``, ``label`` and ``present`` (True if left out). A list
    under ``label`` votes for its members and against the rest. ``rows`` is the number of rows, by default up to the
    last one with a vote. Gold ``y`` has a list of labels or None for each row, or is a table of rows by labels with
    True, False and missing values.

    Fitted, it has ``classes_``, ``sources_`` and ``warnings_``; per label, ``prevalence_`` and ``has_rules_`` (some
    source only ever votes for it, so that silence counts against it); and per source, ``coverage_`` and ``accuracy_``:
    the estimated share of its votes that are right, NaN where neither other sources nor gold can check them.
    """

    _weights: LabelWeights

    def __init__(self, classes: Iterable[Any] | None = None) -> None:
        self.classes = classes

    def fit(self, votes: Any, y: Any = None, *, rows: int | None = None) -> Self:
        """Learn from votes, and from gold for some cells."""
        if rows is None and y is not None:
            rows = y.shape[0] if hasattr(y, "shape") else len(y)
        read = read_votes(votes, self.classes, rows)
        check_any_votes(len(read.row))
        gold = None if y is None else read_gold(y, read.classes, len(read))
        self._lists = listing_sources(read)
        cells = Cells.of(read := read.as_lists(self._lists), gold)
        self._weights, self._checked = estimate(cells)
        self.has_rules_ = (cells.unipolar & (cells.cast[..., 1] > 0)).any(axis=0)
        self.classes_, self.sources_ = class_array(read.classes), read.sources
        self.gold_rows_ = 0 if gold is None else int((gold >= 0).any(axis=1).sum())
        if self.gold_rows_:
            self._weights = corrected(self._weights, cells)
            self._checked |= cells.by_vote(cells.gold >= 0).reshape(len(read.sources), -1).any(axis=1)
        proba = with_gold(expit(self._weights.log_odds(read)), gold)
        self._cast, self._right = source_totals(read, proba)
        self.coverage_ = read.spoken.sum(axis=0) / len(read)
        self.prevalence_, self._tagged = proba.mean(axis=0), (proba >= 0.5).mean(axis=0)
        self.warnings_ = _warnings(read, self._cast, self._tagged)
        for note in self.warnings_:
            warn(note)
        return self

    def predict_proba(self, votes: Any, rows: int | None = None) -> pd.DataFrame:
        """The probability of each label, as rows by labels."""
        odds = self.log_odds(self.matched(votes, rows))
        return pd.DataFrame(expit(odds, out=odds), columns=self.classes_, copy=False)

    def predict(self, votes: Any, rows: int | None = None) -> pd.DataFrame:
        """Whether each label is likelier than not, as rows by labels."""
        return pd.DataFrame(self.log_odds(self.matched(votes, rows)) >= 0, columns=self.classes_)

    def matched(self, votes: Any, rows: int | None = None) -> LabelVotes:
        """Votes as the fit reads them."""
        check_is_fitted(self)
        return read_votes(votes, self.classes_.tolist(), rows, self.sources_).as_lists(self._lists)

    def log_odds(self, matched: LabelVotes) -> np.ndarray:
        return self._weights.log_odds(matched)

    def evidence(self, votes: Any, rows: int | None = None) -> pd.DataFrame:
        """Each vote as ``row, source, label, present``, with the ``weight`` that it adds to its label's log odds.

        Those start from the label's ``silent`` probability in ``label_summary``. A list shows its votes against too.
        """
        read = self.matched(votes, rows).spelled_out()
        names = {"source": np.array(self.sources_, object)[read.source], "label": self.classes_[read.label]}
        return pd.DataFrame({"row": read.row, **names, "present": read.present, "weight": self._weights.by_vote(read)})

    @property
    def accuracy_(self) -> np.ndarray:
        return _share(self._right.sum(axis=(1, 2)), self._cast.sum(axis=(1, 2)) * self._checked)

    def summary(self, votes: Any = None, y: Any = None) -> pd.DataFrame:
        """By source: ``coverage``, ``votes_for``, ``votes_against``, and the estimated ``accuracy`` of all its votes
        and ``precision`` of those for a label.

        Given votes and gold, it adds ``gold_votes``, ``gold_accuracy`` and ``gold_precision``.
        """
        check_is_fitted(self)
        cast, right = self._cast.sum(axis=1), self._right.sum(axis=1)
        frame = pd.DataFrame({"coverage": self.coverage_}, pd.Index(self.sources_, name="source"))
        frame[["votes_for", "votes_against"]] = np.rint(cast[:, ::-1]).astype(int)
        frame = frame.assign(accuracy=self.accuracy_, precision=_share(right[:, 1], cast[:, 1] * self._checked))
        if y is None:
            return frame
        gold = read_gold(y, tuple(self.classes_.tolist()))
        cast, right = (part.sum(axis=1) for part in source_totals(self.matched(votes, len(gold)), gold))
        return frame.assign(
            gold_votes=np.rint(cast.sum(axis=1)).astype(int),
            gold_accuracy=_share(right.sum(axis=1), cast.sum(axis=1)),
            gold_precision=_share(right[:, 1], cast[:, 1]),
        )

    def label_summary(self) -> pd.DataFrame:
        """By label: the ``sources`` that vote for it, ``votes_for``, ``votes_against``, the share of rows ``tagged``,
        its estimated ``prevalence``, and its probability where all sources are ``silent``.
        """
        check_is_fitted(self)
        against, votes_for = np.rint(self._cast.sum(axis=0)).astype(int).T
        columns = {"sources": (self._cast[..., 1] > 0).sum(axis=0), "votes_for": votes_for, "votes_against": against}
        shares = {"tagged": self._tagged, "prevalence": self.prevalence_, "silent": expit(self._weights.silent)}
        return pd.DataFrame(columns | shares, pd.Index(self.classes_, name="label"))


def with_gold(proba: np.ndarray, gold: np.ndarray | None) -> np.ndarray:
    return proba if gold is None else np.where(gold >= 0, gold, proba)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


def _warnings(votes: LabelVotes, cast: np.ndarray, tagged: np.ndarray) -> list[str]:
    """Only what the user can put right."""
    notes = []
    if mute := [votes.sources[source] for source in np.flatnonzero(~cast.any(axis=(1, 2)))]:
        notes.append(f"No votes from {listing(mute)}; such a source has no effect. Mend or remove it.")
    if unvoted := [votes.classes[label] for label in np.flatnonzero(~cast[..., 1].any(axis=0))]:
        notes.append(f"No source ever votes for {listing(unvoted)}. Add one that does.")
    if doubted := [votes.classes[label] for label in np.flatnonzero(cast[..., 1].any(axis=0) & (tagged == 0))]:
        notes.append(
            f"No row gets {listing(doubted)}: the votes for such a label are outweighed wherever they occur. "
            "Add a more precise source, or rank the rows by probability."
        )
    return notes
