"""Run the examples of every page, in order, as a reader would.

A ``python`` or ``sh`` block is run; a block with ``title="name"`` is saved under that name; a ``console`` block needs
data or installs from outside, and is left alone. ``<!-- needs: module -->`` skips a page where that is missing.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import weaklabel as wl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
READER = """
import json, pathlib, subprocess, sys

def read(blocks):
    for language, title, text in blocks:
        if title:
            pathlib.Path(title).write_text(text, encoding="utf-8")
        elif language == "sh":
            subprocess.run(["bash", "-e", "-o", "pipefail", "-c", text], check=True, stdin=subprocess.DEVNULL)
        elif language == "python":
            exec(text, globals())

read(json.load(sys.stdin))
"""


def blocks(page):
    return FENCE.findall(page.read_text(encoding="utf-8"))


def has_examples(page):
    return any(language in ("python", "sh") for language, _, _ in blocks(page))


@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    for modules in re.findall(r"<!-- needs: (.+?) -->", page.read_text(encoding="utf-8")):
        for module in re.split(r"[ ,]+", modules):
            pytest.importorskip(module)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command, text = [sys.executable, "-c", READER], json.dumps(blocks(page))
    run = subprocess.run(command, input=text, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-3_000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = FENCE.sub("", page.read_text(encoding="utf-8"))
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.+)$", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in wl.__all__ if f"`{name}`" not in reference] == []
