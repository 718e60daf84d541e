"""``weaklabel predict`` spends most of its time on imports, so these tests watch which ones it makes."""

import subprocess
import sys
from pathlib import Path

import pytest
from commands import EXAMPLES, LABEL, read_rows, write_rows

OLD_MODEL = Path(__file__).parents[1] / "fixtures" / "format1" / "models" / "pipeline.wl"
UNUSED = {"numba", "matplotlib", "jinja2", "dask", "sklearn.linear_model", "weaklabel._public"}


def output_of(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()


@pytest.mark.parametrize("kind", ["one class", "release 0.1", "multi-label"])
@pytest.mark.slow
def test_predict_loads_nothing_slow_that_it_does_not_use(weaklabel, kind):
    if kind == "one class":
        weaklabel(f"{LABEL} --out out.csv --model model")
    elif kind == "multi-label":
        write_rows("tickets.csv", read_rows(EXAMPLES / "tickets.csv")[:100])
        weaklabel("label tickets.csv --out out.csv --model model --rules", EXAMPLES / "tickets.toml")
    write_rows("new.csv", [{"text": f"Check out song {number}", "length": 16, "kind": "calm"} for number in range(20)])
    program = "import atexit, sys, weaklabel.cli; atexit.register(lambda: print(*sys.modules)); weaklabel.cli.main()"
    model = OLD_MODEL if kind == "release 0.1" else "model"
    unused = UNUSED - {"numba"} if kind == "multi-label" else UNUSED  # its saved rules run too
    assert unused.intersection(output_of(program, "predict", "new.csv", "--model", model, "--out", "o.csv")) == set()
    assert len(read_rows("o.csv")) == 20
