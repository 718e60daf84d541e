import csv
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.gold.labels import read_gold_files
from weaklabel.interchange.gold.sheets import write_sheet
from weaklabel.interchange.gold.store import GoldStore, Role
from weaklabel.tables.files import read_table
from weaklabel.tables.partitions import in_memory
from weaklabel.tasks import task_named

RELEASED = sorted(
    path for path in (Path(__file__).parents[2] / "fixtures/format2/workbench").iterdir() if path.is_dir()
)
SIGNS = task_named("classification")(("+", "-"))
FORMULAS = pd.DataFrame({"=text": ["=1+1", "@name", "+2 more", "-3 less", " =1", "\t=2", "'=3", "-4"]})


def cells_in(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def formulas_in(path):
    return [cell for line in cells_in(path) for cell in line if cell.strip().startswith(tuple("=+-@"))]


def anything(stored):
    pass


def test_a_sheet_holds_no_formula_and_finds_its_rows_even_without_its_checksums(tmp_path):
    path, data = tmp_path / "next.csv", FORMULAS.drop(index=6)
    write_sheet(data.reset_index(drop=True), path, remarks={"suggested": ["-"] * len(data)})
    assert formulas_in(path) == ["-4"]
    pd.read_csv(path, dtype=str).assign(gold="'+").drop(columns=["row", "row_check"]).to_csv(path, index=False)
    labels = read_gold_files([path], in_memory(data[::-1]), SIGNS)
    assert (labels.rows.tolist(), set(labels.answers)) == (list(range(len(data)))[::-1], {0})


def test_the_store_holds_no_formula_and_keeps_its_spans(tmp_path):
    FORMULAS.to_csv(tmp_path / "data.csv", index=False)
    table, task = read_table([tmp_path / "data.csv"]), task_named("tagging")(("sign",), "=text")
    for row in range(len(table)):
        GoldStore(tmp_path, table, ["=text"]).write(task, row, '[[1, 2, "sign"]]', Role(False, True), anything)
    assert formulas_in(tmp_path / "gold.csv") == ["-4"]
    assert len(GoldStore(tmp_path, table.take([7, 6, 5, 4, 3, 2, 1, 0]), ["=text"]).read(task).labels.rows) == 8


@pytest.mark.parametrize("name", ["next.csv", "next.xlsx", "next.json"])
@pytest.mark.parametrize("is_random", [True, False])
def test_a_label_remembers_whether_its_row_was_drawn_at_random(tmp_path, name, is_random):
    path, data = tmp_path / name, pd.DataFrame({"text": ["a", "b"]})
    write_sheet(data, path, is_random=is_random)
    if name.endswith(".json"):
        answer = {"result": [{"from_name": "label", "value": {"choices": ["+"]}}]}
        path.write_text(json.dumps([task | {"annotations": [answer]} for task in json.loads(path.read_text())]))
    else:
        filled = read_table([path]).to_pandas().assign(gold="+")
        filled.to_csv(path, index=False) if name.endswith(".csv") else filled.to_excel(path, index=False)
    labels = read_gold_files([path], in_memory(data), SIGNS)
    assert (labels.is_random.tolist(), labels.for_scoring.any()) == ([is_random] * 2, False)


def test_people_may_type_a_labels_use_and_draw(tmp_path):
    path, data = tmp_path / "mine.csv", in_memory(pd.DataFrame({"text": ["a", "b"]}))
    path.write_text("text,gold,Gold_Use,gold_draw\na,+,Scoring,\nb,-,,chosen\n")
    labels = read_gold_files([path], data, SIGNS)
    assert (labels.for_scoring.tolist(), labels.is_random.tolist()) == ([True, False], [True, False])
    path.write_text("text,gold,gold_use\na,+,test\n")
    with pytest.raises(WeaklabelError, match="'training' or 'scoring'"):
        read_gold_files([path], data, SIGNS)


def test_a_row_that_is_labelled_again_keeps_its_use_even_after_a_shuffle(tmp_path):
    pd.DataFrame({"text": list("abc")}).to_csv(tmp_path / "data.csv", index=False)
    table = read_table([tmp_path / "data.csv"])
    store = GoldStore(tmp_path, table, ["text"])
    for row, cell in [(0, "+"), (1, "+"), (0, "")]:
        store.write(SIGNS, row, cell, Role(row == 0, True), anything)
    store = GoldStore(tmp_path, table.take([2, 1, 0]), ["text"])
    assert store.read(SIGNS).labels.rows.tolist() == [1]
    assert store.write(SIGNS, 2, "-", Role(False, False), anything) == Role(True, True)
    assert store.read(SIGNS).oldest_first == [1, 2]


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
@pytest.mark.parametrize("is_reversed", [False, True])
def test_the_gold_that_release_0_2_stored_opens_whole(tmp_path, folder, is_reversed):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    name, table = folder.name.partition("_")[0], read_table([tmp_path / "data.csv"])
    classes = ("ham", "spam") if name == "classification" else ("music", "offer")
    task = task_named(name)(classes).located(in_memory(table))
    order = list(range(len(table)))[:: -1 if is_reversed else 1]
    texts, table = table["text"].to_pylist(), table.take(order)
    given = json.loads((tmp_path / "expected.json").read_text())

    def place(row):
        """Without ids, one copy of a text is as good as another."""
        return texts[row] if is_reversed and "without" in folder.name else row

    expected = [
        (place(int(row)), use, gold if isinstance(gold, str) else json.dumps(gold))
        for use in given
        for row, gold in given[use].items()
    ]
    store = GoldStore(tmp_path / "rules.workbench", table, table.column_names)
    for labels in (store.read(task).labels, read_gold_files(store.paths, in_memory(table), task)):
        found = zip(labels.rows, labels.for_scoring, labels.answers.tolist(), strict=True)
        assert sorted(expected) == sorted(
            (place(order[row]), "scoring" if for_scoring else "training", task.format_cell(answer))
            for row, for_scoring, answer in found
        )
        assert labels.is_random.tolist() == labels.for_scoring.tolist()


def test_a_store_from_release_0_2_takes_new_and_changed_labels(tmp_path):
    shutil.copytree(RELEASED[0], tmp_path, dirs_exist_ok=True)
    table, task = read_table([tmp_path / "data.csv"]), task_named("classification")(("ham", "spam"))

    def store():
        return GoldStore(tmp_path / "rules.workbench", table, table.column_names)

    before = store().read(task)
    store().write(task, 11, "spam", Role(False, False), anything)
    store().write(task, 39, "spam", Role(False, True), anything)
    after = store().read(task)
    assert after.roles == before.roles | {39: Role(False, True)}
    assert (after.oldest_first[-2:], after.labels.answers[after.labels.rows == 11]) == ([11, 39], [1])


def test_the_rows_of_release_0_1_were_not_drawn_at_random(tmp_path):
    (tmp_path / "old.csv").write_text("row,gold,text,row_check\n0,+,a,xe8b7be43\n")
    labels = read_gold_files([tmp_path / "old.csv"], in_memory(pd.DataFrame({"text": ["a"]})), SIGNS)
    assert labels.is_random.tolist() == [False]
