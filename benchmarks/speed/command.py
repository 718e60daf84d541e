"""The command from start to exit: ``python -m benchmarks.speed.command``."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.measure import Row, isolated, print_table

TEXTS = 100_000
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
    return isolated(_timed, [sys.executable, "-m", "weaklabel", *map(str, arguments)])


def _timed(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        data, rules, out = (Path(name) / file for file in ("texts.csv", "rules.toml", "out.csv"))
        write_rules(rules)
        write_texts(data, 1_000, seed=0)
        run_command("label", data, "--rules", rules, "--out", out)  # compiles, if that has not been done yet
        write_texts(data, TEXTS, seed=0)
        measured = run_command("label", data, "--rules", rules, "--out", out)
        note = f"{_RULES} rules; {accuracy(out):.1%} right"
    yield Row(f"`weaklabel label` on {TEXTS:,} texts, Socratic loop included", "under 60 s", *measured, note=note)
    yield Row("`weaklabel --help`", "under 0.5 s", *min(run_command("--help") for _ in range(3)), note="best of 3")


if __name__ == "__main__":
    print_table(rows())
