import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import weaklabel as wl

CLASSES = ["ham", "spam"]
FIXTURE = Path(__file__).parents[1] / "fixtures" / "format1" / "votes.cache"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "votes.cache"


def logged(calls, word="win", name="f", **options):
    def function(row):
        calls.append(row.text)
        return "spam" if word in row.text else None

    return wl.source(function, name=name, **options)


def apply(sources, table, cache, classes=CLASSES, **options):
    return wl.SourceSet(sources, classes).apply(table, cache=cache, **options).to_array().T.tolist()


def test_only_the_edited_source_and_the_new_rows_rerun(cache):
    kept, edited = [], []
    apply([logged(kept), logged([], "a", "g")], ["win", "a", "win"], cache)
    votes = apply([logged(kept), logged(edited, "b", "g")], ["b", "a", "win"], cache)
    assert votes == [[-1, -1, 1], [1, -1, -1]]
    assert (kept, edited) == (["win", "a", "b"], ["b", "a", "win"])


def test_a_new_version_or_order_of_classes_reruns(cache):
    calls = []
    for version in ("1", "1", "2"):
        apply([logged(calls, version=version)], ["win"], cache)
    assert apply([logged(calls, version="2")], ["win"], cache, ["spam", "ham"]) == [[0]]
    assert len(calls) == 3


def test_declared_columns_are_all_that_a_source_sees_and_is_keyed_on(cache):
    calls = []
    for gold in ("ham", "spam"):
        apply([logged(calls, columns="text")], {"text": ["a"], "gold": [gold]}, cache)
    assert calls == ["a"]
    with pytest.raises(wl.WeaklabelError, match="no column 'gold'"):
        apply([wl.source(lambda row: row.gold, name="f", columns="text")], {"text": ["a"], "gold": ["ham"]}, cache)


def test_rows_that_only_look_alike_are_kept_apart(cache):
    cells = [1, "1", 1.0, True, None, "None", b"1", [1], (1,), np.arange(2000), np.arange(2000) % 1999, "\ud83d"]
    calls = []
    counting = wl.source(lambda row: calls.append(1), name="f")
    apply([counting], {"a": cells}, cache)
    apply([counting], {"a": ["x\ny", "x"], "b": ["z", "y\nz"]}, cache)
    apply([counting], {"b": [1]}, cache)
    apply([counting], {"a": cells[::-1]}, cache)
    assert len(calls) == len(cells) + 3


class Flaky(wl.Source):
    name, columns = "flaky", ("n",)

    def __init__(self, error=None, at=None, batch_size=1, concurrency=1):
        self.error, self.at, self.batch_size, self.concurrency, self.answered = error, at, batch_size, concurrency, []

    def vote(self, rows, classes):
        if self.at in rows.values("n"):
            raise self.error
        self.answered += rows.values("n")
        return [CLASSES[n % 2] for n in rows.values("n")]

    def definition(self):
        return "parity"


@pytest.mark.parametrize("options", [{}, {"batch_size": 8}, {"concurrency": 4}], ids=str)
@pytest.mark.parametrize("error", [KeyboardInterrupt, ConnectionError])
def test_an_interrupted_run_resumes(cache, error, options):
    stopped, resumed = Flaky(error, 100, **options), Flaky(**options)
    with pytest.raises((KeyboardInterrupt, wl.WeaklabelError)):
        apply([stopped], {"n": range(200)}, cache)
    assert apply([resumed], {"n": range(200)}, cache) == [[0, 1] * 100]
    assert sorted(stopped.answered + resumed.answered) == list(range(200))
    assert len(stopped.answered) >= 96


def test_a_failure_is_not_remembered_as_an_abstention(cache):
    with pytest.warns(wl.WeaklabelWarning, match="failed on 2 of 3"):
        assert apply([Flaky(TimeoutError, 1)], {"n": [0, 1, 1]}, cache, on_error="abstain") == [[0, -1, -1]]
    assert apply([Flaky()], {"n": [0, 1, 1]}, cache) == [[0, 1, 1]]


KILLED = """
import os, time, weaklabel as wl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

WORDS = {"a", "b", "c", "d"}
MODEL = make_pipeline(TfidfVectorizer(), MultinomialNB()).fit(["aa", "bb"], [0, 1])

@wl.source(version="1")
def slow(row):
    if row.text == os.environ["DIE_AT"]:
        os._exit(9)
    print(row.text, end="", flush=True)
    time.sleep(0.25)
    return int(row.text in WORDS and MODEL.predict(["bb"])[0])

print(wl.SourceSet([slow], [0, 1]).apply(list("abxy"), cache="votes.cache").to_array().T)
"""


@pytest.mark.slow
def test_a_killed_process_resumes_in_another(tmp_path, monkeypatch):
    outputs = []
    for seed, die_at in enumerate("x-"):
        monkeypatch.setenv("DIE_AT", die_at)
        monkeypatch.setenv("PYTHONHASHSEED", str(seed))
        outputs.append(subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path, capture_output=True).stdout)
    assert outputs == [b"ab", b"xy[[1 1 0 0]]\n"]


@pytest.mark.slow
def test_worker_processes_share_the_cache(cache):
    calls, texts = [], [f"win {n}" for n in range(300)]
    assert apply([logged([])], texts, cache, n_jobs=2) == apply([logged(calls)], texts, cache) == [[1] * 300]
    assert not calls


def test_a_source_that_changes_what_it_reads_is_reported(cache):
    seen = {}
    with pytest.warns(wl.WeaklabelWarning, match="changes a variable"):
        apply([wl.source(lambda row: seen.setdefault(row.text, 1), name="f")], ["a"], cache)


def execute(cache, statement):
    with closing(sqlite3.connect(cache)) as database, database:
        database.execute(statement)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda cache: cache.write_text("id,text\n" * 100), "is not a vote cache"),
        (lambda cache: cache.write_bytes(cache.read_bytes()[:2000]), "damaged"),
        (lambda cache: execute(cache, "UPDATE votes SET code = 1 - code"), "damaged"),
        (lambda cache: execute(cache, "PRAGMA user_version = 2"), "format 2.*Upgrade"),
        (lambda cache: execute(cache, "PRAGMA application_id = 0"), "not a vote cache"),
    ],
)
def test_a_bad_cache_is_refused_and_left_alone(cache, damage, message):
    shutil.copy(FIXTURE, cache)
    damage(cache)
    before = cache.read_bytes()
    with pytest.raises(wl.WeaklabelError, match=message):
        apply([Flaky()], {"n": range(4)}, cache)
    assert cache.read_bytes() == before


def test_a_folder_is_no_cache(tmp_path):
    with pytest.raises(wl.WeaklabelError, match="must be a file"):
        apply([Flaky()], {"n": [1]}, tmp_path)


def test_a_cache_of_format_1_still_answers(cache):
    shutil.copy(FIXTURE, cache)
    source = Flaky()
    assert apply([source], {"n": range(5)}, cache) == [[0, 1, 0, 1, 0]]
    assert source.answered == [4]
