"""What a cap on calls costs: ``python -m benchmarks.budget DATA``.

One recorded judge is replayed as the paid source, beside keyword rules or cheaper judges. The score is the accuracy of
the final labels, and the gain is from asking about no row to asking about all.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.datasets import load, score
from weaklabel.pipeline.budget import ask_in_rounds

# The paid judge, and the free ones; without those, the rules in benchmarks/rules.
SETS = {
    "cebab_llm": ("gpt-4o", []),
    "wider/sdg": ("openai-gpt-4o", ["osdg", "sdg-mapper"]),
    "wider/css_emotion": ("flan-ul2", []),
    "wider/css_stance": ("chatgpt", ["flan-t5-base", "flan-t5-large"]),
    "wider/css_misinfo": ("flan-ul2", ["flan-t5-base", "text-curie-001"]),
    "wider/css_politeness": ("flan-t5-xl", ["flan-t5-base", "text-davinci-001"]),
    "wider/css_ideology": ("text-davinci-002", ["flan-t5-base", "flan-t5-large"]),
}
SHARE, SEEDS = 0.2, 3


class Replay:
    def __init__(self, folder: Path, judge: str, others: list[str]) -> None:
        dataset, names = load(folder), json.loads((folder / "meta.json").read_text("utf-8"))["sources"]
        self.texts, self.gold, self.classes = dataset.table["text"].tolist(), dataset.gold, dataset.classes
        self.paid, self.free = dataset.votes[:, names.index(judge)], dataset.votes[:, [*map(names.index, others)]]
        if not others:
            rules = wl.load_rules(Path(__file__).parent / "rules" / f"{dataset.name}.toml")
            self.free = rules.apply(self.texts).to_array()

    def votes(self, asked: np.ndarray) -> wl.Votes:
        return wl.Votes.from_array(np.c_[self.free, np.where(asked, self.paid, -1)], self.classes)

    def labels(self, votes: wl.Votes, **options: int) -> np.ndarray:
        return wl.SocraticClassifier(**options).fit(self.texts, votes).label_proba_

    def accuracy(self, asked: np.ndarray) -> float:
        return score(self.labels(self.votes(asked)), self.gold, "accuracy")

    def chosen(self, calls: int, rng: np.random.Generator) -> np.ndarray:
        asked = np.zeros(len(self.texts), bool)

        def ask(order: np.ndarray, more: int) -> wl.Votes:
            asked[order[~asked[order]][:more]] = True
            return self.votes(asked)

        def labels(votes: wl.Votes) -> np.ndarray:
            return self.labels(votes, max_subsets=0)

        ask_in_rounds(self.votes(asked), lambda: calls - int(asked.sum()), labels, ask, rng)
        return asked


def measure(replay: Replay) -> dict[str, float]:
    rows, rngs = len(replay.texts), [np.random.default_rng(seed) for seed in range(SEEDS)]
    calls, none, every = int(SHARE * rows), replay.accuracy(np.zeros(rows, bool)), replay.accuracy(np.ones(rows, bool))
    random = float(np.mean([replay.accuracy(rng.permutation(rows) < calls) for rng in rngs]))
    chosen = float(np.mean([replay.accuracy(replay.chosen(calls, rng)) for rng in rngs]))
    scores = {"none": none, "random": random, "chosen": chosen, "all": every}
    return scores | {
        f"{name}, % of gain": 100 * (scores[name] - none) / (every - none) for name in ("random", "chosen")
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    results = pd.DataFrame({Path(name).name: measure(Replay(data / name, *SETS[name])) for name in SETS}).T
    results.loc["mean"] = results.mean()
    print(results.round(1).to_string())
