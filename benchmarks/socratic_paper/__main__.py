"""Rerun the Socratic learning paper's experiments: print the tables and draw the figures.

    python -m benchmarks.socratic_paper DATA

The paper's Figure 2 takes as long again, so it is drawn only with --curves. Each finished run is kept,
so the command resumes. Delete the results folder after changing the library.
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from benchmarks.socratic_paper import figures, recovery, tables
from benchmarks.socratic_paper.methods import CURVES, METHODS, Method, run
from benchmarks.socratic_paper.tasks import EXPERIMENTS, Experiment, Folders
from weaklabel.storage.atomic import atomic_path

_WITH_CURVES = ("simulation", "disease", "cdr")


def kept(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        print(path.stem, file=sys.stderr, flush=True)
        text = json.dumps(compute())
        with atomic_path(path) as scratch:
            scratch.write_text(text)
    return json.loads(path.read_text())


@cache
def _task(name: str, folders: Folders) -> Experiment:
    return EXPERIMENTS[name](folders)


def _run(name: str, folders: Folders, method: Method, seed: int) -> dict:
    return run(_task(name, folders), method, seed)


def run_all(names: list[str], methods: dict[str, Method], seeds: int, folders: Folders) -> tables.Results:
    return {
        name: {
            label: [
                kept(folders.results / f"{name}.{label}.{seed}.json", partial(_run, name, folders, method, seed))
                for seed in range(seeds)
            ]
            for label, method in methods.items()
        }
        for name in names
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--corpus", type=Path, help="the NCBI disease corpus; default: DATA/../corpora/ncbi_disease")
    parser.add_argument("--results", type=Path, default=Path("build/socratic_paper"), help="for runs and figures")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--curves", action="store_true", help="also draw the scores against the number of subsets")
    options = parser.parse_args(arguments)
    corpus = options.corpus or options.data.resolve().parent / "corpora" / "ncbi_disease"
    folders = Folders(options.data, corpus, options.results)
    folders.results.mkdir(parents=True, exist_ok=True)

    results = run_all(options.only, METHODS, options.seeds, folders)
    with_curves = [name for name in _WITH_CURVES if options.curves and name in options.only]
    curves = run_all(with_curves, CURVES, options.seeds, folders)
    if curves:
        figures.draw_curves(curves, folders.results / "socratic-curves.png")
    rates = kept(folders.results / "recovery.json", recovery.recovery_rates)
    figures.draw_recovery(rates, folders.results / "socratic-recovery.png")
    print(tables.report(results))
    every = (runs for part in (results, curves) for methods in part.values() for runs in methods.values())
    minutes = sum(one["seconds"] for runs in every for one in runs) / 60
    print(f"\nThe runs took {minutes:.1f} CPU-minutes. The figures are in {folders.results}.")


if __name__ == "__main__":
    main()
