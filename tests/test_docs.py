"""The pages' examples run and print what the pages show. doc_pages.py has the conventions.

Links are checked by building the site.
"""

import re

import pytest
from doc_pages import FENCE, PAGES, ROOT, agree, excerpt, follow, has_examples, what_is_missing
from typer.main import get_command

from weaklabel.cli.app import app

ALL_PAGES = [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "examples" / "README.md"]


def example_pages():
    for page in filter(has_examples, PAGES):
        yield pytest.param(page, id=page.name, marks=[] if page.name == "README.md" else [pytest.mark.slow])


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", list(example_pages()))
def test_the_examples_print_what_the_page_shows(page):
    if what_is_missing(page):
        pytest.skip(f"needs {what_is_missing(page)}")
    for output in follow(page):
        if not agree(output.shown, output.printed):
            assert output.shown == output.printed, f"To accept this, run: python tests/doc_pages.py {page}"


@pytest.mark.parametrize(
    ("printed", "agrees"),
    [
        ("1,004 rows,\n  90.5% right at 0.81", True),
        ("1,000 rows, 80.0% right at 0.80", False),
        ("1,000 rows, 91.0% right at 0.60", False),
        ("1,000 rows, 91.0% wrong at 0.80", False),
        ("", False),
    ],
)
def test_only_small_numeric_differences_are_allowed(printed, agrees):
    assert agree("1,000 rows, 91.0% right at 0.80", printed) == agrees


def test_an_excerpt_marks_what_it_leaves_out():
    assert excerpt("One\n\nTwo\nlines\n\nThree\n\nFour\n", "Two") == "...\n\nTwo\nlines\n\n...\n"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []


def test_the_files_that_the_pages_name_exist():
    named = {path for page in ALL_PAGES for path in re.findall(r"`(\w+/[\w/]+\.py)`", prose(page))}
    assert [path for path in named if not any((base / path).exists() for base in (ROOT, ROOT / "src/weaklabel"))] == []


def test_the_options_that_the_pages_name_exist():
    root = get_command(app)
    options = {name for command in (root, *root.commands.values()) for each in command.params for name in each.opts}
    pages = [page for page in ALL_PAGES if page.name != "results.md"]  # which names the benchmarks' options
    named = {option for page in pages for option in re.findall(r"`(--[a-z-]+)", prose(page))}
    assert named - options == set()
