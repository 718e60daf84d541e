"""The columns that every labelled table gets."""

import numpy as np
import pandas as pd

from weaklabel.votes.classes import Classes, class_array


def label_frame(
    proba: np.ndarray, classes: Classes, has_votes: np.ndarray | None = None, codes: np.ndarray | None = None
) -> pd.DataFrame:
    """``weak_label``, one ``p_<class>`` per class and, where votes were used, ``has_votes``.

    ``codes`` holds the position of each row's label, by default that of its most probable class.
    """
    columns = {"weak_label": class_array(classes)[proba.argmax(axis=1) if codes is None else codes]}
    columns |= {f"p_{name}": proba[:, code] for code, name in enumerate(classes)}
    return pd.DataFrame(columns if has_votes is None else {**columns, "has_votes": has_votes})
