"""Fit a conditional random field's weights by stochastic gradient descent, with AdaGrad's step for each weight.

It minimises the negative log likelihood of the taught states plus a ridge penalty. Eight passes over the tokens are as
accurate as forty steps of L-BFGS.
"""

import numpy as np

from weaklabel.compiled import kernel, uint64
from weaklabel.tasks.tagging.chain import allowed, backward_sums

_EPOCHS = 8
_LEAST_UPDATES, _MOST_EPOCHS = 5_000, 60  # a small corpus gets more passes
_STEP = 0.15
_RIDGE = 0.15  # the precision of the prior on each weight
_CHAIN_TOKENS = 32  # longer runs are cut between two outside tokens, so that updates are frequent


def fit_field(
    features: np.ndarray, width: int, states: np.ndarray, text_edges: np.ndarray, state_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, shape (width, states), and the transitions.

    ``features`` has a line for each token, of numbers below ``width`` or -1 for none. ``states`` is -1 for a token that
    is not taught.
    """
    first, stop = _chains(states, text_edges)
    taught = features[states >= 0]
    # Each occurrence of a feature pays its share of that feature's penalty.
    ridge = _RIDGE / np.maximum(np.bincount(taught[taught >= 0], minlength=width), 1)
    weights, transitions = np.zeros((width, state_count)), np.zeros((state_count, state_count))
    weight_squares, transition_squares = np.full_like(weights, 0.1), np.ones_like(transitions)
    permitted, random = allowed(state_count // 2).astype(float), np.random.default_rng(0)
    for _ in range(np.clip(_LEAST_UPDATES // max(len(first), 1), _EPOCHS, _MOST_EPOCHS)):
        order = random.permutation(len(first))
        chains = first[order], stop[order], features, states
        _epoch(*chains, permitted, ridge, weights, weight_squares, transitions, transition_squares)
    return weights, transitions


def _chains(states: np.ndarray, text_edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first token and the stop of each run of taught tokens within a text."""
    changes = np.flatnonzero(np.diff(states >= 0)) + 1
    between_outsides = np.flatnonzero((states[:-1] == 0) & (states[1:] == 0)) + 1
    cuts = between_outsides[np.diff(between_outsides // _CHAIN_TOKENS, prepend=0) > 0]
    edges = np.unique(np.concatenate([text_edges, changes, cuts]))
    is_taught = states[edges[:-1]] >= 0
    return edges[:-1][is_taught], edges[1:][is_taught]


@kernel
def _epoch(
    first: np.ndarray,
    stop: np.ndarray,
    features: np.ndarray,
    states: np.ndarray,
    permitted: np.ndarray,
    ridge: np.ndarray,
    weights: np.ndarray,
    weight_squares: np.ndarray,
    transitions: np.ndarray,
    transition_squares: np.ndarray,
) -> None:
    count, moves = uint64(len(transitions)), np.empty_like(transitions)
    for chain in range(len(first)):
        own = features[first[chain] : stop[chain]]
        for a in range(count):
            for b in range(count):
                moves[a, b] = permitted[a, b] and np.exp(transitions[a, b])
        by_token, by_move = chain_gradient(_emitted(own, weights), moves, states[first[chain] : stop[chain]])
        for token in range(len(own)):
            for feature in own[token]:
                if feature >= 0:
                    line = uint64(feature)
                    for state in range(count):
                        slope = by_token[token, state] + ridge[line] * weights[line, state]
                        weight_squares[line, state] += slope * slope
                        weights[line, state] -= _STEP * slope / np.sqrt(weight_squares[line, state])
        for a in range(count):
            for b in range(count):
                transition_squares[a, b] += by_move[a, b] ** 2
                transitions[a, b] -= _STEP * by_move[a, b] / np.sqrt(transition_squares[a, b])


@kernel
def _emitted(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The exponential of each token's score for each state, up to a scale for each token."""
    count = uint64(weights.shape[1])
    emitted = np.zeros((len(features), weights.shape[1]))
    for token in range(len(features)):
        for feature in features[token]:
            if feature >= 0:
                for state in range(count):
                    emitted[token, state] += weights[uint64(feature), state]
        best = -np.inf
        for state in range(count):
            best = max(best, emitted[token, state])
        for state in range(count):
            emitted[token, state] = np.exp(max(emitted[token, state] - best, -300.0))
    return emitted


@kernel
def chain_gradient(emitted: np.ndarray, moves: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient of a chain's negative log likelihood, by each token's scores and by the transitions.

    It is the expected count of each state and move, less the count in ``states``.
    """
    length, count = len(states), uint64(len(moves))
    ahead, onward = backward_sums(emitted, moves)
    marginals, by_move = np.zeros((length + 2, len(moves))), np.zeros_like(moves)
    marginals[0, 0] = 1  # the outside before the chain; the last line is the one after it
    for t in range(length + 1):
        for a in range(count):
            if marginals[t, a] > 1e-12:
                share = marginals[t, a] / onward[t, a]
                for b in range(count):
                    both = share * moves[a, b] * ahead[t, b]
                    marginals[t + 1, b] += both
                    by_move[a, b] += both
    previous = 0
    for t in range(length):
        marginals[t + 1, states[t]] -= 1
        by_move[previous, states[t]] -= 1
        previous = states[t]
    by_move[previous, 0] -= 1
    return marginals[1:-1], by_move
