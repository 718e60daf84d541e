"""Files larger than memory, and a cluster on this machine: ``python -m benchmarks.speed.scale``.

``--files 20000000`` shows that memory stays level, and needs about 8 GB in the temporary folder.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from benchmarks.speed.command import accuracy, run_command, write_rules, write_texts
from benchmarks.speed.measure import Row, print_table

_FILE_ROWS = 250_000
_ALONE, _ON_CLUSTER = 1_000_000, 500_000
_PYTHON_RULES = """
import weaklabel as wl

classes = ["ham", "spam"]


def looks_for(number):
    words = {f"w{40 + number + 20 * step}" for step in range(3)}

    def vote(row):
        return classes[number % 2] if any(word.strip(".,!?").lower() in words for word in row.text.split()) else None

    return wl.source(vote, name=f"rule_{number}", columns="text")


sources = [looks_for(number) for number in range(20)]
"""


def _write_input(folder: Path, count: int) -> tuple[Path, Path]:
    (data := folder / "texts").mkdir()
    for number, start in enumerate(range(0, count, _FILE_ROWS)):
        write_texts(data / f"{number}.csv", min(_FILE_ROWS, count - start), seed=number)
    write_rules(folder / "rules.toml")
    return data, folder / "rules.toml"


def file_rows(count: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        (data, rules), out, model = _write_input(Path(name), count), Path(name) / "out.csv", Path(name) / "model"
        for command, source in (("label", ["--rules", rules]), ("predict", [])):
            measured = run_command(command, data, *source, "--model", model, "--out", out)
            note = f"{count / measured[0]:,.0f} rows a second; {accuracy(out):.1%} right"
            yield Row(f"`weaklabel {command}` on {count:,} texts in CSV files", "within 1 GiB", *measured, note=note)
            out.unlink()


def cluster_rows(count: int) -> Iterator[Row]:
    """One worker and two, on sources that hold the interpreter lock."""
    from distributed import Client, LocalCluster

    with tempfile.TemporaryDirectory() as name:
        data, _ = _write_input(Path(name), count)
        rules, out, alone = Path(name, "rules.py"), Path(name, "out.csv"), None
        rules.write_text(_PYTHON_RULES)
        for workers in (1, 2):
            settings = {"n_workers": workers, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            with LocalCluster(**settings) as cluster, Client(cluster) as client:
                client.run(import_module, "weaklabel._public")  # a cluster that is in use has done this
                address = cluster.scheduler_address
                measured = run_command("label", data, "--rules", rules, "--out", out, "--scheduler", address)
                busiest = max(client.run(time.process_time).values())
            work = f"`weaklabel label` on {count:,} texts with 20 Python sources, Dask workers: {workers}"
            note = f"the client's memory; busiest worker {busiest:.0f} CPU s; {accuracy(out):.1%} right"
            yield Row(work, "1.6x" if alone else "", *measured, "1 worker" if alone else "", alone, note)
            alone = measured[0]


def rows(files: int = _ALONE, cluster: int = _ON_CLUSTER) -> Iterator[Row]:
    if files:
        yield from file_rows(files)
    if cluster and find_spec("distributed"):
        yield from cluster_rows(cluster)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=_ALONE, help="rows on one machine; 0 skips this part")
    parser.add_argument("--cluster", type=int, default=_ON_CLUSTER, help="rows on the cluster; 0 skips this part")
    print_table(rows(**vars(parser.parse_args())))
