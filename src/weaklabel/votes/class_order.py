"""Our columns of probabilities follow the classes as they were given, and scikit-learn takes them to be sorted.

Its scorers pass a metric the columns without ``classes_``, and the metric sorts the labels that it sees. So with the
classes ``["spam", "ham"]`` a ROC AUC of 0.98 comes out as 0.02. Its ensembles assume the same.
"""

import sys
import warnings
from traceback import walk_stack

import numpy as np

from weaklabel.errors import WeaklabelWarning

_NEUTRAL = ("sklearn.pipeline", "sklearn.utils")  # these only hand the columns on


def warn_if_read_as_sorted(classes: np.ndarray) -> None:
    """For ``predict_proba`` to call. Any order is right elsewhere, so this warns only when scikit-learn is asking."""
    names = (classes.astype(str) if classes.dtype == object else classes).tolist()
    if names == sorted(names):
        return
    callers = [frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe(2))]
    is_asked = any(name.startswith("sklearn.") and not name.startswith(_NEUTRAL) for name in callers)
    if is_asked and not callers[0].startswith("weaklabel."):
        warnings.warn(
            f"The columns of probabilities are in the order {names}, but scikit-learn takes them to be sorted, so "
            f"scores such as ROC AUC and log loss may be inverted or wrong. Give the classes as {sorted(names)}.",
            WeaklabelWarning,
            stacklevel=3,
        )
