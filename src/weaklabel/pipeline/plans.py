"""What a command is asked to do, and its rows while it runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from weaklabel.errors import WeaklabelError, listing
from weaklabel.interchange.exports import Export, read_export
from weaklabel.pipeline.cluster import check_parts_folder, connected
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.voting import Sample, SourceOptions, Voted
from weaklabel.sources.loading import files_opened
from weaklabel.sources.rules import VoteColumn
from weaklabel.sources.source_set import SourceSet
from weaklabel.tables.columns import matching
from weaklabel.tables.files import InputFiles, check_output
from weaklabel.tables.partitions import Partitions, Progress, Workers, in_memory, scratch_beside, spool, take_rows
from weaklabel.tables.paths import check_outputs, find_files, format_of
from weaklabel.votes.classes import ClassCoder, Classes

if TYPE_CHECKING:  # a run with one class a row does without the tasks' libraries
    from weaklabel.pipeline.tasks.task import Task

CLASSIFICATION = "classification"


@dataclass(frozen=True)
class Run:
    """The files that a command reads and writes, and where its work is done."""

    data: Sequence[Path]
    out: Path | None = None  # the labelled table
    outputs: Mapping[str, Path | None] = field(default_factory=dict)  # the other files that it writes, by option
    encoding: str = "utf-8"
    sheet: str | None = None
    export: Export | None = None
    source_options: SourceOptions = field(default_factory=SourceOptions)
    prefix: str = ""
    scheduler: str | None = None
    progress: Progress = field(default_factory=Progress)
    to: str | None = None  # a tool, whose tasks are written in place of a table

    @property
    def layout(self) -> str | None:
        """What is written, where that is not a table."""
        return self.to or ("conll" if self.out and self.out.suffix.lower() == ".conll" else None)

    @property
    def files(self) -> list[Path]:
        # An export's items may be listed in another format than its answers.
        return [file for place in self.data for file in find_files([place])] if self.export else find_files(self.data)

    def check(self, read: Iterable[Path | None] = ()) -> None:
        """Refuse an output that cannot be written, or would replace the data or a file that the run has ``read``."""
        if self.to and self.out and self.out.suffix.lower() != ".json":
            raise WeaklabelError(f"--to {self.to} writes JSON, so the name after --out must end in .json.")
        if self.out and not self.layout:
            format_of(self.out)
        cache = self.source_options.cache
        outputs = {"--out": self.out, "--cache": Path(cache) if cache else None, **self.outputs}
        inputs = [*self.files, *filter(None, read)]
        folders = {file.parent for file in inputs} if self.scheduler else ()  # the output is then a folder too
        check_outputs(outputs, [*inputs, *folders])
        for flag, path in outputs.items():
            if path and flag == "--out" and self.scheduler:
                check_parts_folder(path)
            elif path and path.is_dir():
                raise WeaklabelError(f"{flag} {path} is a folder. Name a file.")

    def check_task(self, task: "Task | None") -> None:
        """Refuse what does not apply to a task. None stands for one class a row."""
        name = task.name if task else CLASSIFICATION
        if self.layout == "conll" and name != "tagging":
            raise WeaklabelError(f"CoNLL holds spans, and this is {name}. Write .csv, .jsonl or .parquet instead.")
        if self.to and not task:
            raise WeaklabelError(f"--to is for multilabel and tagging. --to-label FILE.json writes {self.to} tasks.")
        if self.prefix and self.layout:
            raise WeaklabelError(f"{self.out} gets no new columns, so leave out --prefix.")
        if self.scheduler and task:
            raise WeaklabelError(
                f"{name} runs on one machine, which reads large files in parts. Leave out --scheduler."
            )
        if self.export:
            self.export.check(name)

    @contextmanager
    def opened(
        self, classes: Classes | None, gold: str | None = None, task: "Task | None" = None
    ) -> Iterator["Opened"]:
        self.check_task(task)
        source, votes = InputFiles(self.files, self.encoding, self.sheet), None
        self.progress.start("Reading")
        with ExitStack() as stack:
            if self.export:
                if self.scheduler:
                    raise WeaklabelError("An export's votes are grouped on one machine, so leave out --scheduler.")
                read = partial(read_export, classes=classes) if task is None else _task_reader(task)
                partitions, votes = read(self.export, source, gold=gold, options=self.source_options)
                partitions, schema = replace(partitions, progress=self.progress), partitions.tables[0].schema
            else:
                scratch = stack.enter_context(scratch_beside(self.out))
                workers = stack.enter_context(connected(self.scheduler)) if self.scheduler else Workers(scratch)
                partitions, schema = spool(source, workers, scratch, self.progress)
            if self.out and not self.layout:
                check_output(schema, max(partitions.sizes) if self.scheduler else partitions.rows, self.out)
            yield Opened(self, partitions, votes)


def _task_reader(task: "Task") -> Any:
    from weaklabel.interchange.task_exports import read_task_export

    return partial(read_task_export, task=task)


@dataclass(frozen=True)
class Opened:
    """A run's rows, for as long as its scratch files and its cluster are held."""

    run: Run
    partitions: Partitions
    votes: Any = None  # an export's

    def only(self, row: int) -> "Opened":
        """One of the rows, with its votes."""
        part = int(np.searchsorted(self.partitions.starts, row, "right")) - 1
        take = partial(take_rows, positions=np.array([row - self.partitions.starts[part]]))
        (table,) = self.partitions.workers.gather(take, [self.partitions.tables[part]])
        return Opened(self.run, in_memory(table), None if self.votes is None else self.votes[row])

    def check_new_columns(self, task: "Task", with_votes: bool) -> None:
        new = [] if self.run.layout else task.new_columns + ["has_votes"] * with_votes
        if taken := [column for name in new for column in matching(self.run.prefix + name, self.partitions.columns)]:
            raise WeaklabelError(
                f"The table already has the columns {listing(taken)}, which would be overwritten. "
                "Rename them, or give the command a prefix for the new ones, as in --prefix new_."
            )

    def vote(self, pipeline: Any, gold: str | None = None) -> Voted:
        """The votes of the pipeline's sources, of the export, or of both."""
        options = self.run.source_options
        if pipeline.sources and options.abstain:
            pipeline.sources = _abstaining(pipeline, options.abstain)
        if self.run.out is None and options.max_calls is None and pipeline.max_calls is not None:
            options = options._replace(max_calls=0)  # a look at a capped run shows the answers that it bought
        with files_opened() as read:  # a function may open its word list only when it is called
            if hasattr(pipeline, "feature_columns_") or not isinstance(pipeline, Pipeline):
                voted = pipeline.vote(self.partitions, self.votes, gold, options)
            else:
                voted = pipeline.gather(pipeline.sources, self.votes, self.partitions, gold, options)
        self.run.check(read)
        return voted


