"""Who votes against a source on some rows, and whether that settles anything."""

from typing import NamedTuple

import numpy as np

from weaklabel.votes.container import Votes, named_classes, only_votes, vote_rows, vote_sources
from weaklabel.votes.tallies import chance_right

ROWS_TO_SETTLE = 8  # with gold, to tell which of two sources is right
_DEVIATIONS = 3.0  # many conditions are tried


class Opposition(NamedTuple):
    rival: int  # the source that votes against it most often
    by_rival: np.ndarray  # the rows on which that one does
    by_others: np.ndarray  # for each row, whether the remaining sources are mostly against it (1), for it (-1) or split

    @property
    def is_outvoted(self) -> bool:
        """A sign test of whether the remaining sources settle it by themselves."""
        return bool(self.by_others.sum() > _DEVIATIONS * np.sqrt(np.abs(self.by_others).sum()))

    def is_settled_by_gold(self, known: np.ndarray) -> bool:
        return bool(known.sum() >= ROWS_TO_SETTLE or known.all())


def opposition(votes: Votes, source: int) -> Opposition:
    """On rows that all have the source's vote. Another vote is against it if it names none of its classes."""
    rows, sources = vote_rows(votes), vote_sources(votes)
    against = chance_right(votes, named_classes(only_votes(votes, sources == source)).toarray()) == 0
    rival = int(np.bincount(sources[against], minlength=1).argmax())
    is_rival = (sources == rival) & against.any()
    others = (sources != source) & ~is_rival
    by_rival = np.bincount(rows[is_rival & against], minlength=len(votes)) > 0
    return Opposition(rival, by_rival, np.sign(np.bincount(rows[others], 2 * against[others] - 1, len(votes))))
