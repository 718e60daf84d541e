"""Every speed benchmark in one table: ``python -m benchmarks.speed [PART ...]``. It needs the ``peers`` extra."""

import argparse
from importlib import import_module

from benchmarks.speed.measure import print_table

PARTS = [
    *(
        "label_model",
        "summary",
        "analysis",
        "rules",
        "difference",
        "classifier",
        "command",
        "deploy",
        "first_run",
        "stream",
    ),
    *("embeddings", "tagging", "multilabel", "workbench", "scale"),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; all by default")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    print_table(row for part in parts for row in import_module(f"benchmarks.speed.{part}").rows())
