"""Run the examples of every page, in order, as a reader would.

A ``python`` or ``sh`` block is run; a block with ``title="name"`` is saved under that name; a ``console`` block needs
data or installs from outside, and is left alone. ``<!-- needs: module -->`` skips a page where that is missing.
"""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from chat_server import chat_server  # noqa: F401
from typer.main import get_command

import weaklabel as wl
from weaklabel.cli.app import app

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
def test_the_examples_run(page, tmp_path, request):
    for modules in re.findall(r"<!-- needs: (.+?) -->", page.read_text(encoding="utf-8")):
        for module in re.split(r"[ ,]+", modules):
            pytest.importorskip(module)
    if any("[[prompt]]" in text for _, _, text in blocks(page)):
        request.getfixturevalue("server")  # a mock, which the examples find through the environment
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command, text = [sys.executable, "-c", READER], json.dumps(blocks(page))
    run = subprocess.run(command, input=text, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-3_000:]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def quoted_words(name):
    return set(re.findall(r"[-\w]+", " ".join(re.findall("`([^`]+)`", prose(ROOT / "docs" / name)))))


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "examples" / "README.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.+)$", prose(linked), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []


def test_the_files_that_the_pages_name_exist():
    named = {path for page in PAGES for path in re.findall(r"`(\w+/[\w/]+\.py)`", prose(page))}
    assert [path for path in named if not any((base / path).exists() for base in (ROOT, ROOT / "src/weaklabel"))] == []


def test_the_reference_lists_every_public_name_and_argument():
    names = set(wl.__all__)
    for name in names - {"Votes", "WeaklabelError", "WeaklabelWarning"}:  # not made by calling them
        parameters = inspect.signature(getattr(wl, name)).parameters.values()
        names |= {each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    assert names - quoted_words("api.md") == set()


def test_the_reference_lists_every_command_and_flag_and_no_other():
    root, quoted = get_command(app), quoted_words("commands.md")
    options = {name for command in (root, *root.commands.values()) for each in command.params for name in each.opts}
    assert set(root.commands) <= quoted
    assert {word for word in options ^ quoted if word.startswith("--")} == {"--help"}
