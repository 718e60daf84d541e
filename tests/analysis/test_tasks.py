"""The analysis of multi-label and tagging, against counts made one vote at a time."""

from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from reviewed import comments_pipeline, quietly, steps_of, task_pipeline, task_table, words_of
from scipy.special import expit

import weaklabel as wl
from weaklabel.pipeline.driver import models_of, sample_of
from weaklabel.votes.annotations import KEY

LABELS, SOURCES, ROWS = ["a", "b", "c"], ["s0", "s1", "s2", "s3"], 40
SPAN_VOTE = ["row", "source", "start", "end", "label"]


def random_labels(seed):
    """The analysis, its votes as (source, mark, present), the true marks, and a test of whether gold judges one."""
    rng = np.random.default_rng(seed)
    cells = product(range(ROWS), SOURCES, LABELS)
    votes = [(*cell, cell[1] == "s0" or bool(rng.integers(2))) for cell in cells if rng.random() < 0.4]
    votes = [vote for vote in votes if vote[1:3] != ("s0", "c")]
    y = pd.DataFrame(rng.choice([True, False, None], (ROWS, 3)), columns=LABELS)
    model = quietly(wl.MultiLabelModel(LABELS).fit, votes, rows=ROWS)
    gold = {(row, 0, 0, label) for row, label in product(range(ROWS), LABELS) if y.loc[row, label]}
    analysis = wl.Analysis(model, ["text"] * ROWS, votes=votes, y=y)
    votes = [(source, (row, 0, 0, label), present) for row, source, label, present in votes]
    return analysis, votes, gold, lambda mark: y.loc[mark[0], mark[3]] is not None


def random_spans(seed):
    rng, texts = np.random.default_rng(seed), ["ab cd ef gh ij"] * ROWS

    def span():
        first = int(rng.integers(4))
        return 3 * first, 3 * (first + int(rng.integers(1, 3))) - 1, LABELS[rng.integers(2)]

    lines = sorted({(int(rng.integers(ROWS)), SOURCES[rng.integers(4)], *span()) for _ in range(250)})
    frame, y = pd.DataFrame(lines, columns=SPAN_VOTE), [[None, [], [span()], [span()]][at % 4] for at in range(ROWS)]
    analysis = wl.Analysis(quietly(wl.TaggingLabelModel(LABELS).fit, texts, frame), texts, votes=frame, y=y)
    gold = {(row, *each) for row, spans in enumerate(y) for each in spans or ()}
    return (
        analysis,
        [(line[1], (line[0], *line[2:]), True) for line in lines],
        gold,
        lambda mark: y[mark[0]] is not None,
    )


def clash(one, other):
    (_, a, a_present), (_, b, b_present) = one, other
    return a_present != b_present if a == b else a[0] == b[0] and a[1] < b[2] and b[1] < a[2]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("make", [random_labels, random_spans])
def test_the_figures_equal_counts_by_hand(make, seed):
    analysis, votes, gold, is_judged = make(seed)
    for name, line in analysis.sources().iterrows():
        own, others = ([vote for vote in votes if (vote[0] == name) == side] for side in (True, False))
        given = [mark for _, mark, present in own if present]
        expected = {
            "coverage": len({mark[0] for _, mark, _ in own}) / ROWS,
            "votes": len(given),
            "against": len(own) - len(given),
            "alone": len(set(given) - {mark for _, mark, present in others if present}),
            "conflict": np.mean([any(clash(vote, other) for other in others) for vote in own]),
            "gold_votes": sum(map(is_judged, given)),
            "gold_right": len(gold & set(given)),
            "gold_against_right": sum(is_judged(mark) and mark not in gold for _, mark, present in own if not present),
        }
        rows = {mark[0] for _, mark, _ in own} if expected["against"] else range(ROWS)
        expected["gold_due"] = sum(mark[0] in rows and mark[3] in {each[3] for each in given} for mark in gold)
        assert line[list(expected)].to_dict() == pytest.approx(expected)

    conflicts = analysis.conflicts().set_index(["first", "second"])
    for pair in combinations(SOURCES, 2):
        found = [(a, b) for a, b in product(votes, votes) if (a[0], b[0]) == pair and clash(a, b)]
        judged = [both for both in found if is_judged(both[0][1])]
        right = [sum((both[side][1] in gold) == both[side][2] for both in judged) for side in (0, 1)]
        assert conflicts.loc[pair].tolist() == [len(found), len(judged), *right]

    voted = {mark for _, mark, present in votes if present}
    disputed = {a[1] for a, b in product(votes, votes) if a[2] and a[0] != b[0] and clash(a, b)}
    for name, marks in {"voted": voted, "disputed": disputed, "gold": gold, "gold_voted": gold & voted}.items():
        assert analysis.labels()[name].tolist() == [sum(mark[3] == label for mark in marks) for label in LABELS]
    assert analysis.precision_recall().groupby("source")["gold_right"].sum().equals(analysis.sources()["gold_right"])


