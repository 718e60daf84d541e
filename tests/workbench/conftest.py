import shutil
import socket
import threading
import warnings

import pytest
from chat_server import chat_server  # noqa: F401

for module in ("flask", "tomlkit", "waitress"):
    pytest.importorskip(module)

from werkzeug.serving import WSGIRequestHandler, make_server  # noqa: E402
from workbench_sites import Site  # noqa: E402

from weaklabel.errors import WeaklabelWarning  # noqa: E402

PATIENCE = 60_000  # milliseconds, for a busy machine


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Opens workbenches in an empty folder, and closes them."""
    monkeypatch.chdir(tmp_path)
    warnings.simplefilter("ignore", WeaklabelWarning)  # as the command does, since the page shows them
    opened = []

    def open_site(*arguments, **options):
        opened.append(Site(*arguments, **options))
        return opened[-1]

    yield open_site
    for each in opened:
        each.close()


class Quiet(WSGIRequestHandler):
    def log(self, *arguments):
        pass


@pytest.fixture(scope="module")
def browser():
    sync_api, chromium = pytest.importorskip("playwright.sync_api"), shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on the PATH")
    sync_api.expect.set_options(timeout=PATIENCE)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
    sync_api.expect.set_options(timeout=None)


@pytest.fixture
def opened(browser, site):
    """Opens a workbench and its page, which must ask no other server for anything, and raise no error."""
    listener, context, faults, servers = socket.create_server(("127.0.0.1", 0)), browser.new_context(), [], []
    host = f"127.0.0.1:{listener.getsockname()[1]}"
    context.set_default_timeout(PATIENCE)
    context.on("request", lambda request: request.url.startswith(f"http://{host}/") or faults.append(request.url))
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda message: "status of 40" in message.text or faults.append(message.text))

    def open_page(*arguments, **options):
        own = site(*arguments, host=host, **options)
        app = own.workbench.app
        servers.append(make_server("127.0.0.1", 0, app, threaded=True, request_handler=Quiet, fd=listener.fileno()))
        threading.Thread(target=servers[0].serve_forever, args=[0.05], daemon=True).start()
        page = context.new_page()
        page.goto(own.workbench.gate.address)
        return own, page

    yield open_page
    context.close()
    for server in servers:
        server.shutdown()
    listener.close()
    assert faults == []
