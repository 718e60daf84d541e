"""Export by running the very command that the page shows, which also keeps outputs from replacing inputs."""

import csv
import io
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from weaklabel.errors import WeaklabelError
from weaklabel.storage.shared_files import locked
from weaklabel.tables.columns import name_key
from weaklabel.workbench.background import Repeater
from weaklabel.workbench.gold import SessionGold
from weaklabel.workbench.session import Session
from weaklabel.workbench.voting import Voting

_KEPT_FORMATS = (".tsv", ".jsonl", ".json", ".parquet", ".xlsx")


class _FinishedExport(NamedTuple):
    """What the command printed, and the votes and gold that the page had when it began."""

    summary: str
    voting: Voting
    gold: SessionGold


class Exporter:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._process: subprocess.Popen[str] | None = None
        self._last: _FinishedExport | None = None
        self.exporting = Repeater(self._export)

    @property
    def files(self) -> dict[str, Path]:
        """By the option that writes each. The labels keep the data's format, where that can hold them."""
        folder, suffix = self._session.settings.folder, self._session.data.files[0].suffix.lower()
        labels = f"labels{suffix if suffix in _KEPT_FORMATS else '.csv'}"
        return {"--out": folder / labels, "--model": folder / "model.wl", "--report": folder / "report.html"}

    def described(self) -> dict[str, Any]:
        join, last = subprocess.list2cmdline if os.name == "nt" else shlex.join, self._last
        written = [path for path in self.files.values() if last and path.is_file()]
        return {
            "command": join(["weaklabel", *self.arguments()]),
            "summary": last.summary if last else "",
            "files": [{"path": str(path), "name": path.name} for path in written],
            "changed": self.changed_since(),
        }

    def changed_since(self) -> list[str]:
        """What has changed since the last export began, which makes its files old."""
        last, session = self._last, self._session
        if last is None:
            return []
        view = session.current()
        changes = {
            "the rules": view.voting is not last.voting,
            "the gold": view.voting.task == last.voting.task and not session.gold(view).trains_like(last.gold),
            "the data": session.data.has_changed,
        }
        return [name for name, has_changed in changes.items() if has_changed]

    def arguments(self) -> list[str]:
        """The gold for scoring is not among them, and no prompt is called."""
        session, settings, view = self._session, self._session.settings, self._session.current()
        features = session.data.features
        if settings.score and features is None:  # or the command could learn from the column that keeps the score
            if not (view.is_final and view.fit):
                raise WeaklabelError("The command is ready once the fit has finished.")
            features = view.fit.features
        has_stored_gold = not session.gold(view).stored.labels.for_scoring.all()
        options = {
            "--rules": settings.rules,
            "--gold": settings.gold,
            "--gold-file": session.gold_keeper.store.paths[0] if has_stored_gold else None,
            "--features": None if features is None else _listed(features),
            "--embed-model": settings.embed if isinstance(settings.embed, str) else None,
            "--cache": settings.cache,
            "--on-error": None if settings.on_error == "raise" else settings.on_error,
            "--encoding": None if settings.encoding == "utf-8" else settings.encoding,
            "--sheet": settings.sheet,
            "--quotes": settings.quotes,
            "--prefix": self._prefix(),
            "--max-calls": 0,
            **self.files,
        }
        data = [os.path.join(".", place) if str(place).startswith("-") else str(place) for place in settings.data]
        given = [str(word) for pair in options.items() if pair[1] is not None for word in pair]
        return ["label", *data, *given, *(["--embed"] if settings.embed is True else [])]

    def close(self) -> None:
        self.exporting.close()
        if self._process is not None:
            self._process.terminate()

    def _prefix(self) -> str | None:
        """The data may be the output of an earlier run."""
        names = list(map(name_key, self._session.data.whole.column_names))
        own = [*map(name_key, self._session.current().voting.task.output_columns), "has_votes"]
        prefix = ""
        while any(prefix + name in names for name in own):
            prefix += "new_"
        return prefix or None

    def _export(self) -> None:
        session, self._last = self._session, None
        self.exporting.start("Exporting")
        if session.data.has_changed:
            raise WeaklabelError("The data has changed on disk. Start the workbench again, and then export.")
        with locked(session.settings.folder):
            command = [sys.executable, "-P", "-X", "utf8", "-m", "weaklabel", *self.arguments()]
        view = session.current()
        gold, pipe = session.gold(view), subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, encoding="utf-8")
        summary, notes = self._process.communicate()
        if self._process.returncode:
            raise WeaklabelError(notes.strip() or "The export was stopped.")
        self._last = _FinishedExport(f"{summary}\n{notes}".strip(), view.voting, gold)


def _listed(names: Sequence[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    return line.getvalue()
