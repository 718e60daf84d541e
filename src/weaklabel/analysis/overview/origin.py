"""Where an analysis came from, so that a report can name its data and give commands that run as pasted."""

import shlex
from collections.abc import Sequence
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple


class Origin(NamedTuple):
    data: Sequence[Path] = ()
    command: Sequence[str] = ()  # the words after "weaklabel"

    @property
    def name(self) -> str:
        names = [path.resolve().name for path in self.data]
        return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} other files"

    def line(self, *more: str) -> str:
        """The command for a shell, with more words; "" if there was none."""
        return shlex.join(["weaklabel", *self.command, *more]) if self.command else ""

    def value(self, flag: str) -> str | None:
        return dict(pairwise(self.command)).get(flag)


def unused_name(stem: str, suffix: str) -> str:
    """A file name that replaces nothing in the working folder."""
    names = (f"{stem}{number if number > 1 else ''}{suffix}" for number in count(1))
    return next(name for name in names if not Path(name).exists())
