"""How a fitted model shows itself in a notebook."""

from html import escape
from typing import Any

import pandas as pd

from weaklabel.errors import printable

_MOST_SOURCES = 20


class Displayed:
    """For a label model, or an estimator with a ``label_model_``. It goes before ``BaseEstimator`` among the bases."""

    def _repr_html_(self) -> str | None:
        model: Any = getattr(self, "label_model_", self)
        if not hasattr(model, "sources_"):
            return None  # a notebook then shows the plain repr
        classifier = getattr(self, "classifier_", self)
        balance = sorted(zip(model.class_balance_, map(str, model.classes_), strict=True), reverse=True)
        lines = [
            "Estimated class balance: " + ", ".join(f"{name} {share:.1%}" for share, name in balance[:10]),
            *(f"Subset: {each.rows:,} rows {each.description}" for each in getattr(classifier, "subsets_", ())),
            *(f"Warning: {note}" for note in getattr(classifier, "warnings_", None) or getattr(model, "warnings_", ())),
        ]
        count = len(model.sources_)
        title = f"<b>{escape(type(self).__name__)}</b>: {count:,} sources, {len(model.classes_):,} classes"
        title += f"; the {_MOST_SOURCES} with the most votes" * (count > _MOST_SOURCES)
        table = estimates(model, classifier).nlargest(_MOST_SOURCES, "coverage").dropna(axis=1, how="all")
        body = table.rename(index=printable).to_html(float_format="{:.1%}".format, na_rep="no votes", border=0)
        items = "".join(f"<li>{escape(printable(line))}</li>" for line in lines)
        return f"<div><p>{title}</p>{body}<ul>{items}</ul></div>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        page = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": page} if page else {})


def estimates(model: Any, classifier: Any = None) -> pd.DataFrame:
    """A label model's ``coverage`` and ``accuracy`` per source, with a 95% interval if the model has one.

    A classifier on top of it knows the accuracies better.
    """
    judge = model if classifier is None else classifier
    frame = pd.DataFrame(
        {"coverage": model.coverage_, "accuracy": judge.accuracy_}, pd.Index(model.sources_, name="source")
    )
    frame[["accuracy_low", "accuracy_high"]] = getattr(judge, "accuracy_interval_", float("nan"))
    return frame
