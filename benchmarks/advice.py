"""What following the advice is worth: ``python -m benchmarks.advice DATA...``.

Suggestions are accepted unread, and rows to label get their gold from the data. Scores are on rows that no fit saw.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.datasets import Dataset, score, suite
from weaklabel.analysis.subsets import findings

MOST_ROWS, MOST_SCORED, GOLD_ROWS = 4_000, 3_000, 100


class Trial:
    """One data set's training rows, the classifier fitted on them with ``gold_rows`` of gold, and its analysis."""

    def __init__(self, dataset: Dataset, gold_rows: int) -> None:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(dataset.gold >= 0))
        train, scored = np.split(rows, [min(MOST_ROWS, len(rows) * 3 // 4)])
        self.dataset, self.scored, self.gold = dataset, scored[:MOST_SCORED], dataset.gold[train]
        self.table = dataset.table.iloc[train][["text"]].reset_index(drop=True)
        self.votes = pd.DataFrame(dataset.votes[train]).add_prefix("lf_")
        self.y = self.gold_of(np.arange(gold_rows))
        classifier = self.fit(self.votes, self.y)
        self.before, self.proba = self.score(classifier), classifier.label_proba_
        self.analysis = wl.Analysis(classifier, self.table, votes=self.votes, y=self.y)

    def gold_of(self, rows: np.ndarray) -> np.ndarray:
        return np.where(np.isin(range(len(self.gold)), rows), self.gold, -1)

    def fit(self, votes: pd.DataFrame, y: np.ndarray) -> wl.SocraticClassifier:
        return wl.SocraticClassifier(self.dataset.classes, metric=self.dataset.metric).fit(self.table, votes, y)

    def score(self, classifier: wl.SocraticClassifier) -> float:
        proba = classifier.predict_proba(self.dataset.table.iloc[self.scored][["text"]])
        return score(proba, self.dataset.gold[self.scored], self.dataset.metric)

    def holds(self, condition: dict) -> np.ndarray:
        return wl.SourceSet([wl.Rule("test", 0, **condition)], self.dataset.classes).apply(self.table).has_votes

    def gain(self, suggestions: pd.DataFrame) -> float:
        votes = self.votes.copy()
        for each in suggestions.itertuples():
            holds = self.holds(each.condition)
            is_new = each.kind == "rule"
            votes[each.source] = np.where(holds, each.label, -1) if is_new else np.where(holds, -1, votes[each.source])
        return self.score(self.fit(votes, self.y)) - self.before if len(suggestions) else 0.0

    def is_sound(self, suggestion: tuple) -> bool:
        """Whether gold agrees: most votes that an exception removes are wrong, or most that a rule adds are right."""
        holds = self.holds(suggestion.condition)
        if suggestion.kind == "rule":
            return np.mean(self.gold[holds & (self.votes < 0).all(axis=1)] == suggestion.label) > 0.5
        votes = self.votes[suggestion.source].to_numpy()
        return np.mean((votes != self.gold)[holds & (votes >= 0)]) > 0.5


def suggested(trial: Trial) -> dict[str, float]:
    suggestions = trial.analysis.suggestions()
    line = {"Before": trial.before, "Gain": trial.gain(suggestions)}
    for kind, name in (("unless", "exceptions"), ("rule", "rules")):
        own = suggestions[suggestions["kind"] == kind]
        line |= {name.title(): len(own), f"Sound {name}": sum(map(trial.is_sound, own.itertuples()))}
    return line | described(trial)


def described(trial: Trial) -> dict[str, float]:
    """Whether gold bears out what is said of a source in a subset: the direction, and any figure."""
    data, shown, sound, errors = trial.analysis._data, 0, 0, []
    for finding in (each for each in findings(data) if each.is_shown):
        votes = trial.votes.iloc[:, finding.source].to_numpy()
        inside, outside = (
            np.mean((votes == trial.gold)[mask & (votes >= 0)]) for mask in (finding.region.mask, ~finding.region.mask)
        )
        shown, sound = shown + 1, sound + (finding.is_fall == (inside < outside))
        if "%" in finding.text:
            errors.append(100 * abs(finding.inside - inside))
    return {"Subsets": shown, "Sound subsets": sound, "Error inside": np.mean(errors) if errors else np.nan}


def labelled(trial: Trial, draws: int) -> dict[str, float]:
    """The gain from gold on the rows that the analysis lists, and on rows drawn by the square of the labels' doubt."""
    doubt = 1 - np.diff(np.sort(trial.proba)[:, -2:])[:, 0] + 1e-9
    waits = (np.random.default_rng(seed).exponential(size=len(doubt)) / doubt**2 for seed in range(draws))
    doubtful = (np.argsort(wait)[:GOLD_ROWS] for wait in waits)
    listed = (trial.analysis.rows_to_label(GOLD_ROWS, random_state=seed).index for seed in range(draws))
    return {
        name: np.mean([trial.score(trial.fit(trial.votes, trial.gold_of(rows))) for rows in each]) - trial.before
        for name, each in (("Random gold", listed), ("Doubtful gold", doubtful))
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA")
    parser.add_argument("--only", nargs="+", default=(), metavar="NAME")
    parser.add_argument("--gold", type=int, default=0, help="gold rows that the fits and the advice have")
    parser.add_argument("--draws", type=int, default=0, help="draws of rows to label")
    options, lines = parser.parse_args(), {}
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    sets = {
        each.name: each
        for data in options.data
        for kind in ("rules", "end-to-end")
        for each in suite(data, kind, options.only)
    }
    for name, dataset in sorted(sets.items()):
        if "text" in dataset.table and "panels" not in dataset.suites:
            trial = Trial(dataset, options.gold)
            lines[name] = suggested(trial) | (labelled(trial, options.draws) if options.draws else {})
            print(name, {key: round(float(value), 1) for key, value in lines[name].items()}, flush=True)
    table = pd.DataFrame(lines).T
    print(pd.concat([table, table.agg(["mean", "sum"])]).round(1).to_string())
    print(f"\n{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
