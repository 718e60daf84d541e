"""Twenty keyword and regex rules on generated short texts, beside Snorkel's PandasLFApplier.

python -m benchmarks.speed.rules [ROWS]
"""

import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.speed.measure import Row, best_time, isolated, print_table

KEYWORDS = [
    *(["song", "music"], ["love", "like"], ["subscribe"], ["check out", "my channel"], ["please", "plz"]),
    *(["free", "win", "prize"], ["video"], ["money", "cash", "earn"], ["best", "great", "awesome"], ["views"]),
    *(["follow", "share"], ["voice", "dance"]),
]
REGEXES = [
    *("https?://", r"check.*out", r"[0-9]{4,}", r"[A-Z]{5,}", r"!{3,}", r"\$[0-9]+", r"(?i)www\.[a-z]+"),
    r"^[a-z]+ [a-z]+ the",
]
# The same whole-word tests as Python runs them best: one compiled regex a rule.
PATTERNS = [rf"(?i)\b(?:{'|'.join(words)})\b" for words in KEYWORDS] + REGEXES


def texts(count: int, seed: int = 0) -> pd.DataFrame:
    """Texts of 4 to 20 words, drawn from a Zipf law. About one in ten is not ASCII."""
    random = np.random.default_rng(seed)
    filler = ["".join(random.choice(list("abcdefghilmnoprstu"), random.integers(2, 9))) for _ in range(20_000)]
    marked = [word for words in KEYWORDS for word in words]
    marked += ["http://t.example", "2024", "GREAT", "wow!!!", "$50", "www.example", "Love", "café", "😀"]
    words = np.array(["the", *filler[:10], *random.permutation(marked), *filler[10:]], object)
    weights = 1 / np.arange(1, len(words) + 1)
    ends = np.cumsum(random.integers(4, 21, count))
    drawn = words[random.choice(len(words), ends[-1], p=weights / weights.sum())].tolist()
    return pd.DataFrame({"text": [" ".join(drawn[a:b]) for a, b in zip([0, *ends[:-1]], ends, strict=True)]})


def _function(number: int) -> Callable[[Any], int]:
    search, label = re.compile(PATTERNS[number]).search, number % 2
    return lambda row: label if search(row.text) else -1


def _applier(engine: str) -> Callable[[pd.DataFrame], Any]:
    numbers = range(len(PATTERNS))
    if engine == "snorkel":
        from snorkel.labeling import LabelingFunction, PandasLFApplier

        applier = PandasLFApplier([LabelingFunction(f"rule_{n}", _function(n)) for n in numbers])
        return lambda table: applier.apply(table, progress_bar=False)
    if engine == "functions":
        return wl.SourceSet([wl.source(_function(n), name=f"rule_{n}") for n in numbers], [0, 1]).apply
    tests = [{"keywords": words} for words in KEYWORDS] + [{"regex": regex} for regex in REGEXES]
    return wl.SourceSet([wl.Rule(f"rule_{n}", n % 2, **tests[n]) for n in numbers], [0, 1]).apply


def _measure(engine: str, count: int) -> tuple[float, float, np.ndarray]:
    table, apply = texts(count), _applier(engine)
    first_call = best_time(lambda: apply(table.head(10)), 1)
    start = time.perf_counter()
    votes = apply(table)
    seconds = time.perf_counter() - start
    if engine == "functions":
        from joblib.externals.loky import get_reusable_executor

        get_reusable_executor().shutdown()  # a child's peak memory is reported only once it has ended
    return seconds, first_call, (votes if engine == "snorkel" else votes.to_array()).astype(np.int8)


def _dictionary(count: int, entries: int) -> tuple[float, float]:
    table, random = texts(count), np.random.default_rng(1)
    words = np.array(" ".join(table["text"].head(20_000)).split(), object)
    keywords = (random.choice(words, entries) + " " + random.choice(np.unique(words), entries)).tolist()
    sources = wl.SourceSet([wl.Rule("names", 1, keywords=keywords)], [0, 1])
    first_call = best_time(lambda: sources.apply(table.head(10)), 1)
    return best_time(lambda: sources.apply(table), 1), first_call


def rows(count: int = 1_000_000) -> Iterator[Row]:
    (peer_seconds, _, expected), _ = isolated(_measure, "snorkel", count)
    for engine, work, target in (
        ("rules", f"20 keyword and regex rules, {count:,} short texts", "30x"),
        ("functions", "The same rules as Python functions", "3x"),
    ):
        (seconds, first_call, votes), peak = isolated(_measure, engine, count)
        if not np.array_equal(votes, expected):
            raise SystemExit(f"The votes of our {engine} differ from Snorkel's.")
        note = f"identical votes; first call {first_call:.2g} s apart"
        yield Row(work, target, seconds, peak, "PandasLFApplier", peer_seconds, note)
    (seconds, first_call), peak = isolated(_dictionary, count, 100_000)
    work = f"One dictionary of 100,000 phrases, {count:,} short texts"
    yield Row(work, "", seconds, peak, note=f"first call {first_call:.2g} s apart")


if __name__ == "__main__":
    print_table(rows(*map(int, sys.argv[1:])))
