"""What ``label`` and ``predict`` print when they are done. Plain text, so that users' names are never markup."""

import sys
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from weaklabel.errors import listing, printable
from weaklabel.inspection.subsets import findings
from weaklabel.inspection.wording import estimate, percent, text_table
from weaklabel.io.tables.columns import matching
from weaklabel.label_models.display import estimates
from weaklabel.pipeline.runs import Outcome

_MOST_SOURCES = 20
_MOST_CLASSES = 10


def print_label_summary(outcome: Outcome, notes: Sequence[str], quiet: bool, instructions: str) -> None:
    fit = [*_labels(outcome), f"Label model: {outcome.pipeline.label_model_.diagnosis_}", *_classifier(outcome)]
    parts = [fit, _sources(outcome), _subsets(outcome), _written(outcome), instructions.splitlines()]
    _print([] if quiet else parts, notes)


def print_predict_summary(outcome: Outcome, notes: Sequence[str], quiet: bool) -> None:
    _print([] if quiet else [[*_labels(outcome), *_written(outcome)]], notes)


def _print(paragraphs: Sequence[Iterable[str]], notes: Sequence[str]) -> None:
    if paragraphs:
        print("\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in paragraphs))), flush=True)
    for note in notes:
        print(f"Warning: {printable(note, lines=True)}", file=sys.stderr)


def _labels(outcome: Outcome) -> Iterator[str]:
    rows, votes, classes = int(outcome.counts.sum()), outcome.opened.votes, outcome.pipeline.classes_
    if votes is None:
        yield f"Labelled {rows:,} rows."
    else:
        yield f"Labelled {rows:,} items from {len(votes.cells):,} votes. The output has one row for each item."
    if outcome.covered is not None:
        line = f"Coverage: {outcome.covered / rows:.1%} of rows have a vote."
        fallback = "the class balance" if outcome.pipeline.classifier_ is None else "the classifier's label"
        silent = rows - outcome.covered
        yield f"{line} The other {silent:,} get {fallback}, and has_votes is false." if silent else line
    shown = sorted(np.argsort(-outcome.counts, kind="stable")[:_MOST_CLASSES])
    shares = ", ".join(f"{classes[code]} {outcome.counts[code] / rows:.1%}" for code in shown)
    yield f"Labels given: {shares}{f' and {len(classes) - len(shown)} rarer classes' * (len(classes) > len(shown))}."


def _classifier(outcome: Outcome) -> Iterator[str]:
    pipeline, sample = outcome.pipeline, outcome.sample
    if pipeline.classifier_ is None:
        yield "Classifier: none, as there are no feature columns. --features names some."
        return
    unused = [name for name in outcome.opened.partitions.columns if not matching(name, pipeline.feature_columns_)]
    yield f"Features: {listing(pipeline.feature_columns_)}{f' (not {listing(unused)})' * bool(unused)}."
    if len(sample.votes) < outcome.opened.partitions.rows:
        yield (
            f"Sample: the classifier was trained, and subsets were chosen, on {len(sample.votes):,} rows "
            "(--sample-size). The label model used every row."
        )


def _sources(outcome: Outcome) -> Iterator[str]:
    table = estimates(outcome.pipeline.label_model_, outcome.pipeline.classifier_)
    shown = table.iloc[sorted(np.argsort(-table["coverage"].to_numpy(), kind="stable")[:_MOST_SOURCES])]
    accuracies = list(map(estimate, shown["accuracy"], shown["coverage"]))
    columns = {"Source": shown.index, "Coverage": shown["coverage"].map(percent), "Estimated accuracy": accuracies}
    yield from text_table(pd.DataFrame(columns)).splitlines()
    if more := len(table) - len(shown):
        yield f"and {more:,} sources with fewer votes; weaklabel analyze lists them all."


def _subsets(outcome: Outcome) -> Iterator[str]:
    if (classifier := outcome.pipeline.classifier_) is not None:
        found = [finding.text for finding in findings(classifier) if finding.is_shown]
        yield "Subsets where a source behaves differently:" + " none found." * (not found)
        yield from (f"  {text}" for text in found)


def _written(outcome: Outcome) -> Iterator[str]:
    yield f"Wrote {', '.join(map(str, outcome.written))}."
