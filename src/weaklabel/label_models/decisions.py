"""From probabilities to labels. A rare class or a metric moves the threshold here, and never the probabilities."""

from dataclasses import dataclass

import numpy as np

from weaklabel.storage.fields import stored

_ROUNDING = 1e-9


@stored("decision_rule", "shift ordered")
@dataclass(frozen=True, eq=False)
class DecisionRule:
    """Picks the class with the highest ``log(p) + shift`` or, if the classes are ``ordered``, the median class.

    The median is the label with the least expected distance from the truth.
    """

    shift: np.ndarray | None = None  # (classes,)
    ordered: bool = False

    def codes(self, proba: np.ndarray) -> np.ndarray:
        """The position of each row's label among the classes."""
        weighted = proba if self.shift is None else proba * np.exp(self.shift)
        if not self.ordered:
            return weighted.argmax(axis=1)
        running = weighted.cumsum(axis=1)
        return (running < running[:, -1:] * (0.5 - _ROUNDING)).sum(axis=1)


MOST_PROBABLE = DecisionRule()
