"""Multi-label and tagging, from files to files."""

import json
from pathlib import Path

import pandas as pd
import pytest
from chat_server import chat_server, completion  # noqa: F401
from commands import column, read_rows, write_rows
from task_tables import OUTPUT, RULES, plain, write_task

from weaklabel.tables import values
from weaklabel.tables.files import read_table

LABEL = "label data.csv --rules rules.toml"
QUICK = "--features", ""


@pytest.fixture(params=list(RULES))
def task(request):
    return request.param


@pytest.fixture
def truth(task, weaklabel):
    return write_task(task)["truth"].tolist()


def labels(path, task, prefix=""):
    return plain(read_table([Path(path)])[prefix + OUTPUT[task]].to_pylist())


def with_column(name, cells, path="data.csv"):
    write_rows(path, [row | {name: cell} for row, cell in zip(read_rows("data.csv"), cells, strict=True)])


def test_predict_keeps_the_columns_and_takes_a_prefix(weaklabel, task, truth):
    weaklabel(f"{LABEL} --out labels.csv --model model.wl")
    assert list(read_rows("labels.csv")[0])[:3] == ["id", "text", OUTPUT[task]]
    weaklabel("predict data.csv --model model.wl --out alone.jsonl --prefix new_")
    assert labels("alone.jsonl", task, "new_") == truth
    assert "has_votes" not in Path("alone.jsonl").read_text("utf-8")
    assert "--prefix new_" in weaklabel.error("predict labels.csv --model model.wl --out twice.csv")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "jsonl"])
@pytest.mark.slow
def test_the_output_reads_back_as_gold_and_as_votes(weaklabel, task, truth, suffix):
    weaklabel(f"{LABEL} --out out.{suffix}", *QUICK)
    cells = read_table([Path(f"out.{suffix}")])[OUTPUT[task]].to_pylist()
    assert {type(cell) for cell in cells} == {str if suffix in ("csv", "xlsx") else list}
    again = f"label out.{suffix} --prefix new_ --out again.csv"
    Path("rules.toml").write_text(RULES[task].replace("keywords = [", 'unless = { regex = "[1-9]" }\nkeywords = ['))
    weaklabel(f"{again} --rules rules.toml --gold {OUTPUT[task]}", *QUICK)
    assert labels("again.csv", task, "new_") == truth
    weaklabel(f"{again} --task {task} --votes {OUTPUT[task]}", *QUICK)
    assert labels("again.csv", task, "new_") == truth
    weaklabel(f"{LABEL} --out again.csv --gold-file out.{suffix}", *QUICK)
    assert labels("again.csv", task) == truth


def test_spans_carry_their_text_and_probability(weaklabel):
    table = write_task("tagging")
    weaklabel(f"{LABEL} --out out.parquet", *QUICK)
    for text, spans in zip(table["text"], pd.read_parquet("out.parquet")["weak_spans"], strict=True):
        assert all(text[span["start"] : span["end"]] == span["text"] and 0 < span["probability"] <= 1 for span in spans)


@pytest.mark.parametrize(("size", "features"), [(60, QUICK), (25, ())])
@pytest.mark.slow
def test_chunks_change_no_label(weaklabel, task, truth, monkeypatch, size, features):
    with_column("gold", ["none" if row % 9 == 0 else "" for row in range(60)])
    line = f"{LABEL} --gold gold --sample-size {size} --out"
    weaklabel(f"{line} whole.csv", *features)
    monkeypatch.setattr(values, "CHUNK_ROWS", 7)
    monkeypatch.setattr("weaklabel.tasks.tagging.task._CHARACTERS_AT_ONCE", 100)
    weaklabel(f"{line} parts.csv", *features)
    assert read_rows("parts.csv") == read_rows("whole.csv")
    assert labels("parts.csv", task)[::9] == [[]] * 7


def test_gold_may_judge_some_labels_of_a_row(weaklabel):
    truth = write_task("multilabel")["truth"]
    row = truth.tolist().index(["billing", "delivery"])
    for name, cell, flag in [("gold", '{"billing": false}', "gold"), ("Is_billing", "no", "is_{class}")]:
        with_column(name, [cell if at == row else "" for at in range(60)], "gold.csv")
        weaklabel(f"label gold.csv --rules rules.toml --gold {flag} --out out.csv", *QUICK)
        assert (labels("out.csv", "multilabel")[row], column("out.csv", "p_billing")[row]) == (["delivery"], "0.0")


