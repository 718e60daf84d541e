"""The gold that the workbench of release 0.2 stored opens whole."""

import json
import shutil
from pathlib import Path

import pytest

FOLDERS = sorted(path for path in (Path(__file__).parents[2] / "fixtures/format2/workbench").iterdir() if path.is_dir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_every_label_keeps_its_row_and_its_role(site, folder):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    bench = site(None, Path("data.csv")).bench
    task = bench.current().voting.task
    for role, expected in json.loads(Path("expected.json").read_text()).items():
        gold = getattr(bench.gold.read(task), role)
        cells = {str(row): task.gold_cell(gold.at(row)) for row in gold.known.nonzero()[0]}
        assert {row: json.loads(cell) if cell[0] == "[" else cell for row, cell in cells.items()} == expected
