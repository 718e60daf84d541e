"""Is the promise of ``--precision`` kept, from the command's input files to its output files?

    python -m benchmarks.accept DATA [--only NAME ...] [--draws 3] [--gold 300] [--precision 0.9]

Each draw gives ``label`` the votes and texts of up to 2,000 rows, and gold for a random few. ``predict`` then labels up
to 2,000 other rows with the saved classifier alone. A promise is broken if fewer of the accepted rows are right than it
said. That may happen in one draw of ten. A few hundred new rows can also fall short by chance, so "beyond noise" counts
the shortfalls that a binomial test confirms. "p >= P" is the plain cut at the same probability.
"""

import argparse
import io
import tempfile
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom

from benchmarks.datasets import Dataset, load
from weaklabel.cli import main as weaklabel

SETS = ["agnews", "youtube", "imdb", "trec", "sentiment_polarity", "cebab_llm"]
ROWS = 2_000


def command(*words: object) -> None:
    messages = io.StringIO()
    try:
        with redirect_stderr(messages):
            weaklabel([*map(str, words), "--quiet"])
    except SystemExit as ending:
        if ending.code:
            raise RuntimeError(messages.getvalue()) from None


def outcome(path: Path, truth: np.ndarray, precision: float) -> dict[str, float]:
    output = pd.read_parquet(path)
    path.unlink()
    right = output["weak_label"].astype(int).to_numpy() == truth
    inferred = output["gold"].isna().to_numpy() if "gold" in output else np.ones(len(output), bool)
    accepted, plain = output["accepted"].to_numpy(), output.filter(regex="^p_").max(axis=1).to_numpy() >= precision
    return {
        "accepted": accepted[inferred].mean(),
        "right": right[accepted].mean() if accepted[inferred].any() else np.nan,
        "broken": accepted.any() and right[accepted].mean() < precision,
        "beyond noise": binom.cdf(right[accepted].sum(), accepted.sum(), precision) < 0.05,
        "p >= P broken": plain.any() and right[plain].mean() < precision,
    }


def one_draw(dataset: Dataset, draw: int, gold_rows: int, precision: float, folder: Path) -> dict[str, dict]:
    table = dataset.table[dataset.gold >= 0].sample(frac=1, random_state=draw)
    size = min(ROWS, 2 * len(table) // 3)
    old, new = table[:size], table[size : size + ROWS]
    gold = old["gold"].astype("Int64").where(np.arange(size) < gold_rows)
    old.filter(regex="^(text$|lf_)").assign(gold=gold).to_parquet(folder / "old.parquet", index=False)
    new[["text"]].to_parquet(folder / "new.parquet", index=False)
    out, model, classes = folder / "out.parquet", folder / "model.wl", ",".join(map(str, dataset.classes))
    sources = "--votes", "lf_*", "--classes", classes, "--gold", "gold"
    command("label", folder / "old.parquet", *sources, "--precision", precision, "--model", model, "--out", out)
    labelled = outcome(out, old["gold"].to_numpy(), precision)
    command("predict", folder / "new.parquet", "--model", model, "--out", out)
    return {"label": labelled, "predict": outcome(out, new["gold"].to_numpy(), precision)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=SETS)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--gold", type=int, default=300)
    parser.add_argument("--precision", type=float, default=0.9)
    arguments = parser.parse_args()
    folders, lines = {meta.parent.name: meta.parent for meta in arguments.data.rglob("meta.json")}, []
    for name in arguments.only:
        dataset = load(folders[name])
        for draw in range(arguments.draws):
            with tempfile.TemporaryDirectory() as folder:
                found = one_draw(dataset, draw, arguments.gold, arguments.precision, Path(folder))
            lines += [{"command": verb, "set": name, **figures} for verb, figures in found.items()]
    results = pd.DataFrame(lines).set_index(["command", "set"]).astype(float) * 100
    print(results.groupby(["command", "set"]).mean().round(1).to_string(), end="\n\n")
    print(results.groupby("command").mean().round(1).to_string())


if __name__ == "__main__":
    main()
