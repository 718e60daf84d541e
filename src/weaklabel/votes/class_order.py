"""Our columns of probabilities follow the classes as they were given, and scikit-learn takes them to be sorted.

Its scorers pass a metric the columns without ``classes_``, and the metric sorts the labels that it sees. So with the
classes ``["spam", "ham"]`` a ROC AUC of 0.98 would come out as 0.02. Its ensembles assume the same.
"""

import sys
from traceback import walk_stack

import numpy as np

from weaklabel.errors import WeaklabelError

_NEUTRAL = ("sklearn.pipeline", "sklearn.utils", "sklearn.model_selection._search")  # these only hand the columns on
_CROSS_VALIDATION = "sklearn.model_selection"


def check_class_order(classes: np.ndarray) -> None:
    """For ``predict_proba`` to call. Any order is right elsewhere, so this refuses only when scikit-learn is asking."""
    if _is_sorted(classes):
        return
    for frame, _ in walk_stack(sys._getframe(2)):
        module = frame.f_globals.get("__name__", "")
        if module.startswith("weaklabel."):
            return  # our own code knows the order, and its own predict_proba makes this check
        if module.startswith("sklearn.") and not module.startswith(_NEUTRAL):
            raise _misread(classes)


def check_order_for_scoring(classes: np.ndarray) -> None:
    """For ``fit`` to call. Cross-validation turns a scorer's error into a score of NaN, but stops if no fit works."""
    if _is_sorted(classes):
        return
    for frame, _ in walk_stack(sys._getframe(1)):
        if frame.f_globals.get("__name__", "").startswith(_CROSS_VALIDATION):
            scorer = frame.f_locals.get("scorer")
            scorers = getattr(scorer, "_scorers", {"only": scorer}).values()
            if any("predict_proba" in repr(each) for each in scorers):
                raise _misread(classes)


def _names(classes: np.ndarray) -> list[str | int]:
    return (classes.astype(str) if classes.dtype == object else classes).tolist()


def _is_sorted(classes: np.ndarray) -> bool:
    return _names(classes) == sorted(_names(classes))


def _misread(classes: np.ndarray) -> WeaklabelError:
    names = _names(classes)
    return WeaklabelError(
        f"The columns of probabilities are in the order {names}, but scikit-learn takes them to be sorted, so "
        f"scores such as ROC AUC and log loss would be inverted or wrong. Give the classes as {sorted(names)}."
    )
