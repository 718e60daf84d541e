"""The README's example when nothing is compiled yet, against a second run: ``python -m benchmarks.speed.first_run``."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.measure import Row, command_seconds, isolated, print_table

EXAMPLES = Path(__file__).parents[2] / "examples"
REPEATS = 3


def first_and_second() -> tuple[float, float]:
    """Numba's cache starts empty. Python's bytecode is there already, as pip compiles it on installing."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        label = [
            "label",
            EXAMPLES / "comments.csv",
            "--rules",
            EXAMPLES / "rules.toml",
            "--out",
            Path(folder, "out.csv"),
        ]
        return command_seconds(label), command_seconds(label)


def rows() -> Iterator[Row]:
    runs, peaks = zip(*(isolated(first_and_second) for _ in range(REPEATS)), strict=True)
    first, second = map(min, zip(*runs, strict=True))
    note = f"{first / second:.1f} times the second run's {second:.1f} s"
    yield Row("`weaklabel label` on the README's example, first run", "At most twice", first, max(peaks), note=note)


if __name__ == "__main__":
    print_table(rows())
