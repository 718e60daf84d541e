"""How long a user of the workbench waits, on 100,000 generated texts with twenty rules and 500 rows of gold.

python -m benchmarks.speed.workbench [ROWS]

It starts the real command and sends what the page sends. Every preview and search is new, so none comes from a cache.
All but the last figure are taken while the classifier is being refitted, as it mostly is while someone works.
"""

import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import weaklabel as wl
from benchmarks.speed.measure import Row, best_time, isolated, print_table
from benchmarks.speed.rules import KEYWORDS, REGEXES, texts

CLASSES = ["ham", "spam"]
_GOLD = 500
_TYPED = [
    *({"keywords": words} for words in ("the", "song, voice", "free, win, cash, subscribe", "check out, café")),
    *({"regex": regex} for regex in (r"[0-9]{3}", r"(?i)\bmy chan\w+", r"love.*song", r"^(\w+ ?)+!$")),
]
_FILTERS = [
    *({}, {"offset": 50_000}, {"text": "song"}, {"text": "café"}, {"label": "spam"}, {"source": "rule_3"}),
    *({"only": "conflict"}, {"only": "wrong"}, {"uncertain": True}),
]


class _Page:
    def __init__(self, address: str) -> None:
        self._host, self._token = re.findall(r"//(.+)/\?token=(\S+)", address)[0]

    def call(self, method: str, path: str, body: Any = None) -> Any:
        connection = HTTPConnection(self._host)
        connection.request(method, f"/{self._token}/api/{path}", json.dumps(body), {"Content-Type": "application/json"})
        with connection.getresponse() as response:
            answer = json.load(response)
        if response.status != 200:
            raise RuntimeError(answer["error"])
        return answer

    def wait_for(self, *jobs: str) -> None:
        while (state := self.call("GET", "state"))["stages"].keys() & set(jobs):
            time.sleep(0.05)
        if problems := list(filter(None, state["problems"].values())):
            raise RuntimeError(problems)

    def save(self, name: str, fields: dict[str, str]) -> None:
        """Until the new labels and figures have been fetched."""
        self.call("PUT", "source", _draft(name, fields))
        self.wait_for("labelling")
        source = self.call("GET", "overview")["sources"][-1]
        assert source["name"] == name and source["accuracy"] is not None  # noqa: PT018
        self.call("POST", "rows", {})


def _draft(name: str, fields: dict[str, str]) -> dict[str, Any]:
    return {"text": "[[rule]]", "fields": {"name": name, "label": "spam"} | fields}


def _write(folder: Path, count: int) -> None:
    gold = np.full(count, "", object)
    gold[:_GOLD] = np.random.default_rng(0).choice(CLASSES, _GOLD)
    texts(count).assign(gold=gold).to_csv(folder / "data.csv", index=False)
    tests = [{"keywords": words} for words in KEYWORDS] + [{"regex": regex} for regex in REGEXES]
    rules = [wl.Rule(f"rule_{n}", CLASSES[n % 2], **test).to_toml() for n, test in enumerate(tests)]
    (folder / "rules.toml").write_text("\n".join([f"classes = {CLASSES}", *rules]), "utf-8")


def _each(work: Callable[[Any], Any], items: Any) -> list[float]:
    return [best_time(lambda item=item: work(item), 1) for item in items]


def _times(page: _Page) -> dict[str, list[float]]:
    page.wait_for("labelling")
    page.call("POST", "rows", {})
    edits = enumerate(["views, cash", "best, plz", "dance"])
    times = {
        "edit": _each(lambda edit: page.save(f"new_{edit[0]}", {"keywords": edit[1]}), edits),
        "preview": _each(lambda fields: page.call("POST", "rows", {"draft": _draft("typed", fields)}), _TYPED),
        "page": _each(lambda query: page.call("POST", "rows", query), _FILTERS),
        "gold": _each(
            lambda n: page.call("PUT", f"gold/{_GOLD + n}", {"labels": [["ham", 0, 0]], "before": None}), range(5)
        ),
    }
    page.wait_for("training")
    page.save("last", {"keywords": "share, video"})
    return times | {"refit": [best_time(lambda: page.wait_for("training"), 1)]}


def _session(count: int) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder), count)
        command = [
            sys.executable,
            "-m",
            "weaklabel",
            "workbench",
            "data.csv",
            "--rules",
            "rules.toml",
            "--gold",
            "gold",
        ]
        with subprocess.Popen([*command, "--no-browser"], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            try:
                return _times(_Page(process.stdout.readline()))
            finally:
                process.send_signal(signal.SIGINT)


def rows(count: int = 100_000) -> Iterator[Row]:
    times, peak = isolated(_session, count)
    for key, work, target in [
        ("preview", f"Workbench, {count:,} texts: a rule's preview", "0.3 s"),
        ("page", "A page of rows", "0.2 s"),
        ("edit", "From saving a rule to new labels and source figures", "2 s"),
        ("gold", "Saving a row's gold", ""),
    ]:
        note = f"the slowest of {len(times[key])}; the median is {median(times[key]):.2g} s"
        yield Row(work, target, max(times[key]), peak, note=note)
    yield Row("The classifier and the advice, after those labels", "", times["refit"][0], peak)


if __name__ == "__main__":
    print_table(rows(*map(int, sys.argv[1:])))
