"""What the model sources share: from a model's labels and probabilities to votes for our classes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from weaklabel.errors import WeaklabelError, suggestion
from weaklabel.sources.base import class_code, coder
from weaklabel.votes.classes import ABSTAIN, Classes, match_key
from weaklabel.votes.shares import weakened


def mapped_codes(labels: Sequence[Any], classes: Classes, mapping: Mapping[Any, Any] | None) -> np.ndarray:
    """Our position for each of a model's labels; -1 where ``mapping`` says None."""
    targets = {match_key(label): target for label, target in (mapping or {}).items()}
    known = set(map(match_key, labels))
    for label in mapping or ():
        if match_key(label) not in known:
            raise WeaklabelError(f"The mapping names {label!r}, which the model lacks. {suggestion(label, labels)}")
    for label in labels:
        if match_key(label) not in targets and coder(*classes).code(label) in (None, ABSTAIN):
            raise WeaklabelError(
                f"The model's class {label!r} is none of {list(classes)}. Put it in mapping=, with None to abstain."
            )
    return np.array([class_code(targets.get(match_key(label), label), classes, "The mapping") for label in labels])


def confident_votes(
    proba: np.ndarray,
    labels: Sequence[Any],
    classes: Classes,
    mapping: Mapping[Any, Any] | None,
    min_confidence: float,
    soft: bool = False,
) -> np.ndarray:
    """Class positions from a model's probabilities, where a tie abstains, or if ``soft`` each class's probability.

    Labels that map to one class pool theirs.
    """
    # -1 picks the last row, so abstaining competes as one more class.
    pooled = np.asarray(proba, float) @ np.eye(len(classes) + 1)[mapped_codes(labels, classes, mapping)]
    best, confidence = pooled.argmax(axis=1), pooled.max(axis=1)
    if soft:
        return np.where(confidence[:, None] >= min_confidence, weakened(pooled), np.nan)
    alone = (pooled == confidence[:, None]).sum(axis=1) == 1
    return np.where(alone & (best < len(classes)) & (confidence >= min_confidence), best, ABSTAIN)


def check_confidence(min_confidence: Any) -> float:
    if not isinstance(min_confidence, Real) or not 0 <= float(min_confidence) <= 1:
        raise WeaklabelError(f"min_confidence must be between 0 and 1; got {min_confidence!r}.")
    return float(min_confidence)


def on_written(texts: list[str], codes_of: Callable[[list[str]], np.ndarray]) -> np.ndarray:
    """A model's votes, with an abstention on each blank text."""
    written = [position for position, text in enumerate(texts) if text.strip()]
    answers = codes_of([texts[position] for position in written]) if written else np.empty(0, int)
    codes = np.full((len(texts), *answers.shape[1:]), ABSTAIN if answers.ndim == 1 else np.nan)
    codes[written] = answers
    return codes


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put a source's name before any error that the block raises."""
    try:
        yield
    except WeaklabelError as error:
        raise WeaklabelError(f"Source {name!r}: {error}") from error.__cause__
