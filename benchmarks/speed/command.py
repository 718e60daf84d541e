"""The command from start to exit, beside release 0.1: ``python -m benchmarks.speed.command``."""

import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from benchmarks.speed.measure import Row, isolated, print_table
from benchmarks.speed.release import command_seconds, release

TEXTS = 100_000
_WARM_UP_TEXTS = 35_000  # enough to compile the loops that only long tables use
_VOCABULARY, _WORDS_PER_TEXT, _RULES = 30_000, 15, 20


def write_texts(path: Path, rows: int, seed: int) -> None:
    """A CSV file of generated texts. The first character of ``id`` is the true class, which no fit sees.

    Words follow Zipf's law, and each leans towards one class, as a rule's keywords do.
    """
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    from weaklabel.io.tables.files import write_table

    rng, ranks = np.random.default_rng(seed), np.arange(_VOCABULARY)
    words, gold = pa.array([f"w{rank}" for rank in ranks]), rng.integers(2, size=rows)
    lengths = 3 + rng.poisson(_WORDS_PER_TEXT - 3, rows)
    drawn = rng.choice(ranks, lengths.sum(), p=1 / (ranks + 3) / np.sum(1 / (ranks + 3)))
    # The commonest words say nothing. Of the others, an odd one is mostly spam and an even one mostly ham.
    leaning = (drawn >= 40) & (rng.random(len(drawn)) < 0.6)
    drawn = np.where(leaning, drawn - drawn % 2 + np.repeat(gold, lengths), drawn)
    texts = pc.binary_join(pa.ListArray.from_arrays(np.r_[0, lengths.cumsum()], words.take(drawn)), " ")
    ids = pc.binary_join_element_wise(pa.array(gold).cast("str"), str(seed), pa.array(range(rows)).cast("str"), "-")
    write_table([pa.table({"id": ids, "text": texts})], path)


def write_rules(path: Path) -> None:
    tables = ['classes = ["ham", "spam"]']
    for number in range(_RULES):
        words = [f"w{40 + number + _RULES * step}" for step in range(3)]
        test = f"keywords = {words}" if number % 5 else f"regex = '\\b({'|'.join(words)})\\b'"
        tables.append(f'[[rule]]\nname = "rule_{number}"\nlabel = "{["ham", "spam"][number % 2]}"\n{test}')
    path.write_text("\n\n".join(tables))


def accuracy(out: Path) -> float:
    import pyarrow.compute as pc

    from weaklabel.io.tables.files import read_chunks
    from weaklabel.io.tables.paths import find_files

    right = rows = 0
    for chunk in (chunk for file in find_files([out]) for chunk in read_chunks(file)):
        right += pc.sum(pc.equal(pc.starts_with(chunk["id"], "1"), pc.equal(chunk["weak_label"], "spam"))).as_py()
        rows += len(chunk)
    return right / rows


def run_command(*arguments: object) -> tuple[float, float]:
    """The seconds and peak MiB of one run."""
    return isolated(command_seconds, arguments)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        few, data, rules, out = (Path(name) / file for file in ("few.csv", "texts.csv", "rules.toml", "out.csv"))
        write_rules(rules)
        write_texts(few, _WARM_UP_TEXTS, seed=0)
        write_texts(data, TEXTS, seed=0)
        measured, right = [], []
        for version in (nullcontext, release):
            with version():
                run_command("label", few, "--rules", rules, "--out", out)
                measured.append(run_command("label", data, "--rules", rules, "--out", out))
            right.append(accuracy(out))
    (seconds, peak), (old_seconds, old_peak) = measured
    note = f"{_RULES} rules; {right[0]:.1%} right; 0.1 has {right[1]:.1%} in {old_peak:,.0f} MiB"
    yield Row(f"`weaklabel label` on {TEXTS:,} texts", "3x", seconds, peak, "0.1", old_seconds, note)
    yield Row("`weaklabel --help`", "under 0.5 s", *min(run_command("--help") for _ in range(3)), note="best of 3")


if __name__ == "__main__":
    print_table(rows())
