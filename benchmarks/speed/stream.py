"""The incremental model and the stream command: ``python -m benchmarks.speed.stream``."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL, PIPE

import numpy as np

from benchmarks.speed.measure import Row, isolated, print_table

BATCH, BATCHES, SOURCES = 10_000, 200, 20
TEXTS, LONG_STREAM, RULES = 1_000_000, 3_000_000, 10
_DISTINCT_TEXTS = 100_000


def model_seconds() -> float:
    """``partial_fit`` then ``predict_proba`` on each batch of a new model, from plain arrays, compiling apart."""
    from weaklabel import IncrementalLabelModel

    rng = np.random.default_rng(0)
    gold, shape = rng.integers(2, size=(BATCHES, BATCH, 1), dtype=np.int8), (BATCHES, BATCH, SOURCES)
    votes = np.where(rng.random(shape, np.float32) < np.linspace(0.6, 0.9, SOURCES), gold, 1 - gold)
    votes[rng.random(shape, np.float32) > rng.uniform(0.05, 0.4, SOURCES)] = -1
    for batches in (votes[:30], votes):
        model, start = IncrementalLabelModel([0, 1]), time.perf_counter()
        for batch in batches:
            model.partial_fit(batch).predict_proba(batch)
    return time.perf_counter() - start


def generated_lines() -> bytes:
    """Texts of 12 words, in which half the words lean to the class: odd ones to spam."""
    rng = np.random.default_rng(0)
    words, gold = rng.integers(200, size=(_DISTINCT_TEXTS, 12)), rng.integers(2, size=(_DISTINCT_TEXTS, 1))
    words = np.where(rng.random(words.shape) < 0.5, words - words % 2 + gold, words)
    rows = ({"id": number, "text": " ".join(f"w{word}" for word in row)} for number, row in enumerate(words.tolist()))
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def command(folder: Path, source: str, out: str) -> list[str]:
    tables = ['classes = ["ham", "spam"]']
    for number in range(RULES):
        words = [f"w{number + RULES * step}" for step in range(3)]
        test = f"keywords = {words}" if number % 5 else f"regex = '\\b({'|'.join(words)})\\b'"
        tables.append(f'[[rule]]\nname = "rule_{number}"\nlabel = "{["ham", "spam"][number % 2]}"\n{test}')
    rules = folder / "rules.toml"
    rules.write_text("\n\n".join(tables))
    state = tempfile.mkdtemp(dir=folder)
    return list(
        map(
            str,
            [
                sys.executable,
                "-m",
                "weaklabel",
                "stream",
                source,
                "--rules",
                rules,
                "--state",
                state,
                "--out",
                out,
                "--quiet",
            ],
        )
    )


def command_seconds(folder: Path, rows: int) -> float:
    source, out = folder / f"{rows}.jsonl", folder / f"{rows}.out.jsonl"
    source.write_bytes(generated_lines() * (rows // _DISTINCT_TEXTS))
    arguments, start = command(folder, str(source), str(out)), time.perf_counter()
    subprocess.run(arguments, check=True, stderr=DEVNULL)
    seconds = time.perf_counter() - start
    with out.open("rb") as file:
        assert sum(1 for _ in file) == rows
    return seconds


def long_stream(folder: Path) -> tuple[float, list[float]]:
    """Seconds through a pipe, and the command's peak MiB so far after each 100,000 rows."""
    lines, peaks, start = generated_lines(), [], time.perf_counter()
    with subprocess.Popen(command(folder, "-", "-"), stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL) as process:
        for _ in range(LONG_STREAM // _DISTINCT_TEXTS):
            process.stdin.write(lines)
            status = Path(f"/proc/{process.pid}/status").read_text()
            peaks.append(int(status.partition("VmHWM:")[2].split()[0]) / 1024)
    assert process.returncode == 0
    return time.perf_counter() - start, peaks


def rows() -> Iterator[Row]:
    seconds, peak = isolated(model_seconds)
    work = f"`partial_fit` and `predict_proba`: {BATCHES} batches of {BATCH:,} rows, {SOURCES} sources"
    yield Row(work, "", seconds, peak, note=f"{BATCHES * BATCH / seconds:,.0f} rows/s")
    with tempfile.TemporaryDirectory() as folder:
        command_seconds(Path(folder), _DISTINCT_TEXTS)  # compiles
        seconds, peak = isolated(command_seconds, Path(folder), TEXTS)
        work = f"`weaklabel stream`, file to file: {TEXTS:,} texts, {RULES} rules"
        yield Row(work, "30,000 texts/s", seconds, peak, note=f"{TEXTS / seconds:,.0f} texts/s, start-up included")
        seconds, peaks = long_stream(Path(folder))
        note = f"{peaks[len(peaks) // 10 - 1]:,.0f} MiB after the first tenth"
        yield Row(
            f"`weaklabel stream`, pipe to pipe: {LONG_STREAM:,} texts", "Flat memory", seconds, peaks[-1], note=note
        )


if __name__ == "__main__":
    print_table(rows())
