"""The table that the workbench was opened on, and which of its columns to show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weaklabel.errors import WeaklabelError
from weaklabel.sources.conditions import DEFAULT_COLUMN
from weaklabel.sources.rows import arrow_text, as_rows
from weaklabel.tables.columns import find_name, matching, name_key
from weaklabel.tables.files import read_table
from weaklabel.tables.partitions import in_memory
from weaklabel.tables.paths import find_files
from weaklabel.workbench.disk import folder_of, stamp

_SAMPLED = 1_000
_PROSE = 20  # characters in an average cell
_MOST_SHOWN = 8
_SCORING_SHARE = 5  # one row in this many


@dataclass(frozen=True)
class Settings:
    """The command's arguments."""

    data: Sequence[Path]
    rules: Path
    gold: str | None = None
    score: str | None = None
    features: Sequence[str] | None = None
    cache: Path | None = None
    on_error: str = "raise"
    encoding: str = "utf-8"
    sheet: str | None = None

    @property
    def folder(self) -> Path:
        return folder_of(self.rules)


class Data:
    """``table`` lacks the column of gold for scoring, so that no source, fit or view can read it."""

    def __init__(self, settings: Settings) -> None:
        self.files = find_files(settings.data)
        if inside := [file for file in self.files if file.resolve().parent == settings.folder.resolve()]:
            raise WeaklabelError(f"The workbench writes in {settings.folder}, so move {inside[0].name} out of it.")
        self._places, self._stamps = settings.data, list(map(stamp, self.files))
        whole = read_table(self.files, encoding=settings.encoding, sheet=settings.sheet)
        self.gold, score = (
            name and find_name(name, whole.column_names, "There is no gold column")
            for name in (settings.gold, settings.score)
        )
        if score and score == self.gold:
            raise WeaklabelError("--gold is trained on and --score never is, so they cannot name the same column.")
        self.score_cells = as_rows(whole).values(score) if score else None
        self.table = whole.drop_columns([score]) if score else whole
        self.rows, self.columns = as_rows(self.table), [name for name in self.table.column_names if name != self.gold]
        self.features = settings.features and in_memory(self.table).expand(settings.features)
        if not self.columns:
            raise WeaklabelError("The table has no column but its gold.")

    def __len__(self) -> int:
        return len(self.table)

    @property
    def has_changed(self) -> bool:
        try:
            return list(map(stamp, find_files(self._places))) != self._stamps
        except WeaklabelError:
            return True

    def texts(self, column: str) -> pa.Array:
        """As rules read them."""
        return arrow_text(self.rows, column)

    def text(self, column: str, row: int) -> str:
        return arrow_text(self.rows.slice(row, row + 1), column)[0].as_py() or ""

    @cached_property
    def main(self) -> str | None:
        """The column that holds the text, if any does."""
        if named := matching(DEFAULT_COLUMN, self.columns):
            return named[0]
        head = as_rows(self.table.slice(0, _SAMPLED))
        plain = [name for name in self.columns if isinstance(next(filter(None, head.values(name)), None), str)]
        lengths = {name: pc.mean(pc.utf8_length(arrow_text(head, name))).as_py() for name in plain}
        return max(lengths, key=lengths.__getitem__) if max(lengths.values(), default=0) >= _PROSE else None

    def shown(self, read: Sequence[str], tagged: str | None) -> list[str]:
        """The text and the columns that the rules ``read``; without a text, the first few too."""
        names = [text, *read] if (text := tagged or self.main) else [*read, *self.columns]
        by_key = {name_key(name): name for name in reversed(names) if not matching(name, [self.gold or ""])}
        return [name for name in dict.fromkeys(names) if by_key.get(name_key(name)) == name][:_MOST_SHOWN]

    @cached_property
    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """All rows in a fixed random order: those that are set aside for scoring, and the others."""
        order = np.random.default_rng(0).permutation(len(self))
        return order[: len(self) // _SCORING_SHARE], order[len(self) // _SCORING_SHARE :]
