"""The reports of an analysis and of a stream."""

from typing import Any

import numpy as np

from weaklabel.analysis.case import lead
from weaklabel.analysis.facade import BaseAnalysis
from weaklabel.analysis.origin import Origin
from weaklabel.analysis.overview import Overview
from weaklabel.analysis.panels import ranked
from weaklabel.analysis.tables import meetings
from weaklabel.analysis.wording import percent
from weaklabel.errors import WeaklabelError
from weaklabel.label_models.online import IncrementalLabelModel
from weaklabel.report.html import as_html
from weaklabel.report.plots import confidence_plot, overlap_plot, rounds_plot
from weaklabel.report.rendering import UNCERTAIN_ROWS, render, rows_that_fit
from weaklabel.report.stream import stream_facts, stream_sections
from weaklabel.storage.atomic import PathLike, atomic_path
from weaklabel.votes.container import vote_sources, votes_per_row
from weaklabel.votes.tallies import names_class, vote_labels

_PLOTTED_SOURCES = 30


def write_report(subject: BaseAnalysis | IncrementalLabelModel, path: PathLike) -> None:
    """Write one self-contained HTML page: of an ``Analysis``, a ``TaskAnalysis`` or an ``IncrementalLabelModel``."""
    if isinstance(subject, BaseAnalysis):
        page = analysis_page(subject.overview)
    elif isinstance(subject, IncrementalLabelModel) and hasattr(subject, "classes_"):
        page = stream_page(subject, subject.rows_seen_, 0)
    else:
        raise WeaklabelError(
            f"A report is about an Analysis or a fitted IncrementalLabelModel; got {subject!r:.60}. "
            "For another model, pass Analysis(model, table), or TaskAnalysis for multi-label and tagging."
        )
    save_page(page, path)


def analysis_page(overview: Any) -> str:
    if isinstance(overview, Overview):
        return render("batch.html", overview.origin, _batch_context(overview))
    from weaklabel.report.tasks import task_context  # one class a row does without the tasks' libraries

    return render("task.html", overview.origin, task_context(overview))


def stream_page(model: IncrementalLabelModel, labelled: int, rejected: int, origin: Origin | None = None) -> str:
    sections, facts = stream_sections(model, labelled, rejected), stream_facts(model, labelled, rejected)
    return as_html(sections, kind="Stream report", subject=origin.name if origin else "A stream", facts=facts)


def save_page(page: str, path: PathLike) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(page.encode(errors="replace"))


def _batch_context(overview: Overview) -> dict[str, Any]:
    case, classifier = overview.case, overview.case.labels.classifier
    voted = case.votes.has_votes
    facts = {
        "Rows": f"{overview.all_rows:,}",
        "With a vote": percent(voted.mean()),
        "Sources": f"{len(case.votes.sources):,}",
        "Classes": f"{len(case.votes.classes):,}",
        "Gold rows": f"{case.known.sum():,}",
    }
    return {
        "overview": overview,
        "most": len(case.votes.sources),  # names in a list, so all
        "facts": facts | ({} if classifier is None else {"Subsets": str(len(overview.subsets))}),
        "classes": case.votes.classes,
        "steps": overview.steps,
        "warnings": overview.warnings,
        "sources": ranked(overview.sources),
        "overlap": _overlap(overview),
        "rounds": None if classifier is None else rounds_plot(classifier.history_, classifier.metric_),
        "confidence": confidence_plot(case.labels.proba.max(axis=1), voted, 1 / len(case.votes.classes)),
        "uncertain": _uncertain(overview),
    }


def _overlap(overview: Overview) -> dict[str, Any]:
    """A plot of the sources that depend on each other most, and then of the busiest."""
    votes, edges = overview.sources["votes"], overview.dependencies[["first", "second"]].to_numpy()
    busiest = votes[votes > 0].sort_values(ascending=False, kind="stable").index
    chosen = list(dict.fromkeys([*edges.ravel(), *busiest]))[:_PLOTTED_SOURCES]
    positions = np.sort(votes.index.get_indexer(chosen))
    place = {name: at for at, name in enumerate(votes.index[positions])}
    pairs = [(place[first], place[second]) for first, second in edges if first in place and second in place]
    image = overlap_plot(list(place), meetings(overview.case.votes, positions)[0], pairs) if len(place) > 1 else None
    return {"image": image, "plotted": len(place)}


def _uncertain(overview: Overview) -> list[dict[str, Any]]:
    case = overview.case
    rows = case.without_gold(np.argsort(lead(case.labels.proba), kind="stable"), UNCERTAIN_ROWS)
    rows = rows[: rows_that_fit(votes_per_row(case.votes)[rows])]
    lines = []
    for row, example in zip(rows, overview.examples(rows.tolist()), strict=True):
        votes, proba = case.votes[row : row + 1], case.labels.proba[row]
        backs = names_class(votes, proba.argmax(keepdims=True))
        cast = zip(vote_sources(votes), vote_labels(votes), backs, strict=True)
        named = [(f"{votes.sources[at]}: {label}", is_for) for at, label, is_for in cast]
        lines.append({"row": example, "label": votes.classes[proba.argmax()], "chance": proba.max(), "votes": named})
    return lines
