"""Watch a stream of votes: a bounded history, and alerts that name what changed.

The history shows the model's estimates, but alerts rest on the votes alone: how often a source votes, how far the
row's other votes back it, and each class's share of the votes. A model's estimates move whenever it learns, and a
source that it wrongly trusts drags down the others', so they raise false alarms and blame the wrong source. With
equal weights, the source that changed moves about as far as all the others together.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from weaklabel.compiled import kernel, uint64
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import Classes
from weaklabel.votes.container import (
    Votes,
    named_classes,
    row_starts,
    vote_cells,
    vote_rows,
    vote_sources,
    votes_per_row,
)
from weaklabel.votes.packing import STEP_ROWS, row_steps
from weaklabel.votes.shares import evenly
from weaklabel.votes.tallies import chance_right, has_sets, in_rows, names_class

_PERIOD = 200  # the fewest rows between two checks
_HISTORY = 128
_ALERTS = 200
_LONGEST_WINDOW = 4_096  # checks
_CHECKS_PER_FALSE_ALERT = 30_000
_SMALLEST_CHANGE = 0.02  # in arcsine units: two points around 50%, fewer near the ends
_RIVAL = 0.55  # a second source is named when its evidence is this share of the strongest
_CALM = 1.3  # usual movement up to this is noise in its own estimate
_CALM_PERIODS = 20.0  # what a new signal is credited with
_DEPARTED = 100  # sources that have left and keep their history
_COVERAGE, _ACCURACY, _BALANCE = "coverage", "accuracy", "class_balance"


@stored("drift_alert", "row kind name rose before after")
@dataclass(frozen=True)
class Alert:
    """``name`` is a source, or for the kind "class_balance" a class. ``row`` counts the rows seen by then."""

    row: int
    kind: str  # "accuracy", "coverage" or "class_balance"
    name: str
    rose: bool
    before: float
    after: float

    def __str__(self) -> str:
        change = f"{'rose' if self.rose else 'fell'} by row {self.row:,}"
        figures = f"{self.before:.1%} before, {self.after:.1%} since"
        if self.kind == _BALANCE:
            return f"The share of class {self.name!r} {change} (estimated: {figures})."
        if self.kind == _COVERAGE:
            return f"The coverage of source {self.name!r} {change} ({figures})."
        return f"The accuracy of source {self.name!r} {change} (estimated: {figures}; the estimate lags)."


@kernel
def _add_up(indptr: np.ndarray, cells: np.ndarray, proba: np.ndarray, gold: np.ndarray, sums: np.ndarray) -> None:
    k = proba.shape[1]
    # Tables and plain indices, since a division or a view for each vote would take most of the time.
    every_cell = np.arange((len(sums) - k) // 2 * k)
    code_of, signal_of = (every_cell % k).astype(np.uint32), (k + 2 * (every_cell // k) + 1).astype(np.uint32)
    for first in range(0, len(proba), STEP_ROWS):
        last = min(first + STEP_ROWS, len(proba))
        chunk, steps, row = cells[indptr[first] : indptr[last]], row_steps(indptr, first, last), uint64(0)
        tally, labels = np.zeros((last - first, k)), proba[first:last]
        for vote in range(uint64(len(chunk))):
            row += steps[vote]
            tally[row, code_of[uint64(chunk[vote])]] += 1
        _tally_to_backing(tally, np.diff(indptr[first : last + 1]), labels, gold[first:last], sums)
        row = uint64(0)
        for vote in range(uint64(len(chunk))):
            row += steps[vote]
            cell = uint64(chunk[vote])
            _observe(sums, signal_of[cell], tally[row, code_of[cell]], labels[row, code_of[cell]])


@kernel
def _tally_to_backing(
    tally: np.ndarray, cast: np.ndarray, proba: np.ndarray, gold: np.ndarray, sums: np.ndarray
) -> None:
    """Observe each class's share of a row's votes, and put in its place how far a vote for that class is backed."""
    for row in range(uint64(len(tally))):
        if cast[row]:
            for code in range(uint64(tally.shape[1])):
                _observe(sums, code, tally[row, code] / cast[row], proba[row, code])
                by_others = (tally[row, code] - 1) / (cast[row] - 1) if cast[row] > 1 else 0.5
                tally[row, code] = by_others if gold[row] < 0 else gold[row] == code


@kernel
def _observe(sums: np.ndarray, signal: int, value: float, estimate: float) -> None:
    sums[signal, 0] += 1
    sums[signal, 1] += value
    sums[signal, 2] += value * value
    sums[signal, 3] += estimate


def _add_up_sets(votes: Votes, proba: np.ndarray, gold: np.ndarray, sums: np.ndarray) -> None:
    """``_add_up`` where a vote may name several classes. Another vote backs it by the share that it gives those."""
    k, rows, voted, count = proba.shape[1], vote_rows(votes), votes.has_votes, votes_per_row(votes)
    shares = in_rows(votes, evenly(named_classes(votes))).toarray() / np.maximum(count, 1)[:, None]
    others = count[rows] - 1
    backing = np.where(others, (chance_right(votes, shares) * count[rows] - 1) / np.maximum(others, 1), 0.5)
    backing = np.where(gold[rows] >= 0, names_class(votes, gold), np.maximum(backing, 0))
    by_vote = np.column_stack([np.ones(len(rows)), backing, backing**2, chance_right(votes, proba)])
    np.add.at(sums, k + 2 * vote_sources(votes) + 1, by_vote)
    sums[:k] = np.column_stack([voted @ part for part in (np.ones_like(shares), shares, shares**2, proba)])


def batch_counts(votes: Votes, proba: np.ndarray, gold: np.ndarray | None = None) -> np.ndarray:
    """Additive counts, shape (signals, 4): each class, then each source's coverage and accuracy in turn.

    The columns are the number of observations, the sum of the watched value (0 to 1), the sum of its square, and
    the model's expectation: rows of the class, votes cast, or right votes.
    """
    k = len(votes.classes)
    sums = np.zeros((k + 2 * len(votes.sources), 4))
    known = np.full(len(votes), -1, np.int16) if gold is None else gold.astype(np.int16, copy=False)
    if has_sets(votes):
        _add_up_sets(votes, proba, known, sums)
    else:
        _add_up(row_starts(votes), vote_cells(votes), np.ascontiguousarray(proba, float), known, sums)
    sums[k::2, 0], sums[k::2, 1:] = len(votes), sums[k + 1 :: 2, :1]
    return sums


def change_evidence(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A quasi-binomial G statistic for "the mean changed" between two stretches of counts, and the signed change."""
    both = before + after
    first, second, pooled = (part[..., 1] / np.maximum(part[..., 0], 1) for part in (before, after, both))
    first, second, pooled = np.clip([first, second, pooled], 1e-9, 1 - 1e-9)
    deviance = sum(
        2 * part[..., 0] * (rel_entr(mean, pooled) + rel_entr(1 - mean, 1 - pooled))
        for part, mean in ((before, first), (after, second))
    )
    variance = both[..., 2] / np.maximum(both[..., 0], 1) - pooled**2
    dispersion = np.maximum(variance / (pooled * (1 - pooled)), np.maximum(0.02, 10 / (10 + both[..., 0])))
    return deviance / dispersion, np.arcsin(np.sqrt(second)) - np.arcsin(np.sqrt(first))


