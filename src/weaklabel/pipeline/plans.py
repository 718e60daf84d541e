"""What a command is asked to do, and its rows while it runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.crowd.exports import Export, read_export
from weaklabel.interchange.outputs import Role, check_replaceable
from weaklabel.pipeline.cluster import check_parts_folder, connected
from weaklabel.pipeline.driver import sources_fitted, vote
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.promises import Precision
from weaklabel.pipeline.source_set import SourceSet, with_sources
from weaklabel.pipeline.voting import SourceOptions, with_chosen_gold, with_gold_files
from weaklabel.sources.base import Source
from weaklabel.sources.rules import VoteColumn
from weaklabel.tables.files import InputFiles, check_output
from weaklabel.tables.partitions import Partitions, Progress, Workers, in_memory, scratch_beside, spool, take_rows
from weaklabel.tables.paths import check_outputs, find_files, format_of
from weaklabel.tables.schema import check_numbers
from weaklabel.tasks.base import Task
from weaklabel.votes.classes import ClassCoder
from weaklabel.votes.knowledge import StatedAccuracy, StatedBalance
from weaklabel.votes.long import TaskVotes
from weaklabel.votes.partitioned import Sample, VotedPartitions

_ROLES: dict[str, Role] = {
    "--out": "labels",
    "--model": "model",
    "--report": "report",
    "--to-label": "sheet",
    "--to-settle": "sheet",
    "--review": "sheet",
}


@dataclass(frozen=True)
class Run:
    """The files that a command reads and writes, and where its work is done."""

    data: Sequence[Path]
    out: Path | None = None  # the labelled table
    outputs: Mapping[str, Path | None] = field(default_factory=dict)  # the other files that it writes, by option
    encoding: str = "utf-8"
    sheet: str | None = None
    quotes: str | None = None
    export: Export | None = None
    source_options: SourceOptions = field(default_factory=SourceOptions)
    prefix: str = ""
    scheduler: str | None = None
    progress: Progress = field(default_factory=Progress)
    to: str | None = None  # a tool, whose tasks are written in place of a table
    out_role: Role = "labels"

    @property
    def layout(self) -> str | None:
        """What is written, where that is not a table."""
        return self.to or ("conll" if self.out and self.out.suffix.lower() == ".conll" else None)

    @property
    def files(self) -> list[Path]:
        # An export's items may be listed in another format than its answers.
        return [file for place in self.data for file in find_files([place])] if self.export else find_files(self.data)

    def check(self, read: Iterable[Path | None] = ()) -> None:
        """Refuse an output that cannot be written, or would replace anything but an earlier output like it."""
        if self.to and self.out and self.out.suffix.lower() != ".json":
            raise WeaklabelError(f"--to {self.to} writes JSON, so the name after --out must end in .json.")
        if self.out and not self.layout:
            format_of(self.out)
        self.check_spares(read)
        for flag, path in self._all_outputs.items():
            if path and flag == "--out" and self.scheduler:
                check_parts_folder(path)
            elif path and path.is_dir():
                raise WeaklabelError(f"{flag} {path} is a folder. Name a file.")
            if flag in _ROLES:
                check_replaceable(flag, path, self.out_role if flag == "--out" else _ROLES[flag])

    def check_spares(self, read: Iterable[Path | None]) -> None:
        """Refuse an output that would replace the data, another output, or a file that the run has ``read``."""
        inputs = [*self.files, *filter(None, read)]
        folders = {file.parent for file in inputs} if self.scheduler else ()  # the output is then a folder too
        check_outputs(self._all_outputs, [*inputs, *folders])

    @property
    def _all_outputs(self) -> dict[str, Path | None]:
        cache = self.source_options.cache
        return {"--out": self.out, "--cache": Path(cache) if cache else None, **self.outputs}

    def check_task(self, task: Task) -> None:
        """Refuse the options that do not go together, or with this task."""
        if self.layout == "conll" and not task.has_spans:
            raise WeaklabelError(f"CoNLL holds spans, and this is {task.name}. Write .csv, .jsonl or .parquet instead.")
        if self.prefix and self.layout:
            raise WeaklabelError(f"{self.out} gets no new columns, so leave out --prefix.")
        if self.scheduler and self.layout:
            raise WeaklabelError("A cluster writes a table in parts. Write .csv, .jsonl or .parquet instead.")
        if self.scheduler and self.export:
            raise WeaklabelError("An export's votes are grouped on one machine, so leave out --scheduler.")
        if self.export:
            self.export.check(task)

    @contextmanager
    def opened(self, task: Task, gold: str | None = None) -> Iterator["Opened"]:
        """Read the data. ``gold`` names its column of gold."""
        self.check_task(task)
        files, options = InputFiles(self.files, self.encoding, self.sheet, self.quotes), self.source_options
        self.progress.start("Reading")
        with ExitStack() as stack:
            if self.export:
                items = read_export(self.export, files, task, gold, options.abstain, options.on_error == "abstain")
                partitions = replace(items.partitions, progress=self.progress)
                opened = Opened(self, partitions, items.table.schema, items.task, gold, items.votes, items.gold_column)
            else:
                scratch = stack.enter_context(scratch_beside(self.out))
                workers = stack.enter_context(connected(self.scheduler)) if self.scheduler else Workers(scratch)
                partitions, schema = spool(files, workers, scratch, self.progress)
                opened = Opened(self, partitions, schema, task.located(partitions), gold)
            if self.out and not self.layout:
                check_output(opened.schema, max(partitions.sizes) if self.scheduler else partitions.rows, self.out)
            yield opened


@dataclass(frozen=True)
class Opened:
    """A run's rows, for as long as its scratch files and its cluster are held."""

    run: Run
    partitions: Partitions
    schema: pa.Schema
    task: Task
    gold: str | None = None  # a column
    votes: TaskVotes | None = None  # an export's
    tool_gold: str | None = None  # the column with an export's own ground truth, which is no random sample

    def only(self, row: int) -> "Opened":
        """One of the rows, with its votes."""
        part = int(np.searchsorted(self.partitions.starts, row, "right")) - 1
        take = partial(take_rows, positions=np.array([row - self.partitions.starts[part]]))
        (table,) = self.partitions.workers.gather(take, [self.partitions.tables[part]])
        return replace(self, partitions=in_memory(table), votes=None if self.votes is None else self.votes[row])

    def vote(self, pipeline: Pipeline, gold_files: Sequence[Path] = ()) -> VotedPartitions:
        """The votes of the pipeline's sources, of the export, or of both; with the gold of the column and the files."""
        options = self.run.source_options
        if pipeline.sources is not None:
            check_numbers(self.schema, pipeline.sources.columns)
            pipeline.sources = _abstaining(pipeline.sources, options.abstain)
        if self.run.out is None and options.max_calls is None and pipeline.max_calls is not None:
            options = options._replace(max_calls=0)  # a look at a capped run shows the answers that it bought
        voted = vote(pipeline, self.task, self.partitions, self.votes, self.gold, options, sources_fitted(pipeline))
        if self.tool_gold is not None:
            (table,) = self.partitions.tables
            voted = with_chosen_gold(voted, self.task.read_gold_column(table, self.tool_gold), self.task)
        return with_gold_files(voted, gold_files, self.task, self.run.encoding, self.gold) if gold_files else voted


