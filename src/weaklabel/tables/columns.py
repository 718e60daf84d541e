"""Column names as people type them."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from weaklabel.errors import WeaklabelError, listing, suggestion


def _key(name: object) -> str:
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def matching(name: str, names: Collection[str]) -> list[str]:
    """The name itself if it is there, and otherwise those that differ from it only in letter case or outer spaces."""
    return [name] if name in names else [other for other in names if _key(other) == _key(name)]


def find_name(name: str, names: Sequence[str], missing: str = "The table has no column") -> str:
    found = matching(name, names)
    if len(found) > 1:
        raise WeaklabelError(f"{name!r} could mean any of {listing(found)}. Spell it exactly.")
    if not found:
        raise WeaklabelError(f"{missing} {name!r}. {suggestion(name, names)}")
    return found[0]


def check_names(names: Sequence[str], where: object) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise WeaklabelError(f"{where} has more than one column named {listing(repeated)}. Give each its own name.")
