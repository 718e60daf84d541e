"""What following the advice is worth: ``python -m benchmarks.advice DATA``.

Suggestions are accepted unread, and chosen rows get their gold from the data. Each fit is scored on the test split.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.datasets import Dataset, score, suite

MOST_ROWS, GOLD_ROWS = 5_000, 100
COLUMNS = ["Before", "Exceptions", "New rules", "Both", "Random gold", "Chosen gold"]


class Trial:
    def __init__(self, dataset: Dataset, split: str) -> None:
        self.dataset, self.scored = dataset, dataset.rows(split)
        train = np.flatnonzero(dataset.rows("train") & (dataset.gold >= 0))
        rows = np.sort(np.random.default_rng(0).permutation(train)[:MOST_ROWS])
        self.table = dataset.table.iloc[rows][["text"]].reset_index(drop=True)
        self.votes = pd.DataFrame(dataset.votes[rows]).add_prefix("lf_")
        self.gold = dataset.gold[rows]
        classifier = self.fit(self.votes)
        self.before, self.analysis = self.score(classifier), wl.Analysis(classifier, self.table, votes=self.votes)

    def fit(self, votes: pd.DataFrame, y: np.ndarray | None = None) -> wl.SocraticClassifier:
        return wl.SocraticClassifier(self.dataset.classes, metric=self.dataset.metric).fit(self.table, votes, y)

    def score(self, classifier: wl.SocraticClassifier) -> float:
        proba = classifier.predict_proba(self.dataset.table.loc[self.scored, ["text"]])
        return score(proba, self.dataset.gold[self.scored], self.dataset.metric)

    def holds(self, condition: dict) -> np.ndarray:
        return wl.SourceSet([wl.Rule("test", 0, **condition)], self.dataset.classes).apply(self.table).has_votes

    def accepting(self, suggestions: pd.DataFrame) -> float:
        votes = self.votes.copy()
        for each in suggestions.itertuples():
            holds = self.holds(each.condition)
            is_new = each.kind == "rule"
            votes[each.source] = np.where(holds, each.label, -1) if is_new else np.where(holds, -1, votes[each.source])
        return self.score(self.fit(votes)) if len(suggestions) else self.before

    def labelling(self, rows: np.ndarray) -> float:
        return self.score(self.fit(self.votes, np.where(np.isin(range(len(self.gold)), rows), self.gold, -1)))

    def is_sound(self, suggestion: tuple) -> bool:
        """Whether gold agrees: most votes that an exception removes are wrong, or most that a rule adds are right."""
        holds = self.holds(suggestion.condition)
        if suggestion.kind == "rule":
            return np.mean(self.gold[holds & (self.votes < 0).all(axis=1)] == suggestion.label) > 0.5
        votes = self.votes[suggestion.source].to_numpy()
        return np.mean((votes != self.gold)[holds & (votes >= 0)]) > 0.5


def measure(trial: Trial, seeds: int) -> tuple[list[float], list[str]]:
    suggestions = trial.analysis.suggestions()
    edits, rules = (suggestions[suggestions["kind"] == kind] for kind in ("unless", "rule"))
    scores = [trial.before, trial.accepting(edits), trial.accepting(rules)]
    scores.append(trial.accepting(suggestions) if len(edits) and len(rules) else scores[1 if len(edits) else 2])
    random = (np.random.default_rng(seed).choice(len(trial.gold), GOLD_ROWS, replace=False) for seed in range(seeds))
    chosen = (trial.analysis.rows_to_label(GOLD_ROWS, random_state=seed).index for seed in range(seeds))
    scores += [np.mean([trial.labelling(rows) for rows in draws]) for draws in (random, chosen)]
    return scores, [f"{sum(map(trial.is_sound, kind.itertuples()))} of {len(kind)}" for kind in (edits, rules)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--only", nargs="+", default=(), metavar="NAME")
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--seeds", type=int, default=4, help="draws of gold rows")
    options = parser.parse_args()
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    headings, lines = ["Data set", "Metric", *COLUMNS, "Sound exceptions", "Sound rules"], []
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for dataset in suite(options.data, "end-to-end", options.only):
        if "text" in dataset.table and "panels" not in dataset.suites:
            scores, sound = measure(Trial(dataset, options.split), options.seeds)
            lines.append(scores)
            cells = [dataset.name, dataset.metric, *(f"{value:.1f}" for value in scores), *sound]
            print(f"| {' | '.join(cells)} |", flush=True)
    print(f"| Mean | | {' | '.join(f'{value:.1f}' for value in np.mean(lines, axis=0))} | | |")
    print(f"\n{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
