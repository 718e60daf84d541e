import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import column, read_rows, write_rows

import weaklabel as wl

TRIPLES = "--triples item,worker,answer"


@pytest.fixture
def crowd(weaklabel):
    return pd.read_csv("crowd.csv", dtype=str)


def test_one_vote_a_row_gives_one_row_an_item_with_its_own_columns(weaklabel, crowd):
    timed = crowd.assign(seconds=range(len(crowd)))
    timed.loc[1, "text"] += " (edited)"
    timed.to_csv("timed.csv", index=False)
    result = weaklabel(f"label timed.csv {TRIPLES} --out out.csv --model model")
    assert "lacks 'seconds'" in result.err
    assert "'text' differs between the rows of some items (1)" in result.err
    out = pd.read_csv("out.csv", dtype=str)
    assert list(out) == ["item", "text", "weak_label", "p_ham", "p_spam", "has_votes"]
    assert out[["item", "text"]].equals(crowd[["item", "text"]].drop_duplicates().reset_index(drop=True))
    weaklabel("predict comments.csv --model model --out new.csv")
    new = pd.read_csv("new.csv").dropna()
    assert (new.weak_label == new.gold).mean() > 0.8


@pytest.mark.parametrize("how", [TRIPLES, "--votes answer --features text"])
def test_a_slip_in_the_first_row_does_not_rename_a_class(weaklabel, crowd, how):
    weaklabel(f"label crowd.csv {how} --out clean.csv")
    crowd.loc[0, "answer"] = crowd.answer[0].upper()
    crowd.to_csv("slip.csv", index=False)
    weaklabel(f"label slip.csv {how} --out out.csv")
    added = ["weak_label", "p_ham", "p_spam"]
    assert pd.read_csv("out.csv")[added].equals(pd.read_csv("clean.csv")[added])


@pytest.mark.parametrize(
    "nested", [lambda answer: [answer, "ham"], lambda answer: {"choice": answer}], ids=["list", "dict"]
)
@pytest.mark.parametrize("how", [TRIPLES, "--votes answer"])
@pytest.mark.parametrize("file", ["nested.jsonl", "nested.parquet"])
def test_nested_votes_are_refused(weaklabel, crowd, nested, how, file):
    crowd["answer"] = crowd.answer.map(nested)
    crowd.to_json("nested.jsonl", orient="records", lines=True)
    crowd.to_parquet("nested.parquet")
    assert "A vote is one class" in weaklabel.error(f"label {file} {how} --out out.csv")
    assert "is not a class" in weaklabel.error(f"label {file} {how} --classes ham,spam --out out.csv")


def test_bare_triples_get_the_label_models_labels_however_they_are_typed(weaklabel, crowd):
    triples = crowd[["item", "worker", "answer"]]
    votes, messy = wl.Votes.from_triples(triples), triples.copy()
    messy.iloc[1::3] = messy.iloc[1::3].assign(answer=messy.answer.str.upper()) + " "
    messy.to_csv("bare.csv", index=False)
    assert "Classifier: none" in weaklabel(f"label bare.csv {TRIPLES} --out out.csv --model model").out
    np.testing.assert_allclose(pd.read_csv("out.csv").p_spam, wl.LabelModel().fit(votes).predict_proba(votes)[:, 1])
    weaklabel(f"predict bare.csv {TRIPLES} --model model --out again.csv")
    assert read_rows("again.csv") == read_rows("out.csv")
    assert "--triples" in weaklabel.error("predict bare.csv --model model --out again.csv")
    triples.replace("worker_01", "newcomer").to_csv("bare.csv", index=False)
    assert "'newcomer'" in weaklabel.error(f"predict bare.csv {TRIPLES} --model model --out again.csv")


def test_a_slip_that_would_make_a_new_class_is_pointed_out(weaklabel, crowd):
    crowd.loc[1, "answer"] = "ham?"
    crowd.drop(columns="text").to_csv("slip.csv", index=False)
    assert "'ham' and 'ham?' were taken for two classes" in weaklabel(f"label slip.csv {TRIPLES} --out out.csv").err


def test_an_items_gold_may_stand_on_any_of_its_rows_but_not_differ(weaklabel, crowd):
    crowd = crowd.drop(columns="text").assign(truth=[None, "spam", *[None] * (len(crowd) - 2)])
    crowd.to_csv("gold.csv", index=False)
    weaklabel(f"label gold.csv {TRIPLES} --gold truth --out out.csv")
    assert [read_rows("out.csv")[0][name] for name in ("truth", "p_spam")] == ["spam", "1.0"]
    crowd.loc[2, "truth"] = "ham"
    crowd.to_csv("gold.csv", index=False)
    assert "item '001' two different" in weaklabel.error(f"label gold.csv {TRIPLES} --gold truth --out out.csv")


