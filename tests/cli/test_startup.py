"""``weaklabel predict`` spends most of its time on imports, so these tests watch which ones it makes."""

import subprocess
import sys
from pathlib import Path

import pytest
from commands import EXAMPLES, LABEL, read_rows, write_rows

OLD_MODEL = Path(__file__).parents[1] / "fixtures" / "format1" / "models" / "pipeline.wl"
UNUSED = {"numba", "matplotlib", "jinja2", "dask", "scipy.stats", "sklearn.linear_model", "weaklabel._public"}


def output_of(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def scikit_learn_loads_the_optimiser():
    """Its older releases do, whatever is imported from them."""
    program = "import sys, weaklabel.cli.startup as s\nwith s.quick_imports(): import sklearn\nprint(*sys.modules)"
    return "scipy.optimize" in output_of(program)


@pytest.mark.parametrize("kind", ["one class", "release 0.1", "multi-label"])
def test_predict_loads_nothing_slow_that_it_does_not_use(weaklabel, kind):
    if kind == "one class":
        weaklabel(f"{LABEL} --out out.csv --model model")
    elif kind == "multi-label":
        write_rows("tickets.csv", read_rows(EXAMPLES / "tickets.csv")[:100])
        weaklabel("label tickets.csv --out out.csv --model model --rules", EXAMPLES / "tickets.toml")
    write_rows("new.csv", [{"text": f"Check out song {number}", "length": 16, "kind": "calm"} for number in range(20)])
    program = "import atexit, sys, weaklabel.cli; atexit.register(lambda: print(*sys.modules)); weaklabel.cli.main()"
    model = OLD_MODEL if kind == "release 0.1" else "model"
    is_needed = kind == "multi-label" or scikit_learn_loads_the_optimiser()
    unused = UNUSED if is_needed else UNUSED | {"scipy.optimize"}
    assert unused.intersection(output_of(program, "predict", "new.csv", "--model", model, "--out", "o.csv")) == set()
    assert len(read_rows("o.csv")) == 20


def test_what_quick_imports_put_off_still_works():
    program = """
import gc, sys
from weaklabel.cli.startup import quick_imports
with quick_imports():
    import sklearn.base, sklearn.utils.fixes
assert gc.isenabled() and "scipy.stats" not in sys.modules
from sklearn.impute import SimpleImputer
print(*SimpleImputer(strategy="most_frequent").fit([[1], [2], [2]]).statistics_)
"""
    assert output_of(program) == ["2.0"]
