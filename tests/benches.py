"""Workbenches for tests: on Flask's test client, and as the real command."""

import os
import re
import subprocess
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from weaklabel.errors import WeaklabelWarning
from weaklabel.workbench.background import Stale
from weaklabel.workbench.bench import Bench
from weaklabel.workbench.data import Settings
from weaklabel.workbench.server import Workbench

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
FIRST = re.search(r'title="first.toml"\n(.*?)```', (ROOT / "docs" / "tutorial.md").read_text("utf-8"), re.DOTALL)[1]


class Here:
    """A worker without the process, which takes seconds to start. It keeps the jobs that it was given."""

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
        self.path, self.worker = Path(name), Here(fits)
        if rules is not None:
            self.path.write_bytes(rules.encode() if isinstance(rules, str) else rules)
        if not isinstance(data, Path):
            pd.DataFrame({"text": TEXTS} if data is None else data).to_csv("data.csv", index=False)
            data = Path("data.csv")
        self.bench = Bench(Settings([data], self.path, **settings), self.worker)
        self.workbench = Workbench(self.bench, host)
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
            self.bench.wait()
        return state

    def overview(self):
        self.settled()
        return self.call("GET", "overview")

    def rows(self, **query):
        return self.call("POST", "rows", query)

    def draft(self, name, /, **fields):
        text = '[[rule]]\nname = "new"' if name is None else self.call("GET", f"source?name={name}")["text"]
        return {"name": name, "before": text * bool(name), "text": text, "fields": fields}

    def label(self, row, marks, before=None, drawn=False, status=200):
        marks = [[marks, 0, 0]] if isinstance(marks, int) else marks
        return self.call("PUT", f"gold/{row}", {"marks": marks, "before": before, "drawn": drawn}, status)

    def close(self):
        self.workbench.close()
        self.bench.wait()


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
