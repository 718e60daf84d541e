"""Soft and set-valued votes through whole runs: the classifier, the analysis, the command, a stream and a cluster."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from forked import dask_client
from scipy.special import softmax

import weaklabel as wl

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning", "error::RuntimeWarning")
CLASSES, ROWS = ["cat", "dog", "eel"], 900
RULES = """
[[rule]]
name = "furry"
label = ["cat", "dog"]
keywords = ["fur"]
[[rule]]
name = "swims"
label = ["dog", "eel"]
keywords = ["swim"]
[[rule]]
name = "purrs"
label = "cat"
keywords = ["purr"]
[[votes]]
name = "model"
probabilities = { cat = "a_cat", dog = "a_dog", eel = "a_eel" }
[[votes]]
name = "other"
probabilities = { cat = "b_cat", dog = "b_dog", eel = "b_eel" }
"""


def planted():
    """The rule "furry" is right, except on the rows with the word "toy"."""
    rng = np.random.default_rng(0)
    gold = rng.integers(3, size=ROWS)
    rates = {"fur": [6, 6, 0], "swim": [0.3, 5, 7], "purr": [5, 0.3, 0.3], "toy fur": [0.1, 0.1, 3], "bark": [1, 7, 1]}
    rates |= {"slime": [1, 1, 7], "milk": [7, 1, 1], "the": [5, 5, 5]}
    said = rng.random((ROWS, len(rates))) * 10 < np.array(list(rates.values())).T[gold]
    table = pd.DataFrame({"text": [" ".join(["animal", *np.array(list(rates))[row]]) for row in said]})
    for model in "ab":
        scores = 2 * np.eye(3)[gold] + 1.5 * rng.normal(size=(ROWS, 3))
        table[[f"{model}_{name}" for name in CLASSES]] = softmax(scores, axis=1).round(4)
    return table.assign(gold=np.array(CLASSES)[gold])


TABLE = planted()


def rules(folder, classes=CLASSES):
    Path(folder, "soft.toml").write_text(f"classes = {classes}\n{RULES}")
    return wl.load_rules(Path(folder, "soft.toml"))


@pytest.fixture(scope="module")
def analyses(tmp_path_factory):
    """Of one run, and of the same with the classes listed backwards."""
    found = []
    for classes in (CLASSES, CLASSES[::-1]):
        pipeline = wl.Pipeline(rules(tmp_path_factory.mktemp("rules"), classes)).fit(TABLE.drop(columns="gold"))
        assert list(pipeline.feature_columns_) == ["text"]
        found.append(wl.Analysis(pipeline, TABLE, gold="gold"))
    return found


def test_a_set_is_right_where_it_holds_the_gold_and_conflicts_only_with_what_it_excludes(analyses):
    furry, line = TABLE[TABLE.text.str.contains("fur")], analyses[0].sources().loc["furry"]
    assert (line.votes, line.gold_right) == (len(furry), (furry.gold != "eel").sum())
    assert line.accuracy == pytest.approx(line.gold_accuracy, abs=0.06)
    tops = [furry.filter(regex=f"^{model}_").to_numpy().argmax(axis=1) for model in "ab"]
    ruled_out = (tops[0] == 2) | (furry.text.str.contains("swim") & (tops[0] == 0))
    ruled_out |= (tops[0] != tops[1]) | (furry.text.str.contains("purr") & (tops[0] != 0))
    assert line.conflict == pytest.approx(ruled_out.sum() / ROWS)
    assert analyses[0].precision_recall().loc["furry"].index.tolist() == ["(a set)"]


@pytest.mark.parametrize("table", ["sources", "influence", "dependencies", "evaluation", "against_majority", "subsets"])
def test_no_figure_depends_on_which_member_comes_first(analyses, table):
    first, second = (getattr(analysis, table)().select_dtypes("number") for analysis in analyses)
    one_row = 1 if table == "against_majority" else 0.01  # that table counts rows, and the folds differ
    np.testing.assert_allclose(first, second, atol=one_row, rtol=0.02)


def test_a_set_rules_weak_spot_is_found_and_a_row_is_explained(analyses):
    for analysis in analyses:
        own = analysis.subsets().query("source == 'furry'")
        assert (own.accuracy_inside - own.accuracy_outside).abs().max() > 0.8
        assert "toy" in analysis.suggestions().set_index("source").toml["furry"]
    explained = analyses[0].explain(int(TABLE.text.str.contains("toy").argmax()))
    assert "cat or dog" in explained.parts.vote.tolist()
    assert explained.parts.vote.str.contains(r"eel \(\d+%\)").any()
    np.testing.assert_allclose(softmax(explained.parts.filter(regex="^score_").sum()), explained.proba, atol=1e-6)


@pytest.mark.slow
def test_the_command_reads_columns_of_probabilities(weaklabel):
    TABLE.assign(gold=TABLE.gold.where(TABLE.index < 60)).to_csv("soft.csv", index=False)
    line = "label soft.csv --votes *_{class} --gold gold --out out.csv"
    assert "--classes" in weaklabel.error(line)
    weaklabel(f"{line} --classes cat,dog,eel --model model --report report.html")
    assert list(wl.load("model").feature_columns_) == ["text"]
    assert wl.load("model").sources.names == ("a", "b")
    best_alone = (TABLE.filter(regex="^a_").idxmax(axis=1).str[2:] == TABLE.gold).mean()
    assert (pd.read_csv("out.csv").weak_label == TABLE.gold).mean() > best_alone + 0.1


@pytest.mark.parametrize("start", ["--rules soft.toml", "--model model"])
@pytest.mark.slow
def test_a_stream_that_was_stopped_goes_on_alike(weaklabel, start):
    wl.Pipeline(rules(".")).fit(TABLE.drop(columns="gold")[:400]).save("model")
    for name, stops in (("whole", [ROWS]), ("parts", [500, ROWS])):
        for stop in stops:
            TABLE.drop(columns="gold")[:stop].to_json(f"{name}.jsonl", orient="records", lines=True)
            weaklabel(f"stream {name}.jsonl {start} --state {name} --out {name}.out.jsonl --batch-size 100")
    assert Path("whole.out.jsonl").read_text() == Path("parts.out.jsonl").read_text()
    assert (pd.read_json("whole.out.jsonl", lines=True).weak_label == TABLE.gold).mean() > 0.85


@pytest.mark.slow
def test_a_cluster_gives_the_single_machines_labels(tmp_path):
    table, sources = TABLE.drop(columns="gold"), rules(tmp_path)
    frame = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
    pytest.importorskip("distributed")
    with dask_client(n_workers=1, threads_per_worker=1):
        labelled = wl.label_dask(wl.Pipeline(sources, sample_size=500), frame).compute()
    np.testing.assert_allclose(labelled.p_cat, wl.Pipeline(sources, sample_size=500).fit_label(table).p_cat, atol=1e-5)
