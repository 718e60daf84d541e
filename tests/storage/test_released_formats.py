"""Models that any release saved must open, and answer as they did."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hub_models import available
from saved_models import HOLDS_CODE, NEEDS_HUB, NEEDS_SENTENCES, NEEDS_TORCH, answers
from sentence_models import default_model
from sklearn.base import BaseEstimator

import weaklabel as wl
from weaklabel.storage.fields import CLASS_OF_TAG, FIELDS, TAG_OF_CLASS
from weaklabel.storage.model_files import FORMAT

MODELS = Path(__file__).parents[1] / "fixtures" / "format1" / "models"
EXPECTED = json.loads((MODELS / "expected.json").read_text())
FOLDERS = {number: MODELS.parents[1] / f"format{number}" / "every_tag" for number in range(1, FORMAT + 1)}
ANSWERS = {number: json.loads((folder / "expected.json").read_text()) for number, folder in FOLDERS.items()}

SLOW = {*NEEDS_TORCH, *NEEDS_HUB, *NEEDS_SENTENCES}
CASES = [
    pytest.param(number, name, marks=[pytest.mark.slow] if name in SLOW else [])
    for number in ANSWERS
    for name in ANSWERS[number]
]


@pytest.mark.parametrize("name", EXPECTED["labels"])
def test_a_model_of_format_1_gives_its_old_answers(name):
    model, rows = wl.load(MODELS / f"{name}.wl"), pd.DataFrame(EXPECTED["rows"])
    if name in EXPECTED["predictions"]:
        np.testing.assert_allclose(model.predict_proba(rows)[:, 1], EXPECTED["predictions"][name], atol=1e-5)
    labels = model.label(rows if name in EXPECTED["predictions"] else np.array(EXPECTED["votes"]))
    np.testing.assert_allclose(labels["p_spam"], EXPECTED["labels"][name], atol=1e-5)


@pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
def test_a_pipeline_of_format_1_starts_a_stream():
    stream = wl.IncrementalLabelModel.from_model(wl.load(MODELS / "pipeline.wl"))
    assert stream.partial_fit(np.array(EXPECTED["votes"])).rows_seen_ == len(EXPECTED["votes"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("resaved", [False, True], ids=["as saved", "saved again"])
@pytest.mark.parametrize(("number", "name"), CASES)
def test_every_stored_tag_gives_its_old_answers(number, name, resaved, tmp_path):
    skip_unless_it_runs(name)
    model = wl.load(FOLDERS[number] / f"{name}.wl", trust_code=name in HOLDS_CODE)
    if resaved:
        model.save(tmp_path / "again.wl")
        assert undeclared_fields(tmp_path / "again.wl") == set(), "a migration must drop or rename these"
        model = wl.load(tmp_path / "again.wl", trust_code=name in HOLDS_CODE)
    found = answers(name, model)
    assert all(estimator.get_params(deep=False) is not None for estimator in estimators_in(model, set()))
    for question, expected in ANSWERS[number][name].items():
        tolerance = 1e-4 if name in SLOW else 1e-6
        np.testing.assert_allclose(np.asarray(found[question], float), expected, atol=tolerance, err_msg=question)


@pytest.mark.parametrize("resaved", [False, True], ids=["as saved", "saved again"])
def test_our_objects_inside_users_own_are_migrated_and_name_no_module_afterwards(resaved, tmp_path):
    skip_unless_it_runs("python_sources")
    folder = FOLDERS[2].with_name("pickles")
    expected, sources = (
        json.loads((folder / "expected.json").read_text()),
        wl.load(folder / "sources.wl", trust_code=True),
    )
    if resaved:
        sources.save(tmp_path / "again.wl")
        sources = wl.load(tmp_path / "again.wl", trust_code=True)
        modules = set(re.findall(rb"weaklabel\.[\w.]+", (tmp_path / "again.wl").read_bytes()))
        assert [
            name
            for name in modules
            if not name.startswith((b"weaklabel.storage.fields", b"weaklabel.json", b"weaklabel.compat"))
        ] == []
    np.testing.assert_allclose(sources.apply(expected["table"]).to_proba(), expected["proba"], atol=1e-6)


@pytest.mark.slow
def test_every_tag_is_found_by_a_process_that_only_loads():
    source = "".join(path.read_text("utf-8") for path in Path(wl.__file__).parent.rglob("*.py"))
    tags = re.findall(r'^@(?:stored|pickled)\(\s*"(\w+)"', source, re.MULTILINE)
    program = f"from weaklabel.storage.fields import is_known; print([tag for tag in {tags} if not is_known(tag)])"
    assert len(tags) > 50
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


def test_the_present_format_has_a_fixture_for_every_field():
    """A new field needs a new format. The scorers that only old files hold are in those files' fixtures."""
    assert wl.__all__  # which registers every class
    ours = [tag for tag in FIELDS if re.match(r"weaklabel\.(?!storage\.migrations)", CLASS_OF_TAG[tag].__module__)]
    saved = set().union(*map(saved_fields, FOLDERS[FORMAT].glob("*.wl")))
    assert saved == {(tag, field) for tag in ours for field in FIELDS[tag]}


def estimators_in(value, seen):
    """An estimator that lacks one of its arguments cannot be shown, cloned or fitted again."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, BaseEstimator):
        yield value
    if isinstance(value, dict | list | tuple) or type(value) in TAG_OF_CLASS:
        parts = value if isinstance(value, dict | list | tuple) else vars(value)
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from estimators_in(part, seen)


def stored_objects(node):
    if isinstance(node, dict) and "object" in node:
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from stored_objects(child)


def saved_fields(path):
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("weaklabel.json"))
    return {(node["object"], field) for node in stored_objects(manifest) for field in node["state"]}


def undeclared_fields(path):
    return {(tag, field) for tag, field in saved_fields(path) if field not in FIELDS[tag]}


def skip_unless_it_runs(name):
    if name in NEEDS_SENTENCES:
        default_model()
    if name in NEEDS_TORCH:
        pytest.importorskip("torch")
    for model in NEEDS_HUB.get(name, ()):
        available(model)
    if name in HOLDS_CODE:
        pytest.importorskip("sklearn", minversion="1.9")
        if sys.version_info[:2] != (3, 11):
            pytest.skip("pickled code opens only in the Python that saved it")
