"""From the counts of pairs of votes to correlations between sources."""

from dataclasses import dataclass

import numpy as np

MOST_CELLS = 2_048  # sources x classes in a Gram matrix
FEWEST_PER_OUTCOME = 5


def busiest_sources(counts: np.ndarray) -> np.ndarray:
    """The sources, ascending, whose Gram matrix is worth keeping, from (sources, classes) vote counts."""
    order = np.lexsort((-(counts.astype(float) ** 2).sum(axis=1), -counts.sum(axis=1)))
    return np.sort(order[: MOST_CELLS // counts.shape[1]])


@dataclass(frozen=True)
class Correlations:
    """Each source's outcomes as whitened features, and how those of different sources correlate."""

    matrix: np.ndarray  # (features, features)
    member: np.ndarray  # (features, sources), 1 where the feature is the source's
    precision: np.ndarray  # (sources, sources): one over the sampling variance of an entry of that block
    leaning: np.ndarray  # (features, classes): the feature's covariance with a vote for each class, centred

    @property
    def owner(self) -> np.ndarray:
        return self.member.argmax(axis=1)

    @property
    def sizes(self) -> np.ndarray:
        return self.member.sum(axis=0)

    def block_squares(self, matrix: np.ndarray) -> np.ndarray:
        """The sum of squares in each pair of sources' block."""
        return self.member.T @ matrix**2 @ self.member

    def spread(self, by_pair: np.ndarray) -> np.ndarray:
        """A value per pair of sources, repeated over their block."""
        return self.member @ by_pair @ self.member.T


def outcome_moments(gram: np.ndarray, rows: float, k: int) -> np.ndarray:
    """The Gram matrix with silence as each source's last outcome, shape (sources, k + 1) * 2."""
    m = len(gram) // k
    counts, joint = gram.diagonal().reshape(m, k), np.zeros((m, k + 1, m, k + 1))
    joint[:, :k, :, :k] = gram.reshape(m, k, m, k)
    joint[:, :k, :, k] = counts[:, :, None] - joint[:, :k].sum(axis=3)
    joint[:, k] = np.column_stack([counts, rows - counts.sum(axis=1)]) - joint.sum(axis=1)
    return joint


def correlate(joint: np.ndarray, used: np.ndarray) -> Correlations:
    """Correlations of each pair over the rows where both have a ``used`` outcome (a (sources, k + 1) mask)."""
    table = joint.reshape(used.size, used.size)[np.ix_(used.ravel(), used.ravel())]
    source, outcome = np.nonzero(used)
    outcomes = np.eye(len(used))[source]
    shares = table.diagonal() / (table.diagonal() @ outcomes)[source]
    whiten = whitening(shares, source)
    sizes = used.sum(axis=1) - 1
    owner = np.repeat(np.arange(len(used)), sizes)
    member = np.eye(len(used))[owner]

    shared = np.maximum(outcomes.T @ table @ outcomes, 1e-9)
    means = (whiten.T @ table @ outcomes / shared[owner])[:, owner]
    matrix = whiten.T @ table @ whiten / shared[np.ix_(owner, owner)] - means * means.T

    # Rare outcomes that meet by chance give a large correlation; their fourth moment says how little that means.
    squares = outcomes * (1 / shares - 1)[:, None]
    entries = np.outer(sizes, sizes)
    fourth = np.maximum(squares.T @ table @ squares / shared / entries, 1)
    variance = np.maximum(fourth - member.T @ matrix**2 @ member / entries, 0.1)
    precision = np.where(shared >= 2 * FEWEST_PER_OUTCOME * np.sqrt(entries), shared / variance, 0)
    np.fill_diagonal(precision, 0)
    leaning = (whiten.T * shares) @ np.eye(used.shape[1])[outcome, :-1]
    return Correlations(matrix, member, precision, leaning - leaning.mean(axis=1, keepdims=True))


def whitening(shares: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Scores for each source's outcomes, one fewer than it has, with mean 0 and identity covariance."""
    root, first = np.sqrt(shares), np.searchsorted(source, source)
    is_first = first == np.arange(len(source))
    normal = root + is_first
    reflection = np.eye(len(root)) - np.outer(normal / normal[first], normal) * (source[:, None] == source)
    return reflection[:, ~is_first] / root[:, None]
