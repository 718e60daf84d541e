"""What is reported about a latent subset."""

from dataclasses import dataclass

import numpy as np

from weaklabel.features.conditions import Condition
from weaklabel.io.fields import stored

_LEAST_CHANGE, _LEAST_VOTES = 0.2, 30


@stored("subset", "condition rows sources votes_inside accuracy_inside accuracy_outside examples words rival repeats")
@dataclass(frozen=True, eq=False, repr=False)
class Subset:
    """Rows on which the sources are more or less accurate than elsewhere.

    ``votes_inside`` and the two estimated accuracies have a value per source, in the order of ``sources``; an accuracy
    is NaN where the source casts no vote. ``examples`` holds the positions of typical training rows, and ``words`` the
    words typical of a subset that an unnamed number, such as an embedding's, marks.
    """

    condition: Condition
    rows: int
    sources: tuple[str, ...]
    votes_inside: np.ndarray
    accuracy_inside: np.ndarray
    accuracy_outside: np.ndarray
    examples: np.ndarray
    words: tuple[str, ...] = ()
    rival: str = ""  # the one source on whose word the change in ``most_changed`` rests, if there is no other evidence
    repeats: int = -1  # the position of an earlier subset that tells the same of the same votes

    @property
    def most_changed(self) -> int | None:
        """The source whose accuracy differs most surely here. A fall counts double, as it can be mended."""
        change = np.nan_to_num(self.accuracy_inside - self.accuracy_outside)
        telling = (np.abs(change) >= _LEAST_CHANGE) & (self.votes_inside >= _LEAST_VOTES)
        evidence = np.maximum(change, -2 * change) * np.sqrt(self.votes_inside) * telling
        return int(evidence.argmax()) if evidence.max() > 0 else None

    @property
    def feature(self) -> str | int:
        """The term of a text; otherwise the column's name, or its position where there are no names."""
        return self.condition.feature

    @property
    def description(self) -> str:
        """Words that follow "the rows", such as "containing 'song'"."""
        typical = f" (typical words: {', '.join(self.words)})" if self.words else ""
        return f"{self.condition}{typical}"

    def __repr__(self) -> str:
        return f"<Subset: {self.rows:,} rows {self.description}>"
