"""Exports as real tools write them, read into items and votes. The contents are generated."""

import json
from pathlib import Path

import pandas as pd
import pytest

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.crowd.exports import export_of, read_export
from weaklabel.interchange.crowd.vote_lists import listed_sources, read_vote_lists, vote_list_columns
from weaklabel.tables.files import InputFiles
from weaklabel.tables.partitions import in_memory
from weaklabel.tasks import task_named

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.errors.WeaklabelWarning")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(how, task="classification", classes=(), repeats=None, **files):
    """``how`` is a tool or the columns of --triples. Each file is its text, or a list of records."""
    for name, content in files.items():
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        Path(name.replace("_", ".")).write_text(text, "utf-8")
    export = export_of(how.split(","), None, repeats) if "," in how else export_of(None, how, repeats)
    paths = [Path(name.replace("_", ".")) for name in files]
    return read_export(export, InputFiles(paths), task_named(task)(classes))


def said(task, votes, texts=None):
    """For each row, what each source says is present: labels, or the words of spans."""
    rows = [{} for _ in range(len(votes))]
    for vote in task.vote_annotations(votes).itertuples():
        named = rows[vote.row].setdefault(votes.sources[vote.source], [])
        if vote.present:
            named.append(texts[vote.row][vote.start : vote.end] if task.has_spans else task.classes[vote.label])
    return rows


def said_in(items):
    return said(items.task, items.votes, items.task.texts(items.table))


def studio_task(number, text, *answers, kind="choices", data=(), **more):
    annotations = [
        {"completed_by": user, "result": [{"from_name": "q", "value": {kind: [label]}}], **dict(*flags)}
        for user, label, *flags in answers
    ]
    return {"id": number, "data": {"text": text, **dict(data)}, "annotations": annotations, **more}


def test_projects_that_share_texts_are_pooled_but_copies_within_one_are_not():
    first = [studio_task(1, "a", (1, "x"), data={"batch": 1}), studio_task(2, "a", (1, "y"), data={"batch": 1})]
    second = [studio_task(7, "b", (2, "y"), data={"batch": 2}), studio_task(8, "a", (2, "x"), data={"batch": 2})]
    assert said_in(read("label-studio", p_jsonl=first, q_jsonl=second)) == [
        {"annotator_1": ["x"], "annotator_2": ["x"]},
        {"annotator_1": ["y"]},
        {"annotator_2": ["y"]},
    ]


def test_user_one_of_each_laptop_is_somebody_else():
    ana = [studio_task(1, "a", (1, "x")), studio_task(2, "b", (1, "y"))]
    bo = [studio_task(1, "b", (1, "x")), studio_task(2, "c", (1, "x"))]
    items = read("label-studio", ana_jsonl=ana, bo_jsonl=bo)
    assert said_in(items)[1] == {"ana:annotator_1": ["y"], "bo:annotator_1": ["x"]}
    assert items.table["id"].to_pylist() == ["ana:1", "ana:2", "bo:2"]


def test_a_project_exported_twice_counts_once():
    early = [studio_task(1, "a", (1, "x", {"unique_id": "u1"}))]
    late = [*early, studio_task(2, "a", (1, "y", {"unique_id": "u2"}))]
    assert said_in(read("label-studio", a_jsonl=early, b_jsonl=late)) == [
        {"annotator_1": ["x"]},
        {"annotator_1": ["y"]},
    ]


def test_ground_truth_is_gold():
    tasks = [studio_task(1, "a", (1, "x"), (2, "x"), (3, "y", {"ground_truth": True})), studio_task(2, "b", (1, "x"))]
    items = read("label-studio", p_jsonl=tasks)
    assert items.table[items.gold_column].to_pylist() == ["y", None]


@pytest.mark.parametrize("task", ["classification", "multilabel"])
def test_leaves_of_a_taxonomy_that_share_a_name_stay_apart(task):
    paths = [["Phone", "Other"], ["Laptop", "Other"], ["Phone", "Screen"]]
    tasks = [studio_task(at, str(at), (1, path), kind="taxonomy") for at, path in enumerate(paths)]
    assert read("label-studio", task, p_jsonl=tasks).task.classes == ("Laptop/Other", "Phone/Other", "Screen")
    named = read("label-studio", task, ("Phone/Other", "Screen"), p_jsonl=tasks[:1])
    assert said_in(named) == [{"annotator_1": ["Phone/Other"]}]


@pytest.mark.parametrize("start", [2, 3])
def test_label_studios_offsets_are_read_in_the_units_that_fit_their_quotation(start):
    value = {"start": start, "end": start + 4, "text": "Lima", "labels": ["place"]}
    task = {"id": 1, "data": {"text": "🎉 Lima now"}, "annotations": [{"result": [{"from_name": "q", "value": value}]}]}
    assert said_in(read("label-studio", "tagging", p_jsonl=[task])) == [{"annotator": ["Lima"]}]


