"""What the page does, in Chromium, when people slip, change their minds, or work in an editor beside it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sentence_models import tiny_model
from workbench_pages import expect, go, gold_on_disk, press, toast
from workbench_sites import COMMENTS, FIRST, RULES, TEXTS

from weaklabel.analysis.advice.steps import Step
from weaklabel.workbench import fitting

pytestmark = pytest.mark.slow

SPANS = 'task = "tagging"\nclasses = ["place"]\n'


def test_a_double_click_labels_one_row(opened):
    site, page = opened()
    go(page, "label")
    box = page.locator("#turn .classes button").first.bounding_box()
    page.mouse.click(box["x"] + 9, box["y"] + 9)
    expect(page.locator("#given-count")).to_have_text("1 label")  # the next row is there before the second click
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    press(page, "s")
    assert len(gold_on_disk(site)) == 1


def test_a_dialog_that_was_open_while_the_classes_changed_saves_the_class_that_it_shows(opened):
    site, page = opened()
    page.locator("#rows li").first.click()
    spam = page.locator("#dialog .classes button", has_text="spam")
    spam.wait_for()
    site.path.write_text(RULES.replace('["ham", "spam"]', '["ham", "unsure", "spam"]'))
    expect(page.locator("#filters [name=label] option")).to_have_count(4)
    spam.click()
    toast(page, "Saved the gold of row 0")
    assert gold_on_disk(site) == {0: "spam"}


def test_a_rule_that_an_editor_changed_is_deleted_only_on_a_second_word_and_comes_back_after_a_reload(opened):
    site, page = opened()
    page.get_by_label("Edit free").click()
    expect(page.locator("[name=keywords]")).to_have_value("free")
    site.path.write_text(theirs := RULES.replace('["free"]', '["theirs"]'))
    page.click("#delete-source")
    expect(page.locator("#editor-conflict pre")).to_contain_text("theirs")
    assert site.path.read_text() == theirs
    page.click("#editor-conflict button")
    toast(page, "Deleted free")
    assert "theirs" not in site.path.read_text()
    page.reload()
    page.click("#undo-edit")
    toast(page, "Undone")
    assert site.path.read_text() == theirs


def test_labels_are_reviewed_and_follow_a_class_that_is_renamed_here_or_in_an_editor(opened):
    site, page = opened()
    go(page, "label")
    scoring, training = press(page, "2"), press(page, "1")
    expect(page.locator("#given-rows .number")).to_have_text([str(training), str(scoring)])
    page.select_option("#given-use", "scoring")
    expect(page.locator("#given-rows .chip")).to_have_text(["spam"])

    go(page, "rules")
    page.click("#open-classes")
    page.get_by_label("The name of spam").fill("junk")
    page.get_by_role("button", name="Add a class").click()
    page.keyboard.type("unsure\n")
    toast(page, "Changed the classes")
    go(page, "label")
    expect(page.locator("#turn .classes button")).to_have_text(["1ham", "2junk", "3unsure"])
    assert gold_on_disk(site) == {scoring: "junk", training: "ham"}

    site.path.write_text(site.path.read_text().replace("junk", "ads"))
    expect(page.locator("#unused-count")).to_have_text("1 unused")
    page.select_option("#unused select", "ads")
    page.click("#unused button")
    expect(page.locator("#given-rows .chip")).to_have_text(["ads"])
    expect(page.locator("#unused")).to_be_hidden()


def test_labels_whose_rows_are_gone_are_shown_where_one_labels(opened, site):
    site().label(3, "ham")
    _, page = opened(data={"text": [text for text in TEXTS if text != TEXTS[3]]})
    go(page, "label")
    page.click("#unused summary")
    expect(page.locator("#unused li")).to_have_text([f"ham {TEXTS[3]}"])


def test_advice_shows_all_its_rows_past_a_filter_and_a_dispute_gives_chosen_gold(opened, monkeypatch):
    dispute = Step("dispute", "Settle a dispute", "Two rules disagree. Label a few rows.", np.array([2, 8, 14]))
    exception = Step("exception", "Add an exception", "Why.", source="free", unless={"keywords": ["song"]})
    monkeypatch.setattr(fitting, "next_steps", lambda data: [dispute, exception])
    site, page = opened(features=[])
    site.fit()
    page.fill("#filters [name=text]", "nothing")
    page.select_option("#filters [name=only]", "uncovered")
    go(page, "advice")
    expect(page.locator(".suggestion p").first).to_have_text(dispute.text)
    page.get_by_text("See 3 rows").click()
    expect(page.locator("#row-count")).to_have_text("3 rows")
    page.get_by_text("Label them").click()
    expect(page.locator("#turn-row")).to_have_text("Row 2")
    assert (press(page, "1"), site.given()[2]["random"]) == (2, False)

    go(page, "advice")
    page.get_by_role("button", name="Accept").click()
    expect(page.locator(".accepted")).to_have_count(1)
    site.call("DELETE", "source", site.draft("free"))
    expect(page.locator(".accepted")).to_have_count(0)


def test_a_cleared_selection_marks_nothing_and_an_undone_row_keeps_its_spans(opened):
    _, page = opened(SPANS, {"text": [f"Oslo has {count} rooms" for count in range(10)]})
    go(page, "label")
    text, spans, on_oslo = page.locator("#turn .selectable"), page.locator("#turn .span"), {"x": 12, "y": 12}
    for elsewhere in (page.locator("#labelling h2"), text):
        text.dblclick(position=on_oslo)
        elsewhere.click(position=on_oslo)
        page.wait_for_function("() => getSelection().isCollapsed")
        page.keyboard.press("1")
        expect(spans).to_have_count(0)
    press(page, "ArrowRight", "1", "Enter")
    press(page, "u")
    expect(spans).to_have_text(["Oslo"])


def test_a_selection_outlasts_the_typing_of_its_class(opened):
    classes = [f"kind{letter}" for letter in "abcdefghijk"]
    _, page = opened(f'task = "tagging"\nclasses = {classes}\n', {"text": ["Oslo has rooms"] * 5})
    go(page, "label")
    page.locator("#turn .selectable").dblclick(position={"x": 12, "y": 12})
    page.keyboard.type("kindc\n", delay=20)
    expect(page.locator("#turn .span[data-label=kindc]")).to_have_text("Oslo")


def test_a_subset_is_written_in_the_page_and_shows_how_its_sources_do(opened):
    site, page = opened(FIRST, pd.read_csv(COMMENTS)[:400].assign(channel=["mail", "chat"] * 200), score="gold")
    page.click("#new-subset")
    page.select_option("#editor [name=column]", "channel")
    page.fill("#editor [name=equals]", "mail")
    expect(page.locator("#preview dd").first).to_have_text("20050%")
    page.keyboard.press("Control+Enter")
    toast(page, "Saved mail")
    site.fit()
    subset = page.locator("#subset-list li").first
    expect(subset).to_contain_text("right here")
    subset.get_by_text("mail").click()
    expect(page.locator("#row-count")).to_contain_text("of 200 rows")
    go(page, "label")
    page.locator(".curve svg").hover(position={"x": 318, "y": 40})
    expect(page.locator(".curve [role=status]")).to_contain_text("The surest 100% of the rows")


def test_a_file_of_comments_starts_from_class_names_which_can_be_described(opened, tmp_path):
    model = str(tiny_model(tmp_path / "tiny"))
    site, page = opened("# to do\n", {"text": ["the dog", "the loan"] * 5}, embed=model)
    expect(page.locator("#create")).to_be_enabled()
    page.fill("[name=classes]", "cat, bank")
    page.keyboard.press("Enter")
    expect(page.locator("#rows .vote").first).to_have_text("class names: cat")
    page.get_by_label("Edit class names").click()
    page.get_by_label("The description of cat").fill("loan")
    page.get_by_label("The description of bank").fill("dog")
    page.keyboard.press("Enter")
    expect(page.locator("#rows .vote").first).to_have_text("class names: bank")
    assert site.path.read_text().startswith("# to do\n")


def test_a_model_source_votes_in_the_page_and_is_edited_as_toml(opened):
    tiny_model(Path("tiny").absolute())
    similar = "[[similar]]\nname = 'near'\nmodel = 'tiny'\nto = { ham = 'cat', spam = 'bank' }\n"
    _, page = opened(RULES + similar, {"text": ["the dog", "the loan"] * 5})
    expect(page.locator("#rows .vote").first).to_have_text("near: ham")
    page.get_by_label("Edit near").click()
    page.fill("[name=toml]", similar.replace("'cat'", "'loan'").replace("'bank'", "'dog'"))
    page.keyboard.press("Control+Enter")
    expect(page.locator("#rows .vote").first).to_have_text("near: spam")
