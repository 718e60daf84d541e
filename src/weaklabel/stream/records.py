"""From lines to records and back. A labelled line is the input line itself with fields added before its last brace."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing
from weaklabel.stream.files import LongLine
from weaklabel.tables.columns import Place, matching
from weaklabel.tables.values import as_json

DECIMALS = 12  # past these, a probability can depend on how many rows were computed together


@dataclass
class Parsed:
    """A batch of lines. Positions count from its first line."""

    positions: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)
    rejected: dict[int, str] = field(default_factory=dict)  # the reason, by position

    def reject(self, reasons: dict[int, str]) -> np.ndarray:
        """Move these records, by their place in ``records``, to ``rejected``. Returns the places of the others."""
        self.rejected |= {self.positions[at]: reason for at, reason in reasons.items()}
        kept = [at for at in range(len(self.records)) if at not in reasons]
        if reasons:
            self.positions = [self.positions[at] for at in kept]
            self.texts, self.records = [self.texts[at] for at in kept], [self.records[at] for at in kept]
        return np.array(kept, np.int64)


class LineFormat:
    """``added`` names the fields that each record gains."""

    def __init__(self, added: Sequence[str], prefix: str = "", encoding: str = "utf-8") -> None:
        check_encoding(encoding)
        self._encoding = encoding
        names = [prefix + name for name in added]
        self._added = frozenset(names)
        members = (as_json(name).replace("%", "%%") + ": %s" for name in names)
        self._template = "%s" + ", ".join(members) + "}\n"

    def parse(self, lines: Iterable[bytes]) -> Parsed:
        """Blank lines are passed over."""
        parsed = Parsed()
        for position, line in enumerate(lines):
            try:
                text = self._text(line)
                if text:
                    parsed.records.append(self._record(text))
                    parsed.texts.append(text)
                    parsed.positions.append(position)
            except WeaklabelError as error:
                parsed.rejected[position] = str(error)
        return parsed

    def _text(self, line: bytes) -> str:
        if type(line) is LongLine:
            raise WeaklabelError(f"It is longer than the limit of {limits.MAX_LINE_BYTES // 2**20} MiB.")
        try:
            return line.decode(self._encoding).strip("\ufeff \t\r\n")
        except UnicodeError:
            remedy = "Convert UTF-16 to UTF-8 first, and name any other encoding, as in --encoding cp1252."
            raise WeaklabelError(f"It is not {self._encoding} text. {remedy}") from None

    def _record(self, text: str) -> dict[str, Any]:
        try:
            record = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise WeaklabelError(f"It is not JSON ({getattr(error, 'msg', 'too large or too deep')}).") from None
        if type(record) is not dict:
            raise WeaklabelError('It is not a JSON object, such as {"text": "hello"}.')
        if not self._added.isdisjoint(record):
            taken = listing(sorted(self._added.intersection(record)))
            raise WeaklabelError(f"It already has the field {taken}. Use --prefix to name the new fields apart.")
        return record

    def labelled(self, parsed: Parsed, columns: Iterable[pa.Array]) -> bytes:
        """The records' lines, each with its cell of the added fields."""
        starts = [
            text[:-1] + ", " if record else "{" for text, record in zip(parsed.texts, parsed.records, strict=True)
        ]
        rows = zip(starts, *map(_json_cells, columns), strict=True)
        return "".join(map(self._template.__mod__, rows)).encode()

    def rejects(self, parsed: Parsed, lines: Sequence[bytes], first_line: int) -> bytes:
        entries = (
            {"line": first_line + at, "reason": reason, "text": self._excerpt(lines[at])}
            for at, reason in sorted(parsed.rejected.items())
        )
        return "".join(json.dumps(entry) + "\n" for entry in entries).encode()

    def _excerpt(self, line: bytes) -> str:
        return line.rstrip(b"\r\n").decode(self._encoding, "backslashreplace")


def _json_cells(column: pa.Array) -> Sequence[object]:
    """Values that ``%s`` writes as JSON."""
    if pa.types.is_floating(column.type):
        return column.to_numpy().astype(float).round(DECIMALS).tolist()
    if pa.types.is_nested(column.type):
        return list(map(as_json, column.to_pylist()))
    distinct = column.dictionary_encode(null_encoding="encode")
    return np.array(list(map(as_json, distinct.dictionary.to_pylist())), object)[distinct.indices.to_numpy()].tolist()


def check_encoding(encoding: str) -> None:
    try:
        splits_on_bytes = b"{}\r\n".decode(encoding, "replace") == "{}\r\n"
    except LookupError:
        raise WeaklabelError(f"There is no encoding named {encoding!r}. Try utf-8 or cp1252.") from None
    if not splits_on_bytes:
        raise WeaklabelError(f"A stream cannot be read as {encoding}. Convert it: iconv -f {encoding} -t utf-8.")


def field_names(records: Sequence[dict[str, Any]]) -> list[str]:
    return sorted(set().union(*records))


def field_values(records: Sequence[dict[str, Any]], name: str, names: Sequence[str]) -> list[Any]:
    """Each record's value of a field or path, in whichever letter case that record spells it; None if it has none."""
    values = [record.get(name) for record in records]
    for spelling in matching(name, [other for other in names if other != name]):
        values = [record.get(spelling) if v is None else v for v, record in zip(values, records, strict=True)]
    if "." in name:
        nested = Place("", name)
        values = [nested.value(record) if v is None else v for v, record in zip(values, records, strict=True)]
    return values


def has_field(records: Sequence[dict[str, Any]], name: str, names: Sequence[str]) -> bool:
    return bool(matching(name, names)) or ("." in name and any(map(Place("", name).is_in, records)))
