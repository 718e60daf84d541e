"""One text's probabilities, and ``weaklabel predict`` from start to exit: ``python -m benchmarks.speed.deploy``."""

import pickle
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.speed.command import write_rules, write_texts
from benchmarks.speed.measure import Row, command_seconds, isolated, print_table, python_seconds

_FEW, _MANY = 2_000, 60_000  # texts to train on; after few, a classifier also reads pieces of words
_CALLS, _ROUNDS, _STARTS = 50, 10, 5
_FRAME, _EXPORTED = "a one-row frame", "`to_sklearn`"
_PEER_PREDICTS = """
import pickle, sys
import pandas as pd

with open(sys.argv[1], "rb") as file:
    model, table = pickle.load(file), pd.read_csv(sys.argv[2])
table.join(pd.DataFrame(model.predict_proba(table["text"]))).to_csv(sys.argv[3])
"""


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
    model.with_suffix(".peer").write_bytes(pickle.dumps(peer))
    calls = {"peer": peer, "pipeline": pipeline, "classifier": pipeline.classifier_}
    calls[_EXPORTED] = pipeline.to_sklearn()
    timed = {name: (one.predict_proba, texts) for name, one in calls.items()}
    return median_seconds(timed | {_FRAME: (pipeline.predict_proba, [pd.DataFrame({"text": one}) for one in texts])})


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        data, new, ten, out = (Path(name) / f"{file}.csv" for file in ("data", "new", "ten", "out"))
        rules, model = Path(name) / "rules.toml", Path(name) / "model.wl"
        write_rules(rules)
        write_texts(new, _CALLS * _ROUNDS, seed=1)
        write_texts(ten, 10, seed=2)
        for size in (_FEW, _MANY):
            write_texts(data, size, seed=0)
            command_seconds(["label", data, "--rules", rules, "--out", out, "--model", model])
            yield from _latency_rows(size, *isolated(latencies, model, out, new))
        yield _start_row(model, ten, out)


def _latency_rows(size: int, times: dict[str, float], peak: float) -> Iterator[Row]:
    for name in ("pipeline", "classifier"):
        notes = [f"{times[name] / times['peer']:.1f} times the peer's time"]
        if name == "pipeline":
            notes += [f"{form} {times[form] / times['peer']:.1f} times" for form in (_FRAME, _EXPORTED)]
        work = f"The {name}'s `predict_proba` for one text, trained on {size:,}"
        yield Row(work, "0.5x", times[name], peak, "scikit-learn", times["peer"], "; ".join(notes))


def _start_row(model: Path, ten: Path, out: Path) -> Row:
    """The peer is a script that unpickles its scikit-learn pipeline, and reads and writes the table with pandas."""
    seconds, peak = isolated(command_seconds, ["predict", ten, "--model", model, "--out", out], _STARTS)
    peer_files = model.with_suffix(".peer"), ten, out.with_stem("peer")
    peer_seconds = python_seconds(["-c", _PEER_PREDICTS, *peer_files], _STARTS)
    work = "`weaklabel predict` on ten rows, start to exit"
    return Row(work, "", seconds, peak, "scikit-learn", peer_seconds, f"best of {_STARTS}")


if __name__ == "__main__":
    print_table(rows())
