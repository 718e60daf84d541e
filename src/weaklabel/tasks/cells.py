"""What the tasks share in reading cells, where the classes are whatever was voted for."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any
from unicodedata import normalize

from weaklabel import limits
from weaklabel.errors import WeaklabelError, warn
from weaklabel.sources.cells import SEPARATORS, check_labels
from weaklabel.tables.columns import name_key
from weaklabel.votes.classes import Classes, Tally, match_key


def labels_in(tallies: Iterable[Tally], abstain: Sequence[str]) -> Classes:
    """The distinct labels, sorted, each in its commonest spelling."""
    uses = Counter[Any]()
    for tally in tallies:
        for label, count in tally:
            uses[label] += count
    commonest_last = sorted(uses, key=lambda label: (uses[label], str(label)))
    spelling = {_key(label): label for label in commonest_last}
    keys = sorted(spelling.keys() - {"", *map(_key, abstain)}, key=lambda key: (key.isdecimal() and len(key), key))
    keys = [key for key in keys if not _is_several(key, spelling)]
    if not keys or len(keys) > limits.MAX_CLASSES:
        raise WeaklabelError(f"The votes name {len(keys):,} labels. Check their columns, or name the --classes.")
    return check_labels(spelling[key] for key in keys)


def _is_several(key: str, known: Collection[str]) -> bool:
    """Whether a name such as "billing, refund" only lists other labels, with another separator than its cell's."""
    parts = re.split("|".join(map(re.escape, SEPARATORS)), key)
    return len(parts) > 1 and all(_key(part) in known for part in parts)


def _key(label: Any) -> str:
    return normalize("NFC", match_key(label))


def warn_of_lookalikes(classes: Classes) -> None:
    """Where the classes are whatever was voted for, a slip of the keyboard makes a new one."""
    seen: dict[str, object] = {}
    for name in classes:
        letters = re.sub(r"\W|_", "", name_key(name))
        if any(map(str.isalpha, letters)) and seen.setdefault(letters, name) != name:
            warn(f"{seen[letters]!r} and {name!r} were taken for two classes. --classes shows where a slip is.")


def abstains(vote: Mapping[str, Any], abstain: Sequence[str]) -> bool:
    """Whether a vote's label, or its yes or no, is one of the values that mean no vote."""
    barred = set(map(match_key, abstain))
    return bool(barred) and any(match_key(vote[field]) in barred for field in ("label", "present") if field in vote)
