"""Export by running the very command that the page shows, which also keeps outputs from replacing inputs."""

import csv
import io
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from weaklabel.errors import WeaklabelError
from weaklabel.workbench.background import Repeater
from weaklabel.workbench.bench import Bench
from weaklabel.workbench.disk import locked


class Exporter:
    def __init__(self, bench: Bench) -> None:
        self._bench, self.summary = bench, ""
        self._process: subprocess.Popen[str] | None = None
        self.exporting = Repeater(self._export)

    @property
    def files(self) -> dict[str, Path]:
        """By the option that writes each. A table that is not flat keeps its structure in JSON Lines."""
        folder, suffix = self._bench.settings.folder, self._bench.data.files[0].suffix.lower()
        labels = f"labels{suffix if suffix in ('.tsv', '.jsonl', '.json', '.parquet', '.xlsx') else '.csv'}"
        return {"--out": folder / labels, "--model": folder / "model.wl", "--report": folder / "report.html"}

    def described(self) -> dict[str, Any]:
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        written = [str(path) for path in self.files.values() if path.is_file()]
        files = [{"path": path, "name": Path(path).name} for path in written] * bool(self.summary)
        return {"command": join(["weaklabel", *self.arguments()]), "summary": self.summary, "files": files}

    def arguments(self) -> list[str]:
        """The gold for scoring is not among them, and no prompt is called."""
        bench, settings = self._bench, self._bench.settings
        bench.split(view := bench.current())
        features = bench.data.features
        if settings.score and features is None:  # or the command could learn from the column that keeps the score
            if not (view.is_final and view.fit):
                raise WeaklabelError("The command is ready once the fit has finished.")
            features = view.fit.features
        options = {
            "--rules": settings.rules,
            "--gold": settings.gold,
            "--gold-file": bench.gold.training.path if bench.gold.training.cells else None,
            "--features": None if features is None else _listed(features),
            "--cache": settings.cache,
            "--on-error": None if settings.on_error == "raise" else settings.on_error,
            "--encoding": None if settings.encoding == "utf-8" else settings.encoding,
            "--sheet": settings.sheet,
            "--prefix": self._prefix(),
            "--max-calls": 0,
            **self.files,
        }
        given = [str(word) for pair in options.items() if pair[1] is not None for word in pair]
        return [
            "label",
            *(os.path.join(".", place) if str(place)[0] == "-" else str(place) for place in settings.data),
            *given,
        ]

    def close(self) -> None:
        self.exporting.close()
        if self._process is not None:
            self._process.terminate()

    def _prefix(self) -> str | None:
        """The data may be the output of an earlier run."""
        names = [name.strip().lower() for name in self._bench.data.table.column_names]
        own = (
            "weak_label",
            "weak_spans",
            "has_votes",
            *(f"p_{name}".lower() for name in self._bench.current().voting.task.classes),
        )
        prefix = ""
        while any(name.startswith(tuple(prefix + each for each in own)) for name in names):
            prefix += "new_"
        return prefix or None

    def _export(self) -> None:
        self.summary = ""
        self.exporting.start("Exporting")
        if self._bench.data.has_changed:
            raise WeaklabelError("The data has changed on disk. Start the workbench again, and then export.")
        with locked(self._bench.settings.folder):
            command = [sys.executable, "-P", "-X", "utf8", "-m", "weaklabel", *self.arguments()]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, encoding="utf-8")
        summary, notes = self._process.communicate()
        if self._process.returncode:
            raise WeaklabelError(notes.strip() or "The export was stopped.")
        self.summary = f"{summary}\n{notes}".strip()


def _listed(names: Any) -> str:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(names)
    return line.getvalue()
