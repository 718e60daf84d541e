"""The JSON files of the WRENCH benchmark: one object that maps each row's id to its data, label and weak labels."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from weaklabel.tables.tokens import TOKENS

_VOTES = "weak_labels"


def is_wrench(content: object) -> bool:
    if not isinstance(content, dict) or not content:
        return False
    return all(
        isinstance(row, dict) and "data" in row and isinstance(row.get(_VOTES), list) for row in content.values()
    )


def wrench_records(content: dict[str, Any], path: Path) -> Iterator[dict[str, Any]]:
    """A flat record for each row: ``id``, the fields of its data, ``label``, and ``weak_labels.N`` for each source."""
    names = _class_names(path.with_name("label.json"))
    for row_id, row in content.items():
        data = dict(row["data"]) if isinstance(row["data"], dict) else {"text": row["data"]}
        label, votes = row.get("label"), row[_VOTES]
        if isinstance(data.get("text"), list) and all(isinstance(tags, list) for tags in votes):
            # A sentence to tag lists the sources' tags token by token.
            data[TOKENS] = data.pop("text")
            votes = [list(tags) for tags in zip(*votes, strict=False)]
        else:
            label = names.get(str(label), label)
            votes = [names.get(str(vote), vote) for vote in votes]
        yield {"id": row_id, **data, "label": label} | {f"{_VOTES}.{source}": vote for source, vote in enumerate(votes)}


def _class_names(path: Path) -> dict[str, str | None]:
    """What each number stands for, if the data set's file of names is there. -1 abstains."""
    names = json.loads(path.read_bytes()) if path.is_file() else None
    return {"-1": None} | names if isinstance(names, dict) else {}