def _abstaining(sources: SourceSet, values: Sequence[str]) -> SourceSet:
    """The columns of votes take the values into their mappings, so that a saved pipeline knows them too."""
    if not values:
        return sources
    ClassCoder(sources.classes, values)  # refuses a value that is a class

    def extended(source: Source) -> Source:
        if not isinstance(source, VoteColumn):
            return source
        mapping = dict.fromkeys(values) | source.mapping
        return VoteColumn(source.columns[0], name=source.name, mapping=mapping, accuracy=source.accuracy)

    return with_sources(sources, map(extended, sources))


@dataclass(frozen=True)
class FinishedRun:
    """What a summary tells."""

    pipeline: Pipeline
    opened: Opened
    counts: np.ndarray  # how often each class was given
    covered: int | None  # rows with a vote, if sources were used
    sample: Sample | None = None  # that of a fit
    accepted: int = 0  # rows, if there is a promise of precision

    @property
    def written(self) -> list[Path]:
        return list(filter(None, [self.opened.run.out, *self.opened.run.outputs.values()]))


@dataclass(frozen=True)
class Plan:
    """What ``label`` fits. The fields are its options."""

    rules: Path | None = None
    votes: Sequence[str] | None = None
    classes: Sequence[str] | None = None
    gold: str | None = None
    features: Sequence[str] | None = None
    embed: bool | str = False
    metric: str | None = None
    sample_size: int = 100_000
    task: str | None = None
    class_balance: StatedBalance | None = None
    ordered: bool = False
    accuracy: StatedAccuracy | None = None
    catch_all: str | None = None
    precision: Precision | None = None


class Reviewer(Protocol):
    """People's part in a run: gold files go in, and a report and rows to label come out."""

    gold_files: list[Path]

    def check(self) -> None: ...

    def write(self, pipeline: Pipeline, sample: Sample, partitions: Partitions, staged: ExitStack) -> None: ...
