"""What ``label`` and ``predict`` share: the input, the output, and where the work runs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from weaklabel.cli.progress import shown_progress
from weaklabel.cluster.workers import check_parts_folder, connected
from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.exports import group_triples
from weaklabel.pipeline.spool import Input, scratch_beside, spool
from weaklabel.pipeline.voting import SourceOptions
from weaklabel.pipeline.workers import Partitions, Progress, Workers
from weaklabel.tables.files import read_table, warn_of_retyping
from weaklabel.tables.paths import check_outputs, find_files, format_of
from weaklabel.votes.classes import Classes
from weaklabel.votes.container import Votes


@dataclass(frozen=True)
class Opened:
    partitions: Partitions
    progress: Progress
    votes: Votes | None = None  # of an export with one vote a row


@dataclass(frozen=True)
class Outcome:
    """What a summary tells."""

    pipeline: Pipeline
    opened: Opened
    counts: np.ndarray  # rows given each class
    covered: int | None  # rows with a vote, if sources were used
    written: Sequence[Path]
    sample: Any = None


@dataclass(frozen=True)
class Run:
    data: Sequence[Path]
    encoding: str
    sheet: str | None
    out: Path
    prefix: str
    scheduler: str | None
    source_options: SourceOptions
    quiet: bool

    def check(self, more_outputs: Mapping[str, Path | None], more_inputs: Sequence[Path | None]) -> None:
        """Refuse before any work whatever would fail at the end, or would overwrite an input."""
        format_of(self.out)
        cache = self.source_options.cache
        files = {"--cache": Path(cache) if cache else None, **more_outputs}
        inputs = find_files(self.data)
        folders = {file.parent for file in inputs} if self.scheduler else ()  # the output is then a folder too
        check_outputs({"--out": self.out, **files}, [*inputs, *folders, *more_inputs])
        if self.scheduler:
            check_parts_folder(self.out)
        for flag, path in (files | ({} if self.scheduler else {"--out": self.out})).items():
            if path and path.is_dir():
                raise WeaklabelError(f"{flag} {path} is a folder. Name a file.")

    @contextmanager
    def opened(self, triples: Sequence[str] | None, classes: Classes | None, gold: str | None) -> Iterator[Opened]:
        source = Input(find_files(self.data), self.encoding, self.sheet)
        with ExitStack() as stack:
            progress = stack.enter_context(shown_progress(self.quiet))
            if triples is not None:
                if self.scheduler:
                    raise WeaklabelError("--triples groups the votes on one machine, so leave out --scheduler.")
                progress.start("Reading")
                table = read_table(source.files, encoding=self.encoding, sheet=self.sheet)
                items, votes = group_triples(table, triples, classes, gold)
                schema = items.schema
                opened = Opened(Partitions(Workers(), [items], [len(items)], schema.names), progress, votes)
            else:
                scratch = stack.enter_context(scratch_beside(self.out))
                workers = stack.enter_context(connected(self.scheduler)) if self.scheduler else Workers(scratch)
                partitions, schema = spool(source, workers, scratch, progress)
                opened = Opened(partitions, progress)
            warn_of_retyping(schema, self.out)
            yield opened
