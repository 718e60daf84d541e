"""The reports of an analysis and of a stream. Jinja escapes every value, and a page runs only its own script."""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError, printable
from weaklabel.inspection import wording
from weaklabel.inspection.case import Case, lead
from weaklabel.inspection.facade import Analysis
from weaklabel.inspection.overview import Overview, Step
from weaklabel.inspection.panels import ranked
from weaklabel.inspection.report.plots import confidence_plot, history_plot, overlap_plot, rounds_plot
from weaklabel.inspection.tables import meetings
from weaklabel.inspection.wording import counted, percent, shortened
from weaklabel.io.atomic import PathLike, atomic_path
from weaklabel.label_models.display import estimates
from weaklabel.label_models.online import IncrementalLabelModel
from weaklabel.votes.container import vote_count, vote_sources
from weaklabel.votes.tallies import vote_labels

_PLOTTED_SOURCES, _UNCERTAIN_ROWS, _VOTES_SHOWN = 30, 200, 6
_ALERTS_ADVISED = 5
_ADVICE = {
    "accuracy": ("Check a source's votes", "Read some of its latest votes, and add gold to settle who is right."),
    "coverage": ("Check a source's input", "Look for a change in the rows, or in the fields that it reads."),
    "class_balance": ("Check the incoming rows", "If the change is real, retrain what was built on these labels."),
}
_PLOTS = {
    "accuracy": "Accuracy over time",
    "coverage": "Coverage over time",
    "class_balance": "Class balance over time",
}


def write_report(subject: Analysis | IncrementalLabelModel, path: PathLike) -> None:
    """Write one self-contained HTML page about an ``Analysis``, or about an ``IncrementalLabelModel``'s stream."""
    if isinstance(subject, Analysis):
        page = analysis_page(subject.overview)
    elif isinstance(subject, IncrementalLabelModel) and hasattr(subject, "classes_"):
        page = stream_page(subject, subject.rows_seen_, 0)
    else:
        raise WeaklabelError(
            f"A report is about an Analysis or a fitted IncrementalLabelModel; got {subject!r:.60}. "
            "For another model, pass Analysis(model, table)."
        )
    save_page(page, path)


def analysis_page(overview: Overview) -> str:
    return _render("batch.html", _batch_context(overview))


def stream_page(model: IncrementalLabelModel, labelled: int, rejected: int) -> str:
    return _render("stream.html", _stream_context(model, labelled, rejected))


def save_page(page: str, path: PathLike) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(page.encode(errors="replace"))


def _render(template: str, context: dict[str, Any]) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value, lines=True) if type(value) is str else value,
    )
    jinja.filters |= {"percent": wording.percent, "counted": wording.counted, "whole": "{:,.0f}".format}
    jinja.globals |= {"estimate": wording.estimate, "interval": wording.interval}
    script = (files(__package__) / "templates" / "page.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return jinja.get_template(template).render(context, script=script, script_digest=digest)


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
        "steps": overview.steps,
        "warnings": overview.warnings,
        "sources": ranked(overview.sources),
        "overlap": _overlap(overview),
        "rounds": None if classifier is None else rounds_plot(classifier.history_, classifier.metric_),
        "confidence": confidence_plot(case.labels.proba.max(axis=1), voted, len(case.votes.classes)),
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
    rows = case.without_gold(np.argsort(lead(case.labels.proba), kind="stable"), _UNCERTAIN_ROWS)
    return [
        {
            "number": number,
            "text": text,
            "label": case.votes.classes[case.labels.proba[row].argmax()],
            "confidence": case.labels.proba[row].max(),
            "votes": _votes_in_words(case, row),
        }
        for row, (number, text) in zip(rows, overview.examples(rows.tolist()), strict=True)
    ]


def _votes_in_words(case: Case, row: int) -> list[str]:
    votes = case.votes[row : row + 1]
    cast = zip(vote_sources(votes)[:_VOTES_SHOWN], vote_labels(votes), strict=False)
    words = [f"{shortened(votes.sources[at], 30)}: {shortened(str(label), 30)}" for at, label in cast]
    return words + [f"{vote_count(votes) - len(words):,} more"] * (vote_count(votes) > len(words))


def _stream_context(model: IncrementalLabelModel, labelled: int, rejected: int) -> dict[str, Any]:
    alerts, sources = model.alerts_[::-1], estimates(model)
    facts = {
        "Rows labelled": labelled,
        "Rows learned from": model.rows_seen_,
        "Lines rejected": rejected,
        "Sources": len(sources),
        "Alerts": len(alerts),
    }
    return {
        "facts": {name: f"{count:,}" for name, count in facts.items()},
        "steps": list(_stream_steps(alerts, rejected)),
        "warnings": model.warnings_,
        "sources": ranked(sources),
        "alerts": alerts,
        "plots": dict(_plots(model.history_, alerts)),
    }


def _stream_steps(alerts: list[Any], rejected: int) -> Iterator[Step]:
    latest = {(alert.kind, alert.name): alert for alert in reversed(alerts)}.values()
    for alert in sorted(latest, key=lambda alert: -alert.row)[:_ALERTS_ADVISED]:
        title, advice = _ADVICE[alert.kind]
        yield Step(title, f"{alert} {advice}")
    if rejected:
        yield Step("Read the rejects", f"{counted(rejected, 'line')} got no label. The rejects file gives each reason.")


def _plots(history: pd.DataFrame, alerts: list[Any]) -> Iterator[tuple[str, str]]:
    """Whatever raised an alert comes first, and then the sources that vote most, or the largest classes."""
    tables = {kind: lines.pivot(index="row", columns="name", values="value") for kind, lines in history.groupby("kind")}
    for kind in (kind for kind in _PLOTS if kind in tables):
        is_class = kind == "class_balance"
        sizes = tables[kind if is_class else "coverage"].mean().sort_values(ascending=False, kind="stable")
        alerted = [alert.name for alert in alerts if (alert.kind == "class_balance") == is_class]
        order = [name for name in dict.fromkeys([*alerted, *sizes.index]) if name in tables[kind]]
        yield _PLOTS[kind], history_plot(tables[kind][order], [alert for alert in alerts if alert.kind == kind])
