"""The earlier form of ``pipeline.runs.Run``, for ``analyze``."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from weaklabel.pipeline import runs
from weaklabel.pipeline.exports import export_of
from weaklabel.pipeline.runs import Opened, Outcome

__all__ = ["Opened", "Outcome", "Run"]


class Run:
    def __init__(self, data: Any, encoding: str, sheet: Any, *rest: Any) -> None:
        self._run = runs.Run(data, encoding=encoding, sheet=sheet, source_options=rest[3])

    def check(self, outputs: Any, inputs: Any) -> None:
        replace(self._run, outputs=outputs).check(inputs)

    @contextmanager
    def opened(self, triples: Any, classes: Any, gold: Any) -> Iterator[Opened]:
        with replace(self._run, export=export_of(triples, None, None)).opened(classes, gold) as opened:
            yield replace(opened, partitions=replace(opened.partitions, order=None))
