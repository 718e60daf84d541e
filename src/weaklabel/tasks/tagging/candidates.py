"""Spans as votes for the label model of classification.

Every marked span is a *candidate*, and is put to two votes: is there a mention with exactly these edges, and if so, of
which type? A reader that did not mark a candidate votes against it. A dictionary's silence is no vote. It is against
only a part of what it matched, since a dictionary that matches less than another may just lack the longer entry.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from weaklabel.tasks.tagging.chain import within
from weaklabel.tasks.tagging.inputs import Marked
from weaklabel.tasks.tagging.tokens import Tokens, tokenize_all
from weaklabel.votes.container import Votes, from_places


@dataclass(frozen=True)
class Candidates:
    marked: Marked
    tokens: Tokens
    first: np.ndarray  # (candidates,) tokens, ascending
    stop: np.ndarray
    marks: np.ndarray  # distinct lines of candidate, source, label, ascending

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Lines of row, start and end."""
        return self.tokens.offsets(self.first, self.stop)

    @cached_property
    def named(self) -> np.ndarray:
        """Which labels each candidate was given."""
        named = np.zeros((len(self), len(self.marked.classes)), bool)
        named[self.marks[:, 0], self.marks[:, 2]] = True
        return named

    @cached_property
    def overlapping(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pair of candidates that share a token, in both orders."""
        one, later = within(np.arange(1, len(self) + 1), np.searchsorted(self.first, self.stop))
        return np.append(one, later), np.append(later, one)

    @cached_property
    def marked_by(self) -> sparse.csr_array:
        return _truths(self.marks[:, 0], self.marks[:, 1], len(self), len(self.marked.sources))

    def readers(self, blind: np.ndarray) -> sparse.csr_array:
        """Who read each candidate's text, less those that are ``blind`` (sources, classes) to all of its labels."""
        candidate, source = self.marked.read[self.offsets[:, 0]].nonzero()
        sees = ~blind.any(axis=1)[source]
        sees[~sees] = (self.named[candidate[~sees]] & ~blind[source[~sees]]).any(axis=1)
        return _truths(candidate[sees], source[sees], *self.marked_by.shape)

    def edge_votes(self, blind: np.ndarray, *, with_blanks: bool = False) -> Votes:
        """A row for each candidate. Of one source's nested spans, the outermost has its vote.

        ``with_blanks`` adds as many rows for places that nobody marked. Without them no row is unanimously empty, so
        a fit would take every lone mark for an error, however much the other readers miss.
        """
        one, other = self.overlapping
        before, after = self.first[one] - self.first[other], self.stop[other] - self.stop[one]

        def marking_another(is_meant: np.ndarray) -> sparse.csr_array:
            return _truths(one[is_meant], other[is_meant], len(self), len(self)) @ self.marked_by

        readers = self.readers(blind)
        yes = self.marked_by > marking_another((before >= 0) & (after >= 0))
        no = (readers + marking_another((before > 0) | (after > 0))) > yes
        blanks = len(self) if with_blanks and readers.nnz else 0
        parts = [(0, no, 0), (0, yes, 1), (len(self), readers[:blanks], 0)]
        places = []
        for first_row, cast, code in parts:
            row, source = cast.nonzero()
            places.append(((row.astype(np.int64) + first_row) * cast.shape[1] + source) * 2 + code)
        return from_places(np.concatenate(places), len(self) + blanks, (False, True), self.marked.sources)

    @cached_property
    def type_votes(self) -> Votes:
        """A row for each candidate. A source that gives it several labels abstains."""
        sources, classes = self.marked.sources, self.marked.classes
        pair = self.marks[:, 0] * len(sources) + self.marks[:, 1]
        is_single = (np.diff(pair, prepend=-1) != 0) & (np.diff(pair, append=-1) != 0)
        return from_places((pair * len(classes) + self.marks[:, 2])[is_single], len(self), classes, sources)

    @cached_property
    def gold(self) -> tuple[np.ndarray, np.ndarray]:
        """Whether each candidate is a mention, and its label. Both are -1 where unknown."""
        size, gold = len(self.tokens) + 1, self.marked.gold
        first, stop = self.tokens.covering(gold)
        _, candidate, line = np.intersect1d(self.first * size + self.stop, first * size + stop, return_indices=True)
        label = np.full(len(self), -1)
        label[candidate] = gold[line, 3]
        return np.where(self.marked.known[self.offsets[:, 0]], label >= 0, -1), label


def find_candidates(marked: Marked) -> Candidates:
    """A span loses the spaces at its ends, and takes in the rest of a letter or emoji that it cuts."""
    tokens = tokenize_all(marked.texts, np.vstack([marked.votes[:, :3], marked.gold[:, :3]]))
    first, stop = tokens.covering(marked.votes)
    votes, size = marked.votes[first < stop], len(tokens) + 1
    spans, candidate = np.unique((first * size + stop)[first < stop], return_inverse=True)
    shape = max(len(spans), 1), max(len(marked.sources), 1), max(len(marked.classes), 1)
    marks = np.unravel_index(np.unique(np.ravel_multi_index((candidate, votes[:, 4], votes[:, 3]), shape)), shape)
    return Candidates(marked, tokens, spans // size, spans % size, np.column_stack(marks))


def _truths(rows: np.ndarray, columns: np.ndarray, *shape: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape)
