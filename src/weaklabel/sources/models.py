"""Fitted classifiers and scoring functions as sources."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from weaklabel.errors import WeaklabelError, suggestion
from weaklabel.io.fields import stored
from weaklabel.sources.base import Source, check_count, check_name, class_code, coder
from weaklabel.sources.functions import FunctionSource
from weaklabel.sources.rows import Rows
from weaklabel.votes.classes import ABSTAIN, Classes, match_key


def mapped_codes(labels: Sequence[Any], classes: Classes, mapping: Mapping[Any, Any] | None) -> np.ndarray:
    """Our position for each of a model's labels; -1 where ``mapping`` says None."""
    targets = {match_key(label): target for label, target in (mapping or {}).items()}
    known = set(map(match_key, labels))
    for label in mapping or ():
        if match_key(label) not in known:
            raise WeaklabelError(f"The mapping names {label!r}, which the model lacks. {suggestion(label, labels)}")
    for label in labels:
        if match_key(label) not in targets and coder(classes).code(label) in (None, ABSTAIN):
            raise WeaklabelError(
                f"The model's class {label!r} is none of {list(classes)}. Put it in mapping=, with None to abstain."
            )
    return np.array([class_code(targets.get(match_key(label), label), classes, "The mapping") for label in labels])


def confident_votes(
    proba: np.ndarray, labels: Sequence[Any], classes: Classes, mapping: Mapping[Any, Any] | None, min_confidence: float
) -> np.ndarray:
    """Class positions from a model's probabilities. Labels that map to one class pool theirs; a tie abstains."""
    # -1 picks the last row, so abstaining competes as one more class.
    pooled = np.asarray(proba, float) @ np.eye(len(classes) + 1)[mapped_codes(labels, classes, mapping)]
    best, confidence = pooled.argmax(axis=1), pooled.max(axis=1)
    alone = (pooled == confidence[:, None]).sum(axis=1) == 1
    return np.where(alone & (best < len(classes)) & (confidence >= min_confidence), best, ABSTAIN)


def check_confidence(min_confidence: Any) -> float:
    if not isinstance(min_confidence, Real) or not 0 <= float(min_confidence) <= 1:
        raise WeaklabelError(f"min_confidence must be between 0 and 1; got {min_confidence!r}.")
    return float(min_confidence)


@stored("classifier_source", "name model version takes_text columns mapping min_confidence batch_size")
class ClassifierSource(Source):
    """A fitted classifier with scikit-learn's interface.

    One ``column`` is handed to it as a list of texts, and a list of columns as a data frame. ``mapping`` turns its
    classes into ours, or into None. It abstains where its probability is below ``min_confidence``.
    """

    def __init__(
        self,
        name: str,
        model: Any,
        *,
        column: str | Sequence[str] = "text",
        mapping: Mapping[Any, Any] | None = None,
        min_confidence: float = 0.0,
        batch_size: int | None = None,
        version: str | int | None = None,
    ) -> None:
        self.name, self.model, self.version = check_name(name), model, version
        self.takes_text = isinstance(column, str)
        self.columns = (column,) if isinstance(column, str) else tuple(column)
        self.mapping, self.min_confidence = dict(mapping or {}), check_confidence(min_confidence)
        self.batch_size = None if batch_size is None else check_count(batch_size, "batch_size")
        if not hasattr(model, "classes_") or not (hasattr(model, "predict") or hasattr(model, "predict_proba")):
            raise WeaklabelError(f"Source {name!r} needs a fitted classifier, with classes_ and predict. Fit it first.")
        if min_confidence and not hasattr(model, "predict_proba"):
            raise WeaklabelError(
                f"Source {name!r}: min_confidence needs predict_proba, which {type(model).__name__} lacks. "
                "Wrap it in scikit-learn's CalibratedClassifierCV."
            )

    def check(self, classes: Classes) -> None:
        try:
            mapped_codes(self._labels, classes, self.mapping)
        except WeaklabelError as error:
            raise WeaklabelError(f"Source {self.name!r}: {error}") from None

    def vote(self, rows: Rows, classes: Classes) -> np.ndarray:
        if not self.takes_text:
            frame = rows.frame(self.columns)
            fitted_on_array = hasattr(self.model, "n_features_in_") and not hasattr(self.model, "feature_names_in_")
            return self._predict(frame.to_numpy() if fitted_on_array else frame, classes)
        texts = rows.texts((self.columns or ())[0])
        written = [position for position, text in enumerate(texts) if text.strip()]
        codes = np.full(len(rows), ABSTAIN)
        if written:
            codes[written] = self._predict([texts[position] for position in written], classes)
        return codes

    def definition(self) -> Any:
        return self.model, self.columns, self.takes_text, self.mapping, self.min_confidence

    @property
    def _labels(self) -> list[Any]:
        return [label.item() if isinstance(label, np.generic) else label for label in self.model.classes_]

    def _predict(self, inputs: Any, classes: Classes) -> np.ndarray:
        if hasattr(self.model, "predict_proba"):
            proba = self.model.predict_proba(inputs)
        else:
            proba = np.asarray(self.model.predict(inputs))[:, None] == np.asarray(self.model.classes_)
        return confident_votes(proba, self._labels, classes, self.mapping, self.min_confidence)


class _Thresholded:
    def __init__(self, score: Callable[[Any], Any], column: str, ranges: list[tuple[float, float, Any]]) -> None:
        self.score, self.column, self.ranges = score, column, ranges

    def __call__(self, row: Any) -> Any:
        cell = row[self.column]
        score = None if cell is None else self.score(cell)
        if score is None:
            return None
        if isinstance(score, str) or not hasattr(score, "__float__"):
            raise WeaklabelError(f"Its score {score!r} is not a number.")
        return next((name for low, high, name in self.ranges if low <= score < high or score == high == np.inf), None)


class ScoreSource(FunctionSource):
    """A function from one cell to a number, such as a sentiment score.

    ``thresholds`` gives each class a range ``(low, high)``, with None for an open end. The source votes for it where
    ``low <= score < high``, and abstains on scores in no range.
    """

    def __init__(
        self,
        name: str,
        score: Callable[[Any], Any],
        *,
        thresholds: Mapping[Any, tuple[float | None, float | None]],
        column: str = "text",
        version: str | int | None = None,
        concurrency: int = 1,
    ) -> None:
        if not callable(score):
            raise WeaklabelError(f"Source {name!r} needs a function that gives a score; got {score!r}.")
        self._ranges = _ranges(name, thresholds)
        super().__init__(_Thresholded(score, column, self._ranges), name, column, version, None, concurrency)

    def check(self, classes: Classes) -> None:
        for *_, label in self._ranges:
            class_code(label, classes, f"The thresholds of {self.name!r}")


def _ranges(name: str, thresholds: Any) -> list[tuple[float, float, Any]]:
    try:
        ranges = [
            (-np.inf if low is None else float(low), np.inf if high is None else float(high), label)
            for label, (low, high) in thresholds.items()
        ]
    except (AttributeError, TypeError, ValueError):
        ranges = []
    if not ranges or not all(low < high for low, high, _ in ranges):
        raise WeaklabelError(
            f"Source {name!r}: thresholds gives each class a range (low, high), as in "
            f"{{'negative': (None, -0.1), 'positive': (0.1, None)}}; got {thresholds!r}."
        )
    ranges.sort(key=lambda item: item[0])
    for (_, high, label), (low, _, other) in pairwise(ranges):
        if low < high:
            raise WeaklabelError(f"Source {name!r}: the ranges of {label!r} and {other!r} overlap.")
    return ranges
