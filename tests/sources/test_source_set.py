import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import weaklabel as wl
from weaklabel.sources import applying

CLASSES = ["ham", "spam"]


def votes_of(function, table, classes=CLASSES, **options):
    return wl.SourceSet([wl.source(function, name="f")], classes).apply(table, **options).to_array().ravel().tolist()


class Even(wl.Source):
    name, columns = "even", ("n",)

    def vote(self, rows, classes):
        return ["ham" if n % 2 == 0 else None for n in rows.values("n")]


ENGINES = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "categories": lambda frame: frame.astype("category"),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: pa.Table.from_pandas(frame),
    "polars": lambda frame: pytest.importorskip("polars").from_pandas(frame),
    "records": lambda frame: frame.to_dict("records"),
}


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_shuffled_table_gets_the_same_votes_in_input_order_from_every_engine(engine, n_jobs, monkeypatch):
    monkeypatch.setattr(applying, "_LARGEST_CHUNK", 128)
    frame = pd.DataFrame({"n": range(500), "text": ["a song", "no", None, "SONG", "x"] * 100})
    frame, modulus = frame.sample(frac=1, random_state=0), 3
    sources = [
        wl.source(lambda row: "spam" if row.n % modulus == 0 else None, name="closure"),
        wl.Rule("song", "ham", keywords=["song"]),
        Even(),
        wl.source(lambda row: "spam" if row.text is None else None, name="blank"),
        wl.Rule("big", "spam", column="n", above=250),
    ]
    steps, n = [], frame["n"].to_numpy()
    votes = wl.SourceSet(sources, CLASSES).apply(ENGINES[engine](frame), n_jobs=n_jobs, progress=steps.append)
    voted = np.column_stack([n % 3 == 0, np.isin(n % 5, [0, 3]), n % 2 == 0, n % 5 == 2, n > 250])
    np.testing.assert_array_equal(votes.to_array(), np.where(voted, [1, 0, 0, 1, 1], -1))
    assert sum(steps) == 500


@pytest.mark.parametrize("texts", [["a", "b"], ("a", "b"), np.array(["a", "b"]), pd.Series(["a", "b"], [7, 3])])
def test_texts_alone_are_the_column_text(texts):
    assert votes_of(lambda row: int(row.text == "b"), texts) == [0, 1]


@pytest.mark.parametrize("table", [[], pd.DataFrame(), {"text": []}])
def test_no_rows_give_no_votes(table):
    assert wl.SourceSet([wl.Rule("r", "ham", regex="a")], CLASSES).apply(table).shape == (0, 1)


@pytest.mark.parametrize("name", ["size", "name", "index", "values", "keys", "get", "self", "_id", "my column"])
def test_no_column_is_shadowed(name):
    assert votes_of(lambda row: int(getattr(row, name) == row[name] == 7), pd.DataFrame({name: [7, 8]})) == [1, 0]


def test_headers_match_in_any_case_unless_that_is_ambiguous():
    assert votes_of(lambda row: int(row.text == "a"), {" Text": ["a"]}) == [1]
    with pytest.raises(wl.WeaklabelError, match="could mean any of"):
        votes_of(lambda row: row.text, {"TEXT": ["a"], "Text": ["b"]})
    with pytest.raises(wl.WeaklabelError, match=r"'f', row 0.*Did you mean 'text'"):
        votes_of(lambda row: row.txet, ["a"])


def test_names_positions_and_every_kind_of_abstention():
    answers = ["spam", " Ham", 1, np.int64(0), None, -1, float("nan"), pd.NA, ""]
    assert votes_of(lambda row: answers[row.n], {"n": range(9)}) == [1, 0, 1, 0, -1, -1, -1, -1, -1]


@pytest.mark.parametrize(
    "answer", [0.9, False, True, np.False_, 2, -2, "eggs", ["ham", "spam"], np.array([0, 1])], ids=repr
)
def test_an_answer_that_is_no_class_names_source_row_and_value(answer):
    with pytest.raises(wl.WeaklabelError, match=r"'f', row 12: .* is not a class") as raised:
        votes_of(lambda row: [0, 1, answer][row.n], {"n": range(3)}, first_row=10)
    assert repr(answer).removeprefix("np.").strip("_") in str(raised.value)


