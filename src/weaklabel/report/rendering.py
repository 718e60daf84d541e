"""Templates to pages. Jinja escapes every value, and a page runs only its own script."""

import base64
import hashlib
import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from weaklabel.analysis import wording
from weaklabel.analysis.origin import Origin
from weaklabel.errors import printable

UNCERTAIN_ROWS = 200
_MOST_VOTES, _FEWEST_ROWS = 10_000, 20
_VOTE_CHARACTERS = 160
_SHORT_NAME = 14  # characters, which fit the narrowest column


def rows_that_fit(votes: np.ndarray) -> int:
    """How many rows to list, given each one's number of votes. All its votes are shown, so crowded rows are fewer."""
    return max(_FEWEST_ROWS, int(np.searchsorted(np.cumsum(votes), _MOST_VOTES, "right")))


def votes_that_fit(votes: Sequence[tuple[str, bool]]) -> int:
    """How many of a row's votes to show before the fold."""
    return max(2, int(np.searchsorted(np.cumsum([len(words) for words, _ in votes]), _VOTE_CHARACTERS, "right")))


def name_parts(name: object) -> list[str]:
    """Between these, a long name may break. A short one stays whole, so that a search of the file finds it."""
    return re.split(r"(?<=[_:./])", str(name)) if len(str(name)) > _SHORT_NAME else [str(name)]


def unsaid(warnings: Sequence[str], steps: Sequence[Any]) -> list[str]:
    """Those that no step repeats. A repeat begins alike, up to the end of the first quoted name."""
    openings = {tuple(step.text.split("'")[:2]) for step in steps}
    return [warning for warning in warnings if tuple(warning.split("'")[:2]) not in openings]


def sort_value(cell: str) -> float:
    """The number that a written figure sorts by, which for "3 of 4" is the share."""
    numbers = [float(number.replace(",", "")) for number in re.findall(r"\d[\d,.]*", cell)] or [np.nan]
    return numbers[0] / numbers[1] if " of " in cell else numbers[0]


def environment() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value, lines=True) if type(value) is str else value,
    )
    jinja.filters |= {"percent": wording.percent, "counted": wording.counted, "whole": "{:,.0f}".format}
    helpers = wording.estimate, wording.interval, votes_that_fit, name_parts, unsaid, sort_value
    jinja.globals |= {helper.__name__: helper for helper in helpers}
    return jinja


def render(template: str, origin: Origin, context: dict[str, Any]) -> str:
    """The title ends in a checksum of the main figures, which tells two reports on the same data apart."""
    script = (files(__package__) / "templates" / "page.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    figures = f"{context['facts']} {context['sources'].round(6).to_csv()} {origin.command}"
    checksum = hashlib.sha256(figures.encode(errors="replace")).hexdigest()[:6]
    more = {"origin": origin, "checksum": checksum, "script": script, "script_digest": digest}
    return environment().get_template(template).render(context | more)
