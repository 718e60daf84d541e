import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from task_tables import OUTPUT, RULES, make_table, plain

import weaklabel as wl
from weaklabel.pipeline.tasks.estimator import TaskPipeline


@pytest.fixture(params=list(RULES))
def task(request):
    return request.param


@pytest.fixture
def rules(task, tmp_path):
    (tmp_path / "rules.toml").write_text(RULES[task], "utf-8")
    return wl.load_rules(tmp_path / "rules.toml")


@pytest.mark.parametrize("columns", [None, []])
def test_right_rules_give_the_truth_before_and_after_saving(task, rules, columns, tmp_path):
    table = make_table(task).set_axis(range(100, 160))
    pipeline = clone(TaskPipeline(rules, feature_columns=columns))
    labelled = pipeline.fit_label(table)
    assert plain(labelled[OUTPUT[task]]) == table["truth"].tolist()
    assert labelled["has_votes"].equals(table["truth"].map(bool).rename("has_votes"))
    assert pipeline.feature_columns_ == (["text"] if columns is None else [])
    pipeline.save(tmp_path / "model.wl")
    loaded = wl.load(tmp_path / "model.wl")
    assert loaded.label(table).equals(labelled)
    assert loaded.predict(table[["text"]]).equals(pipeline.predict(table))
    assert list(loaded.label(table[:0])) == list(labelled)


def test_gold_rows_keep_their_gold(task, rules):
    table = make_table(task)
    row = int(np.argmax(table["truth"].map(bool)))
    y = [[] if at == row else None for at in range(len(table))]
    pipeline = TaskPipeline(rules, feature_columns=[])
    assert pipeline.fit_label(table, y)[OUTPUT[task]][row] == []
    assert pipeline.gold_rows_ == 1
    assert pipeline.label(table)[OUTPUT[task]][row] != []


def test_a_table_of_gold_settles_only_the_labels_that_it_judges(tmp_path):
    (tmp_path / "rules.toml").write_text(RULES["multilabel"])
    table = make_table("multilabel")
    table.loc[0, "text"] = "the refund for my parcel"
    y = pd.DataFrame({"billing": [False] + [None] * 59})
    first = TaskPipeline(wl.load_rules(tmp_path / "rules.toml"), feature_columns=[]).fit_label(table, y).iloc[0]
    assert (first["weak_labels"], first["p_billing"]) == (["delivery"], 0)
    assert 0.5 < first["p_delivery"] < 1


def test_passed_votes_give_what_the_sources_give(task, rules):
    table = make_table(task)
    crowd = TaskPipeline(task=task, classes=rules.classes, feature_columns=[])
    own = TaskPipeline(rules, feature_columns=[])
    assert crowd.fit_label(table, votes=rules.apply(table)).equals(own.fit_label(table))
    assert clone(own).fit_sample(own.sample(table)).label(table).equals(own.label(table))


def test_votes_in_parts_join_up_again(task, rules):
    votes = TaskPipeline(rules).sample(make_table(task)).votes
    assert votes[:7].followed_by([votes[7:8], votes[8:]]).frame.equals(votes.frame)
    assert votes[np.array([9, 2])].has_votes.tolist() == votes.has_votes[[9, 2]].tolist()


def test_each_pipeline_names_the_other(task, rules):
    with pytest.raises(wl.WeaklabelError, match="Use TaskPipeline"):
        wl.Pipeline(rules).fit(make_table(task))
    with pytest.raises(wl.WeaklabelError, match="use Pipeline"):
        TaskPipeline(wl.SourceSet([wl.Rule("a", "a", keywords=["a"])], ["a", "b"])).fit(["a"])