@pytest.mark.parametrize("form", ["names", "codes", "named codes"])
def test_columns_of_votes_need_no_rules_and_are_no_features(weaklabel, crowd, form):
    wide = crowd.pivot(index="item", columns="worker", values="answer")
    wide = (
        wide if form == "names" else wide.apply(lambda votes: votes.map({"ham": 0, "spam": 1})).fillna(-1).astype(int)
    )
    wide.to_parquet("wide.parquet")
    weaklabel("label wide.parquet --votes worker_* --out out.parquet" + " --classes ham,spam" * (form == "named codes"))
    out, expected = pd.read_parquet("out.parquet"), wl.LabelModel().fit(wide).predict_proba(wide)
    pd.testing.assert_frame_equal(out[wide.columns], wide)
    np.testing.assert_allclose(out.filter(regex="^p_"), expected)
    assert set(out.weak_label) == ({0, 1} if form == "codes" else {"ham", "spam"})


def test_columns_of_votes_join_the_rules(weaklabel):
    rows = read_rows("comments.csv")[:80]
    write_rows("judged.csv", [row | {"a, judge": "spam" if " my " in row["text"] else "ham"} for row in rows])
    weaklabel("label judged.csv --rules rules.toml --out out.csv --model model --votes", '"a, judge"')
    pipeline = wl.load("model")
    assert pipeline.label_model_.sources_[-2:] == ("voice", "a, judge")
    assert pipeline.feature_columns_ == ["text"]
    assert set(column("out.csv", "has_votes")) == {"true"}


@pytest.fixture
def bare(crowd):
    return crowd[["item", "worker", "answer"]]


def labels(weaklabel, table, how=TRIPLES):
    """The output for a table, by item."""
    table.to_csv("in.csv", index=False)
    weaklabel(f"label in.csv {how} --out out.csv")
    return written()


def written():
    out = pd.read_csv("out.csv", index_col=0)
    return out.filter(regex="^p_|weak_label|has_votes").rename_axis(None).sort_index()


def assert_same(got, expected):
    pd.testing.assert_frame_equal(got, expected, atol=1e-9)


@pytest.mark.parametrize("size", [150, 1000])
def test_the_item_is_no_feature_and_the_order_of_the_votes_has_no_say(weaklabel, crowd, bare, size):
    crowd = crowd.rename(columns={"item": "task"}).assign(task=crowd.item.astype(int) * 37 % 211)
    how, mixed = (
        f"--triples task,worker,answer --sample-size {size} --model model",
        crowd.sample(frac=1, random_state=0),
    )
    assert_same(labels(weaklabel, crowd, how), labels(weaklabel, mixed, how))
    assert column("out.csv", "task") == list(map(str, mixed.task.unique()))
    shown = weaklabel("explain in.csv --triples task,worker,answer --model model --row 5").out
    assert read_rows("out.csv")[5]["text"][:20] in shown
    labels(weaklabel, mixed.drop(columns="text"), how)
    assert wl.load("model").feature_columns_ == []


def test_an_item_that_is_its_text_is_learned_from(weaklabel, crowd):
    labels(weaklabel, crowd.drop(columns="item"), "--triples text,worker,answer --repeats first --model model")
    assert wl.load("model").feature_columns_ == ["text"]


@pytest.mark.parametrize(
    ("word", "how"),
    [
        ("NA", ""),
        ("[]", ""),
        ("Skip", "--abstain skip,unsure"),
        ("skip", "--classes ham,spam --on-error abstain"),
        ("['ham', 'spam']", "--on-error abstain"),
    ],
)
@pytest.mark.parametrize("layout", ["long", "wide"])
def test_answers_that_mean_no_vote(weaklabel, bare, word, how, layout):
    def labelled(answer, more):
        table = bare.assign(answer=bare.answer.mask(bare.index % 7 == 0, answer))
        if layout == "wide":
            wide = table.pivot(index="item", columns="worker", values="answer").reset_index()
            return labels(weaklabel, wide, f"--votes worker_* {more}")
        return labels(weaklabel, table, f"{TRIPLES} {more}")

    assert_same(labelled(word, how), labelled("", ""))


