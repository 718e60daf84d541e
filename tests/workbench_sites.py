"""Workbenches for tests: on Flask's test client, and as the real command."""

import os
import re
import shlex
import subprocess
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

from weaklabel.cli import main
from weaklabel.errors import WeaklabelWarning
from weaklabel.workbench.background import Stale
from weaklabel.workbench.data import WorkbenchSettings
from weaklabel.workbench.server import Workbench
from weaklabel.workbench.session import Session

ROOT = Path(__file__).parents[1]
COMMENTS = ROOT / "examples" / "comments.csv"
HOST = "127.0.0.1:8765"
TEXTS = [
    "win a free phone",
    "love this song",
    "free song for you",
    "nothing here",
    "Win big \U0001f600 free",
    "a song",
] * 5
RULES = """\
# Our rules
classes = ["ham", "spam"]  # two of them

# Prizes
[[rule]]
name = "free"
label = "spam"   # surely
keywords = ["free"]

# Music
[[rule]]
name = "music"
label = "ham"
keywords = ["song"]
# The end
"""
FIRST = """\
classes = ["ham", "spam"]

[[rule]]
name = "link"
label = "spam"
regex = "https?://"

[[rule]]
name = "check_out"
label = "spam"
keywords = ["check out"]

[[rule]]
name = "plea"
label = "spam"
keywords = ["please", "subscribe"]

[[rule]]
name = "music"
label = "ham"
keywords = ["song", "love"]

[[rule]]
name = "voice"
label = "ham"
keywords = ["voice", "chorus", "melody"]
"""


class Here:
    """Fits without a process, which takes seconds to start. It keeps the jobs that it was given."""

    def __init__(self, fits):
        self.fits, self.jobs = fits, []

    def run(self, work, progress, is_wanted):
        self.jobs.append(work.args[0])
        if not self.fits:
            raise Stale
        with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):
            return work(progress)

    def close(self):
        pass


class Site:
    """``rules`` is the text of the file, or None to leave it as it is. Only if ``fits`` is the classifier trained."""

    def __init__(self, rules=RULES, data=None, *, name="rules.toml", fits=False, host=HOST, **settings):
        self.path, self.process = Path(name), Here(fits)
        if rules is not None:
            self.path.write_bytes(rules.encode() if isinstance(rules, str) else rules)
        if not isinstance(data, Path):
            pd.DataFrame({"text": TEXTS} if data is None else data).to_csv("data.csv", index=False)
            data = Path("data.csv")
        self.session = Session(WorkbenchSettings([data], self.path, **settings), self.process)
        self.workbench = Workbench(self.session, host)
        self.client, self.base = self.workbench.app.test_client(), f"http://{host}/{self.workbench.gate.token}/api/"
        self.settled()

    def call(self, method, path, body=None, status=200):
        response = self.client.open(self.base + path, method=method, json=body)
        assert response.status_code == status, response.json
        return response.json

    def settled(self):
        """The state, once the work that the files call for is done."""
        while (state := self.call("GET", "state"))["stages"]:
            self.workbench.asker.asking.wait()
            self.workbench.exporter.exporting.wait()
            self.session.wait()
        return state

    def overview(self):
        self.settled()
        return self.call("GET", "overview")

    def rows(self, **query):
        return self.call("POST", "rows", query)

    def draft(self, name, /, **fields):
        text = '[[rule]]\nname = "new"' if name is None else self.call("GET", f"source?name={name}")["text"]
        return {"name": name, "before": text * bool(name), "text": text, "fields": fields}

    def label(self, row, labels, before=None, drawn=False, status=200):
        """A bare name stands for that one class."""
        labels, before = ([[each, 0, 0]] if isinstance(each, str) else each for each in (labels, before))
        return self.call("PUT", f"gold/{row}", {"labels": labels, "before": before, "drawn": drawn}, status)

    def given(self, **query):
        """The labels that were given in the page, by row, the newest first."""
        pages = range(0, self.call("POST", "gold", query)["total"], 10)
        return {line["row"]: line for at in pages for line in self.call("POST", "gold", query | {"offset": at})["rows"]}

    def fit(self):
        """The overview after one full fit."""
        self.settled()
        self.process.fits = True
        self.session.training.ask()
        overview, self.process.fits = self.overview(), False
        assert not any(self.settled()["problems"].values())
        return overview

    def close(self):
        self.workbench.close()
        self.session.wait()


def exported_labels(site, *more):
    """Run the command that the page shows, and return the cells of its column of labels."""
    with pytest.raises(SystemExit, match="0"):
        main([*shlex.split(site.call("GET", "export")["command"])[1:], "--quiet", *more])
    return pd.read_csv(site.workbench.exporter.files["--out"]).filter(regex="^weak_").iloc[:, 0].tolist()


@contextmanager
def running(*arguments, cwd):
    """The process of a real workbench, and the address that it printed."""
    command = [sys.executable, "-m", "weaklabel", "workbench", *map(str, arguments), "--no-browser"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with subprocess.Popen(command, cwd=cwd, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()
