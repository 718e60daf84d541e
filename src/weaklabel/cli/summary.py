"""What ``label`` and ``predict`` print when they are done. Plain text, so that users' names are never markup."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np

from weaklabel.analysis.subsets import subset_sentence
from weaklabel.cli.runs import Outcome
from weaklabel.errors import listing
from weaklabel.tables.columns import matching

_MOST_SOURCES = 20
_MOST_CLASSES = 10


def print_label_summary(outcome: Outcome, notes: Sequence[str], quiet: bool) -> None:
    parts = [[*_labels(outcome), *_classifier(outcome)], _sources(outcome), _subsets(outcome), _written(outcome)]
    _print([] if quiet else ["\n".join(part) for part in parts], notes)


def print_predict_summary(outcome: Outcome, notes: Sequence[str], quiet: bool) -> None:
    _print([] if quiet else ["\n".join([*_labels(outcome), *_written(outcome)])], notes)


def _print(paragraphs: Sequence[str], notes: Sequence[str]) -> None:
    if paragraphs:
        print("\n\n".join(filter(None, paragraphs)), flush=True)
    for note in notes:
        print(f"Warning: {note}", file=sys.stderr)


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
    yield f"Class balance: {shares}{f' and {len(classes) - len(shown)} rarer classes' * (len(classes) > len(shown))}."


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
    model = outcome.pipeline.label_model_
    shown = sorted(np.argsort(-model.coverage_, kind="stable")[:_MOST_SOURCES])
    width = max(len("Source"), *(len(model.sources_[at]) for at in shown))
    yield f"{'Source':<{width}}  Coverage  Estimated accuracy"
    for at in shown:
        accuracy = "no votes" if np.isnan(model.accuracy_[at]) else f"{model.accuracy_[at]:.1%}"
        yield f"{model.sources_[at]:<{width}}  {model.coverage_[at]:>8.1%}  {accuracy:>18}"
    if more := len(model.sources_) - len(shown):
        yield f"and {more:,} sources with fewer votes; weaklabel analyze lists them all."


def _subsets(outcome: Outcome) -> Iterator[str]:
    classifier = outcome.pipeline.classifier_
    if classifier is not None:
        yield "Subsets where the sources behave differently:" + " none found." * (not classifier.subsets_)
        yield from (f"  {subset_sentence(subset)}" for subset in classifier.subsets_)


def _written(outcome: Outcome) -> Iterator[str]:
    yield f"Wrote {', '.join(map(str, outcome.written))}."
