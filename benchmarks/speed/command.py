"""The command from start to exit: beside a script for the same job, on its first run, and as the job grows.

python -m benchmarks.speed.command [peer] [first] [growth]
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from benchmarks.speed.measure import Row, command_seconds, isolated, print_table, python_seconds

SHARED = Path(os.environ.get("WEAKLABEL_SHARED", Path(__file__).parents[3] / "shared"))  # the real data sets
EXAMPLES = Path(__file__).parents[2] / "examples"
TEXTS = 100_000
_WARM_UP_TEXTS = 35_000  # enough to compile the loops that only long tables use
_VOCABULARY, _WORDS_PER_TEXT, _RULES = 30_000, 15, 20
_BASE = {"texts": TEXTS, "rules": _RULES, "classes": 2}


def _names(classes: int) -> list[str]:
    return ["ham", "spam", *(f"class{number}" for number in range(2, classes))]


def write_texts(path: Path, rows: int, seed: int, classes: int = 2) -> None:
    """A CSV file of generated texts. ``id`` starts with the true class, which no fit sees.

    Words follow Zipf's law, and each leans towards one class, as a rule's keywords do.
    """
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    from weaklabel.tables.files import write_table

    rng, ranks = np.random.default_rng(seed), np.arange(_VOCABULARY)
    words, gold = pa.array([f"w{rank}" for rank in ranks]), rng.integers(classes, size=rows)
    lengths = 3 + rng.poisson(_WORDS_PER_TEXT - 3, rows)
    drawn = rng.choice(ranks, lengths.sum(), p=1 / (ranks + 3) / np.sum(1 / (ranks + 3)))
    # The commonest words say nothing. The others lean to each class in turn.
    leaning = (drawn >= 40) & (rng.random(len(drawn)) < 0.6)
    drawn = np.where(leaning, drawn - drawn % classes + np.repeat(gold, lengths), drawn)
    texts = pc.binary_join(pa.ListArray.from_arrays(np.r_[0, lengths.cumsum()], words.take(drawn)), " ")
    numbers = pa.array(range(rows)).cast("str")
    ids = pc.binary_join_element_wise(pa.array(_names(classes)).take(gold), str(seed), numbers, "-")
    write_table([pa.table({"id": ids, "text": texts})], path)


def write_rules(path: Path, rules: int = _RULES, classes: int = 2) -> None:
    names = _names(classes)
    tables = [f"classes = {names}"]
    for number in range(rules):
        words = [f"w{40 + number + rules * step}" for step in range(3)]
        test = f"keywords = {words}" if number % 5 else f"regex = '\\b({'|'.join(words)})\\b'"
        tables.append(f'[[rule]]\nname = "rule_{number}"\nlabel = "{names[(40 + number) % classes]}"\n{test}')
    path.write_text("\n\n".join(tables))


def accuracy(out: Path) -> float:
    """Of a CSV file, or a cluster's folder of them."""
    import pyarrow.compute as pc
    from pyarrow.dataset import dataset

    right = rows = 0
    for chunk in dataset(out, format="csv").to_batches(columns=["id", "weak_label"]):
        right += pc.sum(pc.equal(pc.list_element(pc.split_pattern(chunk["id"], "-"), 0), chunk["weak_label"])).as_py()
        rows += len(chunk)
    return right / rows


def run_command(*arguments: object) -> tuple[float, float]:
    """The seconds and peak MiB of one run."""
    return isolated(command_seconds, arguments)


def write_job(folder: Path, texts: int, rules: int, classes: int) -> list[object]:
    """The arguments of ``weaklabel label``, all but the last: the output."""
    data, toml = folder / f"{texts}.csv", folder / "rules.toml"
    write_rules(toml, rules, classes)
    write_texts(data, texts, seed=0, classes=classes)
    return ["label", data, "--rules", toml, "--out"]


def timed_label(arguments: list[object]) -> tuple[float, float]:
    """The seconds of a run, and the accuracy of its labels."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out.csv"
        return command_seconds([*arguments, out]), accuracy(out)


def write_real_texts(path: Path, count: int) -> None:
    """Distinct texts of under 300 characters, from the airline tweets and the real data sets."""
    import pandas as pd
    from pyarrow.parquet import read_schema

    files = [SHARED / "corpora/airline/data.parquet", *sorted(SHARED.glob("data/*/data.parquet"))]
    tables = [pd.read_parquet(file, columns=["text"]) for file in files if "text" in read_schema(file).names]
    texts = pd.concat(tables).dropna().drop_duplicates()
    texts[texts["text"].str.len() < 300].sample(count, random_state=0).to_csv(path, index=False)


def peer_rows() -> Iterator[Row]:
    """Beside the same job as a user of Snorkel and scikit-learn would script it."""
    peer, rules = SHARED / "peer_job.py", SHARED / "corpora/airline/rules.toml"
    if not peer.exists():
        return
    with tempfile.TemporaryDirectory() as name:
        data, times = Path(name, "texts.csv"), []
        write_real_texts(data, TEXTS)
        for turn in range(3):  # the first also compiles
            times.append(run_command("label", data, "--rules", rules, "--out", Path(name, f"{turn}.csv")))
        peer_seconds = python_seconds([peer, data, rules, Path(name, "peer.csv")])
    work = f"`weaklabel label` on {TEXTS:,} real texts"
    yield Row(work, "8x", *min(times), "Snorkel and scikit-learn", peer_seconds)


def first_run_rows() -> Iterator[Row]:
    """The README's example, before and after any loop is compiled."""
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, NUMBA_CACHE_DIR=name):
        arguments = "label", EXAMPLES / "comments.csv", "--rules", EXAMPLES / "rules.toml", "--out", Path(name, "o.csv")
        first, second = run_command(*arguments), run_command(*arguments)
    note = f"{first[0] / second[0]:.1f} times the second run, which takes {second[0]:.1f} s"
    yield Row("The first `weaklabel label` after installing", "at most twice the second", *first, note=note)
    yield Row("`weaklabel --help`", "under 0.5 s", *min(run_command("--help") for _ in range(3)), note="best of 3")


def growth_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        isolated(timed_label, write_job(folder, **_BASE | {"texts": _WARM_UP_TEXTS}))
        (base, right), peak = isolated(timed_label, write_job(folder, **_BASE))
        note = f"{_RULES} rules; {right:.1%} right"
        yield Row(f"`weaklabel label` on {TEXTS:,} generated texts", "", base, peak, note=note)
        for what, count in _BASE.items():
            (seconds, right), peak = isolated(timed_label, write_job(folder, **_BASE | {what: 10 * count}))
            note = f"{seconds / base:.1f} times as long; {right:.1%} right"
            yield Row(f"Ten times the {what}", "at most 10 times as long", seconds, peak, note=note)


PARTS = {"peer": peer_rows, "first": first_run_rows, "growth": growth_rows}


def rows(*parts: str) -> Iterator[Row]:
    for part in parts or PARTS:
        yield from PARTS[part]()


if __name__ == "__main__":
    print_table(rows(*sys.argv[1:]))
