"""What a fit settles once, before it alternates between counts and weights."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from weaklabel.label_models.core.anchor import Anchor
from weaklabel.label_models.core.rows import Rows
from weaklabel.storage.fields import stored


@stored("fit_plan", "anchor overlap balance speech_trust choice_trust")
@dataclass(frozen=True)
class Plan:
    """The likelihood has two factors, each with its own trust from 0 to 1: who votes, and for what."""

    anchor: Anchor
    overlap: sparse.csr_array  # (sources, sources)
    balance: np.ndarray | None  # if the user gave it
    speech_trust: float
    choice_trust: float

    def voted(self, rows: Rows) -> np.ndarray:
        """The counts under the anchor."""
        return rows.voted(self.overlap, self.anchor.strength, self.anchor.doubt)

    def trust(self, cast: np.ndarray) -> float:
        """Each factor counts by the share of the votes that rest on it."""
        return self.choice_trust + self.anchor.rule_share(cast) * (self.speech_trust - self.choice_trust)
