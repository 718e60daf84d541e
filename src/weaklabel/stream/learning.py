"""The schedule on which a stream's label model learns, and what it adds to the labels of a saved model.

Rows are labelled by the model as it stood after the last whole batch, and batches end at fixed row counts. So a
label depends on the input alone: not on when rows arrive, when a part-filled batch is flushed, or when a run stops.
"""

import copy
import warnings

import numpy as np
from scipy.special import softmax

from weaklabel.errors import WeaklabelWarning
from weaklabel.label_models.drift import Alert
from weaklabel.label_models.online import IncrementalLabelModel, end_stretch
from weaklabel.stream.state import State
from weaklabel.votes.combining import concatenate
from weaklabel.votes.container import Votes

_FIRST_BATCH = 32  # batches double from here, so that a new model is of use early
_TINY = 1e-12


class BatchLearner:
    """Collects labelled rows in ``state.waiting``, and updates ``state.model`` with each whole batch."""

    def __init__(self, state: State, model: IncrementalLabelModel, batch_size: int) -> None:
        self._state, self.model, self._batch_size = state, model, batch_size

    @property
    def room(self) -> int:
        """The rows that the batch still lacks."""
        state = self._state
        size = self._batch_size if state.from_pipeline else min(self._batch_size, max(_FIRST_BATCH, state.learned))
        return size - (len(state.waiting[0]) if state.waiting else 0)

    def begin(self, no_votes: Votes, rules_edited: bool) -> list[Alert]:
        """Take up this run's sources and batch size. Rows from before and after an edit never share a batch."""
        waiting = self._state.waiting
        sources_changed = rules_edited or bool(waiting and waiting[0].sources != no_votes.sources)
        alerts = self._learn() if waiting and (sources_changed or self.room <= 0) else []
        if not hasattr(self.model, "classes_"):
            self.model.partial_fit(no_votes)
        if sources_changed:
            end_stretch(self.model)
        return alerts

    def add(self, votes: Votes, gold: np.ndarray) -> list[Alert]:
        """Add labelled rows to the batch, and learn from it once it is whole."""
        if self._state.waiting:
            earlier_votes, earlier_gold = self._state.waiting
            votes, gold = concatenate([earlier_votes, votes]), np.append(earlier_gold, gold)
        self._state.waiting = [votes, gold]
        return self._learn() if self.room <= 0 else []

    def _learn(self) -> list[Alert]:
        votes, gold = self._state.waiting
        alerts = _learn_batch(self.model, votes, gold)
        self._state.waiting = []
        self._state.learned += len(votes)
        return alerts


def examined_model(state: State) -> IncrementalLabelModel | None:
    """A copy of the stream's model that has learned from every labelled row, those of a part-filled batch included.

    It is None for a stream whose model is fixed.
    """
    model = copy.deepcopy(state.model)
    if model is not None and state.waiting:
        _learn_batch(model, *state.waiting)
    return model


def _learn_batch(model: IncrementalLabelModel, votes: Votes, gold: np.ndarray) -> list[Alert]:
    earlier_alerts = set(model.alerts_)
    y = np.array([*model.classes_.tolist(), None], object)[gold] if (gold >= 0).any() else None
    # A young model has doubts that pass. Those that remain are shown when the run ends.
    with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):
        model.partial_fit(votes, y)
    return [alert for alert in model.alerts_ if alert not in earlier_alerts]


def updated_proba(saved: np.ndarray, votes_then: np.ndarray, votes_now: np.ndarray) -> np.ndarray:
    """A saved model's probabilities, with its old reading of the votes exchanged for the present one.

    ``saved`` rests on the votes, the features and the subsets. ``votes_then`` is what the label model made of the
    votes when it was saved, and ``votes_now`` what it makes of them now. By Bayes' rule the rest of the evidence stays.
    """
    return softmax(np.log(saved + _TINY) + np.log(votes_now + _TINY) - np.log(votes_then + _TINY), axis=1)
