"""The votes and replies that release 0.2 cached are still found: nothing is computed or bought again."""

import json
import runpy
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest

from weaklabel.sources.llm.calls import spending

FOLDER = Path(__file__).parents[1] / "fixtures" / "format2" / "caches"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture(scope="module")
def made():
    return runpy.run_path(str(FOLDER / "sources.py"))


def assert_all_hit(made, sources, file, folder):
    cache = Path(shutil.copy(FOLDER / file, folder))
    assert made["votes"](made[sources], cache) == EXPECTED[sources]
    assert cache.read_bytes() == (FOLDER / file).read_bytes()  # a miss would have been written


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the keys hold 3.11's bytecode")
def test_python_sources(made, tmp_path, monkeypatch):
    pytest.importorskip("pandas", minversion="3")
    for library, release in EXPECTED["releases"].items():  # a key holds those of the libraries that its source uses
        monkeypatch.setattr(import_module(library), "__version__", release)
    assert_all_hit(made, "python_sources", "votes.cache", tmp_path)


def test_similarity_sources(made, tmp_path):
    for module in ("onnxruntime", "tokenizers"):
        pytest.importorskip(module)
    assert_all_hit(made, "similarity_sources", "votes.cache", tmp_path)


@pytest.mark.slow
def test_hub_sources_even_without_their_weights(made, tmp_path, monkeypatch):
    for module in ("torch", "transformers"):
        pytest.importorskip(module)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    made["write_hub"](tmp_path, weights=False)
    assert_all_hit(made, "hub_sources", "votes.cache", tmp_path)


def test_replies(made, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with spending(max_calls=0, cache=tmp_path / "replies.cache") as account:
        assert_all_hit(made, "prompts", "replies.cache", tmp_path)
    assert account.calls == 0
