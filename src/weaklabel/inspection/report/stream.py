"""What the report of a stream shows."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from weaklabel.inspection.overview import Step
from weaklabel.inspection.report.plots import history_plot
from weaklabel.inspection.wording import counted
from weaklabel.label_models.display import estimates
from weaklabel.label_models.online import IncrementalLabelModel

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
        "steps": list(_steps(alerts, rejected)),
        "warnings": model.warnings_,
        "sources": sources,
        "alerts": alerts,
        "plots": dict(_plots(model.history_, alerts)),
    }


def _steps(alerts: list[Any], rejected: int) -> Iterator[Step]:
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