@pytest.mark.parametrize(
    "marks", [{"label": [[5, 9, "place"]]}, {"entities": [{"label": "place", "start_offset": 5, "end_offset": 9}]}]
)
def test_doccano_counts_utf16_units(marks):
    assert said_in(read("doccano", "tagging", a_jsonl=[{"id": 1, "text": "🎉🎉 Lima", **marks}])) == [{"a": ["Lima"]}]


def test_doccanos_empty_list_is_an_answer_only_from_a_member_who_went_through_all():
    def member(*opened):
        return [{"id": at, "text": f"t{at}", "label": ["x"] if at in opened else []} for at in range(12)]

    rows = said_in(read("doccano", "multilabel", all_jsonl=member(*range(10)), few_jsonl=member(2, 3, 4, 5, 6, 10)))
    assert (rows[1], rows[10], rows[11]) == ({"all": ["x"]}, {"all": [], "few": ["x"]}, {})


def test_doccanos_csv_joins_labels_with_a_hash():
    items = read("doccano", "multilabel", a_csv="id,text,label\n1,a,billing#login\n2,b,C#\n3,c,C##login\n")
    assert [row["a"] for row in said_in(items)] == [["billing", "login"], ["C#"], ["C#", "login"]]


@pytest.mark.parametrize("ids", [(2, 1), (11, 12)])
def test_doccano_installations_are_matched_by_text(ids):
    first = [{"id": 1, "text": "a", "label": ["x"]}, {"id": 2, "text": "b", "label": ["y"]}]
    second = [row | {"id": number} for row, number in zip(first, ids, strict=True)]
    assert said_in(read("doccano", p_jsonl=first, q_jsonl=second)) == [{"p": [y], "q": [y]} for y in "xy"]


def test_files_that_number_their_items_differently_are_refused():
    with pytest.raises(WeaklabelError, match="In 'q', the id 1 is another text"):
        read("id,label", p_csv="id,text,label\n1,a,x\n2,b,y\n", q_csv="id,text,label\n1,b,y\n2,a,x\n")


@pytest.mark.parametrize("odd", ["-LRB- O\nSão B-LOC\n-RRB- O", "( O\nSao B-LOC\n) O", "( O\nSÃ£o B-LOC\n) O"])
def test_a_conll_file_that_spells_its_tokens_otherwise_is_named(odd):
    usual = "Hello O\n\nWe O\nflew O\nthere O\n( O\nSão B-LOC\n) O\n"
    other = usual.replace("( O\nSão B-LOC\n) O", odd)
    with pytest.raises(WeaklabelError, match=r"^'b' has"):
        read("text,spans", "tagging", a_conll=usual, b_conll=other, c_conll=usual)
    assert len(read("text,spans", "tagging", a_conll=usual, b_conll="Oslo B-LOC\n\nHello O\n").table) == 3


@pytest.mark.parametrize("shared_items", [0, 1])
def test_a_column_about_the_worker_is_not_the_items(shared_items):
    lines = [(item, f"w{worker}", "", item % 9 == 0, "xy"[item % 2]) for item in range(40) for worker in range(2)]
    lines += [(item, "ranger", "yes", item == 36, "x") for item in [*range(40, 46), *[36][:shared_items]]]
    frame = pd.DataFrame(lines, columns=["item", "worker", "expert", "is_night", "answer"])
    assert read("item,worker,answer", z_csv=frame.to_csv(index=False)).table.column_names == ["item", "is_night"]


@pytest.mark.parametrize(
    "cell",
    [
        [{"user": "b", "label": "y"}, {"user": "a", "label": "x"}],
        '[{"workerId": "a", "answer": "x"}, {"workerId": "b", "answer": "y"}, {"workerId": "c", "answer": null}]',
        {"annotator_id": ["a", "b"], "label": ["x", "y"]},
    ],
)
@pytest.mark.parametrize("name", ["classification", "multilabel"])
def test_a_cell_may_list_its_votes_under_other_names(name, cell):
    task, table = task_named(name)(("x", "y")), pd.DataFrame({"votes": [None, cell], "plain": ["x", "y"]})
    assert vote_list_columns(task, in_memory(table), ["votes", "plain"]) == ["votes"]
    votes, _ = read_vote_lists(task, table, ["votes"], listed_sources(task, ["votes"], in_memory(table)))
    assert said(task, votes) == [{}, {"a": ["x"], "b": ["y"]}]
