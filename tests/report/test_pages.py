import tomllib

import numpy as np
import pandas as pd
import pytest
from pages import PHONE, cells, fits_the_window, marked, smallest_plot_text
from reviewed import (
    MARKUP,
    comments,
    comments_pipeline,
    drifting_batches,
    label_models,
    panel,
    quietly,
    task_pipeline,
    task_table,
)

import weaklabel as wl


def streamed(**options):
    model = wl.IncrementalLabelModel([0, 1])
    for batch in drifting_batches(**options):
        quietly(model.partial_fit, batch)
    return model


def test_a_rule_sets_report_sorts_searches_and_offers_toml(opened):
    analysis = wl.Analysis(comments_pipeline(), comments(), gold="gold")
    page = opened(analysis)
    assert page.locator("img").count() == 3
    shown = page.locator(".subset p").all_inner_texts()
    assert shown
    assert shown == [text for text in analysis.subsets()["text"] if text in str(analysis)]
    by_accuracy = analysis.sources()["accuracy"].sort_values().index.tolist()
    for expected in (by_accuracy, by_accuracy[::-1]):
        page.locator("#source-table").get_by_role("button", name="Accuracy").click()
        assert cells(page, "source-table", 1) == expected

    every = cells(page, "row-table", 2)
    page.get_by_label("Search text").fill("GIVING away")
    assert 0 < len(found := cells(page, "row-table", 2)) < len(every)
    assert found == [text for text in every if "giving away" in text]

    page.get_by_role("button", name="Copy").first.click()
    assert tomllib.loads(page.evaluate("String(getSelection())")) == tomllib.loads(analysis.suggestions()["toml"][0])
    assert page.evaluate("String(getSelection())").startswith("# Replaces the rule")
    assert "replaces the rule" in page.locator(".steps p").first.inner_text()
    assert page.locator(".steps mark").first.inner_text().lower() in analysis.suggestions()["condition"][0]["keywords"]

    page.set_viewport_size(PHONE)
    assert fits_the_window(page)
    assert smallest_plot_text(page) >= 9
    accuracy = page.locator("#source-table tbody td:nth-child(2)").first.bounding_box()
    assert accuracy["x"] + accuracy["width"] <= PHONE["width"]


def test_users_text_stays_text(opened):
    classes, table = [MARKUP, "</title>_\x01漢"], comments()[:300].drop(columns="gold")
    rules = [
        wl.Rule(MARKUP + rule.name, classes[rule.label == "spam"], **rule.condition)
        for rule in comments_pipeline().sources
    ]
    table["text"] = MARKUP + " " + table["text"]
    pipeline = quietly(wl.Pipeline(wl.SourceSet(rules, classes)).fit, table)
    page = opened(wl.Analysis(pipeline, table, y=classes * 10 + [None] * 280))
    assert sorted(cells(page, "source-table", 1)) == sorted(rule.name for rule in rules)
    assert all(text.startswith(MARKUP) for text in cells(page, "row-table", 2))
    assert (page.locator("img").count(), page.locator("script").count()) == (3, 1)
    page = opened(streamed(names=[MARKUP + str(at) for at in range(4)]))
    assert MARKUP + "0" in cells(page, "alert-table", 2)
    assert (page.locator("img").count(), page.evaluate("window.ran")) == (3, None)


def test_five_hundred_sources_stay_readable(opened):
    votes, _ = panel(1_000, 500, 5, 0.02)
    votes[:, 7] = -1
    page = opened(wl.Analysis(quietly(wl.LabelModel().fit, votes), votes=votes))
    assert len(cells(page, "source-table", 1)) == 500
    assert page.evaluate("document.body.scrollHeight") < 4_000
    assert fits_the_window(page)
    for _ in range(2):
        page.locator("#source-table").get_by_role("button", name="Accuracy").click()
        assert cells(page, "source-table", 2)[-1] == "no votes"
    scroller = page.locator(".scroll:has(#source-table)")
    scroller.evaluate("box => box.scrollTop = 5000")
    page.get_by_role("button", name="Coverage").click()
    assert scroller.evaluate("box => box.scrollTop") == 0
    page.get_by_label("Find a source").fill("source_49")
    assert cells(page, "source-table", 1) == ["source_49"]


@pytest.fixture(scope="module")
def crowd():
    """Sixty workers, of whom the first nine guess, and twenty votes an item."""
    rng, names = np.random.default_rng(0), np.array(["ham", "spam"])
    gold = rng.integers(2, size=300)
    accuracy = np.where(np.arange(60) < 9, 0.3, 0.75)
    votes = np.where(rng.random((300, 60)) < accuracy, names[gold, None], names[1 - gold, None]).astype(object)
    votes[rng.random((300, 60)).argsort(axis=1) >= 20] = None
    votes = pd.DataFrame(votes, [f"item-{at}" for at in range(300)], [f"worker_{at}" for at in range(60)])
    return votes, wl.Analysis(quietly(wl.LabelModel(list(names)).fit, votes), votes=votes, y=None)


def test_every_vote_and_every_poor_worker_can_be_reached(opened, crowd):
    votes, analysis = crowd
    page = opened(analysis)
    line = page.locator("#row-table tbody tr").first
    line.locator("summary").click()
    cast = votes.loc[line.locator(".row bdi").inner_text()].dropna()
    assert line.locator(".vote:visible").all_inner_texts() == [f"{name}: {vote}" for name, vote in cast.items()]
    step = page.locator(".steps > li", has_text="Check poor sources")
    step.locator("summary").click()
    assert all(f"'worker_{at}'" in step.inner_text() for at in range(9))


