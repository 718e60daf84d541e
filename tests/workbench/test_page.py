"""The page in Chromium, with real keys."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from workbench_pages import expect, go, gold_on_disk, press, toast
from workbench_sites import COMMENTS, FIRST, RULES, TEXTS

import weaklabel as wl
from weaklabel.cli import main

pytestmark = pytest.mark.slow


def score_after_a_fit(site, page):
    """The other fits are dropped, to save time."""
    score = site.fit()["rounds"][-1]["score"]
    expect(page.locator("#latest-score dd").first).to_contain_text(f"{score['value']:.1%}")
    return score["value"]


def test_the_tutorials_round_is_done_without_leaving_the_page(opened):
    site, page = opened(None, COMMENTS, name="first.toml", score="gold")
    expect(page.locator("[name=classes]")).to_have_value("ham, spam")  # found in the gold
    page.keyboard.press("Enter")
    for rule in tomllib.loads(FIRST)["rule"]:
        page.click("#new-rule")
        page.fill("#editor [name=name]", rule["name"])
        page.select_option("#editor [name=label]", rule["label"])
        page.focus(f"#editor [name={'regex' if 'regex' in rule else 'keywords'}]")
        page.keyboard.type(rule.get("regex") or ", ".join(rule["keywords"]))
        page.keyboard.press("Control+Enter")
        toast(page, f"Saved {rule['name']}")
    assert tomllib.loads(site.path.read_text()) == tomllib.loads(FIRST)
    first = score_after_a_fit(site, page)

    go(page, "advice")
    offered = [each for each in site.overview()["suggestions"] if each["kind"] == "exception"]
    for suggestion in offered:
        card, (word,) = (
            page.locator(".suggestion", has_text=suggestion["text"]),
            re.findall('"(.*)"', suggestion["toml"]),
        )
        card.get_by_role("button", name="See").click()
        expect(page.locator("#rows li", has=page.locator("mark", has_text=word))).to_have_count(
            min(suggestion["rows"], 25)
        )
        card.get_by_role("button", name="Accept").click()
        toast(page, f"Added an exception to {suggestion['source']}")
    assert offered

    go(page, "rules")
    page.get_by_label("Edit music").click()
    page.fill("#editor [name=unless]", "giving")
    page.keyboard.press("Control+Enter")
    toast(page, "Saved music")
    assert score_after_a_fit(site, page) > first + 0.04
    expect(page.locator("#latest-score")).to_contain_text("beyond noise")

    page.fill("#filters [name=text]", "Earn")
    page.click("#label-these")
    given = [press(page, "2") for _ in range(3)]
    assert gold_on_disk(site) == dict.fromkeys(given, "spam")

    go(page, "export")
    page.click("#run-export")
    with page.expect_download() as download:
        page.click("#exported a:has-text('labels.csv')")
    exported = Path(download.value.path()).read_bytes()
    Path("first.workbench/labels.csv").unlink()
    with pytest.raises(SystemExit, match="0"):
        main([*shlex.split(page.locator("#command").text_content())[1:], "--quiet"])
    assert Path("first.workbench/labels.csv").read_bytes() == exported
    model = wl.load("first.workbench/model.wl")
    assert model.predict(["Please play this one live", "Earn coins on my channel"]).tolist() == ["ham", "spam"]


def test_rows_are_browsed_and_a_rule_is_previewed_as_it_is_typed(opened):
    site, page = opened()
    count = page.locator("#row-count")
    page.select_option("#filters [name=source]", label="music")
    expect(count).to_have_text("15 rows")
    page.select_option("#filters [name=only]", "conflict")
    expect(page.locator("#rows mark")).to_have_text(["song"] * 5)
    page.locator("#rows li").first.click()
    expect(page.locator("#dialog .parts")).to_contain_text("music")
    page.keyboard.press("2")
    toast(page, "Saved the gold of row 2")
    page.select_option("#filters [name=only]", "")

    page.click("#new-rule")
    page.select_option("#editor [name=label]", "spam")
    page.focus("[name=regex]")
    page.keyboard.type("(here|you")
    expect(page.locator(".regex .error")).to_contain_text("missing )")
    page.keyboard.type(")")
    expect(page.locator("#preview dd")).to_have_text(["1033%", "517%", "550% of these", "100%1 of 1"])
    expect(page.locator(".regex .error")).to_be_hidden()
    page.click("#switch-form")
    assert "regex = '(here|you)'" in page.input_value("[name=toml]")
    page.keyboard.press("Control+Enter")
    toast(page, "Saved spam")
    page.click("#undo-edit")
    toast(page, "Undone")
    assert site.path.read_text() == RULES


def test_labelling_saves_skips_and_undoes_from_the_keyboard(opened):
    site, page = opened()
    go(page, "label")
    first, _, third = press(page, "1"), press(page, "s"), press(page, "2")
    assert gold_on_disk(site) == {first: "ham", third: "spam"}
    press(page, "u"), press(page, "Control+z"), press(page, "u")
    assert gold_on_disk(site) == {}
    assert press(page, "2") == first
    expect(page.locator("#saved")).to_have_text(f"Saved row {first} for scoring.")


def test_one_of_many_classes_is_typed_and_nothing_is_wider_than_a_phone(opened):
    classes = [f"a_long_name_for_the_topic_{number}" for number in range(77)]
    rules = "".join(f"[[rule]]\nname = 'r_{name}'\nlabel = '{name}'\nkeywords = ['song']\n" for name in classes)
    site, page = opened(f"classes = {classes}\n{rules}", {"text": [*TEXTS, "x" * 900]})
    page.set_viewport_size({"width": 390, "height": 800})
    for tab, part in [("rules", "#rows li"), ("export", "#command span"), ("label", ".classes button")]:
        go(page, tab)
        page.wait_for_selector(part)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    row = press(page, *"topic", "Space", "6", "ArrowDown", "Enter")
    assert gold_on_disk(site) == {row: classes[16]}


def test_what_was_typed_and_what_an_editor_saved_both_outlast_a_clash(opened):
    site, page = opened()
    page.get_by_label("Edit free").click()
    page.fill("[name=keywords]", "mine")
    site.path.write_text(theirs := RULES.replace('["free"]', '["theirs"]'))
    page.keyboard.press("Control+Enter")
    expect(page.locator("#editor-conflict pre")).to_contain_text("theirs")
    assert (site.path.read_text(), page.input_value("[name=keywords]")) == (theirs, "mine")
    page.get_by_text("Replace that with mine").click()
    toast(page, "Saved free")
    assert site.path.read_text() == RULES.replace('["free"]', '["mine"]')
    site.path.write_text(RULES + "[[rule")
    expect(page.locator("#problems")).to_contain_text("not valid TOML")


def test_markup_in_texts_and_names_stays_text(opened):
    markup = "<img src=x onerror=alert(1)></pre>{{7*7}}"
    rules = RULES.replace('"spam"', f'"{markup}"').replace('name = "free"', f'name = "{markup}"')
    _, page = opened(rules, {"text": [f"\U0001f600 {markup} free"] * 5, markup: markup})
    expect(page.locator("#rows mark")).to_have_text(["free"] * 5)
    page.locator("#rows li").first.click()
    for part in ("#rows .text", "#source-table", "#dialog .cells", "#dialog .classes", "#dialog .parts"):
        expect(page.locator(part).first).to_contain_text(markup)
    assert page.locator("img").count() == 0


def test_python_rules_are_shown_and_cannot_be_edited(opened):
    code = "import weaklabel as wl\nclasses = ['ham', 'spam']\nf = wl.source(lambda row: 'ham', name='f')\n"
    _, page = opened(code, name="rules.py")
    page.get_by_text("View the file").click()
    expect(page.locator("#dialog textarea")).to_have_value(code)
    expect(page.locator("#dialog textarea")).not_to_be_editable()
    assert page.get_by_role("button", name="Edit f").count() == page.locator("#new-rule:visible").count() == 0


def test_a_prompt_shows_its_count_before_any_call(opened, server):
    _, page = opened(RULES + '[[prompt]]\nname = "judge"\nmodel = "m"\ntemplate = "Spam or ham? {text}"\n')
    page.get_by_text("Ask about 30 rows").click()
    page.fill("#dialog input", "2")
    assert server.requests == []
    page.get_by_text("Make up to 2 calls").click()
    expect(page.get_by_text("Ask about 20 rows")).to_be_visible()  # each text stands five times
    assert len(server.requests) == 2