def test_columns_of_answers_are_no_features(weaklabel):
    table = write_task("multilabel")
    table["words"] = table.pop("text")
    table["a"] = table["b"] = table["earlier"] = table.pop("truth").map(", ".join).replace("", "none")
    table.to_csv("data.csv", index=False)
    assert "Features: 'words' (not" in weaklabel("label data.csv --task multilabel --votes a,b --out out.csv").out


@pytest.mark.parametrize(
    ("task", "cell", "cause"),
    [
        ("multilabel", "billing; shipping", "'shipping' is not a class"),
        ("tagging", '[[0, 4, "person"]]', "'person' is not a class"),
        ("tagging", '[[5, 400, "drug"]]', "400"),
    ],
)
@pytest.mark.parametrize("flag", ["--gold", "--votes"])
def test_a_bad_cell_is_named_by_its_row_in_the_whole_input(weaklabel, task, truth, monkeypatch, cell, cause, flag):
    monkeypatch.setattr(values, "CHUNK_ROWS", 7)
    with_column("ann", [cell if row == 45 else "" for row in range(60)])
    message = weaklabel.error(f"{LABEL} {flag} ann --out out.csv --model model.wl")
    assert all(part in message for part in ("'ann'", "row 45", cause))


@pytest.mark.slow
def test_a_late_failure_leaves_earlier_outputs(weaklabel, task, truth):
    with_column("long", ["x" * 40_000] * 60)
    weaklabel("label comments.csv --votes gold --out out.xlsx --model model.wl", *QUICK)
    assert "workbook" in weaklabel.error(f"{LABEL} --out out.xlsx --model model.wl --to-label next.csv", *QUICK)
    assert "also an input" in weaklabel.error(f"{LABEL} --out data.csv")


def test_what_does_not_apply_is_refused_before_the_data_is_read(weaklabel, task, truth):
    Path("data.csv").write_bytes(b"\xff\xfe\xff")
    refused = {
        "--metric f1": "--metric",
        "--ordered": "--ordered",
        "--votes p_{class}": "{class} in --votes does not apply",
        "--task classification": "Leave out --task",
        "--to label-studio --prefix new_": "leave out --prefix",
        "--to label-studio": "must end in .json",
    }
    if task == "tagging":
        refused |= {
            "--embed": "--embed does not apply",
            "--features id,text": "reads only",
            "--triples a,b,c,d": "three",
        }
    for flags, cause in refused.items():
        assert cause in weaklabel.error(f"{LABEL} --out new.{'json' if 'prefix' in flags else 'csv'} {flags}")


def test_only_spans_are_written_as_conll(weaklabel):
    write_task("multilabel")
    assert "CoNLL holds spans" in weaklabel.error(f"{LABEL} --out out.conll")


def test_conll_has_a_tag_for_each_token_and_reads_back(weaklabel):
    write_task("tagging")
    write_rows("data.csv", [{"text": text} for text in ["😀 folic acid,\nNew York Oslo", " ", "Nothing."]])
    assert "1 are left out" in weaklabel(f"{LABEL} --out out.conll", *QUICK).err
    written = Path("out.conll").read_text("utf-8")
    tags = "😀 O|folic B-drug|acid I-drug|, O|New B-place|York I-place|Oslo B-place||Nothing O|. O||"
    assert written == tags.replace("|", "\n")
    weaklabel("label out.conll --rules rules.toml --gold spans --out again.conll", *QUICK)
    assert Path("again.conll").read_text("utf-8") == written
    Path("gold.conll").write_text("-DOCSTART- -X- O\r\n\r\nSee VB O\r\nLake NNP B-place\r\nComo NNP E-place\r\n")
    Path("new.txt").write_text("In Oslo\nSee Lake Como\n")
    weaklabel("label new.txt --rules rules.toml --gold-file gold.conll --out new.csv", *QUICK)
    assert labels("new.csv", "tagging")[1] == [{"start": 4, "end": 13, "label": "place"}]