def marks_of(output):
    if "weak_labels" in output:
        return {(row, label) for row, labels in output["weak_labels"].items() for label in labels}
    return {
        (row, each["start"], each["end"], each["label"]) for row, spans in output.weak_spans.items() for each in spans
    }


@pytest.mark.parametrize("name", ["tickets", "news"])
def test_the_scores_and_explanations_are_those_of_the_output(name):
    pipeline, table = task_pipeline(name), task_table(name)
    analysis, known = wl.Analysis(pipeline, table, gold="gold"), table[table["gold"].notna()]
    sample = sample_of(pipeline, known, gold="gold")
    gold = marks_of(models_of(pipeline).output(known, sample.votes, sample.gold).frame(known))
    scores, output = analysis.evaluation(), pipeline.label(table)
    for method, marks in zip(
        scores.index[2:], map(marks_of, [output.loc[known.index], pipeline.predict(known)]), strict=True
    ):
        assert scores.loc[method, ["gold", "found", "right"]].tolist() == [len(gold), len(marks), len(marks & gold)]
        assert scores.loc[method, "f1"] == pytest.approx(2 * len(marks & gold) / (len(marks) + len(gold)))
    assert analysis.labels()["given"].sum() == len(marks_of(output))
    for row in [*range(6), *output.index[~output["has_votes"]][:2]]:
        told = analysis.explain(row)
        assert f"Row {row}: " in str(told)
        if name == "tickets":
            assert sorted(told.labels) == sorted(output.loc[row, "weak_labels"])
            for label, push in told.parts.groupby("label")["push"].sum().items():
                assert expit(push) == pytest.approx(output.loc[row, f"p_{label}"])
        else:
            kept = told.parts.loc[told.parts["kept"], ["start", "end", "text", "label", "probability"]]
            assert kept.to_dict("records") == [pytest.approx(span) for span in output.loc[row, "weak_spans"]]
    assert "Cover more rows" not in str(analysis)  # a row may well have no label


def test_a_span_is_explained_by_who_marked_it_and_who_did_not():
    texts, readers = ["New York is big"] * 30, [["ann", "bob", "cy"]] * 30
    lines = [(row, *vote) for row in range(30) for vote in [("ann", 0, 8, "a"), ("bob", 0, 9, "a"), ("cy", 4, 8, "b")]]
    votes = pd.DataFrame(lines, columns=SPAN_VOTE)
    model = quietly(wl.TaggingLabelModel(["a", "b"]).fit, texts, votes, readers)
    analysis = wl.Analysis(model, texts, votes=votes, seen_by=readers, y=[[(0, 9, "a")]] * 30)
    assert analysis.explain(0).parts[["text", "outcome", "marked_by", "passed_over_by"]].to_numpy().tolist() == [
        ["New York", "kept", ["ann", "bob"], ["cy"]],
        ["York", "loses to 'New York'", ["cy"], ["ann", "bob"]],
    ]
    assert analysis.sources()["gold_recall"].tolist() == [1, 1, 0]  # a space at the end is no other span
    text = words_of(analysis, in_full=True)
    assert [step.source for step in steps_of(analysis, "Check poor sources")] == ["cy"]
    assert "'York' as 'b' (from 'cy'; 0 of 30 right)" in text
    assert "New [York: b] is big" in text


@pytest.mark.parametrize("make", [random_labels, random_spans])
def test_influence_equals_a_prediction_without_each_source(make):
    analysis, *_ = make(0)
    data = analysis._data

    def answers(votes):
        found = data.models.predict(data.sample.table, votes)
        return [set(map(tuple, found.loc[found["row"] == row, KEY].to_numpy())) for row in range(ROWS)]

    votes = data.sample.votes
    for name, line in analysis.influence().iterrows():
        rest = replace(votes, frame=votes.frame[votes.frame["source"] != name])
        lost = votes.has_votes & ~rest.has_votes
        changed = np.array([before != after for before, after in zip(answers(votes), answers(rest), strict=True)])
        assert line.tolist() == [(changed | lost).sum(), lost.sum()]


EVERY_TASK = ["sources", "precision_recall", "labels", "evaluation", "against_majority", "conflicts", "influence"]
EVERY_TASK += ["ranking", "subsets", "suggestions", "rows_to_label"]
ONE_CLASS = ["confusion_matrix", "dependencies", "redundancy", "smaller_panels", "krippendorff_alpha", "class_shares"]


