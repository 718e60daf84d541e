"""An existing file is replaced only by a later output in the same role."""

import json
import zipfile
from pathlib import Path
from typing import get_args

import pyarrow as pa
import pytest

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.conll import write_conll
from weaklabel.interchange.outputs import Role, check_replaceable
from weaklabel.tables.files import write_table

TASK = {"data": {"text": "a"}, "predictions": [{"model_version": "weaklabel", "result": []}]}
TASK_TO_LABEL = TASK | {"data": {"text": "a", "row_check": "c0"}}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def roles_that_replace(name):
    roles = set()
    for role in get_args(Role):
        try:
            check_replaceable("--out", Path(name), role)
            roles.add(role)
        except WeaklabelError:
            pass
    return roles


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize(
    ("cells", "roles"),
    [
        ({"weak_label": "a", "p_a": "1", "has_votes": "true"}, {"labels"}),
        ({"weak_label": "a", "note": "b", "new_weak_spans": "[]", "new_accepted": "true"}, {"labels"}),
        ({"weak_label": "a", "p_a": "1", "corrected": "b"}, set()),
        ({"weak_label": "a", "doubt": "1", "suggested": "b"}, {"audit"}),
        ({"old_label": "a", "new_label": "b"}, {"changes"}),
        ({"gold": "", "row_check": "c0"}, {"sheet"}),
        ({"gold": "a", "row_check": "c0"}, set()),
        ({"gold": ""}, set()),
        ({}, set()),
    ],
)
def test_a_table_is_replaced_in_its_own_role_alone(suffix, cells, roles):
    write_table([pa.Table.from_pylist([{"text": '"a"'} | cells])], Path(f"out.{suffix}"))
    assert roles_that_replace(f"out.{suffix}") == roles


@pytest.mark.parametrize(
    ("name", "content", "roles"),
    [
        ("out.csv", "", set(get_args(Role))),
        ("out.csv", "one line", set()),
        ("words.txt", "weak_label\nfree\n", set()),
        ("rules.toml", "classes = []", set()),
        ("out.parquet", "damaged", set()),
        ("out.html", "<!doctype html><p>mine", set()),
        ("out.html", '<!doctype html><p class="brand">weaklabel', {"report"}),
        ("out.json", json.dumps([TASK]), {"labels"}),
        ("out.json", json.dumps([TASK_TO_LABEL]), {"sheet"}),
        ("out.json", json.dumps([TASK_TO_LABEL, TASK_TO_LABEL | {"annotations": [{}]}]), set()),
    ],
)
def test_other_files(name, content, roles):
    Path(name).write_text(content)
    assert roles_that_replace(name) == roles


@pytest.mark.parametrize(("member", "roles"), [("weaklabel.json", {"model"}), ("photo.png", set())])
def test_only_our_archives_are_models(member, roles):
    with zipfile.ZipFile("model.wl", "w") as archive:
        archive.writestr(member, "{}")
    assert roles_that_replace("model.wl") == roles


def test_conll_is_ours_until_someone_corrects_it():
    write_conll([(pa.table({"text": ["Oslo"]}), ["Oslo"], [[]])], Path("out.conll"))
    assert roles_that_replace("out.conll") == {"labels"}
    Path("out.conll").write_text("Oslo B-place\n\n")
    assert roles_that_replace("out.conll") == set()
