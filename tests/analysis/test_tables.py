import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from planted_votes import copy_into
from reviewed import comments, comments_pipeline, label_models, panel, quietly
from sklearn.metrics import f1_score, precision_score, recall_score

import weaklabel as wl
from weaklabel.analysis import influence
from weaklabel.analysis.counts import source_counts


def majority_analysis(votes, y=None):
    return wl.Analysis(wl.MajorityVote([0, 1]).fit(votes), votes=votes, y=y)


@given(arrays(np.int64, st.tuples(st.integers(1, 12), st.integers(2, 6)), elements=st.integers(-1, 2)))
def test_counts_equal_their_definitions(array):
    votes, gold = array[:, 1:], array[:, 0]
    counts = source_counts(wl.Votes.from_array(votes, range(3)), gold)
    for source, code in np.ndindex(counts.cast.shape):
        cast, others = votes[:, source] == code, np.delete(votes, source, axis=1)
        rows = [True, (others >= 0).any(1), ((others >= 0) & (others != code)).any(1), gold >= 0, gold == code]
        assert [part[source, code] for part in counts] == [(cast & mask).sum() for mask in rows]


@pytest.mark.slow
def test_counts_add_up_over_blocks_of_rows():
    votes, gold = panel(rows=120_000)
    votes[2_000:7_000] = -1
    counts, spoke = source_counts(wl.Votes.from_array(votes), gold), votes >= 0
    split = (spoke & (votes != votes.max(axis=1, keepdims=True))).any(axis=1)
    assert counts.right.sum(axis=1).tolist() == (votes == gold[:, None]).sum(axis=0).tolist()
    assert counts.overlapping.sum(axis=1).tolist() == spoke[spoke.sum(axis=1) > 1].sum(axis=0).tolist()
    assert counts.conflicting.sum(axis=1).tolist() == spoke[split].sum(axis=0).tolist()


def test_unknown_gold_is_not_counted_as_wrong():
    line = majority_analysis([[1], [1], [1], [1]], [1, 1, None, -1]).sources().iloc[0]
    assert (line["gold_right"], line["gold_votes"], line["gold_accuracy"]) == (2, 2, 1)


def test_nan_is_an_abstention():
    assert majority_analysis(np.array([[1, np.nan], [0, 1]])).sources()["coverage"].tolist() == [1, 0.5]


@pytest.mark.parametrize("model", label_models(3), ids=repr)
def test_a_source_that_never_votes_has_no_accuracy_and_no_effect(model):
    votes, gold = panel()
    votes[:, 2] = -1
    analysis = wl.Analysis(quietly(model.fit, votes), votes=votes, y=gold)
    assert np.isnan(analysis.sources().loc["source_2", ["accuracy", "gold_accuracy"]].astype(float)).all()
    assert analysis.influence().loc["source_2"].tolist() == [0, 0]
    assert any(line.startswith("source_2") and "no votes" in line for line in str(analysis).splitlines())


def test_coverage_stands_beside_the_score():
    votes = np.full((200, 3), -1)
    votes[:30] = 1
    line = majority_analysis(votes, np.ones(200, int)).evaluation().loc["label model"]
    assert line[["coverage", "accuracy", "accuracy_all", "gold_covered"]].tolist() == [0.15, 1, 0.15, 30]


def test_scores_equal_scikit_learns():
    votes, gold = panel()
    model, y = quietly(wl.LabelModel(range(3)).fit, votes), np.where(np.arange(len(gold)) % 2, gold, -1)
    analysis, known = wl.Analysis(model, votes=votes, y=y), y >= 0
    scored, line = known & (votes >= 0).any(axis=1), analysis.evaluation().loc["label model"]
    assert line["accuracy"] == pytest.approx(np.mean(model.predict(votes)[scored] == gold[scored]))
    assert line["macro_f1"] == pytest.approx(f1_score(gold[scored], model.predict(votes)[scored], average="macro"))
    for name, metric in (("precision", precision_score), ("recall", recall_score)):
        expected = metric(gold[known], votes[known, 4], labels=range(3), average=None)
        assert analysis.precision_recall().loc["source_4", name].to_numpy() == pytest.approx(expected)


def test_the_comparison_with_majority_vote():
    votes, gold = panel(coverage=0.3)
    model = quietly(wl.LabelModel(range(3)).fit, votes)
    analysis, tally = wl.Analysis(model, votes=votes, y=gold), (votes[:, :, None] == range(3)).sum(axis=1)
    table, chosen = analysis.against_majority(), tally[np.arange(len(gold)), model.predict(votes)]
    assert table["rows"].sum() == len(gold)
    assert table.loc["overruled", "rows"] == (chosen < tally.max(axis=1)).sum()
    assert table.loc["no votes"].tolist() == [(tally.sum(axis=1) == 0).sum()] * 2 + [0, 0]
    shares = table[["majority_right", "model_right"]].sum() / len(gold)
    assert shares.tolist() == pytest.approx(analysis.evaluation()["accuracy_all"].tolist())