def test_abstain_covers_gold_and_stays_with_saved_columns(weaklabel):
    table = pd.DataFrame({"id": range(4), "a": [*"xyx?"], "b": [*"xy?y"], "truth": ["?", "NA", "y", ""]})
    assert labels(weaklabel, table, "--votes a,b --gold truth --abstain ? --model model").p_y[2] == 1
    weaklabel("predict in.csv --model model --out out.csv")
    assert list(written()) == ["weak_label", "p_x", "p_y", "has_votes"]


def test_minus_one_on_a_scale_must_be_named_as_a_class(weaklabel):
    truth = np.arange(90) % 3 - 1
    rows = [
        (item, worker, label, f"it was {['bad', 'so so', 'good'][label + 1]} I say", label if item < 9 else "")
        for item, label in enumerate(truth)
        for worker in "abc"
    ]
    table = pd.DataFrame(rows, columns=["item", "worker", "answer", "text", "truth"])
    table.to_csv("in.csv", index=False)
    assert "-1 stands in 90 cells" in weaklabel.error(f"label in.csv {TRIPLES} --features= --out out.csv")
    out = labels(weaklabel, table, f"{TRIPLES} --classes=-1,0,1 --gold truth --model model --report r.html")
    assert out.weak_label.tolist() == truth.tolist()
    weaklabel("predict in.csv --model model --out out.csv")
    assert written().weak_label.tolist() == truth.repeat(3).tolist()


@pytest.mark.parametrize("order", ["a,b", "b,a"])
def test_true_and_one_are_one_class(weaklabel, order):
    table = pd.DataFrame({"id": range(4), "a": [True, False] * 2, "b": [1, 0] * 2})
    assert labels(weaklabel, table, f"--votes {order}").weak_label.tolist() == [True, False] * 2
    table.to_parquet("in.parquet")
    weaklabel(f"label in.parquet --votes {order} --out out.csv")
    assert written().weak_label.tolist() == [True, False] * 2


@pytest.mark.parametrize("keep", ["first", "last", "neither"])
def test_a_worker_who_answered_twice(weaklabel, bare, keep):
    changed = bare[:40].assign(answer=bare.answer.map({"ham": "spam", "spam": "ham"}))
    twice = pd.concat([bare, changed, bare[40:60], bare[60:80].assign(answer="")])
    twice.to_csv("twice.csv", index=False)
    assert "--repeats first, last or neither" in weaklabel.error(f"label twice.csv {TRIPLES} --out out.csv")
    kept = {"first": bare[:40], "last": changed, "neither": changed.assign(answer="")}[keep]
    assert_same(
        labels(weaklabel, twice, f"{TRIPLES} --repeats {keep}"), labels(weaklabel, pd.concat([kept, bare[40:]]))
    )


def test_a_crowd_on_some_rows_joins_rules_on_all(weaklabel, crowd):
    items, answers = crowd[["item", "text"]].drop_duplicates(), crowd[:300].drop(columns="text")
    wide = items.join(answers.pivot(index="item", columns="worker", values="answer"), on="item")
    expected = labels(weaklabel, wide, "--rules rules.toml --votes worker_* --features=")
    how = f"{TRIPLES} --rules rules.toml --model model"
    assert_same(labels(weaklabel, items.merge(answers, how="left"), f"{how} --features="), expected)
    items.to_parquet("items.parquet")
    answers.to_csv("answers.csv", index=False)
    weaklabel(f"label items.parquet answers.csv {how} --features= --out out.csv")
    assert_same(written(), expected)
    weaklabel(f"predict items.parquet answers.csv {TRIPLES} --model model --out out.csv")
    assert_same(written(), expected)
    weaklabel("predict items.parquet --model model --out out.csv")
    assert_same(written()[80:], expected[80:])
    items[1:].to_parquet("items.parquet")
    assert "items that are not in" in weaklabel.error(f"label items.parquet answers.csv {how} --out out.csv")


def test_rules_and_a_crowd_train_a_classifier_that_every_command_takes(weaklabel):
    weaklabel(f"label crowd.csv {TRIPLES} --rules rules.toml --model model --out out.csv --report r.html")
    analysis = weaklabel(f"analyze crowd.csv {TRIPLES} --model model --all").out
    assert all(name in analysis for name in ("voice", "worker_01"))
    weaklabel("predict comments.csv --model model --use-sources --out out.csv")
    known = pd.read_csv("out.csv").dropna()
    assert (known.weak_label == known.gold).mean() > 0.8


