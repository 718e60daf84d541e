"""A report names its data, and its commands run as they are pasted."""

import html
import re
import shlex
import shutil
from pathlib import Path

import pytest
from commands import read_rows

ODD_NAME = "it's $a b.csv"


def title_and_commands(path):
    page = re.sub("</?span>", "", Path(path).read_text())
    commands = [html.unescape(code) for code in re.findall(r"<pre>(weaklabel .*?)</pre>", page)]
    return html.unescape(re.search("<title>(.*)</title>", page)[1]), [shlex.split(line)[1:] for line in commands]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "sources", "reading"),
    [("comments.csv", "--rules rules.toml", "--gold gold"), ("crowd.csv", "", "--triples item,worker,answer")],
)
def test_reports_are_told_apart_and_their_commands_run(weaklabel, data, sources, reading):
    shutil.copy(data, ODD_NAME)
    weaklabel(f"label {sources} {reading} --features= --out out.csv --model m.wl --report first.html --quiet", ODD_NAME)
    weaklabel(f"analyze {reading} --model m.wl --report second.html", ODD_NAME)
    titles = set()
    for path in ("first.html", "second.html"):
        title, (to_label, again) = title_and_commands(path)
        assert title.startswith(ODD_NAME)
        titles.add(title)
        Path(path).unlink()
        weaklabel("", *again)
        assert title_and_commands(path)[0] == title
        Path(to_label[-1]).unlink(missing_ok=True)
        weaklabel("", *to_label)
        assert "gold" in read_rows(to_label[-1])[0]
    assert len(titles) == 2
