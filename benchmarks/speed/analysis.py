"""The analysis beside ``label`` on the same rows: ``python -m benchmarks.speed.analysis``."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.speed.measure import Row, command_seconds, isolated, print_table

EXAMPLES = Path(__file__).parents[2] / "examples"
RULES = {"comments": "rules.toml", "tickets": "tickets.toml", "news": "news.toml"}
SIZES = {"comments": (1_000, 100_000), "tickets": (30_000,), "news": (10_000,)}
LONG_TEXT = 1_400_000  # characters


def _repeated(name: str, rows: int) -> pd.DataFrame:
    """An example's rows, each made distinct. Only the first copy keeps its gold."""
    table = pd.read_csv(EXAMPLES / f"{name}.csv", dtype=str)
    copies = table.iloc[[row % len(table) for row in range(rows)]].reset_index(drop=True)
    texts = copies["text"] + " n" + copies.index.astype(str)
    return pd.DataFrame({"text": texts, "gold": copies["gold"].where(copies.index < len(table))})


def _beside_label(name: str, table: pd.DataFrame, commands: dict[str, list[object]], folder: Path) -> Iterator[Row]:
    data, model, gold = folder / "data.csv", folder / f"{name}.wl", ["--gold", "gold"] if "gold" in table else []
    table.to_csv(data, index=False)
    rules = ["--rules", EXAMPLES / RULES[name]]
    label = command_seconds(["label", data, *rules, *gold, "--out", folder / f"{name}.jsonl", "--model", model])
    for work, (command, *options) in commands.items():
        seconds, peak = isolated(command_seconds, [command, data, "--model", model, *options])
        yield Row(work, "No longer than `label`" if command == "explain" else "", seconds, peak, "`label`", label)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, sizes in SIZES.items():
            for size in sizes:
                analyze = ["analyze", "--gold", "gold"]
                commands = {
                    f"`analyze`: {size:,} {name}": analyze,
                    "The same with `--report`": [*analyze, "--report", folder / "report.html"],
                }
                yield from _beside_label(name, _repeated(name, size), commands, folder)
        text = " ".join(_repeated("news", LONG_TEXT // 50)["text"])[:LONG_TEXT]
        commands = {"Tagging `explain`: one text of 1.4 MB": ["explain", "--row", 0]}
        yield from _beside_label("news", pd.DataFrame({"text": [text]}), commands, folder)


if __name__ == "__main__":
    print_table(rows())
