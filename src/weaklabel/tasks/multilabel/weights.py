"""A fitted multi-label model as plain numbers, and how they score a row."""

from dataclasses import dataclass

import numpy as np

from weaklabel.storage.fields import stored
from weaklabel.tasks.multilabel.votes import LabelVotes


@stored("multilabel_weights", "silent start fired table rules shared_error by_source by_label", sure="logit_cap")
@dataclass(frozen=True)
class LabelWeights:
    """The log odds of each label, from its votes.

    A cell without votes has its label's ``silent`` log odds. Another has ``start``, plus ``fired`` if any rule votes on
    it, plus its votes' entries of ``table``.

    Two dampings then change how sure a label is, but not the label. An error that all votes share leaves no trace, so
    what ``n`` of them add above 0, or below ``silent``, is divided by ``1 + (n - 1) * shared_error``. And log odds that
    exceed ``logit_cap``, or fall as far below ``silent``, grow only as a logarithm. Last, the user's statements add
    ``by_label`` to every cell and ``by_source`` for each vote.
    """

    silent: np.ndarray  # (labels,)
    start: np.ndarray  # (labels,)
    fired: np.ndarray  # (labels,)
    table: np.ndarray  # [source, label, against or for]
    rules: np.ndarray  # (sources, labels): which are rules
    shared_error: float = 0.0
    logit_cap: float = 3.5
    by_source: np.ndarray | None = None  # [source, 1, against or for]
    by_label: np.ndarray | float = 0.0

    @property
    def without_votes(self) -> np.ndarray:
        """The final log odds of each label on a row where it has no votes."""
        return self.silent + self.by_label

    def damping(self, votes: np.ndarray) -> np.ndarray:
        """The factor of the first damping, for cells with so many votes."""
        return 1 / (1 + self.shared_error * np.maximum(votes - 1, 0))

    def damped_log_odds(self, total: np.ndarray, label: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """Both dampings, for cells of these labels with so many votes."""
        silent = self.silent[label]
        total = damped(total, silent, self.damping(votes))
        within = np.clip(total, silent - self.logit_cap, self.logit_cap)
        return np.where(votes > 0, within + np.sign(total - within) * np.log1p(np.abs(total - within)), silent)

    def log_odds(self, votes: LabelVotes) -> np.ndarray:
        """Shape (rows, labels)."""
        cells, each_vote = votes.voted_cells[0], np.ones_like(self.table)
        label = cells % len(self.silent)
        has_rule = votes.sums(each_vote * self.rules[..., None]) > 0
        total = self.start[label] + self.fired[label] * has_rule + votes.sums(self.table)
        log_odds = np.tile(self.silent, (len(votes), 1))
        log_odds.ravel()[cells] = self.damped_log_odds(total, label, votes.sums(each_vote))
        if self.by_source is not None:
            log_odds.ravel()[cells] += votes.sums(each_vote * self.by_source)
            log_odds += self.by_label
        return log_odds

    def by_vote(self, votes: LabelVotes) -> np.ndarray:
        """Each named vote's part in how far its cell's log odds lie from ``without_votes``.

        What the table leaves of that goes to the votes that point the same way, or to all if there are none.
        """
        cells, at = votes.voted_cells
        side, count = votes.present.astype(np.intp), votes.sums(np.ones_like(self.table))
        own = self.table[votes.source, votes.label, side] * self.damping(count)[at]
        if self.by_source is not None:
            own += self.by_source[votes.source, 0, side]
        rest = (self.log_odds(votes) - self.without_votes).ravel()[cells] - np.bincount(at, own, len(cells))
        takes = votes.present == (rest > 0)[at]
        takes |= np.bincount(at, takes, len(cells))[at] == 0
        return own + takes * rest[at] / np.bincount(at, takes, len(cells))[at]


def damped(log_odds: np.ndarray, silent: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Scale what lies above 0 or below ``silent``, and leave what lies between."""
    return factor * log_odds + (1 - factor) * np.minimum(np.maximum(log_odds, silent), 0)
