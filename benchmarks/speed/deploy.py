"""One text's probabilities, and ``weaklabel predict`` from start to exit: ``python -m benchmarks.speed.deploy``."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.speed.command import write_rules, write_texts
from benchmarks.speed.measure import Row, isolated, print_table
from benchmarks.speed.release import Measured, command_seconds, release

_FEW, _MANY = 2_000, 60_000  # texts to train on; after few, a classifier also reads pieces of words
_CALLS, _ROUNDS, _STARTS = 50, 10, 5
_FRAME, _EXPORTED = "a one-row frame", "`to_sklearn`"


def median_seconds(calls: dict[str, tuple[Callable[[Any], Any], Sequence[Any]]]) -> dict[str, float]:
    """Each function's CPU time for one of its inputs. They take turns, so that a busy moment slows them alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for first in range(0, _CALLS * _ROUNDS, _CALLS):
        for name, (function, inputs) in calls.items():
            for one in inputs[first : first + _CALLS]:
                start = time.process_time()
                function(one)
                times[name].append(time.process_time() - start)
    return {name: median(some) for name, some in times.items()}


def latencies(model: Path, labelled: Path, new: Path) -> dict[str, float]:
    """The peer is ``TfidfVectorizer`` and ``LogisticRegression`` at their defaults, trained on the same texts."""
    import pandas as pd
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    import weaklabel as wl

    pipeline, train, texts = wl.load(model), pd.read_csv(labelled), [[text] for text in pd.read_csv(new)["text"]]
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(train["text"], train["weak_label"])
    calls = {"peer": peer, "pipeline": pipeline, "classifier": pipeline.classifier_}
    if hasattr(pipeline, "to_sklearn"):
        calls[_EXPORTED] = pipeline.to_sklearn()
    timed = {name: (one.predict_proba, texts) for name, one in calls.items()}
    return median_seconds(timed | {_FRAME: (pipeline.predict_proba, [pd.DataFrame({"text": one}) for one in texts])})


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        data, new, ten, out = (Path(name) / f"{file}.csv" for file in ("data", "new", "ten", "out"))
        models = {nullcontext: Path(name) / "today.wl", release: Path(name) / "old.wl"}
        write_rules(rules := Path(name) / "rules.toml")
        write_texts(new, _CALLS * _ROUNDS, seed=1)
        write_texts(ten, 10, seed=2)

        def measured(version: Any) -> Measured:
            with version():
                command_seconds(["label", data, "--rules", rules, "--out", out, "--model", models[version]])
                return isolated(latencies, models[version], out, new)

        write_texts(data, _FEW, seed=0)
        yield from _latency_rows(_FEW, measured(nullcontext), measured(release))
        yield _start_row(models, ten, out)
        write_texts(data, _MANY, seed=0)
        yield from _latency_rows(_MANY, measured(nullcontext))


def _latency_rows(size: int, today: Measured, old: Measured | None = None) -> Iterator[Row]:
    times, peak = today
    for name in ("pipeline", "classifier"):
        notes = [f"{times[name] / times['peer']:.1f} times the peer's time"]
        notes += [f"0.1 takes {old[0][name] / old[0]['peer']:.0f} times"] if old else []
        if name == "pipeline":
            notes += [f"{form} {times[form] / times['peer']:.1f} times" for form in (_FRAME, _EXPORTED)]
        work = f"The {name}'s `predict_proba` for one text, trained on {size:,}"
        yield Row(work, "0.5x", times[name], peak, "scikit-learn", times["peer"], "; ".join(notes))


def _start_row(models: dict[Any, Path], ten: Path, out: Path) -> Row:
    """The two versions take turns too."""
    runs: dict[Any, list[tuple[float, float]]] = {version: [] for version in models}
    for _ in range(_STARTS):
        for version, model in models.items():
            with version():
                runs[version].append(isolated(command_seconds, ["predict", ten, "--model", model, "--out", out]))
    (seconds, peak), (old_seconds, old_peak) = map(min, runs.values())
    note = f"best of {_STARTS}; 0.1 needs {old_peak:,.0f} MiB"
    return Row("`weaklabel predict` on ten rows, start to exit", "2x", seconds, peak, "0.1", old_seconds, note)


if __name__ == "__main__":
    print_table(rows())
