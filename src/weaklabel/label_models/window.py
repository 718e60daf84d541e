"""What a stream keeps between fits, and how that follows the sources as they join and leave."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from weaklabel.label_models.fitting import LabelFit
from weaklabel.label_models.statistics import VOTED, Block, cast_in, stack
from weaklabel.label_models.weights import Weights, plain_votes
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes, row_starts

_WINDOW_ROWS, _WINDOW_VOTES, _GOLD_ROWS = 20_000, 500_000, 5_000
FADED = 0.01  # the weight below which a row is no longer worth refitting


@stored("window", "recent counts known")
@dataclass(frozen=True)
class Window:
    """The rows that a review refits. Their weights fade with every batch."""

    recent: Block
    counts: np.ndarray  # of the rows before those, under the labels that they left with
    known: Block  # the latest rows with gold

    @classmethod
    def after(cls, counts: np.ndarray, like: Votes) -> "Window":
        no_rows = Block(replace(like[:0], row_ids=None))
        return cls(no_rows, counts, no_rows)

    def with_batch(self, batch: Block, kept: float) -> "Window":
        recent, known = (replace(old, weights=old.multiplicity * kept) for old in (self.recent, self.known))
        if batch.gold is not None:
            known = stack([known, batch[batch.gold >= 0]])[-_GOLD_ROWS:]
        return Window(stack([recent, batch]), self.counts * kept, known)

    def trimmed(self, weights: Weights) -> "Window":
        indptr = row_starts(self.recent.votes)
        too_many = max(len(self.recent) - _WINDOW_ROWS, np.searchsorted(indptr, indptr[-1] - _WINDOW_VOTES))
        old = int(max(too_many, np.searchsorted(self.recent.multiplicity, FADED)))
        return Window(self.recent[old:], self.counts + self.recent[:old].labelled(weights), self.known) if old else self


def with_newcomers(weights: Weights, counts: np.ndarray) -> Weights:
    """A source that has not voted yet gets a plain vote."""
    k, unheard = counts.shape[1], cast_in(counts).sum(axis=1) == 0
    plain = plain_votes(len(unheard), k) - np.log(k + 1) / k
    return replace(weights, table=np.where(np.repeat(unheard, k)[:, None], plain.reshape(-1, k), weights.table))


def picking(old: tuple[str, ...], new: tuple[str, ...]) -> sparse.csr_array:
    """A 0/1 matrix that takes a value per old source to one per new source."""
    position = {name: at for at, name in enumerate(old)}
    moves = np.array([(at, position[name]) for at, name in enumerate(new) if name in position], int).reshape(-1, 2)
    return sparse.csr_array((np.ones(len(moves)), tuple(moves.T)), (len(new), len(old)))


def _picked_cells(cells: np.ndarray, pick: sparse.csr_array) -> np.ndarray:
    k = cells.shape[1]
    return (pick @ cells.reshape(-1, k * k)).reshape(-1, k)


def picked_counts(counts: np.ndarray, pick: sparse.csr_array) -> np.ndarray:
    return np.vstack([_picked_cells(counts[:VOTED], pick), counts[VOTED:]])


def picked_fit(fit: LabelFit, pick: sparse.csr_array) -> LabelFit:
    counts, overlap = picked_counts(fit.counts, pick), (pick @ fit.weights.overlap @ pick.T).tocsr()
    weights = replace(fit.weights, table=_picked_cells(fit.weights.table, pick), overlap=overlap)
    if weights.adjustment is not None:
        by_source = weights.adjustment.by_cell.reshape(-1, counts.shape[1])
        weights = replace(weights, adjustment=replace(weights.adjustment, by_cell=(pick @ by_source).ravel()))
    interval = pick @ (fit.interval - [0, 1]) + [0, 1]
    vagueness = pick @ np.full(fit.interval.shape, fit.vagueness)
    is_alone = pick @ np.full(len(fit.interval), fit.is_alone) > 0
    lone_accuracy = pick @ np.full(len(fit.interval), fit.lone_accuracy)
    return LabelFit(with_newcomers(weights, counts), counts, interval, fit.balance, vagueness, is_alone, lone_accuracy)
