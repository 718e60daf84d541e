"""What ``weaklabel label`` and ``weaklabel predict`` do: from input files to output files."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from weaklabel import limits
from weaklabel.classifiers.socratic import SocraticClassifier
from weaklabel.classifiers.thresholds import check_metric
from weaklabel.errors import WeaklabelError, listing, warn
from weaklabel.features.default import DefaultFeatures
from weaklabel.hub.sentences import DEFAULT_MODEL, SentenceModel
from weaklabel.io.atomic import atomic_path
from weaklabel.io.model_files import load
from weaklabel.io.tables.columns import matching, name_key
from weaklabel.io.tables.files import InputFiles, check_output
from weaklabel.io.tables.paths import check_outputs, find_files, format_of
from weaklabel.pipeline.cluster import check_parts_folder, connected
from weaklabel.pipeline.estimator import Models, Pipeline, check_new_columns
from weaklabel.pipeline.exports import Export, read_export
from weaklabel.pipeline.partitions import (
    Partitions,
    Progress,
    Table,
    Workers,
    in_memory,
    scratch_beside,
    select,
    spool,
    take_rows,
)
from weaklabel.pipeline.voting import Ballot, Sample, SourceOptions, Voted, check_runs_on_cluster
from weaklabel.sources.loading import files_opened, load_rules_and_files
from weaklabel.sources.rules import CLASS_MARK, ProbabilityColumns, VoteColumn, probability_sources
from weaklabel.sources.source_set import SourceSet
from weaklabel.votes.classes import ClassCoder, Classes, Tally, check_classes, infer_classes, tally
from weaklabel.votes.container import Votes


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

    @property
    def files(self) -> list[Path]:
        # An export's items may be listed in another format than its answers.
        return [file for place in self.data for file in find_files([place])] if self.export else find_files(self.data)

    def check(self, read: Iterable[Path | None] = ()) -> None:
        """Refuse an output that cannot be written, or would replace the data or a file that the run has ``read``."""
        if self.out:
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

    @contextmanager
    def opened(self, classes: Classes | None, gold: str | None = None) -> Iterator["Opened"]:
        source, votes = InputFiles(self.files, self.encoding, self.sheet), None
        self.progress.start("Reading")
        with ExitStack() as stack:
            if self.export:
                if self.scheduler:
                    raise WeaklabelError("An export's votes are grouped on one machine, so leave out --scheduler.")
                partitions, votes = read_export(self.export, source, classes, gold, self.source_options)
                partitions, schema = replace(partitions, progress=self.progress), partitions.tables[0].schema
            else:
                scratch = stack.enter_context(scratch_beside(self.out))
                workers = stack.enter_context(connected(self.scheduler)) if self.scheduler else Workers(scratch)
                partitions, schema = spool(source, workers, scratch, self.progress)
            if self.out:
                check_output(schema, max(partitions.sizes) if self.scheduler else partitions.rows, self.out)
            yield Opened(self, partitions, votes)


@dataclass(frozen=True)
class Opened:
    """A run's rows, for as long as its scratch files and its cluster are held."""

    run: Run
    partitions: Partitions
    votes: Votes | None = None  # an export's

    def only(self, row: int) -> "Opened":
        """One of the rows, with its votes."""
        part = int(np.searchsorted(self.partitions.starts, row, "right")) - 1
        take = partial(take_rows, positions=np.array([row - self.partitions.starts[part]]))
        (table,) = self.partitions.workers.gather(take, [self.partitions.tables[part]])
        return Opened(self.run, in_memory(table), None if self.votes is None else self.votes[row])

    def vote(self, pipeline: Pipeline, gold: str | None = None) -> Voted:
        """The votes of the pipeline's sources, of the export, or of both."""
        options = self.run.source_options
        if pipeline.sources and options.abstain:
            pipeline.sources = _abstaining(pipeline.sources, options.abstain)
        if self.run.out is None and options.max_calls is None and pipeline.max_calls is not None:
            options = options._replace(max_calls=0)  # a look at a capped run shows the answers that it bought
        with files_opened() as read:  # a function may open its word list only when it is called
            if hasattr(pipeline, "feature_columns_"):
                voted = pipeline.vote(self.partitions, self.votes, gold, options)
            else:
                voted = pipeline.gather(pipeline.sources, self.votes, self.partitions, gold, options)
        self.run.check(read)
        return voted


