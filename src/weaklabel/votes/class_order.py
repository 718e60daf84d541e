"""Our columns of probabilities follow the classes as they were given, and scikit-learn takes them to be sorted.

Its scorers pass a metric the columns without ``classes_``, and the metric sorts the labels that it sees. So with the
classes ``["spam", "ham"]`` a ROC AUC of 0.98 would come out as 0.02. Its ensembles assume the same.
"""

import sys
from traceback import walk_stack

import numpy as np

from weaklabel.errors import WeaklabelError

_NEUTRAL = ("sklearn.pipeline", "sklearn.utils")  # these only hand the columns on
_SEARCHES = "sklearn.model_selection"
_DELEGATING = ("predict_proba", "predict_log_proba")  # a fitted search hands these on to its best estimator


def check_class_order(classes: np.ndarray) -> None:
    """For ``predict_proba`` to call. Any order is right elsewhere, so this refuses only when scikit-learn is asking."""
    names = (classes.astype(str) if classes.dtype == object else classes).tolist()
    if names == sorted(names):
        return
    for frame, _ in walk_stack(sys._getframe(2)):
        module = frame.f_globals.get("__name__", "")
        if module.startswith("weaklabel."):
            return  # our own code knows the order, and its own predict_proba makes this check
        hands_on = module.startswith(_NEUTRAL) or (module.startswith(_SEARCHES) and frame.f_code.co_name in _DELEGATING)
        if module.startswith("sklearn.") and not hands_on:
            raise WeaklabelError(
                f"The columns of probabilities are in the order {names}, but scikit-learn takes them to be sorted, so "
                f"scores such as ROC AUC and log loss would be inverted or wrong. Give the classes as {sorted(names)}."
            )


warn_if_read_as_sorted = check_class_order  # until its callers have moved
