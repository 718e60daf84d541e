"""The command from start to exit, beside release 0.1, and how its cost grows.

python -m benchmarks.speed.command
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.measure import Row, isolated, print_table
from benchmarks.speed.release import command_seconds, compare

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
    """Of a CSV file, or a cluster's folder of them. It also runs under release 0.1, so it uses none of our readers."""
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


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        today, old = compare(timed_label, write_job(folder, **_BASE))
        ((base, right), peak), ((old_seconds, old_right), old_peak) = today, old
        note = f"{_RULES} rules; {right:.1%} right; 0.1 has {old_right:.1%} in {old_peak:,.0f} MiB"
        yield Row(f"`weaklabel label` on {TEXTS:,} texts", "3x", base, peak, "0.1", old_seconds, note)
        for what, count in _BASE.items():
            sizes = _BASE | {what: 10 * count}
            isolated(timed_label, write_job(folder, **sizes | {"texts": _WARM_UP_TEXTS}))
            (seconds, right), peak = isolated(timed_label, write_job(folder, **sizes))
            note = f"{seconds / base:.1f} times as long; {right:.1%} right"
            yield Row(f"Ten times the {what}", "at most 10 times as long", seconds, peak, note=note)
    yield Row("`weaklabel --help`", "under 0.5 s", *min(run_command("--help") for _ in range(3)), note="best of 3")


if __name__ == "__main__":
    print_table(rows())