def test_gold_goes_out_and_comes_back_in_a_table(weaklabel, task, truth):
    assert "or write none" in weaklabel(f"{LABEL} --out out.csv --to-label next.csv", *QUICK).out
    lines = read_rows("next.csv")
    answer = ["login"] if task == "multilabel" else [{"start": 0, "end": 4, "label": "place"}]
    lines[0]["gold"], lines[1]["gold"] = json.dumps(answer), "none"
    write_rows("next.csv", lines)
    write_rows("data.csv", read_rows("data.csv")[::-1])
    weaklabel(f"{LABEL} --out out.csv --gold-file next.csv", *QUICK)
    assert [labels("out.csv", task)[59 - int(line["row"])] for line in lines[:2]] == [answer, []]


def test_spans_are_not_laid_on_a_text_that_has_changed(weaklabel):
    table = write_task("tagging").rename(columns={"truth": "gold"})
    table[:5].to_json("gold.jsonl", orient="records", lines=True)
    table.loc[2, "text"] = "So " + table.loc[2, "text"]
    table[["id", "text"]].to_csv("data.csv", index=False)
    result = weaklabel(f"{LABEL} --out out.csv --gold-file gold.jsonl", *QUICK)
    assert "1 of the 5" in result.err
    assert labels("out.csv", "tagging")[2] == [
        span | {"start": span["start"] + 3, "end": span["end"] + 3} for span in table["gold"][2]
    ]


def annotate(path, users=(1,)):
    """What Label Studio exports once each user has accepted the predictions."""
    tasks = json.loads(Path(path).read_text("utf-8"))
    for number, each in enumerate(tasks, 1):
        result = each["predictions"][0]["result"]
        each |= {"id": number, "annotations": [{"completed_by": user, "result": result} for user in users]}
    return tasks


@pytest.mark.parametrize("flags", ["--out tasks.json --to label-studio", "--out out.csv --to-label tasks.json"])
@pytest.mark.slow
def test_label_studio_takes_our_predictions_and_gives_them_back(weaklabel, task, truth, flags):
    control = '<Labels name="label" toName="text">' if task == "tagging" else 'choice="multiple"'
    assert control in weaklabel(f"{LABEL} {flags}", *QUICK).out
    tasks = annotate("tasks.json", (1, 2, 3))
    for each in tasks if task == "tagging" else ():
        for value in (result["value"] for result in each["predictions"][0]["result"]):
            assert each["data"]["text"][value["start"] : value["end"]] == value["text"]
    Path("export.json").write_text(json.dumps(tasks))
    weaklabel(f"{LABEL} --out out.csv --gold-file export.json", *QUICK)
    assert labels("out.csv", task) == truth
    weaklabel(f"label export.json --from label-studio --task {task} --out items.csv", *QUICK)
    found = dict(zip(column("items.csv", "id"), labels("items.csv", task), strict=True))
    assert [found[f"r{row}"] for row in range(60)] == truth


@pytest.mark.slow
def test_an_empty_annotation_says_none_and_a_cancelled_one_nothing(weaklabel, task, truth):
    weaklabel(f"{LABEL} --out tasks.json --to label-studio", *QUICK)
    tasks, (outvoted, cancelled, split) = annotate("tasks.json"), [row for row in range(60) if truth[row]][:3]
    tasks[outvoted]["annotations"] += [{"completed_by": user, "result": []} for user in (2, 3)]
    tasks[cancelled]["annotations"] += [{"completed_by": user, "result": [], "was_cancelled": True} for user in (2, 3)]
    tasks[split]["annotations"] += [{"completed_by": 2, "result": []}]
    Path("export.json").write_text(json.dumps(tasks))
    weaklabel(f"{LABEL} --out out.csv --gold-file export.json", *QUICK)
    assert [labels("out.csv", task)[row] for row in (outvoted, cancelled)] == [[], truth[cancelled]]
    sure = (
        json.dumps(read_rows("out.csv")[split]).count("1.0"),
        json.dumps(read_rows("out.csv")[cancelled]).count("1.0"),
    )
    assert (sure[0], sure[1] > 0) == (0, True)


