"""Detection delay, attribution and false alarms of the drift alerts, on planted streams.

python -m benchmarks.drift [--seeds 20]
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np

from weaklabel.label_models.drift import Alert, DriftMonitor
from weaklabel.votes.container import Votes

BATCH, CHANGE_AT, END = 200, 10_000, 20_000
QUIET_ROWS = 100_000


@dataclass(frozen=True)
class World:
    """Independent sources: ``tables[source, class]`` holds P(vote 0), P(vote 1), and the rest abstains."""

    tables: np.ndarray
    share: float = 0.35  # of class 1

    def sample(self, rng: np.random.Generator, rows: int) -> np.ndarray:
        bounds = self.tables[:, (rng.random(rows) < self.share).astype(int)].cumsum(axis=2)
        return np.array([0, 1, -1])[(rng.random((*bounds.shape[:2], 1)) > bounds).sum(axis=2)].T

    def with_source(self, source: int, table: np.ndarray) -> "World":
        return replace(self, tables=np.array([table if j == source else old for j, old in enumerate(self.tables)]))


def judge(accuracy: float, coverage: float = 0.8) -> np.ndarray:
    return coverage * np.array([[accuracy, 1 - accuracy], [1 - accuracy, accuracy]])


def rule(label: int, hit: float, false_alarm: float) -> np.ndarray:
    return np.outer(np.where(np.arange(2) == label, hit, false_alarm), np.eye(2)[label])


SEVEN = World(np.array([judge(a) for a in (0.93, 0.85, 0.75, 0.7, 0.65, 0.55, 0.52)]))
THREE = World(np.array([judge(a) for a in (0.9, 0.75, 0.75)]))
RULES = World(np.array([rule(j % 2, 0.3, 0.03) for j in range(10)]))
SWAPPED = replace(SEVEN, tables=SEVEN.tables[::-1])

# Before, after, and the names that an alert may rightly give.
CHANGES = {
    "7 sources: the best falls from 93% to 55%": (SEVEN, SEVEN.with_source(0, judge(0.55)), {"source_0"}),
    "7 sources: one falls from 85% to 75%": (SEVEN, SEVEN.with_source(1, judge(0.75)), {"source_1"}),
    "7 sources: one rises from 55% to 85%": (SEVEN, SEVEN.with_source(5, judge(0.85)), {"source_5"}),
    "7 sources: best and worst trade places": (SEVEN, SWAPPED, {f"source_{j}" for j in (0, 1, 2, 4, 5, 6)}),
    "7 sources: one's coverage falls from 80% to 60%": (SEVEN, SEVEN.with_source(2, judge(0.75, 0.6)), {"source_2"}),
    "7 sources: the class balance moves from 35% to 55%": (SEVEN, replace(SEVEN, share=0.55), {"0", "1"}),
    "3 sources: the best falls from 90% to 55%": (THREE, THREE.with_source(0, judge(0.55)), {"source_0"}),
    "10 rules: one fires at random, as often as before": (RULES, RULES.with_source(0, rule(0, 0.2, 0.2)), {"source_0"}),
    "10 rules: one stops firing": (RULES, RULES.with_source(1, rule(1, 0, 0)), {"source_1"}),
    "10 rules: the class balance moves from 35% to 55%": (RULES, replace(RULES, share=0.55), {"0", "1"}),
}


def alerts_on(votes: np.ndarray, batch: int = BATCH) -> list[Alert]:
    """Alerts depend on the votes alone, so flat probabilities stand in for a model's."""
    monitor, alerts = DriftMonitor((0, 1)), []
    for start in range(0, len(votes), batch):
        part = Votes.from_array(votes[start : start + batch], [0, 1])
        alerts += monitor.update(part, np.full((len(part), 2), 0.5))
    return alerts


def changed_stream(before: World, after: World, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return np.vstack([before.sample(rng, CHANGE_AT), after.sample(rng, END - CHANGE_AT)])


def main(seeds: int) -> None:
    print("| Change | Named | Median delay, rows | Longest | Runs that also blame another |\n|---|---|---|---|---|")
    for name, (before, after, culprits) in CHANGES.items():
        runs = [[a for a in alerts_on(changed_stream(before, after, s)) if a.row > CHANGE_AT] for s in range(seeds)]
        rows = [[alert.row for alert in run if alert.name in culprits] for run in runs]
        delays = [found[0] - CHANGE_AT for found in rows if found] or [np.nan]
        wrong = sum(any(alert.name not in culprits for alert in run) for run in runs)
        print(f"| {name} | {sum(map(bool, rows))}/{seeds} | {np.median(delays):,.0f} | {max(delays):,} | {wrong} |")
    print("\n| Steady stream | Rows | False alerts |\n|---|---|---|")
    for name, world in {"7 sources": SEVEN, "3 sources": THREE, "10 rules": RULES}.items():
        false = sum(len(alerts_on(world.sample(np.random.default_rng(s), QUIET_ROWS))) for s in range(seeds))
        print(f"| {name} | {seeds * QUIET_ROWS:,} | {false} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    main(parser.parse_args().seeds)