def test_true_and_false_are_votes_where_they_are_the_classes():
    assert votes_of(lambda row: row.n, {"n": [1, 0]}, [0, 1]) == [1, 0]
    assert votes_of(lambda row: row.n > 0, {"n": [1, 0]}, [False, True]) == [1, 0]


@pytest.mark.parametrize(
    ("options", "n_jobs"), [({}, 1), ({}, 2), ({"concurrency": 4}, 1), ({"batch_size": 16}, 1)], ids=str
)
def test_a_row_that_raises_is_named_or_abstains_and_is_counted(options, n_jobs):
    def one(row):
        return 1 // (row.n not in (70, 71, 150))

    function = (lambda rows: [one(row) for row in rows]) if "batch_size" in options else one
    sources, table = wl.SourceSet([wl.source(function, name="f", **options)], CLASSES), {"n": range(200)}
    with pytest.raises(wl.WeaklabelError, match="'f', row 70: It raised ZeroDivisionError"):
        sources.apply(table, n_jobs=n_jobs)
    with pytest.warns(wl.WeaklabelWarning, match="'f' failed on 3 of 200 rows.* row 70"):
        votes = sources.apply(table, n_jobs=n_jobs, on_error="abstain")
    assert np.flatnonzero(~votes.has_votes).tolist() == [70, 71, 150]


@pytest.mark.parametrize("options", [{}, {"concurrency": 3}, {"columns": "text"}], ids=str)
def test_a_shared_preprocessor_runs_once_per_row_and_each_row_keeps_its_own_fields(options):
    runs = Counter()

    @wl.preprocessor
    def words(row):
        runs[row.text] += 1
        return row.text.split()

    table = {"id": [1] * 100, "text": [f"{n}{' x' * (n % 2)}" for n in range(100)]}
    sources = [wl.source(lambda row: len(words(row)) - 1, name=str(n), **options) for n in range(5)]
    votes = wl.SourceSet(sources, CLASSES).apply(table)
    assert votes.to_array().tolist() == [[n % 2] * 5 for n in range(100)]
    assert runs == Counter(table["text"])


def test_a_source_cannot_change_the_row_for_the_others():
    with pytest.raises(wl.WeaklabelError, match="cannot be changed"):
        votes_of(lambda row: setattr(row, "text", "b"), ["a"])


def test_a_batch_source_gets_full_batches():
    sizes = []

    @wl.source(batch_size=50)
    def batched(rows):
        sizes.append(len(rows))
        return np.array([row.n % 2 for row in rows])

    assert wl.SourceSet([batched], CLASSES).apply({"n": range(420)}).to_array().ravel().tolist() == [0, 1] * 210
    assert sizes == [50] * 8 + [20]


@pytest.mark.parametrize("answers", [["ham"], "ham", None])
def test_a_batch_source_must_answer_every_row(answers):
    sources = wl.SourceSet([wl.source(lambda rows: answers, name="f", batch_size=3)], CLASSES)
    with pytest.raises(wl.WeaklabelError, match=r"'f' returned .* for 3 rows"):
        sources.apply(["a", "b", "c"], on_error="abstain")


def test_exactly_as_many_calls_as_asked_wait_at_once():
    together, threads = threading.Barrier(4, timeout=30), set()

    @wl.source(concurrency=4)
    def waiting(row):
        threads.add(threading.get_ident())
        together.wait()
        return row.n % 2

    assert wl.SourceSet([waiting], CLASSES).apply({"n": range(24)}, n_jobs=2).to_array().T.tolist() == [[0, 1] * 12]
    assert len(threads) == 4


