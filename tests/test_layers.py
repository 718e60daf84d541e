"""Imports run one way, in the order that CONTRIBUTING.md gives."""

import re
import subprocess
import sys
from pathlib import Path

import weaklabel

LAYERS = [
    {"errors", "limits", "compiled"},
    {"storage"},
    {"tables"},
    {"text"},
    {"votes", "hub"},
    {"sources", "label_models", "features"},
    {"classifiers"},
    {"tasks"},
    {"interchange"},
    {"pipeline"},
    {"stream"},
    {"analysis"},
    {"report"},
    {"workbench"},
    {"compat"},
    {"_public", "cli"},
    {"__init__", "__main__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
PACKAGE = Path(weaklabel.__file__).parent


def test_no_layer_imports_its_equal_or_a_later_one():
    wrong = []
    for file in PACKAGE.rglob("*.py"):
        if "migrations" in file.parts:  # they load only with an old file, and may keep a scorer of any layer
            continue
        layer = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        imported = re.findall(
            r"^\s*(?:from|import) weaklabel(?:\.| import )(\w+)", file.read_text("utf-8"), re.MULTILINE
        )
        wrong += [(file.name, name) for name in imported if name != layer and DEPTH.get(name, -1) >= DEPTH[layer]]
    assert wrong == []


def test_the_public_names_load_no_extra():
    program = (
        "import sys; from weaklabel import *; print({'torch', 'dask', 'transformers', 'onnxruntime'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"