@pytest.mark.parametrize("name", ["comments", "tickets", "news"])
def test_every_task_has_the_same_methods_and_about_a_screen(name):
    pipeline = comments_pipeline() if name == "comments" else task_pipeline(name)
    analysis = wl.Analysis(pipeline, task_table(name), gold="gold")
    assert {*EVERY_TASK, *ONE_CLASS, "explain", "to_text"} == {each for each in dir(analysis) if each[0] != "_"}
    assert all(isinstance(getattr(analysis, method)(), pd.DataFrame) for method in EVERY_TASK)
    assert analysis.against_majority()["rows"].sum() == len(task_table(name))
    for method in ONE_CLASS:
        with nullcontext() if name == "comments" else pytest.raises(wl.WeaklabelError, match="one class a row"):
            getattr(analysis, method)()
    assert len(str(analysis).splitlines()) <= 50 < len(analysis.to_text(in_full=True).splitlines())


def test_a_source_without_an_estimate_has_a_reason():
    votes = [(row, "lonely", "a", True) for row in range(20)]
    analysis = wl.Analysis(quietly(wl.MultiLabelModel(["a"]).fit, votes, rows=ROWS), ["text"] * ROWS, votes=votes)
    assert np.isnan(analysis.sources().loc["lonely", "precision"])
    assert "No estimate: too few" in str(analysis)


def test_a_long_text_is_explained_in_a_screen():
    pipeline = task_pipeline("news")
    table = pd.DataFrame({"text": [" ".join(task_table("news")["text"])]})
    explanation = wl.Analysis(pipeline, table).explain(0)
    assert explanation.parts["kept"].sum() == len(pipeline.label(table)["weak_spans"][0]) > 500
    assert len(str(explanation).splitlines()) < 80


def test_bare_classifiers_are_analysed_like_their_pipelines():
    for name, kind in {"tickets": wl.MultiLabelClassifier, "news": wl.Tagger}.items():
        pipeline, table = task_pipeline(name), task_table(name)[:200]
        sample = sample_of(pipeline, table, gold="gold")
        assert isinstance(pipeline.classifier_, kind)
        bare = wl.Analysis(
            pipeline.classifier_,
            table[["text"]],
            votes=sample.votes.frame,
            y=models_of(pipeline).task.y_of(sample.gold),
        )
        whole = wl.Analysis(pipeline, table, gold="gold")
        assert bare.evaluation()[:3].equals(whole.evaluation()[:3])  # a pipeline's plain predict also applies its rules


@pytest.mark.parametrize("name", ["tickets", "news"])
@pytest.mark.parametrize("gold", [None, "none"])
def test_a_row_without_votes_gives_a_report(name, gold, tmp_path):
    analysis = wl.Analysis(task_pipeline(name), pd.DataFrame({"text": [None], "gold": [gold]}), gold="gold")
    wl.write_report(analysis, tmp_path / "least.html")
    assert "nan%" not in f"{analysis} {analysis.explain(0)} {(tmp_path / 'least.html').read_text()}"
    assert "Check silent sources" in str(analysis)
    assert analysis.evaluation()["gold"].sum() == 0


def test_bad_input_names_its_cause():
    with pytest.raises(wl.WeaklabelError, match="not fitted"):
        wl.Analysis(wl.Tagger(), ["text"])
    with pytest.raises(wl.WeaklabelError, match="from 0 to 0"):
        wl.Analysis(task_pipeline("news"), ["text"]).explain(1)


@pytest.mark.slow
def test_advice_from_a_little_real_gold_holds_on_the_rest(shared):
    table = pd.read_parquet(shared / "data/tasks/wikigold/data.parquet")
    votes = pd.DataFrame([{"row": row, **vote} for row, cast in table["votes"].items() for vote in cast])
    model, is_seen = quietly(wl.TaggingLabelModel().fit, table["text"], votes), table.index % 10 == 0
    seen, rest = (
        wl.Analysis(model, table["text"], votes=votes, y=table["gold"].map(list).where(rows, None))
        for rows in (is_seen, ~is_seen)
    )
    steps, sources, labels = (
        {title: steps_of(seen, title)[0].text for title in ("Check poor sources", "Find what is missed")},
        rest.sources(),
        rest.labels(),
    )
    poor = [name for name in sources.index if repr(name) in steps["Check poor sources"]]
    missed = [name for name in labels.index if f"{name!r} (" in steps["Find what is missed"]]
    assert sources.loc[poor, "gold_precision"].max() < 0.5
    assert (labels["gold_voted"] / labels["gold"])[missed].max() < 0.9
