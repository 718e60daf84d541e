"""The steps of ``weaklabel analyze`` and ``weaklabel explain``."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from weaklabel.analysis.explanation import Explanation, explain
from weaklabel.analysis.terminal import as_text
from weaklabel.cli.predicting import load_pipeline
from weaklabel.cli.reviewing import Review, case_of
from weaklabel.cli.runs import Opened, Run
from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.frames import take_rows
from weaklabel.pipeline.sampling import draw_sample
from weaklabel.pipeline.voting import SourceOptions
from weaklabel.pipeline.workers import Partitions, Workers, run_task


class Reading(NamedTuple):
    """The data, the saved pipeline, and how to apply one to the other."""

    data: Sequence[Path]
    model: Path
    trust_code: bool
    triples: Sequence[str] | None
    encoding: str
    sheet: str | None
    source_options: SourceOptions
    quiet: bool


@contextmanager
def _opened(reading: Reading, gold: str | None, review: Review | None) -> Iterator[tuple[Pipeline, Opened]]:
    with tempfile.TemporaryDirectory() as folder:
        unused = Path(folder) / "unused.csv"  # a run keeps its scratch files beside its output
        run = Run(
            reading.data, reading.encoding, reading.sheet, unused, "", None, reading.source_options, reading.quiet
        )
        run.check(review.outputs if review else {}, [reading.model, *(review.gold_files if review else ())])
        pipeline = load_pipeline(reading.model, reading.trust_code)
        with run.opened(reading.triples, tuple(pipeline.classes_.tolist()), gold) as opened:
            yield pipeline, opened


def analyze_files(reading: Reading, gold: str | None, review: Review, sample_size: int) -> None:
    review.check()
    with _opened(reading, gold, review) as (pipeline, opened), ExitStack() as staged:
        voted = pipeline._vote(opened.partitions, gold, opened.votes, reading.source_options, opened.progress)
        sample = draw_sample(review.with_gold(voted), sample_size, pipeline.random_state)
        opened.progress.start("Analysing")
        overview = review.overview(pipeline, sample, opened.partitions.rows)
        text = "" if reading.quiet else as_text(overview)
        review.write_files(overview, staged)
    if not reading.quiet:
        written = ", ".join(str(path) for path in review.outputs.values() if path)
        print(text + f"\n\nWrote {written}." * bool(written))


def explain_row(reading: Reading, row: int) -> Explanation:
    with _opened(reading, None, None) as (pipeline, opened):
        partitions, votes, position = opened.partitions, opened.votes, row
        if row >= partitions.rows:
            raise WeaklabelError(f"There is no row {row}: the data has rows 0 to {partitions.rows - 1}.")
        # Only the votes of all the rows can show that these are the training rows, whose labels the classifier kept.
        if pipeline.classifier_ is None or partitions.rows != len(pipeline.classifier_.label_proba_):
            partitions, votes, position = _one_row(partitions, row), None if votes is None else votes[row], 0
        voted = pipeline._vote(partitions, None, votes, reading.source_options, opened.progress)
        return explain(case_of(pipeline, draw_sample(voted, partitions.rows, 0)), position, row)


def _one_row(partitions: Partitions, row: int) -> Partitions:
    part = int(np.searchsorted(partitions.starts, row, "right")) - 1
    table = run_task(partial(take_rows, positions=np.array([row - partitions.starts[part]])), partitions.tables[part])
    return Partitions(Workers(), [table], [1], partitions.columns)
