"""How a fitted model shows itself in a notebook."""

from collections.abc import Iterator
from html import escape

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from weaklabel.errors import printable

_MOST_SOURCES, _MOST_CLASSES = 20, 10


class Displayed:
    """For a label model, or an estimator with a ``label_model_``. It goes before ``BaseEstimator`` among the bases."""

    def _repr_html_(self) -> str | None:
        model: BaseEstimator = getattr(self, "label_model_", self)
        if not hasattr(model, "sources_"):
            return None  # a notebook then shows the plain repr
        classifier = getattr(self, "classifier_", None) or self
        table = estimates(model, classifier if hasattr(classifier, "accuracy_") else None)
        title = f"<b>{escape(type(self).__name__)}</b>: {len(table):,} sources, {len(model.classes_):,} classes"
        if len(table) > _MOST_SOURCES:
            title += f"; the {_MOST_SOURCES} sources with the most votes"
        shown = table.nlargest(_MOST_SOURCES, "coverage").dropna(axis=1, how="all").rename(index=printable)
        body = shown.to_html(float_format="{:.1%}".format, na_rep="no estimate", border=0)
        items = "".join(f"<li>{escape(printable(line))}</li>" for line in _remarks(model, classifier))
        return f"<div><p>{title}</p>{body}<ul>{items}</ul></div>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        page = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": page} if page else {})


def estimates(model: BaseEstimator, classifier: BaseEstimator | None = None) -> pd.DataFrame:
    """A label model's ``coverage`` and ``accuracy`` per source, with a 95% interval if the model has one.

    A classifier on top of it knows the accuracies better.
    """
    judge = model if classifier is None else classifier
    index = pd.Index(model.sources_, name="source")
    frame = pd.DataFrame({"coverage": model.coverage_, "accuracy": judge.accuracy_}, index)
    frame[["accuracy_low", "accuracy_high"]] = getattr(judge, "accuracy_interval_", np.nan)
    return frame


def _remarks(model: BaseEstimator, classifier: BaseEstimator) -> Iterator[str]:
    shares = getattr(model, "class_balance_", getattr(model, "prevalence_", None))
    if shares is not None:
        largest = np.argsort(-shares, kind="stable")[:_MOST_CLASSES]
        yield "Estimated class balance: " + ", ".join(f"{model.classes_[at]} {shares[at]:.1%}" for at in largest)
    for subset in getattr(classifier, "subsets_", ()):
        yield f"Subset: {subset.rows:,} rows {subset.description}"
    for note in getattr(classifier, "warnings_", None) or getattr(model, "warnings_", ()):
        yield f"Warning: {note}"
