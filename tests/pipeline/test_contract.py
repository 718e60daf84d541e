"""One contract for every task, through every driver: Python, the commands, files in parts, a stream and Dask."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from forked import dask_client
from sklearn.base import clone
from three_tasks import ROWS, RULES, make_job

import weaklabel as wl
from weaklabel.pipeline.driver import seen_gold

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")


@pytest.fixture(scope="module", params=list(RULES))
def job(request):
    return make_job(request.param)


@pytest.fixture(scope="module")
def data(job):
    return job.table.assign(gold=job.gold_cells(every=6))


@pytest.fixture(scope="module")
def fitted(job, data):
    """A pipeline, and the labels of its fit."""
    pipeline = clone(wl.Pipeline(job.rules))
    with warnings.catch_warnings(action="ignore"):
        return pipeline, pipeline.fit_label(data, gold="gold")


@pytest.fixture(scope="module")
def client():
    pytest.importorskip("distributed")
    with dask_client(n_workers=2, threads_per_worker=1) as client:
        yield client


def assert_same(job, got, expected):
    assert job.answers(got) == job.answers(expected)
    numbers = [name for name in expected if name.startswith("p_")]
    np.testing.assert_allclose(got[numbers].to_numpy(float), expected[numbers].to_numpy(float), atol=1e-4)


def write_parts(job, data):
    Path("rules.toml").write_text(job.toml, "utf-8")
    Path("parts").mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(data)), 3)):
        data.iloc[rows].to_csv(f"parts/{number}.csv", index=False)


def test_right_rules_give_the_truth(job, fitted):
    pipeline, labelled = fitted
    assert job.answers(labelled) == job.truth
    assert list(labelled) == [*job.task.output_columns, "has_votes"]
    assert (pipeline.task_, pipeline.feature_columns_) == (job.task.name, ["text"])


def test_plain_predict_finds_on_new_rows_what_the_rules_find(job, fitted):
    new = make_job(job.task.name, 2 * ROWS)
    texts = [text.replace("Hello", "Howdy") for text in new.table["text"][ROWS:]]
    assert fitted[0].score(texts, new.truth[ROWS:]) == 1


def test_a_saved_pipeline_gives_the_same_answers(job, fitted, tmp_path):
    pipeline, table = fitted[0], job.table.set_axis(range(100, 100 + ROWS))
    pipeline.save(tmp_path / "model.wl")
    loaded = wl.load(tmp_path / "model.wl")
    assert loaded.label(table).equals(pipeline.label(table))
    assert loaded.label(table).index.equals(table.index)
    assert pd.DataFrame(loaded.predict(table)).equals(pd.DataFrame(pipeline.predict(table)))
    assert pd.DataFrame(loaded.predict_proba(table)).equals(pd.DataFrame(pipeline.predict_proba(list(table["text"]))))
    assert list(loaded.label(table[:0])) == list(fitted[1])


def test_a_saved_pipeline_knows_which_gold_it_saw(job, data, fitted, tmp_path):
    fitted[0].save(tmp_path / "model.wl")
    shuffled = data.sample(frac=1, random_state=0).drop(columns="id")
    assert seen_gold(wl.load(tmp_path / "model.wl"), shuffled).tolist() == (shuffled["gold"] != "").tolist()


def test_votes_join_the_sources(job):
    first, *others = job.rules.names
    pipeline = wl.Pipeline(job.rules.only(others), feature_columns=[])
    labelled = pipeline.fit_label(job.table, votes=job.rules.only([first]).apply(job.table))
    assert pipeline.label_model_.sources_ == (*others, first)
    assert job.answers(labelled) == job.truth
    assert len(pipeline.label(job.table)) == ROWS  # without them, the sources still vote


def test_passed_votes_give_what_their_sources_give(job):
    expected, votes = wl.Pipeline(job.rules, feature_columns=[]).fit_label(job.table), job.rules.apply(job.table)
    for pipeline in (wl.Pipeline(task=job.task.name, classes=job.task.classes), wl.Pipeline(job.rules)):
        assert_same(job, pipeline.set_params(feature_columns=[]).fit_label(job.table, votes=votes), expected)


def test_gold_alone_trains_a_classifier(job, weaklabel):
    job.table.assign(gold=job.gold_cells(every=2)).to_csv("data.csv", index=False)
    weaklabel(f"label data.csv --task {job.task.name} --gold gold --out out.jsonl --quiet")
    answers = job.answers(pd.read_json("out.jsonl", lines=True))
    assert answers[::2] == job.truth[::2]
    assert np.mean([got == right for got, right in zip(answers[1::2], job.truth[1::2], strict=True)]) > 0.7


def test_a_score_on_the_training_gold_is_held_out():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(300, size=8)) for _ in range(200)]
    coins = rng.choice(["heads", "tails"], len(texts))
    assert wl.Pipeline().fit(texts, coins).score(texts, coins) < 0.62


def test_sources_and_pipelines_show_as_text_in_a_notebook(job, fitted):
    odd = wl.Rule("<b>odd</b>", job.task.classes[0], keywords=["<script>"])
    rules = wl.SourceSet([*job.rules, odd], job.task.classes, task=job.task.name)
    for page in (odd._repr_html_(), rules._repr_html_()):
        assert ("&lt;script&gt;" in page, "<script>" in page, "<b>odd" in page) == (True, False, False)
    assert job.rules.names[0] in fitted[0]._repr_html_()


def test_the_commands_give_what_python_gives(job, data, fitted, weaklabel):
    pipeline, labelled = fitted
    write_parts(job, data)
    weaklabel("label parts --rules rules.toml --gold gold --out out.jsonl --model model.wl --quiet")
    assert_same(job, pd.read_json("out.jsonl", lines=True), labelled)
    weaklabel("predict parts --model model.wl --use-sources --out new.jsonl --quiet")
    assert_same(job, pd.read_json("new.jsonl", lines=True), pipeline.label(data))
    weaklabel("predict parts --model model.wl --to label-studio --out tasks.json --quiet")
    assert len(json.loads(Path("tasks.json").read_text("utf-8"))) == ROWS


def test_a_stream_started_from_the_model_gives_its_labels(job, fitted, weaklabel):
    fitted[0].save("model.wl")
    job.table.to_json("in.jsonl", orient="records", lines=True)
    weaklabel("stream in.jsonl --model model.wl --state state --out out.jsonl --quiet")
    assert job.answers(pd.read_json("out.jsonl", lines=True)) == job.answers(fitted[0].label(job.table))


@pytest.mark.slow
@pytest.mark.parametrize("size", [ROWS // 2, ROWS])
def test_dask_gives_the_labels_of_one_machine(job, data, client, weaklabel, size):
    expected = wl.Pipeline(job.rules, sample_size=size).fit_label(data, gold="gold")
    frame = pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=3)
    assert_same(job, wl.label_dask(wl.Pipeline(job.rules, sample_size=size), frame, gold="gold").compute(), expected)
    write_parts(job, data)
    cluster = f"--scheduler {client.scheduler.address}"
    weaklabel(f"label parts --rules rules.toml --gold gold --sample-size {size} --out out.jsonl --quiet {cluster}")
    parts = [pd.read_json(path, lines=True) for path in sorted(Path("out.jsonl").iterdir())]
    assert_same(job, pd.concat(parts), expected)


def test_a_table_of_gold_settles_only_the_labels_that_it_judges():
    job = make_job("multilabel")
    table = job.table.assign(text=["the refund for my parcel", *job.table["text"][1:]])
    y = pd.DataFrame({"billing": [False] + [None] * (ROWS - 1)})
    first = wl.Pipeline(job.rules, feature_columns=[]).fit_label(table, y).iloc[0]
    assert (first["weak_labels"], first["p_billing"]) == (["delivery"], 0)
    assert 0.5 < first["p_delivery"] < 1
