"""Fit a ``Pipeline`` as ``weaklabel label`` would, and take from its analysis what the page shows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.analysis.advice.steps import Step, next_steps
from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.explanation import Explanation, explain
from weaklabel.analysis.opening import analysis_data
from weaklabel.analysis.sources import source_estimates
from weaklabel.analysis.subsets import findings, split_accuracy
from weaklabel.features.default import DefaultFeatures
from weaklabel.pipeline.driver import fit_voted
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.source_set import SourceSet
from weaklabel.tables.partitions import Progress
from weaklabel.votes.long import TaskVotes
from weaklabel.votes.partitioned import PartitionVotes, draw_sample, voted_in_memory

_SOURCES_PER_SUBSET = 3
_LEAST_VOTES = 10  # inside a subset, for a source's accuracy there to be shown


class FitJob(NamedTuple):
    """All that a fit is given. The gold for scoring is no part of it."""

    table: pa.Table
    sources: SourceSet
    votes: TaskVotes
    subsets: dict[str, np.ndarray]  # the rows of each that the rules name
    gold: np.ndarray | None
    not_random: np.ndarray
    gold_column: str | None
    feature_columns: Sequence[str] | None
    features: DefaultFeatures | None


class PageSuggestion(NamedTuple):
    """A piece of advice. Accepting it adds ``unless`` to the rule named ``source``, or else ``toml`` to the file."""

    kind: str
    title: str
    text: str
    rows: np.ndarray
    terms: Sequence[str]  # to highlight in its rows
    source: str | None
    unless: dict[str, Any] | None
    toml: str


class SubsetAccuracy(NamedTuple):
    """A source's votes inside a subset, and its estimated accuracy there and elsewhere."""

    name: str
    votes: int
    inside: float
    outside: float


class PageSubset(NamedTuple):
    name: str
    mask: np.ndarray
    is_named: bool  # by the rules, and otherwise the fit found it
    changes_labels: bool
    sources: list[SubsetAccuracy]  # those that differ most


@dataclass(frozen=True)
class PageFit:
    """A fit's results. The arrays have a value for each row."""

    labels: pd.DataFrame  # annotations, with their probabilities
    doubt: np.ndarray
    confidence: np.ndarray
    trained_on: np.ndarray
    accuracy: dict[str, float]  # each source's estimate
    explain: Callable[[int], Explanation]
    warnings: Sequence[str]
    features: Sequence[str]
    predicted: pd.DataFrame | None = None  # the annotations of the classifier alone
    suggestions: Sequence[PageSuggestion] = ()
    subsets: Sequence[PageSubset] = ()


def quick_fit(job: FitJob) -> PageFit:
    """With the label model alone."""
    return _results(_analysed(job._replace(feature_columns=[], features=None), Progress()))


def full_fit(job: FitJob, progress: Progress) -> PageFit:
    """With the classifier, its subsets, and advice."""
    data = _analysed(job, progress)
    progress.start("Looking for advice")
    suggestions, subsets = list(map(_suggestion, next_steps(data))), list(_subsets(data, job.subsets))
    return replace(_results(data), predicted=data.predicted, suggestions=suggestions, subsets=subsets)


def _analysed(job: FitJob, progress: Progress) -> AnalysisData:
    """Of all rows, though the fit may be on a sample."""
    not_random = None if job.gold is None else job.not_random
    voted = voted_in_memory(job.table, PartitionVotes(job.votes, job.gold, not_random=not_random))
    pipeline = Pipeline(job.sources, feature_columns=job.feature_columns, features=job.features)
    sample = fit_voted(pipeline, voted, job.gold_column, progress).sample
    if len(sample) < len(job.table):
        progress.start("Labelling the rows")
        sample = draw_sample(voted, len(job.table), 0)
    return analysis_data(pipeline, sample, gold_column=job.gold_column, was_just_fitted=True)


def _results(data: AnalysisData) -> PageFit:
    return PageFit(
        labels=data.labels,
        doubt=data.doubt,
        confidence=data.task.confidence(data.models, data.scores, len(data)),
        trained_on=data.known,
        accuracy=dict(zip(data.source_index, source_estimates(data).value, strict=True)),
        explain=partial(explain, data),
        warnings=data.warnings,
        features=data.models.columns,
    )


def _suggestion(step: Step) -> PageSuggestion:
    terms = step.focus.terms if step.focus else ()
    return PageSuggestion(step.kind, step.title, step.text, step.rows, terms, step.source, step.unless, step.toml)


def _subsets(data: AnalysisData, named: dict[str, np.ndarray]) -> Iterator[PageSubset]:
    """The named subsets, whether or not the fit uses them, and then those of its own that are worth a look."""
    masks, in_use = dict(named), set()
    for finding in findings(data):
        region = finding.region
        name = next((name for name, mask in named.items() if np.array_equal(mask, region.mask)), None)
        if name is None and (finding.is_shown or region.changes_labels):
            name = f"Rows {region.description}"
            masks[name] = region.mask
        if region.changes_labels:
            in_use.add(name)
    if not masks or not len(data.source_index):
        return
    split = split_accuracy(data, np.array(list(masks.values())))
    for part, (name, mask) in enumerate(masks.items()):
        votes, inside, outside = split.votes_inside[part], split.inside[part], split.outside[part]
        change = np.abs(inside - outside) * np.sqrt(votes)
        shown = [at for at in np.argsort(-change) if votes[at] >= _LEAST_VOTES and np.isfinite(change[at])]
        sources = [
            SubsetAccuracy(data.source_index[at], int(votes[at]), float(inside[at]), float(outside[at]))
            for at in shown[:_SOURCES_PER_SUBSET]
        ]
        yield PageSubset(name, mask, name in named, name in in_use, sources)