@pytest.mark.parametrize("sources", [6, 40], ids=["few votes a row", "crowded rows"])
@pytest.mark.parametrize("model", label_models(2), ids=repr)
def test_influence_equals_silencing_each_source(model, sources, monkeypatch):
    monkeypatch.setattr(influence, "_BLOCK", 5_000)
    rng = np.random.default_rng(1)
    votes, _ = panel(300, sources, 2, 0.4 if sources == 6 else 0.95)
    votes[:100] = np.where(votes[:100] < 0, -1, rng.integers(2, size=(100, sources)))  # close calls
    votes[:, 1] = votes[:, 0]
    before = quietly(model.fit, votes).predict(votes)
    table = wl.Analysis(model, votes=votes).influence()
    for source in range(sources):
        silenced = np.where(np.arange(sources) == source, -1, votes)
        lost = (votes >= 0).any(axis=1) & (silenced < 0).all(axis=1)
        assert table.iloc[source].tolist() == [((model.predict(silenced) != before) | lost).sum(), lost.sum()]
    assert table["changed"].any()


@pytest.mark.parametrize("model", [wl.LabelModel([0, 1]), wl.MajorityVote([0, 1])], ids=repr)
def test_the_dependency_graph_names_planted_pairs(model):
    votes = copy_into(np.random.default_rng(0), panel(3_000, 10, 2, 0.8)[0], [(2, 3)], 0.7)
    votes[:, 7] = votes[:, 6]
    table = wl.Analysis(quietly(model.fit, votes), votes=votes).dependencies()
    both = (votes[:, 2:4] >= 0).all(axis=1)
    assert table.iloc[:, :3].to_numpy().tolist() == [
        ["source_6", "source_7", "copy"],
        ["source_2", "source_3", "dependent"],
    ]
    assert table["agreement"].tolist() == pytest.approx([1, np.mean(votes[both, 2] == votes[both, 3])])
    assert table["overlap"][1] == pytest.approx(both.sum() / (votes[:, 2:4] >= 0).any(axis=1).sum())


def test_sources_are_matched_by_name():
    votes, gold = panel()
    frame = pd.DataFrame(votes, columns=list("abcdef"))
    model = quietly(wl.LabelModel(range(3)).fit, frame)
    tables = [wl.Analysis(model, votes=each, y=gold).sources() for each in (frame, frame[list("fedcba")])]
    pd.testing.assert_frame_equal(*tables)
    without_gold = wl.Analysis(model, votes=frame[list("fedcba")]).sources()
    assert without_gold[["accuracy_low", "accuracy_high"]].to_numpy() == pytest.approx(model.accuracy_interval_)


def test_a_source_that_joins_a_stream_has_counts_but_no_estimate():
    frame = pd.DataFrame(panel()[0], columns=list("abcdef"))
    model = quietly(wl.IncrementalLabelModel(range(3)).partial_fit, frame[list("abcde")])
    analysis = wl.Analysis(model, votes=frame)
    assert analysis.sources().loc["f", "votes"] == (frame["f"] >= 0).sum()
    assert np.isnan(analysis.sources().loc["f", "accuracy"])
    assert "no estimate" in str(analysis)


def test_a_pipeline_equals_its_classifier():
    pipeline, table = comments_pipeline(), comments().drop(columns="id")
    whole = wl.Analysis(pipeline, table, gold="GOLD")
    apart = wl.Analysis(pipeline.classifier_, table[["text"]], y=table["gold"], sources=pipeline.sources)
    assert str(whole) == str(apart)
    assert whole.evaluation()["coverage"].tolist() == [0.893, 0.893, 1, 1]


@pytest.mark.parametrize(
    ("analyse", "message"),
    [
        (lambda model, votes: wl.Analysis("model", votes=votes), "must be a label model"),
        (lambda model, votes: wl.Analysis(wl.Pipeline(), votes=votes), "not fitted"),
        (lambda model, votes: wl.Analysis(model), "pass votes="),
        (lambda model, votes: wl.Analysis(model, votes, votes=votes), "votes="),
        (lambda model, votes: wl.Analysis(model, pd.DataFrame(votes)), "pass votes="),
        (lambda model, votes: wl.Analysis(model, ["one text"], votes=votes), "the table has 1, the votes 400"),
        (lambda model, votes: wl.Analysis(model, votes=votes[:0]), "at least one"),
        (lambda model, votes: wl.Analysis(model, votes=votes, y=[0]), "1 values for 400 rows"),
        (lambda model, votes: wl.Analysis(model, votes=votes + 1), "3 is not a class"),
        (lambda model, votes: wl.Analysis(model, votes=votes, subset_marks=votes > 0), "takes no subset_marks"),
        (lambda model, votes: wl.Analysis(model, votes=votes).explain(400), "from 0 to 399"),
        (lambda model, votes: wl.Analysis(model, votes=votes).rows_to_label(0), "count must be"),
        (lambda model, votes: wl.Analysis(comments_pipeline()), "pass the table"),
        (lambda model, votes: wl.Analysis(comments_pipeline(), comments(), gold="gld"), "Did you mean 'gold'"),
        (lambda model, votes: wl.Analysis(comments_pipeline(), comments(), gold=comments()["gold"]), "or y"),
    ],
)
def test_bad_input_names_its_cause(analyse, message):
    votes, _ = panel()
    with pytest.raises(wl.WeaklabelError, match=message):
        analyse(wl.MajorityVote().fit(votes), votes)
