"""Every public name and method has a NumPy-style docstring, with its parameters and an example.

The examples themselves run as doctests.
"""

import inspect
import re

import pytest
from doc_pages import ROOT

import weaklabel as wl


def is_ours(member):
    return getattr(member, "__module__", "").startswith("weaklabel")


def public_members():
    """Each public name, and once each the methods and properties that our classes define or inherit from our own."""
    found = {}
    for name in wl.__all__:
        public = getattr(wl, name)
        found[public] = name
        for member_name, member in inspect.getmembers_static(public) if inspect.isclass(public) else ():
            function = getattr(member, "__func__", member)
            if not member_name.startswith("_") and inspect.isfunction(function) and is_ours(function):
                found.setdefault(function, f"{name}.{member_name}")
    return {name: member for member, name in found.items()}


MEMBERS = public_members()


def docstring(name):
    """The docstring that ``help`` shows. A method inherits one from the method that it overrides."""
    owner, _, method = name.partition(".")
    public = getattr(wl, owner)
    return inspect.getdoc(getattr(public, method)) if method else inspect.cleandoc(public.__doc__)


def section(text, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", text, re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


def parameters(member):
    if inspect.isclass(member) and not is_ours(member.__init__):
        return set()
    return {name for name in inspect.signature(member).parameters if not name.startswith("_")} - {"self", "cls"}


@pytest.mark.parametrize("name", MEMBERS)
def test_the_docstring_describes_each_parameter_and_has_an_example(name):
    text = docstring(name) or ""
    headings = re.findall(r"^(\S[^:\n]*)", section(text, "Parameters") + section(text, "Other Parameters"), re.M)
    described = set(re.findall(r"\w+", " ".join(headings)))
    assert parameters(MEMBERS[name]) - described == set()
    assert ">>>" in section(text, "Examples")


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^   (\w+)$", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(wl.__all__)
