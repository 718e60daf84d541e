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
    assert "200 items from 800 votes" in result.out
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
    crowd.loc[1, "answer"] = "ham."
    crowd.drop(columns="text").to_csv("slip.csv", index=False)
    assert "'ham' and 'ham.' were taken for two classes" in weaklabel(f"label slip.csv {TRIPLES} --out out.csv").err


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
