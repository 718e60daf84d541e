"""What ``label`` and ``predict`` say that they made. It imports little, as ``predict`` needs no analysis."""

from collections.abc import Iterator

import numpy as np

from weaklabel.analysis.decisions.accepting import promise_sentences
from weaklabel.analysis.display.formatting import counted, plural
from weaklabel.analysis.display.sections import Section
from weaklabel.analysis.display.text import as_text
from weaklabel.errors import listing, printable
from weaklabel.pipeline.driver import models_of
from weaklabel.pipeline.plans import FinishedRun
from weaklabel.tables.columns import matching

_MOST_CLASSES = 10


def predict_summary(run: FinishedRun) -> str:
    return with_instructions(as_text([what_was_made(run)]), run)


def with_instructions(text: str, run: FinishedRun, more: str = "") -> str:
    """Instructions hold a configuration to paste, so their lines are not wrapped."""
    parts = [text, *(printable(each, lines=True) for each in [*_instructions(run), more])]
    return "\n\n".join(dict.fromkeys(filter(None, parts)))


def _instructions(run: FinishedRun) -> Iterator[str]:
    models, review = models_of(run.pipeline), run.opened.run.outputs.get("--review")
    is_for_studio = review is not None and review.suffix.lower() == ".json"
    if run.opened.run.to or is_for_studio:
        from weaklabel.interchange.studio_tasks import instructions

        yield instructions(models, run.opened.partitions.columns)
    if review is not None and not is_for_studio:
        yield f"Fill in the column gold of {review}, and pass it to label as --gold-file."
        if not models.task.exclusive:
            yield f"To fill in the column gold, {models.task.spelling}"


def what_was_made(run: FinishedRun) -> Section:
    lines = [*_labels(run), *_fit(run), *_promise(run), f"Wrote {', '.join(map(str, run.written))}."]
    return Section(text=lines)


def _labels(run: FinishedRun) -> Iterator[str]:
    rows, crowd, task = run.opened.partitions.rows, run.opened.votes, models_of(run.pipeline).task
    if crowd is None:
        yield f"Labelled {counted(rows, 'row')}."
    else:
        sources = counted(len(crowd.sources), "source")
        yield f"Labelled {counted(rows, 'item')} from the answers of {sources}. The output has one row for each item."
    if run.covered:
        yield f"Coverage: {run.covered / rows:.1%} of rows have a vote.{_fallback(run, rows - run.covered)}"
    elif run.covered is not None and run.pipeline.sources:
        yield f"No row has a vote.{_fallback(run, rows)}"

    shown = np.sort(np.argsort(-run.counts, kind="stable")[:_MOST_CLASSES])
    figures = [f"{count:,}" if task.has_spans else f"{count / rows:.1%}" for count in run.counts[shown]]
    given = ", ".join(f"{task.classes[code]} {figure}" for code, figure in zip(shown, figures, strict=True))
    if len(shown) < len(task.classes):
        given += f" and {len(task.classes) - len(shown):,} rarer ones"
    yield f"{plural(task.noun).title()} given: {given}."


def _fallback(run: FinishedRun, silent: int) -> str:
    """Where a row may well have no label, one without votes needs no remark."""
    models = models_of(run.pipeline)
    if not silent or not models.task.exclusive:
        return ""
    label = "the class balance" if models.classifier is None else "the classifier's label"
    if run.sample is not None and (run.sample.known & ~run.sample.votes.has_votes).any():
        label = f"their gold or else {label}"
    return f" The rest ({silent:,}) get {label}." if run.covered else f" They get {label}."


def _fit(run: FinishedRun) -> Iterator[str]:
    models, sample, partitions = models_of(run.pipeline), run.sample, run.opened.partitions
    if sample is None:
        return
    if models.task.column is not None:
        learner = f" No {models.task.learner} was trained." if models.classifier is None else ""
        yield f"Text: {models.task.column!r}.{learner}"
    elif models.classifier is None:
        yield "Classifier: none, as there are no feature columns. --features names some."
    else:
        unused = [name for name in partitions.columns if not matching(name, models.columns)]
        yield f"Features: {listing(models.columns)}" + (f" (not {listing(unused)})." if unused else ".")
    if sample.known.any():
        yield "Rows with gold keep it."
    if len(sample) < partitions.rows:
        work = (
            "the figures below are" if models.classifier is None else f"the {models.task.learner} and the figures are"
        )
        yield f"Sample: {work} from {counted(len(sample), 'row')} (--sample-size)."


def _promise(run: FinishedRun) -> list[str]:
    promise = run.pipeline.promise_
    if promise is None:
        return []
    classes, rows = models_of(run.pipeline).task.classes, run.opened.partitions.rows
    used_votes, read_gold = run.covered is not None, run.sample is not None
    return promise_sentences(promise, classes, run.accepted, rows, used_votes, read_gold)
