"""What a user does on the workbench's page. Tests that import this skip without Playwright."""

import pandas as pd
import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def go(page, tab):
    page.click(f"nav a[href='#{tab}']")


def toast(page, text):
    expect(page.locator("#toast")).to_contain_text(text)


def press(page, *keys):
    """Keys that finish with the row that is being labelled. Returns that row, once the next is there."""
    before = page.locator("#turn-row").inner_text()
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#turn-row")).not_to_have_text(before)
    return int(before.split()[1])


def gold_on_disk(site):
    lines = pd.concat(pd.read_csv(path) for path in site.session.gold_keeper.store.paths if path.exists())
    return dict(lines[["row", "gold"]].dropna().to_numpy())
