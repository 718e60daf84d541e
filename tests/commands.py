"""Run the command in this process, on a copy of the bundled example."""

import csv
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from weaklabel.cli import main

EXAMPLES = Path(__file__).parents[1] / "examples"
LABEL = "label comments.csv --rules rules.toml"


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Command:
    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, *more):
        """Run ``weaklabel <line>``, which must succeed."""
        result = self.run(line, *more)
        assert result.status == 0, result.err
        return result

    def run(self, line, *more):
        with pytest.raises(SystemExit) as ending:
            main([*line.split(), *map(str, more)])
        return Result(ending.value.code, *self._capsys.readouterr())

    def error(self, line, *more):
        """The one message of a run that must fail and leave the folder as it was."""
        before = snapshot()
        result = self.run(line, *more)
        assert (result.status, result.out, result.err.count("Error: ")) == (1, "", 1), result
        assert snapshot() == before
        return result.err


@pytest.fixture(name="weaklabel")
def command_in_example_folder(tmp_path, monkeypatch, capsys):
    """The command, in a folder with rules.toml, crowd.csv and the first 300 rows of comments.csv."""
    monkeypatch.chdir(tmp_path)
    for name in ("rules.toml", "crowd.csv"):
        shutil.copy(EXAMPLES / name, name)
    write_rows("comments.csv", read_rows(EXAMPLES / "comments.csv")[:300])
    return Command(capsys)


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def column(path, name):
    return [row[name] for row in read_rows(path)]
