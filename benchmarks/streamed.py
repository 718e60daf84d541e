"""One pass in shuffled batches of 200 against the batch fit, on every data set with 5,000 rows or more.

python -m benchmarks.streamed DATA [SET ...]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

import weaklabel as wl
from benchmarks.datasets import Dataset, score, suite

FEWEST_ROWS, BATCH = 5_000, 200


def scores(dataset: Dataset) -> list[float]:
    """The batch fit's score, then that of the final streamed model at the default alpha and without forgetting."""
    votes = wl.Votes.from_array(dataset.votes, dataset.classes)
    order = np.random.default_rng(0).permutation(len(votes))
    streams = [wl.IncrementalLabelModel(dataset.classes), wl.IncrementalLabelModel(dataset.classes, alpha=0)]
    for start in range(0, len(order), BATCH):
        for model in streams:
            model.partial_fit(votes[order[start : start + BATCH]])
    gold = np.where(votes.has_votes, dataset.gold, -1)
    models = [wl.LabelModel(dataset.classes).fit(votes), *streams]
    return [score(model.predict_proba(votes), gold, dataset.metric) for model in models]


def main(data: Path, only: list[str]) -> None:
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    print("| Data set | Suite | Batch fit | Streamed | Streamed, `alpha=0` |\n|---|---|---|---|---|")
    table = []
    for name in ("rules", "panels"):
        for dataset in suite(data, name, only):
            if len(dataset.table) >= FEWEST_ROWS:
                table.append(scores(dataset))
                print(f"| {dataset.name} | {name} | {' | '.join(f'{s:.1f}' for s in table[-1])} |", flush=True)
    print(f"| **Mean** | | {' | '.join(f'**{mean:.1f}**' for mean in np.mean(table, axis=0))} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    arguments = parser.parse_args()
    main(arguments.data, arguments.sets)