def crowd_lines(task, table, layout):
    for item, text, truth in table.itertuples(index=False):
        for worker in ("w1", "w2", "w3"):
            line = {"item": item, "text": text, "worker": worker}
            if layout == "lists":
                yield line | {"label": json.dumps(truth)}
            elif layout == "present":
                yield from (line | {"label": x, "present": int(x in truth)} for x in ("billing", "delivery", "login"))
            elif task == "multilabel":
                yield from (line | {"label": label} for label in truth or ["none"])
            else:
                yield from (line | span for span in truth or [dict.fromkeys(["start", "end", "label"], "")])


@pytest.mark.parametrize(
    ("task", "layout", "columns"),
    [
        ("multilabel", "lists", "label"),
        ("multilabel", "lines", "label"),
        ("multilabel", "present", "label,present"),
        ("tagging", "lists", "label"),
        ("tagging", "lines", "start,end,label"),
    ],
)
def test_a_crowd_names_its_task(weaklabel, task, layout, columns):
    table = write_task(task)
    write_rows("crowd.csv", lines := list(crowd_lines(task, table, layout)))
    line = f"label crowd.csv --task {task} --triples item,worker,{columns} --out out.csv"
    weaklabel(f"{line} --model model.wl", *QUICK)
    assert (labels("out.csv", task), set(column("out.csv", "has_votes"))) == (table["truth"].tolist(), {"true"})
    weaklabel(f"predict crowd.csv --model model.wl --triples item,worker,{columns} --out again.csv")
    assert read_rows("again.csv") == read_rows("out.csv")
    slip = {"start": 0, "end": 900, "label": "drug"} if task == "tagging" else {"label": "shipping"}
    write_rows("crowd.csv", [*lines, lines[-1] | ({"label": json.dumps([slip])} if layout == "lists" else slip)])
    classes = "--classes drug,place" if task == "tagging" else "--classes billing,delivery,login"
    assert "Source 'w3', row 59 (item 'r59')" in weaklabel.error(f"{line} {classes}")
    assert "1 of " in weaklabel(f"{line} {classes} --on-error abstain", *QUICK).err


def test_a_worker_who_answers_twice_needs_repeats(weaklabel):
    lines = list(crowd_lines("multilabel", write_task("multilabel"), "present"))
    write_rows("crowd.csv", [*lines, lines[0] | {"present": 1 - lines[0]["present"]}])
    line = "label crowd.csv --task multilabel --triples item,worker,label,present --out out.csv"
    assert "label 'billing' has different answers" in weaklabel.error(line)
    results = [
        (weaklabel(f"{line} --repeats {keep}", *QUICK), read_rows("out.csv")[0])[1] for keep in ("first", "last")
    ]
    first, last = (abs(float(row["p_billing"]) - lines[0]["present"]) for row in results)
    assert first < last


def with_vote_lists(task, table):
    """Two workers are right on every row, and a third joins late."""
    votes, workers = [], [["w1", "w2", "w3"][: 2 + (row > 50)] for row in range(len(table))]
    for truth, names in zip(table.pop("truth"), workers, strict=True):
        said = (
            truth
            if task == "tagging"
            else [{"label": x, "present": x in truth} for x in ("billing", "delivery", "login")]
        )
        votes.append([{"source": name} | vote for name in names for vote in said])
    return table.assign(votes=votes, **({"read": workers} if task == "tagging" else {}))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.slow
def test_a_cell_may_list_votes_that_name_their_sources(weaklabel, task, monkeypatch, suffix):
    truth = write_task(task)["truth"].tolist()
    table = with_vote_lists(task, write_task(task))
    getattr(table, f"to_{suffix}")(f"lists.{suffix}", index=False)
    line = f"label lists.{suffix} --task {task} --votes {','.join(table.columns[2:])}"
    summary = weaklabel(f"{line} --out whole.csv --model model.wl", *QUICK).out
    assert labels("whole.csv", task) == truth
    assert ("Coverage: 100.0%" in summary, "\nw3 " in summary) == (True, True)
    monkeypatch.setattr(values, "CHUNK_ROWS", 7)
    weaklabel(f"{line} --out parts.csv", *QUICK)
    weaklabel(f"predict lists.{suffix} --model model.wl --out again.csv")
    assert read_rows("parts.csv") == read_rows("again.csv") == read_rows("whole.csv")


