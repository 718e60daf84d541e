import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from chat_server import KEY, chat_server  # noqa: F401
from pages import PHONE, cells, fits_the_window, marked, smallest_plot_text
from reviewed import (
    MARKUP,
    comments,
    comments_pipeline,
    drifting_batches,
    panel,
    quietly,
    task_pipeline,
    task_table,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import weaklabel as wl

pytestmark = pytest.mark.slow


def streamed(**options):
    model = wl.IncrementalLabelModel([0, 1])
    for batch in drifting_batches(**options):
        quietly(model.partial_fit, batch)
    return model


def test_a_rule_sets_report_sorts_searches_and_offers_toml(opened):
    analysis = wl.Analysis(comments_pipeline(), comments(), gold="gold")
    page = opened(analysis)
    assert page.get_by_alt_text("Precision against coverage").is_visible()
    shown = page.locator("#subsets .parts p").all_inner_texts()
    assert shown
    assert all(text.startswith(tuple(analysis.subsets()["text"])) for text in shown)
    assert page.locator("#subsets .grid tbody tr").count() == 1 + len(analysis.subsets())
    counts = [float(count or 0) for count in page.locator("#confusion-matrix td:not(.name)").all_inner_texts()]
    assert counts == analysis.confusion_matrix().iloc[:, :2].to_numpy().ravel().tolist()
    by_accuracy = analysis.sources()["accuracy"].sort_values().index.tolist()
    for expected in (by_accuracy, by_accuracy[::-1]):
        page.locator("#sources-table").get_by_role("button", name="Estimated accuracy").click()
        assert cells(page, "sources-table", 1) == expected

    every = cells(page, "uncertain-rows-table", 2)
    page.get_by_label("Search the rows").fill("GIVING away")
    assert 0 < len(found := cells(page, "uncertain-rows-table", 2)) < len(every)
    assert found == [text for text in every if "giving away" in text]

    page.get_by_role("button", name="Copy").first.click()
    assert tomllib.loads(page.evaluate("String(getSelection())")) == tomllib.loads(analysis.suggestions()["toml"][0])
    assert page.evaluate("String(getSelection())").startswith("# Replaces the rule")
    page.wait_for_function("() => document.querySelector('.code button').textContent !== 'Copy'")
    page.wait_for_function("() => document.querySelector('.code button').textContent === 'Copy'")
    assert page.locator(".steps mark").first.inner_text().lower() in analysis.suggestions()["condition"][0]["keywords"]

    page.set_viewport_size(PHONE)
    assert fits_the_window(page)
    assert smallest_plot_text(page) >= 9
    accuracy = page.locator("#sources-table tbody td:nth-child(4)").first.bounding_box()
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
    assert sorted(cells(page, "sources-table", 1)) == sorted(rule.name for rule in rules)
    assert all(text.startswith(MARKUP) for text in cells(page, "uncertain-rows-table", 2))
    assert (page.locator("img:not(picture img)").count(), page.locator("script").count()) == (0, 1)
    page = opened(streamed(names=[MARKUP + str(at) for at in range(4)]))
    assert MARKUP + "0" in cells(page, "alerts-table", 1)
    assert (page.locator("img").count(), page.evaluate("window.ran")) == (3, None)


def test_five_hundred_sources_stay_readable(opened):
    votes, _ = panel(1_000, 500, 5, 0.02)
    votes[:, 7] = -1
    page = opened(wl.Analysis(quietly(wl.LabelModel().fit, votes), votes=votes))
    assert len(cells(page, "sources-table", 1)) == 500
    assert page.evaluate("document.body.scrollHeight") < 5_000
    assert fits_the_window(page)
    for _ in range(2):
        page.locator("#sources-table").get_by_role("button", name="Estimated accuracy").click()
        assert cells(page, "sources-table", 4)[-1] == "no votes"
    scroller, extent = page.locator(".scroll:has(#sources-table)"), page.locator("#sources .extent")
    assert re.match(r"Showing 1 to \d+ of 500 sources", extent.inner_text())
    scroller.evaluate("box => box.scrollTop = 1e6")
    page.wait_for_function("() => document.querySelector('#sources .extent').textContent.includes('to 500 of 500')")
    page.get_by_role("button", name="Coverage").click()
    assert scroller.evaluate("box => box.scrollTop") == 0
    page.get_by_label("Search the sources").fill("source_49")
    assert cells(page, "sources-table", 1) == ["source_49"]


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
    line = page.locator("#uncertain-rows-table tbody tr").first
    line.locator("summary").click()
    cast = votes.loc[line.locator(".row bdi").inner_text()].dropna()
    assert line.locator(".vote:visible").all_inner_texts() == [f"{name}: {vote}" for name, vote in cast.items()]
    step = page.locator(".steps > li", has_text="Check poor sources")
    step.locator("summary").click()
    assert all(f"'worker_{at}'" in step.inner_text() for at in range(9))


def test_a_search_matches_what_was_meant_marks_it_and_stays_applied(opened, crowd):
    votes, analysis = crowd
    page = opened(analysis)
    box, items = page.get_by_label("Search the rows"), page.locator("#uncertain-rows-table tbody tr:visible .row bdi")
    listed = votes.loc[items.all_inner_texts()]
    for filler in ("vote", "more", "%", "row", ".*"):
        box.fill(filler)
        assert items.count() == 0
    for worker in ("worker_1", "worker_10", "worker_59"):  # the last is behind "more" on every row
        box.fill(f"{worker}: HAM")
        assert items.all_inner_texts() == (found := listed.index[listed[worker] == "ham"].tolist())
        assert marked(page) == [f"{worker}: ham"] * len(found)
    assert page.locator(".vote:visible", has_text="worker_59: ham").count() == len(found) > 0
    page.get_by_role("link", name="Sources", exact=True).click()
    page.goto("data:text/html,elsewhere")
    page.go_back()
    assert (box.input_value(), items.all_inner_texts()) == ("worker_59: HAM", found)
    page.get_by_role("button", name="Probability").click()
    assert len(marked(page)) == len(found)


def test_the_ranks_that_a_source_could_have_sort_by_those_ranks(opened):
    votes, gold = panel(2_000, 12, 2, np.linspace(1, 0.02, 12))
    page = opened(wl.Analysis(quietly(wl.LabelModel().fit, votes), votes=votes, y=gold))
    page.get_by_role("button", name="Could rank").click()
    ranks = [[int(rank) for rank in cell.split("-")] for cell in cells(page, "sources-table", 11)]
    assert [(each[0], each[-1]) for each in ranks] == sorted((each[0], each[-1]) for each in ranks)


def test_prompt_and_model_sources_are_shown_like_any_other(opened, server):
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(*comments().dropna()[["text", "gold"]].T.values)
    judge = wl.PromptSource("judge", "mock", "{text}", base_url=server.url)
    sources = wl.SourceSet(
        [*comments_pipeline().sources, judge, wl.ClassifierSource("old_model", model, soft=True)], ["ham", "spam"]
    )
    server.answer = lambda text: MARKUP if "wow" in text else "spam" if "free" in text else "ham"
    table = comments()[:300]
    page = opened(quietly(wl.Analysis, quietly(wl.Pipeline(sources).fit, table, gold="gold"), table, gold="gold"))
    assert {"judge", "old_model"} <= set(cells(page, "sources-table", 1))
    page.get_by_label("Search the rows").fill("old_model")
    assert re.fullmatch(
        r"old_model: (ham|spam) \(\d+%\)", page.locator(".vote", has_text="old_model").first.text_content()
    )
    assert KEY not in page.content()
    page.set_viewport_size(PHONE)
    assert fits_the_window(page)


def test_a_streams_report_opens_with_its_alert(opened):
    model = streamed()
    page = opened(model)
    assert "accuracy of source 'source_0' fell" in page.locator(".steps").inner_text()
    assert page.get_by_alt_text("Accuracy over time").is_visible()
    assert cells(page, "alerts-table", 1) == [alert.name for alert in model.alerts_[::-1]]
    page.set_viewport_size(PHONE)
    assert fits_the_window(page)
    assert smallest_plot_text(page) >= 9


def test_a_tagging_report_highlights_the_spans_of_the_output(opened):
    pipeline, table = task_pipeline("news"), task_table("news")
    page, output = opened(wl.Analysis(pipeline, table, gold="gold")), pipeline.label(table)["weak_spans"]
    lines = page.locator("#uncertain-rows-table tbody tr").evaluate_all(
        """lines => lines.map(line => [+line.cells[0].dataset.value, line.cells[1].textContent,
        [...line.querySelectorAll("mark:not(.dropped)")].map(mark => [mark.textContent, mark.dataset.label])])"""
    )
    assert len(lines) > 50
    for row, text, spans in lines:
        assert (text, spans) == (table["text"][row], [[each["text"], each["label"]] for each in output[row]])
    phrase = next(spans[0][0] for _, _, spans in lines if spans)
    page.get_by_label("Search the rows").fill(phrase)
    assert set(marked(page)) == {phrase}
    page.locator("#sources-table").get_by_role("button", name="Right on gold").click()
    shares = [int(right) / int(total) for right, _, total in map(str.split, cells(page, "sources-table", 6))]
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
    pipeline = quietly(wl.Pipeline(task=task, classes=labels, feature_columns=[]).fit, texts, votes=votes)
    analysis = wl.Analysis(pipeline, texts, votes=votes, y=[gold] * 30 + [None] * 10)
    page = opened(analysis)
    assert sorted(cells(page, "sources-table", 1)) == [MARKUP + name for name in "abc"]
    assert set(page.locator("#uncertain-rows-table .quote").all_inner_texts()) == {texts[0]}
    assert labels[0] in cells(page, "labels-given-table", 1)
    assert [page.locator(each).count() for each in ("img:not(picture img)", "script", "[onclick]", "bdi b")] == [
        0,
        1,
        0,
        0,
    ]
    assert "\x01" not in f"{analysis.to_text(in_full=True)} {analysis.explain(0)}"
    assert "<img" not in analysis.explain(0)._repr_html_() + analysis._repr_html_()