def test_slow_functions_move_to_processes_unless_they_cannot_be_pickled(monkeypatch):
    monkeypatch.setattr(applying, "_WORTH_PROCESSES_SECONDS", 0)
    monkeypatch.setattr(applying, "_cores", lambda: 2)
    here, lock, table = os.getpid(), threading.Lock(), {"n": range(1000)}
    moved = votes_of(lambda row: int(os.getpid() != here), table)
    assert (moved[0], moved[-1], len(moved)) == (0, 1, 1000)
    assert votes_of(lambda row: int(lock.locked()), table) == [0] * 1000
    with pytest.raises(wl.WeaklabelError, match="n_jobs=1"):
        votes_of(lambda row: int(lock.locked()), table, n_jobs=2)


@pytest.mark.slow
def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import weaklabel as wl\nprint('started')\nodd = wl.source(lambda row: row.n % 2, name='odd')\n"
        "print(wl.SourceSet([odd], [0, 1]).apply({'n': range(4)}, n_jobs=2).to_array().T)"
    )
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True) == "started\n[[0 1 0 1]]\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rule: wl.SourceSet([rule, rule], CLASSES), "more than once: 'r'"),
        (lambda rule: wl.SourceSet([len], CLASSES), "@weaklabel.source"),
        (lambda rule: wl.SourceSet([rule], CLASSES, task="spans"), "not a task"),
        (lambda rule: wl.SourceSet([rule], CLASSES, task="multilabel", ordered=True), "ordered does not apply"),
        (lambda rule: wl.SourceSet([rule], CLASSES, catch_all="other"), "catch_all: 'other' is not a class"),
        (lambda rule: wl.SourceSet([rule], CLASSES, subsets={"a": {"keyword": ["b"]}}), "Subset 'a'"),
        (lambda rule: wl.SourceSet([rule], ["hams", "x"]), "Did you mean 'hams'"),
        (lambda rule: wl.SourceSet([rule], CLASSES).apply("one text"), "list of texts"),
        (lambda rule: wl.SourceSet([rule], CLASSES).apply({"body": ["a"]}, on_error="abstain"), "no column 'text'"),
        (lambda rule: wl.SourceSet([rule], CLASSES).apply(["a"], n_jobs=0), "n_jobs"),
        (lambda rule: wl.SourceSet([rule], CLASSES).apply(["a"], on_error="skip"), "on_error"),
        (lambda rule: wl.source("name"), "name="),
        (lambda rule: wl.source(len, batch_size=0), "batch_size"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        call(wl.Rule("r", "ham", regex="a"))


def test_comparing_a_text_cell_with_a_number_names_the_remedy():
    with pytest.raises(wl.WeaklabelError, match=r"float\(row"):
        votes_of(lambda row: int(row.n > 1), {"n": ["2"]})


class Leaving(wl.Source):
    name = "leaves"

    def vote(self, rows, classes):
        return [leaves(SimpleNamespace(text=text)) for text in rows.texts("text")]


def leaves(row):
    return sys.exit(0) if row.text == "b" else 1


@pytest.mark.parametrize(
    ("source", "n_jobs"),
    [
        (wl.source(leaves), 1),
        (wl.source(lambda row: sys.exit(0) if row.text == "b" else 1, name="leaves"), 2),
        (wl.source(leaves, concurrency=2), 1),
        (wl.source(lambda rows: list(map(leaves, rows)), name="leaves", batch_size=3), 1),
        (Leaving(), 1),
    ],
)
def test_a_source_that_exits_has_failed(source, n_jobs):
    sources = wl.SourceSet([source], [0, 1])
    with pytest.raises(wl.WeaklabelError, match=r"'leaves', row 1: It called sys.exit\(0\)"):
        sources.apply(list("abc"), n_jobs=n_jobs)
    with pytest.warns(wl.WeaklabelWarning, match="failed on 1 of 3"):
        assert sources.apply(list("abc"), n_jobs=n_jobs, on_error="abstain").has_votes.tolist() == [True, False, True]


def test_a_signal_handler_that_exits_while_a_source_runs_still_ends_the_run():
    source = wl.source(lambda row: signal.raise_signal(signal.SIGTERM), name="waits")
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        with pytest.raises(SystemExit, match="143"):
            wl.SourceSet([source], [0, 1]).apply(["a"], on_error="abstain")
    finally:
        signal.signal(signal.SIGTERM, before)
