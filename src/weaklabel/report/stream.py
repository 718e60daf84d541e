"""A stream's report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from weaklabel.analysis.display.formatting import count_column, counted, names_column, percent_column, with_list
from weaklabel.analysis.display.sections import Column, Interval, LinePlot, Section, Table
from weaklabel.analysis.overview.origin import Origin
from weaklabel.label_models.display import estimates
from weaklabel.label_models.drift import Alert
from weaklabel.label_models.online import IncrementalLabelModel
from weaklabel.report.changes import Course, History
from weaklabel.report.html import as_html

_ALERTS_ADVISED = 5
_LEAST_RANGE = 0.4
_ADVICE = {
    "accuracy": ("Check a source's votes", "Read some of its latest votes, and add gold to settle who is right."),
    "coverage": ("Check a source's input", "Look for an edit to it, or a change in the rows or their fields."),
    "class_balance": ("Check the incoming rows", "If the change is real, retrain what was built on these labels."),
}
_PLOTS = {
    "accuracy": "Accuracy over time",
    "coverage": "Coverage over time",
    "class_balance": "Class balance over time",
}


def stream_page(model: IncrementalLabelModel | None, labelled: int, rejected: int, origin: Origin) -> str:
    """A stream that labels with a fixed pipeline, for a task that does not learn online, has no model."""
    counts = {"Rows labelled": labelled, "Lines rejected": rejected}
    if model is None:
        warning = "This stream labels with a fixed model, and does not watch its sources. Run analyze on recent rows."
        sections = [Section("What to do next", parts=list(_steps([], rejected)), warnings=[warning], is_numbered=True)]
    else:
        counts |= {"Rows examined": model.rows_seen_, "Sources": len(model.sources_), "Alerts": len(model.alerts_)}
        sections = _sections(model, labelled, rejected)
    if origin.command:
        sections.append(Section("Command", ["This command made the report."], code=origin.line()))
    facts = {name: f"{count:,}" for name, count in counts.items()}
    return as_html(sections, kind="Stream report", subject=origin.name or "A stream", facts=facts)


def _sections(model: IncrementalLabelModel, labelled: int, rejected: int) -> list[Section]:
    history = History(model.history_)
    courses = sorted(history.courses(model.alerts_), key=lambda course: -course.changes[-1].alert.row)
    steps = list(_steps([course for course in courses if not course.is_back], rejected))
    text = [_recovery(course) for course in courses if course.is_back]
    if not model.alerts_ and model.rows_seen_:
        text.append(f"No change was found in the {counted(model.rows_seen_, 'row')} examined.")
    blind_spots = list(_blind_spots(model, labelled))
    next_steps = Section(
        "What to do next", text, parts=steps, warnings=[*blind_spots, *model.warnings_], is_numbered=True
    )
    return [next_steps, *_plots(history, model.alerts_), _alerts(model.alerts_, courses), _sources(model, history)]


def _blind_spots(model: IncrementalLabelModel, labelled: int) -> Iterator[str]:
    """What the report cannot see, so that the lack of an alert is not taken for more than it is."""
    if labelled > model.rows_seen_:
        unexamined = counted(labelled - model.rows_seen_, "labelled row")
        yield f"The model has not learned from {unexamined}, and this report says nothing about them."
    if not model.rows_seen_:
        yield "No row has been examined yet."
    elif not model.gold_rows_:
        yield (
            "The stream has had no gold, so a source is checked only against the others. This report cannot see a "
            "source go wrong on rows where it votes alone, or all of them go wrong together. Give a few records their "
            "gold as they arrive."
        )
    else:
        yield (
            "On rows without gold, a source is checked only against the others. Where it votes alone, a change in its "
            "accuracy shows only as fast as gold arrives."
        )


def _subject(course: Course) -> str:
    alert = course.changes[0].alert
    what = "share of class" if alert.kind == "class_balance" else f"{alert.kind} of source"
    return f"{what} {alert.name!r}"


def _steps(courses: list[Course], rejected: int) -> Iterator[Section]:
    for course in courses[:_ALERTS_ADVISED]:
        alert, before, after = course.changes[-1]
        levels = dict.fromkeys([course.changes[0].before, before, after, course.latest])
        figures = ", ".join(str(level) for level in levels if not np.isnan(level.value))
        sentence = f"The {_subject(course)} {'rose' if alert.rose else 'fell'} at about row {after.first:,}"
        if figures:
            sentence += f": {figures}" if alert.kind == "coverage" else f": {figures} (estimates, which lag)"
        title, advice = _ADVICE[alert.kind]
        yield Section(title, [f"{sentence}. {advice}"])
    others = [f"the {_subject(course)}" for course in courses[_ALERTS_ADVISED:]]
    if others:
        yield Section("Read the other alerts", [with_list("These changed earlier, and are not back: ", others)])
    if rejected:
        text = f"{counted(rejected, 'line')} got no label. The rejects file gives each reason."
        yield Section("Read the rejects", [text])


def _recovery(course: Course) -> str:
    return f"The {_subject(course)} changed, and is back: {course.changes[0].before}, and {course.latest}."


def _plots(history: History, alerts: list[Alert]) -> Iterator[Section]:
    """Whatever raised an alert is named first, and then the sources that vote most, or the largest classes."""
    for kind, title in _PLOTS.items():
        if kind not in history.tables:
            continue
        table, is_class = history.tables[kind], kind == "class_balance"
        sizes = history.tables[kind if is_class else "coverage"].mean().sort_values(ascending=False, kind="stable")
        alerted = [alert.name for alert in alerts[::-1] if (alert.kind == "class_balance") == is_class]
        order = [name for name in dict.fromkeys([*alerted, *sizes.index]) if name in table]
        markers = [(alert.row, alert.name) for alert in alerts if alert.kind == kind]
        from_start = table[order].reindex([0, *table.index], method="bfill")
        plot = LinePlot(from_start, "Rows seen", markers=markers, is_stepped=True, least_range=_LEAST_RANGE)
        note = "Counted on each stretch of rows." if kind == "coverage" else "The model's estimates at the time."
        yield Section(title, figure=plot, note=f"{note} A dotted line marks where an alert was raised.")


def _alerts(alerts: list[Alert], courses: list[Course]) -> Section:
    if not alerts:
        return Section("Alerts", ["There have been none."])
    by_alert = {change.alert: change for course in courses for change in course.changes}
    changes = [by_alert[alert] for alert in alerts[::-1]]
    events = [
        f"{change.alert.kind.replace('class_balance', 'share')} {'rose' if change.alert.rose else 'fell'}"
        for change in changes
    ]
    columns = [
        names_column("Source or class", [change.alert.name for change in changes]),
        names_column("Change", events),
        count_column("Began at row", [change.after.first for change in changes]),
        count_column("Noticed at row", [change.alert.row for change in changes]),
    ]
    for heading, levels in {"Before": [c.before for c in changes], "After": [c.after for c in changes]}.items():
        cells = ["-" if np.isnan(level.value) else str(level) for level in levels]
        columns.append(Column(heading, cells, [level.value for level in levels]))
    note = (
        "Rows are counted from 1. Coverage is counted. Accuracies and shares are the model's estimates at the time, "
        "which follow a change with some delay."
    )
    return Section("Alerts", table=Table(columns, "alert"), note=note)


def _sources(model: IncrementalLabelModel, history: History) -> Section:
    table: pd.DataFrame = estimates(model).sort_values("accuracy", ascending=False, kind="stable")
    latest = [history.latest("coverage", name) for name in table.index]
    intervals = [Interval(*line) for line in table[["accuracy", "accuracy_low", "accuracy_high"]].to_numpy()]
    coverage = f"Coverage, {latest[0].rows}" if latest and model.rows_seen_ else "Coverage"
    columns = [
        names_column("Source", table.index),
        percent_column("Estimated accuracy", table["accuracy"]),
        Column("95% interval", intervals, table["accuracy_low"].tolist()),
        percent_column(coverage, [level.value for level in latest]),
    ]
    recency = ", in which the latest count most" if model.alpha > 0 else ""
    note = f"Accuracy is the model's running estimate over all rows{recency}."
    return Section("Sources", table=Table(columns, "source"), note=note)
