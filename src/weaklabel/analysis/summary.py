"""What ``label`` and ``predict`` print when they are done. Plain text, so that users' names are never markup."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from weaklabel.analysis.wording import counted, estimate, percent, shares_shown, text_table
from weaklabel.errors import listing, printable
from weaklabel.label_models.display import estimates
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.plans import FinishedRun
from weaklabel.tables.columns import matching
from weaklabel.votes.container import vote_count

if TYPE_CHECKING:  # the analysis is slow to load, and predict does without it
    from weaklabel.analysis.review import Review

_MOST_SOURCES = 20
_MOST_CLASSES = 10


def label_summary(run: FinishedRun, review: "Review") -> str:
    if not isinstance(run.pipeline, Pipeline):
        parts = [[*_task_labels(run), *_task_fit(run)], _task_sources(run), _written(run), _for_tool(run)]
        return "\n\n".join(filter(None, map(_paragraph, [*parts, review.instructions.splitlines()])))
    fit = [*_labels(run), f"Label model: {run.pipeline.label_model_.diagnosis_}", *_classifier(run)]
    parts = [fit, _shares(run, review), _sources(run), _subsets(run), _written(run), review.instructions.splitlines()]
    return "\n\n".join(filter(None, map(_paragraph, parts)))


def predict_summary(run: FinishedRun) -> str:
    labels = _labels(run) if isinstance(run.pipeline, Pipeline) else _task_labels(run)
    return "\n\n".join(filter(None, map(_paragraph, [[*labels, *_written(run)], _for_tool(run)])))


def _paragraph(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))


def _labels(run: FinishedRun) -> Iterator[str]:
    rows, votes = int(run.counts.sum()), run.opened.votes
    if votes is None:
        yield f"Labelled {counted(rows, 'row')}."
    else:
        yield f"Labelled {rows:,} items from {vote_count(votes):,} votes. The output has one row for each item."
    if run.covered is not None:
        line = f"Coverage: {run.covered / rows:.1%} of rows have a vote."
        fallback = "the class balance" if run.pipeline.classifier_ is None else "the classifier's label"
        if (sample := run.sample) is not None and sample.gold is not None:
            fallback = "their gold or else " * bool((sample.gold[~sample.votes.has_votes] >= 0).any()) + fallback
        silent = rows - run.covered
        yield f"{line} The rest ({silent:,}) get {fallback}, and has_votes is false." if silent else line
    yield f"Labels given: {_commonest(run, lambda count: f'{count / rows:.1%}')}."


def _commonest(run: FinishedRun, figure: Callable[[int], str]) -> str:
    classes, shown = run.pipeline.classes_, sorted(np.argsort(-run.counts, kind="stable")[:_MOST_CLASSES])
    figures = ", ".join(f"{classes[code]} {figure(run.counts[code])}" for code in shown)
    return figures + f" and {len(classes) - len(shown)} rarer classes" * (len(classes) > len(shown))


def _task_labels(run: FinishedRun) -> Iterator[str]:
    rows, crowd = run.opened.partitions.rows, run.opened.votes
    if crowd is None:
        yield f"Labelled {counted(rows, 'row')}."
    else:
        yield f"Labelled {counted(rows, 'item')} from the answers of {counted(len(crowd.sources), 'source')}."
    if run.covered is not None:
        yield f"Coverage: {run.covered / rows:.1%} of rows have a vote."
    if run.pipeline.text_column_ is None:
        yield f"Rows with each label: {_commonest(run, lambda count: f'{count / rows:.1%}')}."
    else:
        yield f"Spans: {_commonest(run, '{:,}'.format)}."


def _task_fit(run: FinishedRun) -> Iterator[str]:
    pipeline, rows = run.pipeline, len(run.sample.votes)
    if pipeline.text_column_ is not None:
        yield f"Text: {pipeline.text_column_!r}." + " No tagger was trained." * (pipeline.classifier_ is None)
    else:
        yield _features(run)
    if pipeline.gold_rows_:
        yield f"Gold: the fit used {counted(pipeline.gold_rows_, 'row')}. Rows with gold keep it."
    if rows < run.opened.partitions.rows:
        yield f"Sample: the models were fitted, and the sources measured, on {counted(rows, 'row')} (--sample-size)."


def _task_sources(run: FinishedRun) -> Iterator[str]:
    table = run.pipeline.label_model_.summary()
    shown = table.nlargest(_MOST_SOURCES, "coverage")
    # A reader that finds nothing has voted, so the rows that it marks are not its coverage.
    share = "Coverage" if run.pipeline.text_column_ is None else "Rows marked"
    columns = {"Source": shown.index, share: shown["coverage"].map(percent)}
    counts = {"spans": "Spans", "votes_for": "Votes for", "votes_against": "Votes against"}
    columns |= {title: shown[name].map("{:,}".format) for name, title in counts.items() if name in shown}
    yield from text_table(pd.DataFrame(columns | {"Estimated precision": shown["precision"].map(percent)})).splitlines()
    if more := len(table) - len(shown):
        yield f"and {more:,} more; weaklabel analyze --all lists them all."
    if (shown["precision"].isna() & (shown["spans" if "spans" in shown else "votes_for"] > 0)).any():
        yield "A dash: too few of that source's votes meet other sources or gold to judge it."


def _for_tool(run: FinishedRun) -> Iterator[str]:
    if run.opened.run.to:
        from weaklabel.pipeline.tasks.outputs import instructions

        yield from instructions(run.pipeline.models, run.opened.partitions.columns).splitlines()


def _features(run: FinishedRun) -> str:
    used = run.pipeline.feature_columns_
    if run.pipeline.classifier_ is None:
        return "Classifier: none, as there are no feature columns. --features names some."
    unused = [name for name in run.opened.partitions.columns if not matching(name, used)]
    return f"Features: {listing(used)}{f' (not {listing(unused)})' * bool(unused)}."


def _classifier(run: FinishedRun) -> Iterator[str]:
    yield _features(run)
    if run.pipeline.classifier_ is not None and len((sample := run.sample).votes) < run.opened.partitions.rows:
        yield (
            f"Sample: the classifier was trained, and subsets were chosen, on {len(sample.votes):,} rows "
            "(--sample-size). The label model used every row."
        )


def _shares(run: FinishedRun, review: "Review") -> Iterator[str]:
    if run.sample.gold is not None and (run.sample.gold >= 0).any():
        overview = review.overview(run.pipeline, run.sample, run.opened.partitions, fitted_on_gold=True)
        largest = overview.shares.index.isin(overview.shares.nlargest(_MOST_CLASSES, "share").index)
        yield from text_table(shares_shown(overview.shares[largest])).splitlines()
        if more := (~largest).sum():
            yield f"and {more:,} rarer classes; weaklabel analyze --all lists them all."
        yield overview.shares_note


def _sources(run: FinishedRun) -> Iterator[str]:
    from weaklabel.analysis.panels import ranked

    table = estimates(run.pipeline.label_model_, run.pipeline.classifier_)
    shown = ranked(table.nlargest(_MOST_SOURCES, "coverage"))
    accuracies = list(map(estimate, shown["accuracy"], shown["coverage"]))
    columns = {"Source": shown.index, "Coverage": shown["coverage"].map(percent), "Estimated accuracy": accuracies}
    yield from text_table(pd.DataFrame(columns)).splitlines()
    if more := len(table) - len(shown):
        yield f"and {more:,} sources with fewer votes; weaklabel analyze --all lists them all."


def _subsets(run: FinishedRun) -> Iterator[str]:
    from weaklabel.analysis.subsets import findings

    if (classifier := run.pipeline.classifier_) is not None:
        found = [finding.text for finding in findings(classifier) if finding.is_shown]
        yield "Subsets where a source behaves differently:" + " none found." * (not found)
        yield from (f"  {text}" for text in found)


def _written(run: FinishedRun) -> Iterator[str]:
    yield f"Wrote {', '.join(map(str, run.written))}."
