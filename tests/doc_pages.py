"""Follow a page of the docs as a reader would, and check or refresh the output that it shows.

    python tests/doc_pages.py [PAGE ...]    rewrite the shown output of these pages, or of all

| In a page | What happens |
|---|---|
| A ``sh`` or ``python`` block | It is run. The blocks of a page share a folder, and the Python ones their names |
| A block with ``title="name"`` | It is saved under that name |
| A ``text`` block straight after a block that is run | It is that block's output |
| ``<!-- only: Sources; What to -->`` between the two | Only the paragraphs that start with these words are shown |
| A block inside an HTML comment | It is run too, though the reader does not see it |
| A ``console`` block | It installs, downloads or serves something, and is left alone |
| ``<!-- needs: module, module -->`` | The page is skipped where one of them is missing |
"""

import io
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pandas as pd
from chat_server import ChatServer

from weaklabel.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
YOUTUBE = Path(os.environ.get("WEAKLABEL_SHARED", ROOT.parent / "shared")).absolute() / "data/youtube/data.parquet"

FENCE = re.compile(r'^```(?P<language>[\w{}-]*)(?: title="(?P<title>.+?)")?\n(?P<text>.*?)^```$', re.M | re.S)
BEFORE_OUTPUT = re.compile(r"\s*(?:-->)?\s*(?:<!-- only: (?P<only>.+?) -->)?\s*")
NUMBER = re.compile(r"[-+]?\d+(?:,\d{3})*(?:\.\d+)?")


class Output(NamedTuple):
    """A ``text`` block: where it stands in the page, what it shows, and what was printed just now."""

    span: tuple[int, int]
    shown: str
    printed: str


def has_examples(page):
    return any(block["language"] in ("sh", "python") for block in FENCE.finditer(page.read_text("utf-8")))


def what_is_missing(page):
    """The modules and data that a page needs, and this machine lacks."""
    text = page.read_text("utf-8")
    modules = re.findall(r"\w+", " ".join(re.findall(r"<!-- needs: (.+?) -->", text)))
    missing = [module for module in modules if find_spec(module) is None]
    if page.name == "youtube.md" and not YOUTUBE.exists():
        missing.append("the YouTube Spam Collection")
    return missing


def follow(page):
    """Run a page's blocks in order, in a new folder, and return each output that it shows."""
    text = page.read_text("utf-8")
    blocks = list(FENCE.finditer(text))
    names = {"__name__": "__main__"}
    outputs = []
    with readers_folder(page):
        for block, following in zip(blocks, [*blocks[1:], None], strict=True):
            if block["title"]:
                Path(block["title"]).write_text(block["text"], encoding="utf-8")
                continue
            if block["language"] not in ("sh", "python"):
                continue
            printed = run_shell(block["text"]) if block["language"] == "sh" else run_python(block["text"], names)
            if following and following["language"] == "text" and not following["title"]:
                gap = BEFORE_OUTPUT.fullmatch(text, block.end(), following.start())
                if gap:
                    outputs.append(Output(following.span("text"), following["text"], excerpt(printed, gap["only"])))
    return outputs


@contextmanager
def readers_folder(page):
    """An empty folder with the bundled examples, and stand-ins for what the page has its reader fetch or serve."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        shutil.copytree(ROOT / "examples", "examples")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        stack.enter_context(mock.patch.dict(os.environ, PATH=path, COLUMNS="100"))
        stack.enter_context(mock.patch.object(sys, "path", list(sys.path)))
        if page.name == "youtube.md":
            unpack_youtube(Path("youtube"))
        if page.name == "language-models.md":
            server = stack.enter_context(ChatServer())
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY="none", XDG_CACHE_HOME=folder)
        yield


def unpack_youtube(folder):
    """Lay out WRENCH's copy of the comments as the original archive has them. Its train split is four videos."""
    table = pd.read_parquet(YOUTUBE).rename(columns={"text": "CONTENT", "gold": "CLASS"})
    folder.mkdir()
    is_train = table["split"] == "train"
    table.loc[is_train, ["CONTENT", "CLASS"]].to_csv(folder / "Youtube01-Psy.csv", index=False)
    table.loc[~is_train, ["CONTENT", "CLASS"]].to_csv(folder / "Youtube05-Shakira.csv", index=False)


def run_shell(script):
    """Run a command a line. Our own run in this process, since starting one takes longer than most examples."""
    printed = []
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["weaklabel"] and not {"|", ">", "<"} & set(words):
            status, output = run_command(words[1:])
        else:
            command = ["bash", "-e", "-o", "pipefail", "-c", line]
            run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            status, output = run.returncode, run.stdout + run.stderr
        assert status == 0, f"{line}\n{output}"
        printed.append(output)
    return "".join(printed)


def run_command(arguments):
    with io.StringIO() as output, redirect_stdout(output), redirect_stderr(output):
        try:
            main(arguments)
        except SystemExit as ending:
            return ending.code, output.getvalue()


def run_python(code, names):
    wide = pd.option_context("display.width", 100, "display.max_columns", 20)
    with io.StringIO() as output, redirect_stdout(output), wide, warnings.catch_warnings():
        exec(code, names)
        return output.getvalue()


def excerpt(printed, only):
    """The paragraphs that start with the words in ``only``, with dots for the others."""
    printed = "".join(line.rstrip() + "\n" for line in printed.strip("\n").splitlines())
    if only is None:
        return printed
    starts = tuple(only.split("; "))
    paragraphs = printed.rstrip("\n").split("\n\n")
    for start in starts:
        assert any(paragraph.startswith(start) for paragraph in paragraphs), f"No '{start}' in:\n{printed}"
    kept = []
    for paragraph in paragraphs:
        if paragraph.startswith(starts):
            kept.append(paragraph)
        elif kept[-1:] != ["..."]:
            kept.append("...")
    return "\n\n".join(kept) + "\n"


def agree(shown, printed):
    """Whether two outputs have the same words, and numbers as close as other versions of the libraries give."""
    if NUMBER.sub("#", shown).split() != NUMBER.sub("#", printed).split():
        return False
    return all(map(are_close, NUMBER.findall(shown), NUMBER.findall(printed)))


def are_close(shown, printed):
    first, second = (float(number.replace(",", "")) for number in (shown, printed))
    is_probability = "." in shown and abs(first) <= 1
    return math.isclose(first, second, rel_tol=0.03, abs_tol=0.03 if is_probability else 2)


def refresh(page):
    text = page.read_text("utf-8")
    for output in reversed(follow(page)):
        start, end = output.span
        text = text[:start] + output.printed + text[end:]
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    failed = False
    for page in filter(has_examples, [Path(name).absolute() for name in sys.argv[1:]] or PAGES):
        if what_is_missing(page):
            print(f"{page.name} is skipped. It needs {', '.join(what_is_missing(page))}.")
            continue
        try:
            refresh(page)
        except Exception as error:
            failed = True
            print(f"{page.name} failed with {type(error).__name__}: {error}")
    sys.exit(failed)
