"""What a stream's report shows."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from weaklabel.analysis.panels import ranked
from weaklabel.analysis.steps import Step
from weaklabel.analysis.wording import counted
from weaklabel.label_models.display import estimates
from weaklabel.label_models.online import IncrementalLabelModel
from weaklabel.report.changes import Course, History
from weaklabel.report.plots import Image, history_plot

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


def stream_context(model: IncrementalLabelModel, labelled: int, rejected: int) -> dict[str, Any]:
    alerts, sources, history = model.alerts_[::-1], estimates(model), History(model.history_)
    courses = sorted(history.courses(model.alerts_), key=lambda course: -course.changes[-1].alert.row)
    changes = {change.alert: change for course in courses for change in course.changes}
    latest = [history.latest("coverage", name) for name in sources.index]
    facts = {
        "Rows labelled": labelled,
        "Rows learned from": model.rows_seen_,
        "Lines rejected": rejected,
        "Sources": len(sources),
        "Alerts": len(alerts),
    }
    return {
        "facts": {name: f"{count:,}" for name, count in facts.items()},
        "classes": model.classes_.tolist(),
        "steps": list(_steps([course for course in courses if not course.is_back], rejected)),
        "recovered": [_recovery(course) for course in courses if course.is_back],
        "warnings": model.warnings_,
        "sources": ranked(sources.assign(coverage=[level.value for level in latest])),
        "latest_rows": latest[0].rows if latest and model.rows_seen_ else "",
        "forgets": model.alpha > 0,
        "changes": [changes[alert] for alert in alerts],
        "plots": dict(_plots(history.tables, alerts)),
    }


def _subject(course: Course) -> str:
    alert = course.changes[0].alert
    what = "share of class" if alert.kind == "class_balance" else f"{alert.kind} of source"
    return f"The {what} {alert.name!r}"


def _steps(courses: list[Course], rejected: int) -> Iterator[Step]:
    for course in courses[:_ALERTS_ADVISED]:
        (alert, before, after), first = course.changes[-1], course.changes[0].before
        levels = [level for level in dict.fromkeys([first, before, after, course.latest]) if not pd.isna(level.value)]
        figures = f"{', '.join(map(str, levels))}{' (estimates, which lag)' * (alert.kind != 'coverage')}"
        change = f"{_subject(course)} {'rose' if alert.rose else 'fell'} by row {alert.row:,}"
        title, advice = _ADVICE[alert.kind]
        yield Step(title, f"{change}{f': {figures}' * bool(levels)}. {advice}")
    if others := [_subject(course) for course in courses[_ALERTS_ADVISED:]]:
        yield Step("Read the other alerts", f"{len(others):,} more changed earlier, and are not back.", more=others)
    if rejected:
        yield Step("Read the rejects", f"{counted(rejected, 'line')} got no label. The rejects file gives each reason.")


def _recovery(course: Course) -> str:
    return f"{_subject(course)} changed, and is back: {course.changes[0].before}, and {course.latest}."


def _plots(tables: dict[Any, pd.DataFrame], alerts: list[Any]) -> Iterator[tuple[str, Image]]:
    """Whatever raised an alert comes first, and then the sources that vote most, or the largest classes."""
    for kind in (kind for kind in _PLOTS if kind in tables):
        is_class = kind == "class_balance"
        sizes = tables[kind if is_class else "coverage"].mean().sort_values(ascending=False, kind="stable")
        alerted = [alert.name for alert in alerts if (alert.kind == "class_balance") == is_class]
        order = [name for name in dict.fromkeys([*alerted, *sizes.index]) if name in tables[kind]]
        yield _PLOTS[kind], history_plot(tables[kind][order], [alert for alert in alerts if alert.kind == kind])