@pytest.mark.slow
def test_a_bad_vote_in_a_list_is_named_by_its_source_and_row(weaklabel, task, monkeypatch):
    table = with_vote_lists(task, write_task(task))
    table["votes"][45].append({"source": "w2", "start": 0, "end": 4, "label": "person"})
    table.to_json("lists.jsonl", orient="records", lines=True)
    monkeypatch.setattr(values, "CHUNK_ROWS", 7)
    line = "label lists.jsonl --rules rules.toml --votes votes --out out.csv"
    assert "Source 'w2', row 45: 'person' is not a class" in weaklabel.error(line)
    assert "'w2' failed on 1 of 60 rows" in weaklabel(f"{line} --on-error abstain", *QUICK).err
    table["votes"][45][-1].pop("source")
    table.to_json("lists.jsonl", orient="records", lines=True)
    assert "Column 'votes', row 45" in weaklabel.error(line)


def test_a_list_of_tags_is_not_taken_for_readers(weaklabel):
    write_task("tagging")
    with_column("tags", ['["O", "B-drug"]'] * 60)
    assert "A span is (start, end, label)" in weaklabel.error(f"{LABEL} --votes tags --out out.csv")


@pytest.mark.slow
def test_offsets_that_count_another_way_get_a_warning(weaklabel):
    truth = write_task("tagging")["truth"]
    for shift in (0, -1):
        with_column("ann", [json.dumps([span | {"end": span["end"] + shift} for span in spans]) for spans in truth])
        for flag, whose in ("--votes", "spans of 'ann'"), ("--gold", "gold spans"):
            warnings = weaklabel(f"{LABEL} {flag} ann --out out.csv", *QUICK).err
            assert (f"{whose} begin or end inside a word" in warnings, "inside" in warnings) == (shift != 0,) * 2


def test_a_label_is_one_however_it_is_spelt(weaklabel):
    write_rows("data.csv", [{"a": "café; tea", "b": "cafe\u0301"}, {"a": "Tea", "b": " tea;café"}])
    weaklabel("label data.csv --task multilabel --votes a,b --out out.csv")
    assert list(read_rows("out.csv")[0])[2:] == ["weak_labels", "p_café", "p_tea", "has_votes"]


@pytest.mark.parametrize("spelt", [float, " {} ".format])
@pytest.mark.slow
def test_answers_stay_with_their_task_however_its_id_is_spelt(weaklabel, task, truth, spelt):
    weaklabel(f"{LABEL} --out tasks.json --to label-studio", *QUICK)
    tasks = [each | {"id": spelt(each["id"])} for each in annotate("tasks.json", (1, 2, 3))]
    Path("export.json").write_text(json.dumps(tasks))
    weaklabel(f"label export.json --from label-studio --task {task} --out items.csv", *QUICK)
    assert labels("items.csv", task) == truth


def test_a_line_without_a_span_may_say_na_but_a_span_needs_a_source(weaklabel):
    table = write_task("tagging")
    lines = [
        {key: cell if cell != "" else "NA" for key, cell in line.items()}
        for line in crowd_lines("tagging", table, "lines")
    ]
    line = "label crowd.csv --task tagging --triples item,worker,start,end,label --out out.csv"
    write_rows("crowd.csv", lines)
    weaklabel(line, *QUICK)
    assert labels("out.csv", "tagging") == table["truth"].tolist()
    write_rows("crowd.csv", [*lines, lines[0] | {"worker": "", "start": 0, "end": 900}])
    assert f"Vote number {len(lines) + 1} names no source" in weaklabel.error(line)


@pytest.mark.usefixtures("truth")
@pytest.mark.slow
def test_a_cap_on_calls_holds_across_chunks_and_is_saved(weaklabel, task, server, monkeypatch):
    server.answer = lambda text: completion("[]")
    Path("rules.toml").write_text(RULES[task] + '[[prompt]]\nname = "judge"\nmodel = "small"\ntemplate = "{text}"\n')
    monkeypatch.setattr(values, "CHUNK_ROWS", 7)
    result = weaklabel(f"{LABEL} --out out.csv --model model.wl --max-calls 10", *QUICK)
    assert (len(server.requests), "Prompts: 10 calls" in result.err, "50 rows" in result.err) == (10, True, True)
    weaklabel("predict data.csv --model model.wl --out again.csv --trust-code --max-calls 0")
    assert (len(server.requests), read_rows("again.csv")) == (10, read_rows("out.csv"))
    weaklabel("predict data.csv --model model.wl --out again.csv --trust-code")
    assert len(server.requests) == 20


