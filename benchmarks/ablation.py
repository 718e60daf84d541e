"""What each mechanism of the label model is worth, and its score on families of data sets that chose nothing.

python -m benchmarks.ablation DATA [SET ...]

Every figure is a lead over majority vote, in points.
"""

import argparse
import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.datasets import Dataset, score, suite
from benchmarks.labels import markdown, scored_gold
from weaklabel.label_models.dependencies.pairs import measure_pairs
from weaklabel.label_models.estimation import Constants, Problem, estimate
from weaklabel.label_models.statistics import Block, grouped, in_memory
from weaklabel.votes.sums import VoteSums

# A constant's value without its mechanism, then the values to choose from. The two dampings change no label.
MECHANISMS = {
    "prior_votes": (1e-3, [3, 10, 30]),
    "shared_errors": (0, [0.5, 1]),
    "steps": (1, [2, 3, 5]),
    "shrinkage": (0, [0.25, 0.5, 0.75]),
    "covotes": (1e-9, [1, 2, 4]),
    "unipolar_share": (0, [0.25, 0.5, 1]),
    "broad_discount": (0, [1]),
    "balance_share": (0, [0.5, 0.75, 1]),
    "rows_per_parameter": (1e-9, [30, 100, 300]),
    "tolerance": (0, [0.002, 0.004, 0.008]),
    "edge_cost": (0, [1, 3, 10]),
}
SAFE = -5
DRAWS = 40


@dataclass
class Trial:
    dataset: Dataset
    votes: wl.Votes
    gold: np.ndarray
    problem: Problem
    majority: float

    @classmethod
    def of(cls, dataset: Dataset) -> "Trial":
        votes, gold = wl.Votes.from_array(dataset.votes, dataset.classes), scored_gold(dataset)
        data, scored = in_memory(grouped(Block(votes))), votes[gold >= 0]
        majority = score(wl.MajorityVote().fit(votes).predict_proba(scored), gold[gold >= 0], dataset.metric)
        return cls(dataset, scored, gold[gold >= 0], Problem(data, measure_pairs(data, None)), majority)

    def lead(self, constants: Constants) -> float:
        weights = estimate(replace(self.problem, constants=constants)).weights
        return (
            score(weights.proba(VoteSums(self.votes, weights.overlap)), self.gold, self.dataset.metric) - self.majority
        )


def family(name: str) -> str:
    """Sets that share their texts, sources or makers are left out together."""
    if related := re.search(r"^(css_|api_|llmbar|sms|spouse|cdr)|_types$", name):
        return related[0]
    return "aa2" if name in ("cardio", "obs", "domain") else name


def held_out(leads: pd.DataFrame, suites: pd.Series) -> pd.Series:
    """Each set's lead under the column that the other families choose: the best on average among the safe ones."""
    families, chosen = leads.index.map(family), pd.Series(np.nan, leads.index)
    for left_out in families.unique():
        others = leads[families != left_out]
        merit = others.groupby(suites).mean().mean() + 100 * np.minimum(others.min() - SAFE, 0)
        chosen[families == left_out] = leads.loc[families == left_out, merit.fillna(0).idxmax()]
    return chosen


def summary(leads: pd.Series, suites: pd.Series) -> pd.Series:
    return pd.concat([leads.groupby(suites, sort=False).mean(), pd.Series({"worst set": leads.min()})])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    found = [(name, dataset) for name in ("rules", "panels") for dataset in suite(options.data, name, options.sets)]
    suites = pd.Series({dataset.name: name for name, dataset in found})
    cases, known = [Trial.of(dataset) for _, dataset in found], {}

    def leads(**changed: float) -> pd.Series:
        constants = Constants(**changed)
        if constants not in known:
            known[constants] = pd.Series([case.lead(constants) for case in cases], suites.index)
        return known[constants]

    table = {}
    for name, (without, values) in MECHANISMS.items():
        chosen = held_out(pd.DataFrame({value: leads(**{name: value}) for value in values}), suites)
        parts = {"without": summary(leads(**{name: without}), suites), "with": summary(chosen, suites)}
        table[name] = pd.concat({f"{side}: ": part for side, part in parts.items()}).pipe(_flat)
    print(
        "## Each mechanism, with its value chosen on the other families\n", markdown(pd.DataFrame(table).T, 2), sep="\n"
    )

    rng = np.random.default_rng(0)
    draws = [{name: rng.choice(values).item() for name, (_, values) in MECHANISMS.items()} for _ in range(DRAWS)]
    chosen = held_out(pd.concat([leads(**draw) for draw in draws], axis=1, ignore_index=True), suites)
    rows = {f"the defaults (worst: {leads().idxmin()})": leads(), f"left out (worst: {chosen.idxmin()})": chosen}
    print(f"## Leave one family out: all constants chosen among {DRAWS} random settings\n")
    print(markdown(pd.DataFrame({name: summary(lead, suites) for name, lead in rows.items()}).T, 2))


def _flat(series: pd.Series) -> pd.Series:
    return series.set_axis(["".join(names) for names in series.index])


if __name__ == "__main__":
    main()
