"""How likely each span is in a chain of BIO tags, and which of several overlapping spans to keep.

State 0 is outside, ``1 + 2 * label`` begins a span and ``2 + 2 * label`` continues it. A sequence of states has a
probability proportional to the exponential of its scores and transitions. It starts after, and ends before, an outside.
"""

from typing import NamedTuple

import numpy as np

from weaklabel.compiled import kernel
from weaklabel.errors import WeaklabelError

NEGLIGIBLE = 0.01
_FLOOR = -300.0  # in log odds: keeps a chain alive whose scores contradict each other


class ScoredSpans(NamedTuple):
    """Spans by position in a chain."""

    first: np.ndarray
    stop: np.ndarray
    label: np.ndarray
    probability: np.ndarray

    def at(self, which: np.ndarray) -> "ScoredSpans":
        return ScoredSpans(*(column[which] for column in self))

    def plus(self, others: "ScoredSpans") -> "ScoredSpans":
        return ScoredSpans(*map(np.concatenate, zip(self, others, strict=True)))

    def disjoint(self, threshold: float) -> "ScoredSpans":
        """The spans, in order, that together exceed the threshold by most without overlapping."""
        return self.at(best_disjoint(self.first, self.stop, self.probability - threshold))

    def longest(self) -> "ScoredSpans":
        """The spans, in order, that are expected to cover most tokens rightly without overlapping."""
        return self.at(best_disjoint(self.first, self.stop, (self.stop - self.first) * self.probability))


def allowed(labels: int) -> np.ndarray:
    """Which state may follow which."""
    before, after = np.indices((2 * labels + 1,) * 2)
    return (after == 0) | (after % 2 == 1) | (before == after) | (before == after - 1)


def likely_spans(
    scores: np.ndarray, transitions: np.ndarray, edges: np.ndarray, least: float = NEGLIGIBLE
) -> ScoredSpans:
    """Each span whose exact probability is over ``least``. Chain ``i`` is ``scores[edges[i]:edges[i + 1]]``."""
    if transitions.shape != (scores.shape[1],) * 2 or scores.shape[1] % 2 == 0:  # compiled loops check no index
        raise WeaklabelError("The tagger's weights do not fit together, so its file is damaged. Fit it again.")
    emitted = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), _FLOOR))
    moves = np.exp(transitions) * allowed(len(transitions) // 2)
    table = np.array(_spans(emitted, moves, edges, least)).reshape(-1, 4)
    first, stop, label = table[:, :3].T.astype(np.int64)
    return ScoredSpans(first, stop, label, np.minimum(table[:, 3], 1))


def best_disjoint(first: np.ndarray, stop: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """The spans, in order, that have the largest total gain without overlapping."""
    order = np.lexsort((first, stop))
    whole = np.round(gain[order] * 1e9).astype(np.int64)  # so that no tie is broken by the rounding of earlier texts
    return order[_schedule(np.searchsorted(stop[order], first[order], "right"), whole)]


def states_of(first: np.ndarray, stop: np.ndarray, label: np.ndarray, length: int) -> np.ndarray:
    """The states of disjoint spans."""
    states = np.zeros(length, np.int64)
    span, position = within(first, stop)
    states[position] = 2 * label[span] + 2
    states[first] = 2 * label + 1
    return states


def within(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every position in every range, as the range's number and the position."""
    sizes = stop - first
    number = np.repeat(np.arange(len(sizes)), sizes)
    return number, np.arange(len(number)) + (stop - np.cumsum(sizes))[number]


@kernel
def _spans(emitted: np.ndarray, moves: np.ndarray, edges: np.ndarray, least: float) -> np.ndarray:
    """Given the backward sums, the states are a Markov chain, so a span's probability is a product along it."""
    found, states = [0.0][:0], len(moves)
    for chain in range(len(edges) - 1):
        low, high = edges[chain], edges[chain + 1]
        ahead, onward = backward_sums(emitted[low:high], moves)
        marginal, before = np.zeros(states), np.zeros(states)
        marginal[0] = 1
        for t in range(high - low):
            marginal, before = before, marginal
            marginal[:] = 0
            for a in range(states):
                if before[a] > 0:
                    share = before[a] / onward[t, a]
                    for b in range(states):
                        marginal[b] += share * moves[a, b] * ahead[t, b]
            for begin in range(1, states, 2):
                mass, state, stop = marginal[begin], begin, t + 1
                while mass > least:
                    going_on = mass * moves[state, begin + 1] * ahead[stop, begin + 1] / onward[stop, state]
                    if mass - going_on > least:
                        found.extend((float(low + t), float(low + stop), float(begin // 2), mass - going_on))
                    mass, state, stop = going_on, begin + 1, stop + 1
    return np.array(found)


@kernel
def backward_sums(emitted: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Up to a scale for each t, the weight of all from t on: given the state at t, and given the state before it."""
    length, states = emitted.shape
    ahead, onward = np.zeros((length + 1, states)), np.zeros((length + 1, states))
    ahead[length, 0], onward[length] = 1, moves[:, 0]
    for t in range(length - 1, -1, -1):
        total = 0.0
        for b in range(states):
            ahead[t, b] = emitted[t, b] * onward[t + 1, b]
            total += ahead[t, b]
        for b in range(states):
            ahead[t, b] /= total
            for a in range(states):
                onward[t, a] += moves[a, b] * ahead[t, b]
    return ahead, onward


@kernel
def _schedule(earlier: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Weighted interval scheduling. ``earlier`` counts the spans that end before each one starts."""
    best, kept = np.zeros(len(gain) + 1, np.int64), np.zeros(len(gain), np.bool_)
    for span in range(len(gain)):
        best[span + 1] = max(best[span], best[earlier[span]] + gain[span])
    left = len(gain)
    while left:
        kept[left - 1] = best[left] > best[left - 1]
        left = earlier[left - 1] if kept[left - 1] else left - 1
    return kept
