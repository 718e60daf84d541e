import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from weaklabel.errors import WeaklabelError
from weaklabel.tables.columns import find_name
from weaklabel.tables.files import read_table
from weaklabel.tables.paths import check_outputs, find_files


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for name in names:
        Path(name).write_text("a\n1\n")


@pytest.mark.parametrize("place", [".", "part*"])
def test_a_folder_or_glob_gives_its_tables_in_natural_order(place):
    touch("part10.csv", "part2.CSV", "notes.md", "_SUCCESS", "~$part2.xlsx", ".hidden.csv")
    assert [file.name for file in find_files([Path(place)])] == ["part2.CSV", "part10.csv"]


@pytest.mark.parametrize(
    ("tables", "others"),
    [
        (["a.csv", "b.csv.gz"], ["a.csv.gz", "README.txt", "settings.json"]),
        (["a.jsonl.gz"], ["settings.json"]),
        (["a.json"], ["README.txt"]),
        (["notes.txt"], []),
    ],
)
def test_notes_and_copies_beside_a_folders_tables_are_passed_over(tables, others):
    touch(*tables, *others)
    if "settings.json" in others:
        Path("settings.json").write_text('{"version": 1}')
    assert find_files([Path()]) == list(map(Path, tables))


@pytest.mark.parametrize("other", ["b.json", "b.txt", "b.conll", "b.jsonl.gz", "b.xls"])
def test_no_table_in_a_folder_is_left_out(other):
    touch("a.csv")
    Path(other).write_text('[{"a": 1}]')
    with pytest.raises(WeaklabelError, match=other):
        find_files([Path()])


def test_a_name_that_looks_like_a_glob_is_taken_as_it_is():
    touch("a[1].csv", "a1.csv")
    assert read_table(find_files([Path("a[1].csv")])).num_rows == 1
    assert find_files([Path("a[1].csv")]) == [Path("a[1].csv")]


@pytest.mark.parametrize(
    ("place", "message"),
    [("none.csv", "no file"), ("old.xls", "no known format"), ("empty", "holds no"), (".", "different formats")],
)
def test_what_cannot_be_read_is_named(place, message):
    touch("a.csv", "b.jsonl")
    if place == "old.xls":
        touch(place)
    Path("empty").mkdir()
    with pytest.raises(WeaklabelError, match=message):
        find_files([Path(place)])


def test_files_may_order_and_spell_their_columns_differently():
    Path("1.csv").write_text("id,text\n1,a\n")
    Path("2.csv").write_text("Text ;ID\nb;2\n")
    assert read_table(find_files([Path()])).to_pydict() == {"id": ["1", "2"], "text": ["a", "b"]}


def test_files_with_other_columns_are_refused():
    Path("1.csv").write_text("id,text\n1,a\n")
    Path("2.csv").write_text("id,body\n2,b\n")
    with pytest.raises(WeaklabelError, match="only one of them has 'body', 'text'"):
        read_table(find_files([Path()]))


def test_types_widen_across_files_without_loss():
    pq.write_table(pa.table({"n": pa.array([1], pa.int8()), "id": [2**60 + 1]}), "1.parquet")
    pq.write_table(pa.table({"n": [2**40], "id": [0.5]}), "2.parquet")
    pq.write_table(pa.table({"n": [0.5], "id": [1]}), "3.pq")
    assert read_table([Path("2.parquet"), Path("3.pq")]).to_pydict() == {"n": [2**40, 0.5], "id": [0.5, 1]}
    Path("3.pq").unlink()
    assert read_table(find_files([Path()])).to_pydict() == {"n": [1, 2**40], "id": [str(2**60 + 1), "0.5"]}


def test_types_that_cannot_widen_are_refused():
    pq.write_table(pa.table({"id": pa.array([2**64 - 1], pa.uint64())}), "1.parquet")
    pq.write_table(pa.table({"id": [-1]}), "2.parquet")
    with pytest.raises(WeaklabelError, match="'id' types that cannot be joined"):
        read_table(find_files([Path()]))


@pytest.mark.parametrize("name", ["in.csv", "sub/../in.csv", "soft.csv", "hard.csv"])
def test_no_name_of_an_input_can_be_an_output(name):
    touch("in.csv")
    Path("sub").mkdir()
    os.symlink("in.csv", "soft.csv")
    os.link("in.csv", "hard.csv")
    with pytest.raises(WeaklabelError, match="is also an input"):
        check_outputs({"--out": Path(name)}, [Path("in.csv")])


def test_two_outputs_cannot_share_a_file():
    with pytest.raises(WeaklabelError, match=r"--model out\.csv is also --out"):
        check_outputs({"--out": Path("out.csv"), "--report": None, "--model": Path("out.csv")}, [])


def test_a_column_is_found_in_any_case_unless_that_is_ambiguous():
    assert find_name("text", ["id", " TEXT "]) == " TEXT "
    assert find_name("text", ["Text", "text"]) == "text"
    with pytest.raises(WeaklabelError, match="could mean any of"):
        find_name("text", ["Text", "TEXT"])
    with pytest.raises(WeaklabelError, match="Did you mean 'text'"):
        find_name("txet", ["id", "text"])
