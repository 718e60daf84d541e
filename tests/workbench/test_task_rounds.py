"""A round of each task in Chromium, from no rules file to the export."""

import json
from pathlib import Path

import pandas as pd
import pytest
from workbench_pages import expect, go, gold_on_disk, press, toast

pytestmark = pytest.mark.slow

ORDERS = {
    "paid twice": "1",
    "a late parcel": "2",
    "paid for a late parcel": "12",
    "paid nothing, as it was free": "",
    "billed again": "1",
}
CITIES = ["New York", "Cape Town", "San José", "New York"]
ON_PAGE = """(node, [start, end]) => {
    const range = new Range();
    range.setStart(node.firstChild, start);
    range.setEnd(node.firstChild, end);
    return range.getBoundingClientRect().toJSON();
}"""


def start(page, task, classes):
    page.check(f"[name=task][value={task}]")
    page.fill("[name=classes]", classes)
    page.keyboard.press("Enter")


def add_rule(page, name, figures, **fields):
    """``figures`` are the rows that its preview must show as matched, newly covered and in conflict."""
    page.click("#new-rule")
    for key, value in {"name": name, **fields}.items():
        field = page.locator(f"#editor [name={key}]")
        (field.select_option if key in ("label", "against") else field.fill)(value)
    for at, rows in enumerate(figures):
        expect(page.locator("#preview dd").nth(at)).to_have_js_property("firstChild.data", str(rows))
    page.keyboard.press("Control+Enter")
    toast(page, f"Saved {name}")


def next_row(page):
    return int(page.locator("#turn-row").inner_text().split()[1])


def exported(site, page, score, column):
    """The labels' file, after the page has shown the score of a full fit."""
    site.fit()
    expect(page.locator("#latest-score dd").first).to_contain_text(f"{score:.1%}")
    go(page, "export")
    page.click("#run-export")
    with page.expect_download() as download:
        page.click("#exported a:has-text('labels.csv')", timeout=100_000)
    assert Path("rules.workbench/report.html").stat().st_size
    return list(map(json.loads, pd.read_csv(download.value.path())[column]))


def test_a_round_with_several_labels(opened):
    texts = list(ORDERS) * 12
    site, page = opened(None, {"text": texts})
    start(page, "multilabel", "billing, post")
    add_rule(page, "paid", [48, 48, 0], label="billing", keywords="paid, billed")
    add_rule(page, "parcel", [24, 24, 0], label="post", keywords="parcel")
    add_rule(page, "free", [12, 0, 12], label="", against="billing", keywords="free")
    expect(page.locator("#rows li").nth(3).locator("mark")).to_have_text(["paid", "free"])
    expect(page.locator("#rows li").nth(3)).to_contain_text("free: not billing")

    go(page, "label")
    given = [press(page, *ORDERS[texts[next_row(page)]], "Enter") for _ in range(8)]
    labels = [[["billing", "post"][int(key) - 1] for key in ORDERS[text]] for text in texts]
    assert {row: json.loads(cell) for row, cell in gold_on_disk(site).items()} == {row: labels[row] for row in given}
    assert exported(site, page, 1, "weak_labels") == labels


def test_a_round_with_spans(opened):
    texts = [f"😀 {city} had {rooms} rooms" for rooms in range(15) for city in CITIES]
    site, page = opened(None, {"id": range(60), "body": texts})
    start(page, "tagging", "place")
    add_rule(page, "cities", [45, 45, 0], keywords="new york, cape town")
    add_rule(page, "saints", [15, 15, 0], regex=r"San \w+")
    expect(page.locator("#rows li").nth(2).locator(".span[data-label=place]")).to_have_text("San José")

    go(page, "label")
    given = []
    for _ in range(2):
        given.append(press(page, "ArrowRight", "ArrowRight", "Shift+ArrowRight", "1", "Enter"))
        # The page's strings give the emoji two places.
        box = page.locator("#turn .selectable").evaluate(ON_PAGE, [3, 3 + len(CITIES[next_row(page) % 4])])
        page.mouse.move(box["left"] + 1, box["y"] + box["height"] / 2)
        page.mouse.down()
        page.mouse.move(box["right"] - 1, box["y"] + box["height"] / 2)
        page.mouse.up()
        given.append(press(page, "1", "Enter"))
    spans = [[[2, 2 + len(city), "place"]] for city in CITIES * 15]
    assert {row: json.loads(cell) for row, cell in gold_on_disk(site).items()} == {row: spans[row] for row in given}
    found = exported(site, page, 1, "weak_spans")
    assert [[[span["start"], span["end"], span["label"]] for span in row] for row in found] == spans
