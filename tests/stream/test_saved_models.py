"""A stream that starts from a saved model, for each task."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import weaklabel as wl
from weaklabel.cli import main
from weaklabel.pipeline.driver import models_of, sample_of

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")

EXAMPLES = Path(__file__).parents[2] / "examples"
JOBS = {
    "classification": ("comments.csv", "rules.toml"),
    "multilabel": ("tickets.csv", "tickets.toml"),
    "tagging": ("news.csv", "news.toml"),
}


def as_lines(table):
    return table.to_json(orient="records", lines=True).encode().splitlines(keepends=True)


def stream(job, *more):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, ["stream", job.input, "--state", job.state, "--out", job.out, *more])))
    return ended.value.code


def assert_same_labels(rows, expected):
    found = pd.DataFrame(rows)[expected.columns].to_json(orient="records", double_precision=4)
    assert json.loads(found) == json.loads(expected.to_json(orient="records", double_precision=4))


@pytest.fixture(scope="module", params=JOBS)
def example(request, tmp_path_factory):
    """A saved pipeline with a promise, its rules file, and rows that it has not seen."""
    data, rules = (EXAMPLES / name for name in JOBS[request.param])
    table, path = pd.read_csv(data), tmp_path_factory.mktemp("model") / "model.wl"
    wl.Pipeline(wl.load_rules(rules), precision=0.7).fit(table[60:360], gold="gold").save(path)
    return path, rules, table[:60]


def test_the_first_labels_are_the_saved_models_whatever_the_restarts(job, example):
    path, _, table = example
    lines = as_lines(table)
    job.add([*lines[:25], b"oops\n"])
    assert stream(job, "--model", path) == 0
    assert stream(job.add(lines[25:])) == 0
    expected = wl.load(path).label(table)
    assert_same_labels(job.rows(), expected)
    assert len(job.rows(job.rejects)) == 1


def test_gold_is_kept_and_bad_gold_is_rejected(job, example):
    path, rules, table = example
    table = table.assign(gold=["nonsense", {"no": [1]}, *table["gold"][2:]])
    assert stream(job.add(as_lines(table)), "--model", path, "--rules", rules, "--gold", "gold") == 0
    pipeline = wl.load(path)
    rows = sample_of(pipeline, table[2:], gold="gold")
    assert_same_labels(job.rows(), models_of(pipeline).output(rows.table, rows.votes, rows.gold).frame(rows.table))
    assert [row["accepted"] for row in job.rows() if row["gold"]] == [True] * table["gold"][2:].count() != []
    assert [entry["line"] for entry in job.rows(job.rejects)] == [1, 2]


def test_a_record_without_its_text_is_labelled(job, example):
    path, _, table = example
    job.add([*as_lines(table[:1]), b"{}\n", b'{"text": null}\n', b'{"text": 5}\n', b'{"text": "half \\ud83d"}\n'])
    assert stream(job, "--model", path, "--batch-size", 1) == 0
    assert len(job.rows()) == 5


def test_its_report_can_be_written(job, example):
    path, _, table = example
    stream(job.add(as_lines(table)), "--model", path)
    with pytest.raises(SystemExit, match="0"):
        main(["report", "--state", str(job.state), "--out", str(job.folder / "report.html")])
    assert "60" in (job.folder / "report.html").read_text()


def test_rules_for_another_job_are_refused(job, example, capsys):
    path, _, table = example
    job.rules.write_text(job.rules.read_text().replace("spam", "junk"))
    assert stream(job.add(as_lines(table)), "--model", path, "--rules", job.rules) == 1
    assert "but the stream" in capsys.readouterr().err


@pytest.mark.parametrize("rules", ["tickets.toml", "news.toml"])
def test_a_task_that_cannot_learn_online_asks_for_a_model(job, rules, capsys):
    assert stream(job.add(job.lines(3)), "--rules", EXAMPLES / rules) == 1
    assert "--model" in capsys.readouterr().err


def test_a_model_fitted_on_gold_alone_labels_a_stream(job):
    table = pd.DataFrame(map(json.loads, job.lines(200)))
    pipeline = wl.Pipeline(feature_columns=["text"]).fit(table, table["truth"])
    pipeline.save(job.folder / "model.wl")
    assert stream(job.add(job.lines(200)), "--model", job.folder / "model.wl") == 0
    assert [row["weak_label"] for row in job.rows()] == pipeline.predict(table).tolist()


def judged(rng, count, first_accuracy):
    truth = rng.choice(2, count)
    right = rng.random((count, 5)) < [first_accuracy, 0.75, 0.7, 0.7, 0.7]
    hints = 2 * rng.choice(10, count) + np.where(rng.random(count) < 0.7, truth, 1 - truth)
    votes = pd.DataFrame(np.where(right, truth[:, None], 1 - truth[:, None])).add_prefix("j")
    return votes.assign(text=[f"word{hint}" for hint in hints], truth=truth)


def test_labels_recover_when_the_best_source_goes_bad_and_only_tested_ones_are_accepted(job):
    rng = np.random.default_rng(0)
    sources = wl.SourceSet([wl.VoteColumn(f"j{j}") for j in range(5)], [0, 1])
    train, later = judged(rng, 1_500, 0.95), judged(rng, 10_000, 0.5)
    pipeline = wl.Pipeline(sources, feature_columns=["text"], precision=0.9)
    pipeline.fit(train, train["truth"].where(train.index < 200)).save(job.folder / "model.wl")
    assert stream(job.add(as_lines(later)), "--model", job.folder / "model.wl", "--batch-size", 200) == 0
    streamed, fixed = pd.DataFrame(job.rows()), pipeline.label(later)
    assert (streamed["weak_label"] == later["truth"])[-2_000:].mean() > (
        (fixed["weak_label"] == later["truth"]).mean() + 0.08
    )
    assert streamed["accepted"].equals(fixed["accepted"] & (streamed["weak_label"] == fixed["weak_label"]))
