"""The checksums that releases 0.1 and 0.2 wrote in the column ``row_check`` of a gold file."""

import hashlib
import zlib

import pandas as pd

_LENGTH_IN_0_1 = 9  # it wrote only the start of what 0.2 wrote


def is_old_check(check: str) -> bool:
    return check.startswith("x")


def is_from_0_1(check: str) -> bool:
    """That release chose the rows to label, and did not draw them at random."""
    return is_old_check(check) and len(check) == _LENGTH_IN_0_1


def old_checks(cells: pd.DataFrame) -> list[list[str]]:
    """Each row's checksum as 0.2 wrote it, and each row's as 0.1 did."""
    columns = [map(_key, cells[name].tolist()) for name in sorted(cells.columns)]
    lines = ["\0".join(row).encode(errors="replace") for row in zip(*columns, strict=True)]
    checks = [f"x{zlib.crc32(line):08x}{hashlib.sha256(line).hexdigest()[:8]}" for line in lines]
    return [checks, [check[:_LENGTH_IN_0_1] for check in checks]]


def _key(cell: object) -> str:
    if cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and cell != cell):
        return ""
    text = str(cell).strip().casefold()
    whole, point, fraction = text.partition(".")
    return whole if point and whole.removeprefix("-").isdecimal() and not fraction.strip("0") else text
