"""A fitted multi-label model as plain numbers, and how they score a row."""

from dataclasses import dataclass

import numpy as np

from weaklabel.storage.fields import stored
from weaklabel.tasks.multilabel.votes import LabelVotes


@stored("multilabel_weights", "silent start fired table rules shared_error sure")
@dataclass(frozen=True)
class LabelWeights:
    """A cell without votes has its label's ``silent`` log odds. Another has ``start``, plus ``fired`` if any rule
    votes on it, plus its votes' entries of ``table``.

    Two dampings then change how sure a label is, but never the label. An error that all votes share leaves no trace,
    so what ``n`` of them add above 0, or below ``silent``, is divided by ``1 + (n - 1) * shared_error``. And log odds
    that exceed ``sure``, or fall as far below ``silent``, grow only as a logarithm.
    """

    silent: np.ndarray  # (labels,)
    start: np.ndarray  # (labels,)
    fired: np.ndarray  # (labels,)
    table: np.ndarray  # [source, label, against or for]
    rules: np.ndarray  # (sources, labels): which are rules
    shared_error: float = 0.0
    sure: float = 3.5

    def damping(self, votes: np.ndarray) -> np.ndarray:
        return 1 / (1 + self.shared_error * np.maximum(votes - 1, 0))

    def log_odds(self, votes: LabelVotes) -> np.ndarray:
        """Shape (rows, labels)."""
        odds, cells = np.tile(self.silent, (len(votes), 1)), votes.voted_cells[0]
        label, both = cells % len(self.silent), np.ones_like(self.table)
        total = self.start[label] + self.fired[label] * (votes.sums(both * self.rules[..., None]) > 0)
        total = damped(total + votes.sums(self.table), self.silent[label], self.damping(votes.sums(both)))
        within = np.clip(total, self.silent[label] - self.sure, self.sure)
        odds.ravel()[cells] = within + np.sign(total - within) * np.log1p(np.abs(total - within))
        return odds

    def by_vote(self, votes: LabelVotes) -> np.ndarray:
        """Each named vote's part in how far its cell's log odds lie from ``silent``.

        What the table leaves of that goes to the votes that point the same way, or to all if there are none.
        """
        (cells, at), count = votes.voted_cells, votes.sums(np.ones_like(self.table))
        own = self.table[votes.source, votes.label, votes.present.astype(np.intp)] * self.damping(count)[at]
        rest = (self.log_odds(votes) - self.silent).ravel()[cells] - np.bincount(at, own, len(cells))
        takes = votes.present == (rest > 0)[at]
        takes |= np.bincount(at, takes, len(cells))[at] == 0
        return own + takes * rest[at] / np.bincount(at, takes, len(cells))[at]


def damped(odds: np.ndarray, silent: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return factor * odds + (1 - factor) * np.minimum(np.maximum(odds, silent), 0)