@stored(
    "drift_monitor",
    "classes sources rows alerts",
    pending="_pending",
    pending_rows="_pending_rows",
    totals="_totals",
    checks="_checks",
    unrest="_unrest",
    history="_history",
    history_rows="_history_rows",
    span="_span",
)
class DriftMonitor:
    """Feed it every batch. Its size depends on the number of sources and classes, not on the length of the stream."""

    def __init__(self, classes: Classes) -> None:
        self.classes = classes
        self.sources: tuple[str, ...] = ()
        self.rows = 0
        self.alerts: list[Alert] = []  # the latest ones
        signals = len(classes)
        self._pending, self._pending_rows = np.zeros((signals, 4)), 0
        # Running totals since the last alert, as they stood at ever sparser past checks; the last is the present.
        self._totals, self._checks = np.zeros((1, signals, 4)), [0]
        self._unrest = np.full(
            (2, signals), _CALM_PERIODS
        )  # sum and count of the evidence between neighbouring periods
        self._history, self._history_rows, self._span = np.zeros((0, signals, 2)), [0], _PERIOD

    def update(self, votes: Votes, proba: np.ndarray, gold: np.ndarray | None = None) -> list[Alert]:
        """Take a batch and the model's probabilities for it; return the alerts that it raises.

        Sources are matched by name. A new one joins, and one that the batch lacks is silent in it.
        """
        counts = self._aligned(batch_counts(votes, proba, gold), votes.sources, len(votes))
        self.rows += len(votes)
        self._record(counts)
        self._pending += counts
        self._pending_rows += len(votes)
        if self._pending_rows < _PERIOD:
            return []
        alerts = self._check(self._pending)
        self._pending, self._pending_rows = np.zeros_like(counts), 0
        self.alerts = [*self.alerts, *alerts][-_ALERTS:]
        return alerts

    def end_stretch(self) -> None:
        """Let the history's next stretch begin here, so that a change at this row is dated exactly."""
        if len(self._history) and self._history_rows[-1] > self._history_rows[-2]:
            self._open_stretch()

    def history(self) -> pd.DataFrame:
        """Columns ``row``, ``kind``, ``name`` and ``value``: means over stretches that end at ``row``."""
        has_rows = np.diff(self._history_rows) > 0
        seen, expected = self._history[has_rows, :, 0], self._history[has_rows, :, 1]
        kinds, names = zip(*map(self._signal, range(seen.shape[1])), strict=True)
        return pd.DataFrame(
            {
                "row": np.repeat(np.array(self._history_rows[1:], np.int64)[has_rows], len(kinds)),
                "kind": kinds * len(seen),
                "name": names * len(seen),
                "value": (expected / np.where(seen, seen, np.nan)).ravel(),
            }
        )

    def _signal(self, signal: int) -> tuple[str, str]:
        source, is_accuracy = divmod(signal - len(self.classes), 2)
        if source < 0:
            return _BALANCE, str(self.classes[signal])
        return _ACCURACY if is_accuracy else _COVERAGE, self.sources[source]

    def _aligned(self, counts: np.ndarray, sources: tuple[str, ...], rows: int) -> np.ndarray:
        if sources == self.sources:
            return counts
        self._forget_departed(set(sources))
        k, known = len(self.classes), len(self.sources)
        position = {name: at for at, name in enumerate(dict.fromkeys((*self.sources, *sources)))}
        if len(position) > known:
            self._widen(tuple(position))
        aligned = np.zeros(self._pending.shape)
        aligned[:k], aligned[k::2, 0] = counts[:k], rows
        aligned[k:].reshape(-1, 8)[[position[name] for name in sources]] = counts[k:].reshape(-1, 8)
        return aligned

    def _forget_departed(self, present: set[str]) -> None:
        """Where workers come and go for ever, keep the history of only those who left last."""
        k, gone = len(self.classes), np.flatnonzero([name not in present for name in self.sources])
        if len(gone) <= 2 * _DEPARTED:
            return
        last_heard = (np.arange(len(self._history))[:, None] * (self._history[:, k + 2 * gone, 1] > 0)).max(axis=0)
        kept = np.delete(np.arange(len(self.sources)), gone[np.argsort(last_heard, kind="stable")[:-_DEPARTED]])
        signals = np.append(np.arange(k), k + 2 * kept[:, None] + np.arange(2))
        self.sources, self._pending = tuple(self.sources[j] for j in kept), self._pending[signals]
        self._totals, self._history = self._totals[:, signals], self._history[:, signals]
        self._unrest = self._unrest[:, signals]

    def _widen(self, sources: tuple[str, ...]) -> None:
        added = (0, 2 * (len(sources) - len(self.sources)))
        self.sources = sources
        self._pending = np.pad(self._pending, (added, (0, 0)))
        self._totals = np.pad(self._totals, ((0, 0), added, (0, 0)))
        self._history = np.pad(self._history, ((0, 0), added, (0, 0)))
        self._unrest = np.pad(self._unrest, ((0, 0), added), constant_values=_CALM_PERIODS)

    def _record(self, counts: np.ndarray) -> None:
        ends = self._history_rows
        if len(ends) == 1 or ends[-1] - ends[-2] >= self._span:
            self._open_stretch()
        self._history[-1] += counts[:, ::3]
        ends[-1] = self.rows

    def _open_stretch(self) -> None:
        ends = self._history_rows
        if len(self._history) == _HISTORY:
            self._history = self._history[::2] + self._history[1::2]
            ends[:], self._span = ends[::2], 2 * max(self._span, ends[-1] // _HISTORY)
        self._history = np.concatenate([self._history, np.zeros((1, *self._history.shape[1:]))])
        ends.append(ends[-1])

    def _check(self, period: np.ndarray) -> list[Alert]:
        before, present = self._totals, self._totals[-1] + period
        evidence, change = change_evidence(before, present - before)
        # Real streams come in bursts. A change has to stand out from a signal's usual movement as well as from chance.
        evidence /= np.maximum(self._usual_movement() / _CALM, 1)
        window = evidence.argmax(axis=0)
        signals = np.arange(len(period))
        evidence, change, start = evidence[window, signals], change[window, signals], before[window, signals]
        newcomer = self._newcomer_matters(period)
        changed = [] if newcomer else self._blame(evidence, change)
        alerts = [self._alert(signal, change[signal], start[signal], present[signal]) for signal in changed]
        if alerts or newcomer:
            self._totals, self._checks = np.zeros_like(before[:1]), [0]
        else:
            self._advance(period, present)
        return alerts

    def _usual_movement(self) -> np.ndarray:
        """The mean evidence between neighbouring periods: 1 for independent rows."""
        return np.maximum(self._unrest[0] / self._unrest[1], 1)

    def _blame(self, evidence: np.ndarray, change: np.ndarray) -> list[int]:
        """The signals to report. One change moves many, so the strongest speaks for those that merely follow it."""
        k, bar = len(self.classes), 2 * np.log(len(evidence) * _CHECKS_PER_FALSE_ALERT)
        evidence = np.where(np.abs(change) > _SMALLEST_CHANGE, evidence, 0)
        leader = int(evidence.argmax())
        if evidence[leader] < bar:
            return []
        if leader < k:
            return [int(np.argmax(evidence[:k] * (change[:k] > 0)) if k == 2 else leader)]
        coverage, accuracy = evidence[k::2], evidence[k + 1 :: 2]
        follows = change[k + 1 :: 2] * change[leader] > 0 if (leader - k) % 2 else True
        needed = np.maximum(0.6 * bar, np.where(follows, _RIVAL * evidence[leader], 0))
        named = np.column_stack([coverage >= max(bar, 0.1 * evidence[leader]), accuracy >= needed]).ravel()
        return sorted((k + np.flatnonzero(named)).tolist(), key=lambda signal: -evidence[signal])

    def _alert(self, signal: int, change: float, start: np.ndarray, present: np.ndarray) -> Alert:
        before, after = (float(part[3] / max(part[0], 1)) for part in (start, present - start))
        return Alert(self.rows, *self._signal(signal), bool(change > 0), before, after)

    def _newcomer_matters(self, period: np.ndarray) -> bool:
        """A busy new source changes how far the others are backed, which is no drift of theirs."""
        k = len(self.classes)
        cast, is_new = period[k::2, 1], self._totals[-1, k::2, 0] == 0
        return bool(not is_new.all() and cast[is_new].sum() > 0.03 * cast.sum())

    def _advance(self, period: np.ndarray, present: np.ndarray) -> None:
        if len(self._totals) > 1:
            previous = self._totals[-1] - self._totals[-2]
            movement = np.minimum(change_evidence(previous, period)[0], 8 * self._usual_movement())
            comparable = np.minimum(previous[:, 0], period[:, 0]) > 0
            self._unrest = np.where(comparable, 0.98 * self._unrest + [movement, np.ones(len(period))], self._unrest)
        now = self._checks[-1] + 1
        # A check is kept for a time in proportion to the power of two that divides its number.
        kept = [now - check <= min(4 * (check & -check or 1), _LONGEST_WINDOW) for check in self._checks]
        self._totals = np.concatenate([self._totals[kept], present[None]])
        self._checks = [*np.compress(kept, self._checks).tolist(), now]
