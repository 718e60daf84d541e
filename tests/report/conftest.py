import shutil

import pytest

import weaklabel as wl


@pytest.fixture(scope="module")
def browser():
    sync_api, chromium = pytest.importorskip("playwright.sync_api"), shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def opened(browser, tmp_path):
    """Write a report and open it offline. It must ask for nothing but itself, and raise no error."""
    page, path, faults = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("request", lambda request: request.url.startswith((path.as_uri(), "data:")) or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))

    def open_report(subject):
        wl.write_report(subject, path)
        page.goto(path.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.get_by_role("heading", name="What to do next").is_visible()
        return page

    yield open_report
    page.close()
    assert faults == []