def _abstaining(pipeline: Any, values: Sequence[str]) -> Any:
    """The columns of votes take the values into their mappings, so that a saved pipeline knows them too."""
    ClassCoder(pipeline.sources.classes, values)  # refuses a value that is a class

    def extended(source: VoteColumn) -> VoteColumn:
        return VoteColumn(source.columns[0], name=source.name, mapping=dict.fromkeys(values) | source.mapping)

    sources = [extended(item) if isinstance(item, VoteColumn) else item for item in pipeline.sources]
    if isinstance(pipeline.sources, SourceSet):
        return SourceSet(sources, pipeline.sources.classes)
    return pipeline.settings().source_set(sources)


@dataclass(frozen=True)
class FinishedRun:
    """What a summary tells."""

    pipeline: Any  # a Pipeline or a TaskPipeline
    opened: Opened
    counts: np.ndarray  # how often each class was given
    covered: int | None  # rows with a vote, if sources were used
    sample: Any = None  # the Sample of a fit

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
    metric: str = "auto"
    sample_size: int = 100_000
    task: str | None = None


class Reviewer(Protocol):
    """People's part in a run: gold files go in, and a report and rows to label come out."""

    gold_files: list[Path]

    def check(self) -> None: ...

    def with_gold(self, voted: Voted, pipeline: Any) -> Voted: ...

    def write(self, pipeline: Any, sample: Sample, partitions: Partitions, staged: ExitStack) -> None: ...
