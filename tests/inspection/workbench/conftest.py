import warnings

import pytest
from chat_server import chat_server  # noqa: F401

for module in ("flask", "tomlkit", "waitress"):
    pytest.importorskip(module)

from benches import Site  # noqa: E402

from weaklabel.errors import WeaklabelWarning  # noqa: E402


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