def _abstaining(sources: SourceSet, values: Sequence[str]) -> SourceSet:
    """The columns of votes take the values into their mappings, so that a saved pipeline knows them too."""
    ClassCoder(sources.classes, values)  # refuses a value that is a class

    def extended(source: VoteColumn) -> VoteColumn:
        return VoteColumn(source.columns[0], name=source.name, mapping=dict.fromkeys(values) | source.mapping)

    return SourceSet([extended(item) if isinstance(item, VoteColumn) else item for item in sources], sources.classes)


@dataclass(frozen=True)
class FinishedRun:
    """What a summary tells."""

    pipeline: Pipeline
    opened: Opened
    counts: np.ndarray  # rows given each class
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


class Reviewer(Protocol):
    """People's part in a run: gold files go in, and a report and rows to label come out."""

    gold_files: list[Path]

    def check(self) -> None: ...

    def with_gold(self, voted: Voted) -> Voted: ...

    def write(self, pipeline: Pipeline, sample: Sample, partitions: Partitions, staged: ExitStack) -> None: ...


def label_files(run: Run, plan: Plan, review: Reviewer) -> FinishedRun:
    """Fit a pipeline and write the labels, and the pipeline too if the run has the output ``--model``."""
    rules = _prepare(run, plan, review)
    classes = rules.classes if rules else None if plan.classes is None else check_classes(plan.classes)
    with run.opened(classes, plan.gold) as opened, ExitStack() as staged:
        partitions = opened.partitions
        columns, soft = _vote_columns(plan, partitions), _probability_columns(plan, partitions, classes)
        if classes is None:
            classes = opened.votes.classes if opened.votes else _classes_in(partitions, columns, run.source_options)
            _warn_of_lookalikes(classes)
        check_new_columns(partitions.columns, classes, run.prefix, with_votes=True)
        sources = SourceSet([*(rules or ()), *map(VoteColumn, columns), *soft], classes) if plan.votes else rules
        pipeline = _pipeline(sources, plan, opened)
        voted = review.with_gold(opened.vote(pipeline, plan.gold))
        fit = pipeline.fit_voted(voted, plan.gold)
        if plan.embed and not pipeline.feature_columns_:
            warn("--embed did nothing, as there are no feature columns. --features names some.")
        # The other outputs take their places only once the labels have, so a failure leaves all as they were.
        if model := run.outputs.get("--model"):
            pipeline.save(staged.enter_context(atomic_path(model)))
        run.progress.start("Analysing the sources")
        review.write(pipeline, fit.sample, partitions, staged)
        counts = _write_labels(pipeline.models, opened, voted.ballots, fit.proba)
    return FinishedRun(pipeline, opened, counts, voted.covered, fit.sample)


def _prepare(run: Run, plan: Plan, review: Reviewer) -> SourceSet | None:
    """Refuse whatever can be refused before the data is read. Returns the rules."""
    if not (run.export or plan.rules or plan.votes):
        raise WeaklabelError(
            "Say where the votes come from: --rules FILE, --votes COLUMNS, --triples ITEM,SOURCE,LABEL or --from TOOL."
        )
    if plan.rules and plan.classes is not None:
        raise WeaklabelError(f"{plan.rules} names the classes, so leave out --classes.")
    if plan.embed and plan.features is not None and not plan.features:
        raise WeaklabelError("--embed adds to the features, so it cannot go with --features ''.")
    check_metric(plan.metric)
    embedder = Path(plan.embed).expanduser().rglob("*") if isinstance(plan.embed, str) else ()
    run.check([plan.rules, *review.gold_files, *embedder])
    rules, read = load_rules_and_files(plan.rules) if plan.rules else (None, [])
    run.check(read)
    if rules and run.scheduler:
        check_runs_on_cluster(rules)
    review.check()
    if plan.embed:
        SentenceModel.find(plan.embed if isinstance(plan.embed, str) else DEFAULT_MODEL)
    return rules


def _vote_columns(plan: Plan, partitions: Partitions) -> list[str]:
    columns = partitions.expand([pattern for pattern in plan.votes or () if CLASS_MARK not in pattern])
    if plan.gold and matching(plan.gold, columns):
        raise WeaklabelError(f"The gold column {plan.gold!r} cannot also be among --votes.")
    return columns


def _probability_columns(plan: Plan, partitions: Partitions, classes: Classes | None) -> list[ProbabilityColumns]:
    sources = []
    for pattern in (pattern for pattern in plan.votes or () if CLASS_MARK in pattern):
        if classes is None:
            raise WeaklabelError(f"To find the columns of --votes {pattern!r}, name the classes with --classes.")
        sources += probability_sources(pattern, partitions.expand([pattern.replace(CLASS_MARK, "*")]), classes)
    return sources


