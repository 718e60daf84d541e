"""A stream's alerts, measured afresh on its history, so that each figure is for rows that can be named.

An alert's own figures are for the few rows that raised it, which overstates a change, and say nothing of later rows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from weaklabel.label_models.drift import Alert

_LATEST_ROWS, _LATEST_SHARE = 1_000, 0.05
_BACK_WITHIN, _BACK_SHARE = 0.05, 1 / 3  # of where it began: in absolute terms, and as a share of how far it went


class Level(NamedTuple):
    """The mean over the rows ``first`` to ``last``, counted from 1. It is NaN if they hold no observation."""

    value: float
    first: int
    last: int

    @property
    def rows(self) -> str:
        return f"rows {self.first:,} to {self.last:,}"

    def __str__(self) -> str:
        return f"{self.value:.1%} on {self.rows}"


class Change(NamedTuple):
    alert: Alert
    before: Level
    after: Level  # up to the next change


class Course(NamedTuple):
    """The changes in one source's accuracy or coverage, or in one class's share, oldest first."""

    changes: list[Change]
    latest: Level

    @property
    def is_back(self) -> bool:
        """Whether it has returned to where it began."""
        start = self.changes[0].before.value
        furthest = np.nanmax([0, *(abs(change.after.value - start) for change in self.changes)])
        return bool(abs(self.latest.value - start) < min(_BACK_WITHIN, _BACK_SHARE * furthest))


class History:
    """``tables`` has, for each kind, a column per name and a line per stretch of rows."""

    def __init__(self, history: pd.DataFrame) -> None:
        by_kind = history.groupby("kind")
        self.tables = {kind: lines.pivot(index="row", columns="name", values="value") for kind, lines in by_kind}
        self._ends = np.append(0, np.unique(history["row"]))
        back = max(_LATEST_ROWS, _LATEST_SHARE * self._ends[-1])
        self._latest = max(int(np.searchsorted(self._ends, self._ends[-1] - back, "right")) - 1, 0)

    def latest(self, kind: str, name: str) -> Level:
        return self._level(kind, name, self._latest, len(self._ends) - 1)

    def courses(self, alerts: Sequence[Alert]) -> Iterator[Course]:
        """``alerts`` come oldest first."""
        for kind, name in dict.fromkeys((alert.kind, alert.name) for alert in alerts):
            own, cuts = [alert for alert in alerts if (alert.kind, alert.name) == (kind, name)], [0]
            for alert in own:
                cuts.append(self._start(alert, cuts[-1]))
            stop = len(self._ends) - 1
            levels = [self._level(kind, name, *pair) for pair in zip(cuts, [*cuts[1:], stop], strict=True)]
            changes = list(map(Change, own, levels, levels[1:]))
            yield Course(changes, self._level(kind, name, max(self._latest, cuts[-1]), stop))

    def _start(self, alert: Alert, since: int) -> int:
        """The stretch with which the change began: the split up to the alert that best parts two levels."""
        stop = int(np.searchsorted(self._ends, alert.row))
        weights, sums = (np.cumsum(part[since:stop]) for part in self._observed(alert.kind, alert.name))
        if len(weights) < 2:
            return max(stop - 1, since)
        before, after = weights[:-1], weights[-1] - weights[:-1]
        rise = (sums[-1] * before - sums[:-1] * weights[-1]) / np.sqrt(np.maximum(before * after, 1))
        return since + 1 + int(np.argmax(rise if alert.rose else -rise))

    def _level(self, kind: str, name: str, start: int, stop: int) -> Level:
        weight, total = (part[start:stop].sum() for part in self._observed(kind, name))
        return Level(total / weight if weight else np.nan, int(self._ends[start]) + 1, int(self._ends[stop]))

    def _observed(self, kind: str, name: str) -> tuple[np.ndarray, np.ndarray]:
        """For each stretch, the rows or votes behind its value, and the value times that."""
        weights = np.diff(self._ends).astype(float)
        if name not in self.tables.get(kind, ()):  # a source that left long ago
            return 0 * weights, 0 * weights
        values = self.tables[kind][name].to_numpy()
        if kind == "accuracy":
            weights *= self.tables["coverage"][name].fillna(0).to_numpy()
        return weights * ~np.isnan(values), np.nan_to_num(weights * values)
