"""Spans as votes for the label model of classification.

Every marked span is a *candidate*, and is put to three votes: is there a mention at this place, has it just these
edges, and of which type is it? A reader that marks nothing at the place votes against. A dictionary's silence is no
vote, and where it marks only a part of a candidate it may just lack the longer entry.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from weaklabel.tasks.tagging.chain import within
from weaklabel.tasks.tagging.inputs import TaggedTexts
from weaklabel.tasks.tagging.tokens import TokenOffsets, tokenize_all
from weaklabel.votes.container import Votes, from_places


class CandidateGold(NamedTuple):
    """What gold says of each candidate."""

    is_known: np.ndarray
    is_present: np.ndarray  # it overlaps a mention
    label: np.ndarray  # -1 unless it is a mention


@dataclass(frozen=True)
class SpanCandidates:
    marked: TaggedTexts
    tokens: TokenOffsets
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
        """Shape (candidates, sources), as the next two have."""
        return _truths(self.marks[:, 0], self.marks[:, 1], len(self), len(self.marked.sources))

    @cached_property
    def touched_by(self) -> sparse.csr_array:
        """Who marks any part of each candidate."""
        return self.marked_by + self._marking_a_rival(slice(None))

    def readers(self, blind: np.ndarray) -> sparse.csr_array:
        """Who read each candidate's text, less those that are ``blind`` (sources, classes) to all of its labels."""
        candidate, source = self.marked.read[self.offsets[:, 0]].nonzero()
        sees = (blind.sum(axis=1) == 0)[source]
        sees[~sees] = (self.named[candidate[~sees]] & ~blind[source[~sees]]).any(axis=1)
        return _truths(candidate[sees], source[sees], *self.marked_by.shape)

    def presence_votes(self, readers: sparse.csr_array) -> Votes:
        """A row for each candidate: whether there is a mention at its place."""
        return self.as_votes(readers > self.touched_by, self.touched_by)

    def edge_votes(self, readers: sparse.csr_array) -> Votes:
        """A row for each candidate: True for marking just it, and False for a dictionary that marks a part of it.

        Of one source's nested spans, the outermost has its vote.
        """
        one, other = self.overlapping
        before, after = self.first[one] - self.first[other], self.stop[other] - self.stop[one]
        exact = self.marked_by > self._marking_a_rival((before >= 0) & (after >= 0))
        elsewhere = self.marked_by + self._marking_a_rival((before > 0) | (after > 0)) + self._scattered() + readers
        partly = self.touched_by > elsewhere
        return self.as_votes(partly, exact)

    def as_votes(self, false: sparse.csr_array, true: sparse.csr_array) -> Votes:
        places = []
        for code, cast in enumerate((false, true)):
            row, source = cast.nonzero()
            places.append((row.astype(np.int64) * cast.shape[1] + source) * 2 + code)
        return from_places(np.concatenate(places), false.shape[0], (False, True), self.marked.sources)

    @cached_property
    def type_votes(self) -> Votes:
        """A row for each candidate. A source that gives it several labels abstains."""
        sources, classes = self.marked.sources, self.marked.classes
        pair = self.marks[:, 0] * len(sources) + self.marks[:, 1]
        is_single = (np.diff(pair, prepend=-1) != 0) & (np.diff(pair, append=-1) != 0)
        return from_places((pair * len(classes) + self.marks[:, 2])[is_single], len(self), classes, sources)

    @cached_property
    def gold(self) -> CandidateGold:
        size, gold = len(self.tokens) + 1, self.marked.gold
        first, stop = self.tokens.covering(gold)
        _, candidate, line = np.intersect1d(self.first * size + self.stop, first * size + stop, return_indices=True)
        label = np.full(len(self), -1)
        label[candidate] = gold[line, 3]
        is_present = np.searchsorted(np.sort(first), self.stop) > np.searchsorted(np.sort(stop), self.first, "right")
        return CandidateGold(self.marked.known[self.offsets[:, 0]], is_present, label)

    def _scattered(self) -> sparse.csr_array:
        """Who has several marks in a candidate that fill less than half of it: no parts of one name, but mentions."""
        (one, other), size, shape = self.overlapping, self.stop - self.first, (len(self), len(self))
        count, filled = (
            sparse.csr_array((amount, (one, other)), shape) @ self.marked_by
            for amount in (np.ones(len(one)), size[other] / size[one])
        )
        return (count > 1) > (filled > 0.499)

    def _marking_a_rival(self, pairs: np.ndarray | slice) -> sparse.csr_array:
        one, other = self.overlapping
        return _truths(one[pairs], other[pairs], len(self), len(self)) @ self.marked_by


def find_candidates(marked: TaggedTexts) -> SpanCandidates:
    """A span loses the spaces at its ends, and takes in the rest of a letter or emoji that it cuts."""
    tokens = tokenize_all(marked.texts, np.vstack([marked.votes[:, :3], marked.gold[:, :3]]))
    first, stop = tokens.covering(marked.votes)
    votes, size = marked.votes[first < stop], len(tokens) + 1
    spans, candidate = np.unique((first * size + stop)[first < stop], return_inverse=True)
    shape = max(len(spans), 1), max(len(marked.sources), 1), max(len(marked.classes), 1)
    codes = np.sort(np.ravel_multi_index((candidate, votes[:, 4], votes[:, 3]), shape))
    marks = np.unravel_index(codes[np.diff(codes, prepend=-1) > 0], shape)  # several times as fast as np.unique
    return SpanCandidates(marked, tokens, spans // size, spans % size, np.column_stack(marks))


def _truths(rows: np.ndarray, columns: np.ndarray, *shape: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape)
