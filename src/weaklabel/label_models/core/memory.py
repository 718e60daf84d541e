"""What a fitted model remembers. A stream keeps its latest rows, and fading counts of all the earlier ones."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from weaklabel.label_models.core.anchor import Anchor
from weaklabel.label_models.core.fit import Solution
from weaklabel.label_models.core.partitions import stack
from weaklabel.label_models.core.plan import Plan
from weaklabel.label_models.core.rows import VOTED, Rows, cast_in
from weaklabel.label_models.core.weights import Correction
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes
from weaklabel.votes.matching import with_sources

_RECENT_ROWS = 20_000
_RECENT_VOTES = 500_000
_GOLD_ROWS = 5_000
_FADED = 0.01  # the weight below which a row is no longer worth refitting


@stored("model_memory", "solution earlier recent known label_counts correction")
@dataclass(frozen=True)
class Memory:
    solution: Solution  # its counts cover every row so far
    earlier: Solution  # the part of those counts from rows that have left ``recent``
    recent: Rows
    known: Rows  # the latest rows with gold
    label_counts: np.ndarray  # counts under the final labels
    correction: Correction

    @classmethod
    def blank(cls, like: Votes, balance: np.ndarray | None) -> "Memory":
        k, no_rows = len(like.classes), Rows(replace(with_sources(like[:0], ()), row_ids=None))
        anchor = Anchor(np.zeros(0, bool), np.ones(0), np.ones(0), np.zeros(0), np.full(k, 0.5 / k))
        nothing = Solution(Plan(anchor, sparse.csr_array((0, 0)), balance, 0, 0), np.zeros((2, k)), np.zeros((2, k)))
        return cls(nothing, nothing, no_rows, no_rows, nothing.counts, Correction.none(0, k)).about(like.sources)

    @property
    def sources(self) -> tuple[str, ...]:
        return self.recent.votes.sources

    def faded(self, factor: float) -> "Memory":
        if factor == 1:
            return self
        solution, earlier = (
            replace(part, counts=part.counts * factor, voted=part.voted * factor)
            for part in (self.solution, self.earlier)
        )
        recent, known = (replace(part, weights=part.multiplicity * factor) for part in (self.recent, self.known))
        return Memory(solution, earlier, recent, known, self.label_counts * factor, self.correction.faded(factor))

    def with_batch(self, batch: Rows) -> "Memory":
        """One E step on the new rows alone."""
        known = self.known
        if batch.gold is not None:
            known = stack([known, batch[batch.gold >= 0]])[-_GOLD_ROWS:]
        solution = _added(self.solution, batch, self.solution)
        return replace(self, solution=solution, recent=stack([self.recent, batch]), known=known)

    def trimmed(self) -> "Memory":
        indptr = self.recent.votes.indptr
        too_many = max(len(self.recent) - _RECENT_ROWS, np.searchsorted(indptr, indptr[-1] - _RECENT_VOTES))
        old = int(max(too_many, np.searchsorted(self.recent.multiplicity, _FADED)))
        if not old:
            return self
        return replace(self, earlier=_added(self.earlier, self.recent[:old], self.solution), recent=self.recent[old:])

    def lasting_sources(self) -> tuple[str, ...]:
        """All but those that once voted and whose every vote has since faded away."""
        cast = cast_in(self.solution.counts).sum(axis=1)
        return tuple(name for name, votes in zip(self.sources, cast, strict=True) if not 0 < votes < _FADED**2)

    def about(self, sources: tuple[str, ...]) -> "Memory":
        """The same memory with these sources: ones it lacks have never voted, and the others are dropped."""
        if sources == self.sources:
            return self
        k, position = len(self.recent.votes.classes), {name: at for at, name in enumerate(self.sources)}
        moves = np.array([(new, position[name]) for new, name in enumerate(sources) if name in position], int)
        pick = sparse.csr_array((np.ones(len(moves)), tuple(moves.reshape(-1, 2).T)), (len(sources), len(position)))
        pick_cells = sparse.kron(pick, sparse.eye_array(k), format="csr")

        def counts(old: np.ndarray) -> np.ndarray:
            return np.vstack([pick_cells @ old[:VOTED], old[VOTED:]])

        plan, anchor = self.solution.plan, self.solution.plan.anchor
        copies, strength = 1 + pick @ (anchor.copies - 1), 1 + pick @ (anchor.strength - 1)
        anchor = Anchor(pick @ anchor.is_rule > 0, copies, strength, pick @ anchor.checked, anchor.doubt)
        plan = replace(plan, anchor=anchor, overlap=(pick @ plan.overlap @ pick.T).tocsr())
        return Memory(
            solution=Solution(plan, counts(self.solution.counts), counts(self.solution.voted)),
            earlier=Solution(plan, counts(self.earlier.counts), counts(self.earlier.voted)),
            recent=replace(self.recent, votes=with_sources(self.recent.votes, sources)),
            known=replace(self.known, votes=with_sources(self.known.votes, sources)),
            label_counts=counts(self.label_counts),
            correction=replace(self.correction, table=pick_cells @ self.correction.table),
        )


def _added(total: Solution, rows: Rows, model: Solution) -> Solution:
    counts, voted = rows.expected(model.weights), model.plan.voted(rows)
    return replace(total, counts=total.counts + counts, voted=total.voted + voted)