def test_a_search_matches_what_was_meant_marks_it_and_stays_applied(opened, crowd):
    votes, analysis = crowd
    page = opened(analysis)
    box, items = page.get_by_label("Search text"), page.locator("#row-table tbody tr:visible .row bdi")
    listed = votes.loc[items.all_inner_texts()]
    for filler in ("vote", "more", "%", "row", ".*"):
        box.fill(filler)
        assert items.count() == 0
    for worker in ("worker_1", "worker_10", "worker_59"):  # the last is behind "more" on every row
        box.fill(f"{worker}: HAM")
        assert items.all_inner_texts() == (found := listed.index[listed[worker] == "ham"].tolist())
        assert marked(page) == [f"{worker}: ham"] * len(found)
    assert page.locator(".vote:visible", has_text="worker_59: ham").count() == len(found) > 0
    page.get_by_role("link", name="Sources").click()
    page.goto("data:text/html,elsewhere")
    page.go_back()
    assert (box.input_value(), items.all_inner_texts()) == ("worker_59: HAM", found)
    page.get_by_role("button", name="Probability").click()
    assert len(marked(page)) == len(found)


def test_a_streams_report_opens_with_its_alert(opened):
    model = streamed()
    page = opened(model)
    assert "accuracy of source 'source_0' fell" in page.locator(".steps").inner_text()
    assert page.get_by_alt_text("Accuracy over time").is_visible()
    assert cells(page, "alert-table", 2) == [alert.name for alert in model.alerts_[::-1]]
    page.set_viewport_size(PHONE)
    assert fits_the_window(page)
    assert smallest_plot_text(page) >= 9


def test_a_million_rows_give_a_small_page(tmp_path):
    votes, gold = panel(1_000_000, 5, 2, 0.3)
    wl.write_report(wl.Analysis(wl.MajorityVote().fit(votes), votes=votes, y=gold * 2 - 1), tmp_path / "large.html")
    assert "1,000,000" in (tmp_path / "large.html").read_text()
    assert (tmp_path / "large.html").stat().st_size < 300_000


@pytest.mark.parametrize("model", label_models(2), ids=repr)
def test_every_label_model_gives_a_report_of_the_least_input(model, tmp_path):
    quietly(model.fit, np.array([[1, -1], [0, -1], [1, -1]]))
    wl.write_report(wl.Analysis(model, [None], votes=[[-1, -1]], y=[1]), tmp_path / "least.html")
    page = (tmp_path / "least.html").read_text()
    assert "No votes from &#39;source_0&#39;, &#39;source_1&#39;" in page
    assert "nan%" not in page


def test_a_stream_that_has_seen_nothing_gives_a_report(tmp_path):
    wl.write_report(wl.IncrementalLabelModel([0, 1]).partial_fit(np.empty((0, 3), int)), tmp_path / "empty.html")
    assert "Nothing calls for action" in (tmp_path / "empty.html").read_text()


def test_only_an_analysis_or_a_stream_has_a_report(tmp_path):
    with pytest.raises(wl.WeaklabelError, match=r"pass Analysis\(model"):
        wl.write_report(wl.MajorityVote(), tmp_path / "none.html")


def test_a_tagging_report_highlights_the_spans_of_the_output(opened):
    pipeline, table = task_pipeline("news"), task_table("news")
    page, output = opened(wl.TaskAnalysis(pipeline, table, gold="gold")), pipeline.label(table)["weak_spans"]
    lines = page.locator("#row-table tbody tr").evaluate_all(
        """lines => lines.map(line => [+line.cells[0].dataset.value, line.cells[1].textContent,
        [...line.querySelectorAll("mark:not(.dropped)")].map(mark => [mark.textContent, mark.dataset.label])])"""
    )
    assert len(lines) > 50
    for row, text, spans in lines:
        assert (text, spans) == (table["text"][row], [[each["text"], each["label"]] for each in output[row]])
    phrase = next(spans[0][0] for _, _, spans in lines if spans)
    page.get_by_label("Search text").fill(phrase)
    assert set(marked(page)) == {phrase}
    page.locator("#source-table").get_by_role("button", name="Right on gold").click()
    shares = [int(right) / int(total) for right, _, total in map(str.split, cells(page, "source-table", 3))]
    assert shares == sorted(shares)
    page.set_viewport_size(PHONE)
    assert fits_the_window(page)


@pytest.mark.parametrize("task", ["multilabel", "tagging"])
def test_users_text_stays_text_in_both_tasks(opened, task):
    labels, texts, rng = [MARKUP + "{}", '" onclick="\x01'], [f"{MARKUP} word"] * 40, np.random.default_rng(0)
    votes = pd.DataFrame([(row, MARKUP + name) for row in range(40) for name in "abc"], columns=["row", "source"])
    votes["label"], gold = rng.choice(labels, len(votes)), labels[:1]
    if task == "tagging":
        votes, gold = votes.assign(start=0, end=len(MARKUP)), [(0, 4, labels[0])]
    else:
        votes["present"] = rng.random(len(votes)) < 0.5
    pipeline = quietly(wl.TaskPipeline(task=task, classes=labels, feature_columns=[]).fit, texts, votes=votes)
    analysis = wl.TaskAnalysis(pipeline, texts, votes=votes, y=[gold] * 30 + [None] * 10)
    page = opened(analysis)
    assert sorted(cells(page, "source-table", 1)) == [MARKUP + name for name in "abc"]
    assert set(page.locator("#row-table .quote").all_inner_texts()) == {texts[0]}
    assert labels[0] in cells(page, "label-table", 1)
    assert [page.locator(each).count() for each in ("img", "script", "[onclick]", "main b")] == [1, 1, 0, 0]
    assert "\x01" not in f"{analysis} {analysis.explain(0)}"
    assert "<img" not in analysis.explain(0)._repr_html_() + analysis._repr_html_()
