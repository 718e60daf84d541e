"""Sections as one self-contained HTML page. Jinja escapes every value, and the page runs only its own script."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files

import numpy as np

from weaklabel.analysis.display.formatting import percent, plural
from weaklabel.analysis.display.sections import Section, VoteList
from weaklabel.errors import printable
from weaklabel.report.figures import image_of
from weaklabel.storage.atomic import PathLike, atomic_path

_VOTE_CHARACTERS = 160  # of a row's votes, before the rest are folded away
_SHORT_NAME = 14  # characters, which fit the narrowest column


def as_html(sections: Sequence[Section], *, kind: str, subject: str, facts: Mapping[str, str]) -> str:
    """A page of some ``kind``, such as "Stream report", about a ``subject``, with ``facts`` in its header.

    Its title ends in a checksum of the figures, which tells two reports on the same data apart.
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined  # slow to load, and most runs write no report

    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value, lines=True) if type(value) is str else value,
    )
    jinja.filters |= {"percent": percent, "plural": plural, "anchor": _anchor, "kind": _kind}
    jinja.tests["nan"] = lambda value: bool(np.isnan(value))
    jinja.globals |= {"image_of": image_of, "votes_that_fit": _votes_that_fit, "name_parts": _name_parts}
    script = (files(__package__) / "templates" / "page.js").read_text(encoding="utf-8")
    figures = repr([facts, *((section.table, section.code) for section in sections)]).encode(errors="replace")
    return jinja.get_template("report.html").render(
        sections=sections,
        kind=kind,
        subject=subject,
        facts=facts,
        checksum=hashlib.sha256(figures).hexdigest()[:6],
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def save_page(page: str, path: PathLike) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(page.encode(errors="replace"))


def _anchor(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower()).strip("-")


def _kind(value: object) -> str:
    return type(value).__name__


def _votes_that_fit(cell: VoteList) -> int:
    lengths = np.cumsum([len(words) for words, _ in cell.votes])
    return max(2, int(np.searchsorted(lengths, _VOTE_CHARACTERS, "right")))


def _name_parts(name: str) -> list[str]:
    """Between these, a long name may break. A short one stays whole, so that a search of the file finds it."""
    return re.split(r"(?<=[_:./])", name) if len(name) > _SHORT_NAME else [name]