def test_a_source_that_the_sample_misses_is_not_called_broken(weaklabel, task, truth):
    label = "login" if task == "multilabel" else "drug"
    rare = f'[[rule]]\nname = "rare"\nlabel = "{label}"\nkeywords = ["41"]\n'
    Path("rules.toml").write_text(RULES[task] + rare)
    result = weaklabel(f"{LABEL} --out out.csv --sample-size 8", *QUICK)
    (line,) = [line for line in result.err.splitlines() if "'rare'" in line]
    assert "none in the sample" in line
    Path("rules.toml").write_text(RULES[task] + rare.replace("41", "never"))
    assert "Mend or remove" in weaklabel(f"{LABEL} --out out.csv --sample-size 50", *QUICK).err


def test_lists_that_are_taken_for_classes_get_a_hint(weaklabel, task, truth):
    with_column("ann", ["; ".join(cell) if task == "multilabel" else json.dumps(cell) for cell in truth])
    assert f"add --task {task}" in weaklabel("label data.csv --votes ann --out out.csv", *QUICK).err


@pytest.mark.parametrize(
    ("task", "layout"), [("multilabel", "rules"), ("multilabel", "lists"), ("tagging", "rules"), ("tagging", "triples")]
)
@pytest.mark.slow
def test_a_saved_model_is_analysed_and_explained_wherever_its_votes_come_from(weaklabel, task, layout, monkeypatch):
    table, flags = write_task(task), ""
    row = int(table["truth"][30:].map(bool).idxmax())
    first, gold = table["truth"][row][0], table["truth"].map(json.dumps).where(table.index % 2 == 0, "")
    table["text"] += " <b>bold</b>"
    if layout == "triples":
        lines = pd.DataFrame(crowd_lines(task, table, "lists"))
        data, flags = lines.assign(gold=gold.repeat(3).to_numpy()), "--triples item,worker,label"
    else:
        data = (with_vote_lists(task, table) if layout == "lists" else table.drop(columns="truth")).assign(gold=gold)
    data.to_csv("data.csv", index=False)
    monkeypatch.setattr(values, "CHUNK_ROWS", 7)
    votes = {"rules": "--rules rules.toml", "lists": "--votes votes"}.get(layout, flags)
    first_report, later_report = ("--report page.html", "")[:: 1 if layout == "rules" else -1]
    weaklabel(f"label data.csv --task {task} {votes} --gold gold --out out.csv --model m {first_report}", *QUICK)
    analysis = weaklabel(f"analyze data.csv --model m {flags} --gold gold --to-label next.csv {later_report}").out
    assert ("w2" if layout != "rules" else "places" if task == "tagging" else "invoice") in analysis
    assert len(read_rows("next.csv")) == 30
    page = Path("page.html").read_text("utf-8")
    assert ("data.csv" in page, "<b>bold" in page) == (True, False)
    explanation = weaklabel(f"explain data.csv --model m {flags} --row {row}").out
    assert f"Row {row}" in explanation
    assert (first if task == "multilabel" else table["text"][row][first["start"] : first["end"]]) in explanation


@pytest.mark.parametrize("layout", ["lines", "lists"])
def test_abstain_names_a_word_within_a_vote(weaklabel, task, truth, layout):
    table = write_task(task)
    unsure = {"start": 0, "end": 4, "label": "Unsure"} if task == "tagging" else {"label": "login", "present": "Unsure"}
    if layout == "lines":
        lines = list(crowd_lines(task, table, "lines" if task == "tagging" else "present"))
        write_rows("crowd.csv", [*lines, lines[0] | unsure])
        flags = f"--triples item,worker,{','.join(unsure)}"
    else:
        table = with_vote_lists(task, table)
        table["votes"][0].append({"source": "w1"} | unsure)
        table.to_csv("crowd.csv", index=False)
        flags = "--votes votes"
    weaklabel(f"label crowd.csv --task {task} {flags} --abstain unsure --out out.csv", *QUICK)
    assert labels("out.csv", task) == truth
