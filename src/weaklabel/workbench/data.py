"""The table that the workbench was opened on, and which of its columns to show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.gold.sheets import STORE_SUFFIX, columns_to_show
from weaklabel.sources.conditions import DEFAULT_COLUMN
from weaklabel.sources.rows import arrow_text, as_rows
from weaklabel.storage.shared_files import stamp
from weaklabel.tables.columns import find_name, matching, name_key
from weaklabel.tables.files import read_table
from weaklabel.tables.partitions import in_memory
from weaklabel.tables.paths import find_files

_SAMPLED = 1_000
_PROSE = 20  # characters in an average cell
_MOST_SHOWN = 8


@dataclass(frozen=True)
class WorkbenchSettings:
    """The command's arguments."""

    data: Sequence[Path]
    rules: Path
    gold: str | None = None
    score: str | None = None
    features: Sequence[str] | None = None
    embed: bool | str = False
    cache: Path | None = None
    on_error: str = "raise"
    encoding: str = "utf-8"
    sheet: str | None = None
    quotes: str | None = None

    @property
    def folder(self) -> Path:
        """Where the workbench keeps the gold and the exports that go with the rules file."""
        return self.rules.with_name(self.rules.stem + STORE_SUFFIX)


class OpenTable:
    """``table`` lacks the column of gold for scoring, so that no source, fit or view can read it. ``whole`` has it."""

    def __init__(self, settings: WorkbenchSettings) -> None:
        self.files = find_files(settings.data)
        for file in self.files:
            if file.resolve().parent == settings.folder.resolve():
                raise WeaklabelError(f"The workbench writes in {settings.folder}, so move {file.name} out of it.")
        self._places, self._stamps = settings.data, list(map(stamp, self.files))
        self.whole = read_table(self.files, encoding=settings.encoding, sheet=settings.sheet, quotes=settings.quotes)
        self.gold, self.score = (
            name and find_name(name, self.whole.column_names, "There is no gold column")
            for name in (settings.gold, settings.score)
        )
        if self.score and self.score == self.gold:
            raise WeaklabelError("--gold is trained on and --score never is, so they cannot name the same column.")
        self.table = self.whole.drop_columns([self.score]) if self.score else self.whole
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

    def checked_row(self, row: int) -> int:
        if not 0 <= row < len(self):
            raise WeaklabelError(f"There is no row {row}: the data has rows 0 to {len(self) - 1}.")
        return row

    def texts(self, column: str) -> pa.Array:
        """As rules read them."""
        return arrow_text(self.rows, column)

    def text(self, column: str, row: int) -> str:
        return arrow_text(self.rows.slice(row, row + 1), column)[0].as_py() or ""

    @cached_property
    def main(self) -> str | None:
        """The column that holds the text, if any does."""
        named = matching(DEFAULT_COLUMN, self.columns)
        if named:
            return named[0]
        head = as_rows(self.table.slice(0, _SAMPLED))
        plain = [name for name in self.columns if isinstance(next(filter(None, head.values(name)), None), str)]
        lengths = {name: pc.mean(pc.utf8_length(arrow_text(head, name))).as_py() for name in plain}
        return max(lengths, key=lengths.__getitem__) if max(lengths.values(), default=0) >= _PROSE else None

    @cached_property
    def sheet_columns(self) -> list[str]:
        """The columns that a line of gold copies. Lists and bytes would not read back as they were."""
        kinds = {name: self.table.schema.field(name).type for name in self.columns}
        flat = [name for name, kind in kinds.items() if not (pa.types.is_nested(kind) or "binary" in str(kind))]
        return columns_to_show(flat or self.columns, [self.main] if self.main else [], [], None)

    def shown(self, read: Sequence[str], tagged: str | None) -> list[str]:
        """The text and the columns that the rules ``read``. Without a text, the first few are added."""
        text = tagged or self.main
        names = [text, *read] if text else [*read, *self.columns]
        distinct: dict[str, str] = {}
        for name in names:
            if not (self.gold and matching(name, [self.gold])):
                distinct.setdefault(name_key(name), name)
        return list(distinct.values())[:_MOST_SHOWN]