def _classes_in(partitions: Partitions, columns: Sequence[str], options: SourceOptions) -> Classes:
    """The distinct votes in these columns."""
    task = partial(_tally, columns, options.on_error == "abstain")
    return infer_classes(partitions.workers.gather(task, partitions.tables), options.abstain)


def _tally(columns: Sequence[str], lenient: bool, table: Table) -> Tally:
    found = {name: tally(column, lenient=lenient) for name, column in select(table, columns).items()}
    if crowded := [name for name, values in found.items() if len(values) > 4 * limits.MAX_CLASSES]:
        raise WeaklabelError(
            f"{listing(crowded)} cannot hold votes: there are thousands of different values. "
            "Name columns of probabilities as in --votes 'p_{class}'. Scores become votes through rules with at_least."
        )
    return [entry for counts in found.values() for entry in counts]


def _warn_of_lookalikes(classes: Classes) -> None:
    """Where the classes are whatever was voted, a slip of the keyboard makes a new one."""
    seen: dict[str, object] = {}
    for name in classes:
        letters = re.sub(r"\W|_", "", name_key(name))
        if any(map(str.isalpha, letters)) and seen.setdefault(letters, name) != name:
            warn(f"{seen[letters]!r} and {name!r} were taken for two classes. --classes shows where a slip is.")


def _pipeline(sources: SourceSet | None, plan: Plan, opened: Opened) -> Pipeline:
    cache = opened.run.source_options.cache
    features = DefaultFeatures(embed=plan.embed, cache=cache and f"{cache}.embeddings") if plan.embed else None
    return Pipeline(
        sources,
        feature_columns=plan.features and opened.partitions.expand(plan.features),
        classifier=SocraticClassifier(metric=plan.metric, features=features),
        sample_size=plan.sample_size,
        max_calls=opened.run.source_options.max_calls,
    )


def load_pipeline(path: Path, trust_code: bool) -> Pipeline:
    pipeline = load(path, trust_code=trust_code)
    if not isinstance(pipeline, Pipeline) or not hasattr(pipeline, "feature_columns_"):
        raise WeaklabelError(
            f"{path} holds a {type(pipeline).__name__}, not a fitted pipeline. Save one with weaklabel label --model."
        )
    return pipeline


def predict_files(run: Run, model: Path, trust_code: bool, use_sources: bool) -> FinishedRun:
    """Write the labels that a saved pipeline gives."""
    run.check([model])
    pipeline = load_pipeline(model, trust_code)
    classes = tuple(pipeline.classes_.tolist())
    with_votes = use_sources or run.export is not None or pipeline.classifier_ is None
    with run.opened(classes) as opened:
        partitions = opened.partitions
        check_new_columns(partitions.columns, classes, run.prefix, with_votes)
        for name in pipeline.feature_columns_:
            partitions.find(name, "The classifier needs a column that the table lacks:")
        voted, nothing = opened.vote(pipeline) if with_votes else None, [None] * len(partitions.tables)
        ballots = voted.ballots if voted else nothing
        counts = _write_labels(pipeline.models, opened, ballots, nothing)
    return FinishedRun(pipeline, opened, counts, voted.covered if voted else None)


def _write_labels(models: Models, opened: Opened, ballots: Sequence[Any], known: Sequence[Any]) -> np.ndarray:
    """Write every input row and column, with the labels after them. Returns the number of rows that got each class."""
    run, partitions, counts = opened.run, opened.partitions, []
    assert run.out is not None

    def done(part: np.ndarray) -> None:
        counts.append(part)
        run.progress.advance(int(part.sum()))

    run.progress.start("Writing labels", partitions.rows)
    partitions.workers.write(run.out, done, partial(_labelled, models, run.prefix), partitions.tables, ballots, known)
    return np.sum(counts, axis=0)


def _labelled(
    models: Models, prefix: str, table: pa.Table, ballot: Ballot | None, known: np.ndarray | None
) -> tuple[pa.Table, np.ndarray]:
    labels, classes = models.frame(table, ballot, known), models.model.classes_
    codes = labels.iloc[:, 1 : 1 + len(classes)].to_numpy().argmax(axis=1)
    # A column has one type, so classes that mix text and numbers are all written as text.
    names = pa.array((classes.astype(str) if classes.dtype == object else classes).tolist())
    columns = [names.take(codes), *(pa.array(labels[name].to_numpy()) for name in labels.columns[1:])]
    for name, column in zip(labels.columns, columns, strict=True):
        table = table.append_column(prefix + name, column)
    return table, np.bincount(codes, minlength=len(classes))
