"""The command from start to exit, beside release 0.1, and how its cost grows.

python -m benchmarks.speed.command
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from benchmarks.speed.measure import Row, isolated, print_table
from benchmarks.speed.release import command_seconds, release

Version = Callable[[], AbstractContextManager[None]]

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

    from weaklabel.io.tables.files import write_table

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
    import pyarrow.compute as pc

    from weaklabel.io.tables.files import read_chunks
    from weaklabel.io.tables.paths import find_files

    right = rows = 0
    for chunk in (chunk for file in find_files([out]) for chunk in read_chunks(file)):
        right += pc.sum(pc.equal(pc.list_element(pc.split_pattern(chunk["id"], "-"), 0), chunk["weak_label"])).as_py()
        rows += len(chunk)
    return right / rows


def run_command(*arguments: object) -> tuple[float, float]:
    """The seconds and peak MiB of one run."""
    return isolated(command_seconds, arguments)


def timed_label(texts: int, rules: int, classes: int, version: Version = nullcontext) -> tuple[float, float, float]:
    """The seconds and peak MiB of ``weaklabel label``, and the accuracy of its labels."""
    with tempfile.TemporaryDirectory() as name:
        data, toml, out = (Path(name) / file for file in ("texts.csv", "rules.toml", "out.csv"))
        write_rules(toml, rules, classes)
        for count in (_WARM_UP_TEXTS, texts):
            write_texts(data, count, seed=0, classes=classes)
            with version():
                seconds, peak = run_command("label", data, "--rules", toml, "--out", out)
        return seconds, peak, accuracy(out)


def rows() -> Iterator[Row]:
    base, peak, right = timed_label(**_BASE)
    old_seconds, old_peak, old_right = timed_label(**_BASE, version=release)
    note = f"{_RULES} rules; {right:.1%} right; 0.1 has {old_right:.1%} in {old_peak:,.0f} MiB"
    yield Row(f"`weaklabel label` on {TEXTS:,} texts", "3x", base, peak, "0.1", old_seconds, note)
    for name, count in _BASE.items():
        seconds, peak, right = timed_label(**_BASE | {name: 10 * count})
        note = f"{seconds / base:.1f} times as long; {right:.1%} right"
        yield Row(f"Ten times the {name}", "at most 10 times as long", seconds, peak, note=note)
    yield Row("`weaklabel --help`", "under 0.5 s", *min(run_command("--help") for _ in range(3)), note="best of 3")


if __name__ == "__main__":
    print_table(rows())
