"""Sources that release 0.1 pickled still load, and the votes that it cached are still found."""

import json
import runpy
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import weaklabel as wl
from weaklabel.storage.cache import open_cache
from weaklabel.storage.migrations.pickles import load_old_pickle

FOLDER = Path(__file__).parents[1] / "fixtures" / "format1_sources"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="pickled functions and their keys hold 3.11's bytecode")
@pytest.mark.parametrize("origin", ["defined anew", "loaded", "saved again"])
def test_every_kind_of_python_source_gives_its_old_votes_and_hits_the_old_cache(origin, tmp_path, monkeypatch):
    # The fixture pickles a frame of pandas 3, and a key holds the release of each library that its source uses.
    monkeypatch.setattr(pytest.importorskip("pandas", minversion="3"), "__version__", "3.1.2")
    made = runpy.run_path(str(FOLDER / "sources.py"))
    sources = made["sources"]() if origin == "defined anew" else wl.load(FOLDER / "sources.wl", trust_code=True)
    if origin == "saved again":
        sources.save(tmp_path / "new.wl")
        sources = wl.load(tmp_path / "new.wl", trust_code=True)
    assert sources.apply(made["TABLE"]).to_array().tolist() == ANSWERS["votes"]
    cache = Path(shutil.copy(FOLDER / "votes.cache", tmp_path))
    assert sources.apply(made["TABLE"], cache=cache).to_array().tolist() == ANSWERS["votes"]
    assert cache.read_bytes() == (FOLDER / "votes.cache").read_bytes()  # a miss would have been written


def test_pickled_code_finds_every_public_name_at_its_old_path():
    for module, name in ANSWERS["public"]:
        assert load_old_pickle(f"c{module}\n{name}\n.".encode(), 1).__name__ == name


def test_cached_vectors_are_read_beside_new_ones(tmp_path):
    old, new = np.float32([[1, 2], [3, 4]])
    with closing(sqlite3.connect(tmp_path / "embeddings-1.sqlite")) as database, database:
        database.execute("CREATE TABLE vectors (key BLOB PRIMARY KEY, vector BLOB)")
        database.execute("INSERT INTO vectors VALUES (?, ?)", [b"old", old.tobytes()])
    with open_cache(tmp_path, vectors=True) as cache:
        cache.put({b"new": new.tobytes()})
    with open_cache(tmp_path, vectors=True) as cache:
        assert cache.get([b"old", b"new", b"other"]) == {b"old": old.tobytes(), b"new": new.tobytes()}
