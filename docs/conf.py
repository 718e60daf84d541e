"""Settings of the site. Build it from the repository's root with: sphinx-build -W -c docs . build/site

The root is the source folder, so that a link between Markdown files works both on the site and in the repository.
"""

import inspect
import re
import shutil
from pathlib import Path

import typer
from typer.main import get_command

import weaklabel
from weaklabel.cli.app import app as commands

project = "weaklabel"
release = weaklabel.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "examples/README.md", "docs/*.md", "docs/api/*"]
exclude_patterns = [".*", "build"]
templates_path = [str(Path(__file__).parent / "templates")]  # autosummary would look for it in the source folder
myst_enable_extensions = ["deflist"]
myst_heading_anchors = 3

html_theme = "furo"
html_title = f"weaklabel {release}"
html_show_copyright = False
html_static_path = ["static"]
html_css_files = ["wide.css"]
smartquotes_action = "D"  # dashes only, since the quotes in the help are meant to be typed

default_role = "py:obj"
strip_signature_backslash = True  # which keeps the underscore at the end of a fitted attribute
autodoc_typehints = "none"  # the docstrings give the types
autodoc_member_order = "bysource"
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_rtype = False

# The sidebar's groups, and their pages under docs/.
NAVIGATION = {
    "Start here": "concepts tutorial youtube",
    "Get votes": "sources language-models crowds soft-votes no-rules snorkel",
    "Improve the labels": "analysis gold knowledge subsets workbench panels",
    "Make a decision": "accept audit compare",
    "Other tasks": "multilabel tagging ratings spans",
    "Train and deploy": "classifier embeddings neural fine-tune deploy scale stream",
    "Reference": "api commands rules files method results ../examples/README ../CHANGELOG",
    "Contribute": "../CONTRIBUTING format",
}


def navigation():
    trees = []
    for caption, pages in NAVIGATION.items():
        entries = "\n".join(f"docs/{page}".replace("docs/../", "") for page in pages.split())
        trees.append(f"```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n")
    return "\n".join(trees)


def as_markdown(help_text):
    """Help is plain text. Its options are set as code, and signs that mean something in Markdown are escaped."""
    escaped = re.sub(r"([*_|<])", r"\\\1", inspect.cleandoc(help_text))
    return re.sub(r"--[a-z-]+", r"`\g<0>`", escaped)


def definition(parameter, command):
    """An argument or option with its help, as an item of a definition list."""
    spelling, meaning = parameter.get_help_record(typer.Context(command))
    if parameter.param_type_name == "argument":
        spelling = parameter.metavar
    return f"`{spelling}`\n: {as_markdown(meaning)}"


def command_reference():
    """A section for each command, from its help."""
    sections = []
    for name, command in get_command(commands).commands.items():
        options = "\n\n".join(definition(parameter, command) for parameter in command.params)
        sections.append(f"## {name}\n\n{as_markdown(command.help)}\n\n{options}\n")
    return "\n".join(sections)


def complete_page(app, name, source):
    """Add what is generated, and turn a code block's ``title`` into a caption."""
    titled_block = r'^```(\w+) title="(.+?)"$'
    source[0] = re.sub(titled_block, r"```{code-block} \1\n:caption: \2\n", source[0], flags=re.MULTILINE)
    source[0] = source[0].replace("{code-block} csv", "{code-block} text")
    if name == root_doc:
        source[0] += "\n" + navigation()
    if name == "docs/commands":
        source[0] = source[0].replace("<!-- The site adds a section for each command here. -->", command_reference())


def skip_foreign_member(app, what, name, member, skip, options):
    """Leave out the methods that our classes get from scikit-learn. None leaves the choice to Sphinx."""
    is_foreign = str(getattr(member, "__module__", "")).startswith("sklearn") or re.fullmatch(r"set_\w+_request", name)
    return True if is_foreign else None


def add_index(app, exception):
    if exception is None and app.builder.format == "html":
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", complete_page)
    app.connect("autodoc-skip-member", skip_foreign_member)
    app.connect("build-finished", add_index)