def test_a_file_for_each_annotator(weaklabel, crowd, bare):
    expected = labels(weaklabel, bare)
    Path("export").mkdir()
    for worker, own in crowd.groupby("worker"):
        chosen = dict(zip(own.item, own.answer, strict=True))
        rows = [
            {"id": int(item), "text": text, "label": [chosen[item]] if item in chosen else [], "Comments": []}
            for item, text in crowd[["item", "text"]].drop_duplicates().to_numpy()
        ]
        Path(f"export/{worker}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for how in ("--from doccano", "--triples id,label"):
        assert "worker_01 " in weaklabel(f"label export {how} --features= --out out.csv --all").out
        assert_same(written(), expected)
    assert column("out.csv", "text") == crowd.drop_duplicates("item").text.tolist()


def annotation(user, cancelled=False, **answers):
    result = [
        {"from_name": name, "to_name": "text", "type": "choices", "value": {"choices": [choice]}}
        for name, choice in answers.items()
    ]
    return {"completed_by": user, "was_cancelled": cancelled, "result": result}


def test_label_studios_annotators_are_sources(weaklabel, crowd, bare):
    expected, tasks = labels(weaklabel, bare), []
    for (item, text), own in crowd.groupby(["item", "text"]):
        users = [int(worker[-2:]) for worker in own.worker]
        given = [annotation(user, kind=answer, sure="yes") for user, answer in zip(users, own.answer, strict=True)]
        skipped = annotation({"id": users[0]}, cancelled=True, kind="ham")
        tasks.append({"id": int(item), "data": {"text": text}, "annotations": [*given, skipped], "predictions": given})
    Path("export.json").write_text(json.dumps([*tasks, {"id": 900, "data": {"text": "unseen"}, "annotations": []}]))
    line = "label export.json --features= --out out.csv --from label-studio"
    assert "several questions: 'kind', 'sure'" in weaklabel.error(line)
    for how in (":kind", " --classes ham,spam"):
        assert "annotator_1 " in weaklabel(line + how, "--all").out
        assert written().weak_label[:-1].equals(expected.weak_label)
        assert list(read_rows("out.csv")[-1].items())[:2] == [("id", "900"), ("text", "unseen")]
    span = {"completed_by": 1, "result": [{"from_name": "kind", "value": {"start": 0, "end": 2, "choices": ["ham"]}}]}
    Path("export.json").write_text(json.dumps([{"id": 1, "data": {}, "annotations": [span]}]))
    assert "For spans, add --task tagging" in weaklabel.error(line)
    Path("export.json").write_text(json.dumps([{"id": 1, "text": "flat", "kind": "ham"}]))
    assert "JSON-MIN" in weaklabel.error(line)


def test_mechanical_turks_batch_file_lacks_its_last_cells(weaklabel, crowd, bare):
    expected = labels(weaklabel, bare)
    batch = crowd.assign(title="Is this spam?", seconds=range(len(crowd)))[
        ["item", "title", "worker", "seconds", "text", "answer"]
    ]
    header = "HITId,Title,WorkerId,WorkTimeInSeconds,Input.text,Answer.kind.label,Approve,Reject\n"
    Path("batch.csv").write_text(header + batch.to_csv(index=False, header=False), "utf-8")
    line = "label batch.csv --triples HITId,WorkerId,Answer.kind.label --out out.csv"
    assert "Features: 'Input.text'" in weaklabel(line).out
    weaklabel(f"{line} --features=")
    assert_same(written(), expected)


def test_nested_fields_are_named_by_their_paths(weaklabel, crowd, bare):
    expected = labels(weaklabel, bare)
    rows = [
        {"data": {"id": int(row.item), "text": row.text}, "by": [row.worker], "answer": {"choices": [row.answer]}}
        for row in crowd.itertuples()
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    line = "label in.jsonl --triples data.id,by.0,answer.choices --out out.csv"
    assert "Features: 'data.text'" in weaklabel(line).out
    weaklabel(f"{line} --features=")
    assert_same(written(), expected)
    wide = [
        {"id": int(item), "votes": dict(zip(own.worker, own.answer, strict=True))} for item, own in bare.groupby("item")
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, wide)))
    weaklabel("label in.jsonl --votes votes.* --out out.csv")
    assert written().weak_label.equals(expected.weak_label)
    assert "No row has the field" in weaklabel.error("label in.jsonl --votes votes.nobody --out out.csv")
