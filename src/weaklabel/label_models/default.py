"""The default label model."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from weaklabel.label_models.base import check_any_votes
from weaklabel.label_models.core.correction import find_correction
from weaklabel.label_models.core.findings import findings
from weaklabel.label_models.core.fit import fit
from weaklabel.label_models.core.memory import Memory
from weaklabel.label_models.core.partitions import Data, Partitions, in_memory, in_partitions
from weaklabel.label_models.core.rows import Rows
from weaklabel.label_models.trusting import Dependencies, TrustingModel
from weaklabel.storage.fields import stored
from weaklabel.votes.container import Votes
from weaklabel.votes.matching import as_votes


@stored(
    "label_model",
    "classes class_balance dependencies dependencies_ copies_ classes_ sources_ warnings_",
    memory="_memory",
    named="_named",
)
class LabelModel(TrustingModel):
    """Learns each source's confusion table and, where it is evidence, its silence.

    The model is tested against how the sources really agree. As far as it fails, or the votes cannot test it,
    it stays anchored to a weighted vote and says so.

    ``class_balance`` is shares or counts, in order or by name; by default it is learned. ``dependencies`` is "learn",
    None, or groups of sources that repeat each other.

    Beside what every label model has, a fitted one has ``accuracy_interval_`` (95%, shape (sources, 2)),
    ``dependencies_``, ``copies_`` and ``trust_``, from 0 (the anchor) to 1 (the likelihood).
    """

    def __init__(
        self, classes: Iterable[Any] | None = None, *, class_balance: Any = None, dependencies: Dependencies = "learn"
    ) -> None:
        self.classes = classes
        self.class_balance = class_balance
        self.dependencies = dependencies

    def _fit(self, votes: Votes, gold: np.ndarray | None) -> list[str]:
        return self._fit_data(in_memory(Rows(votes, gold)), votes)

    def _fit_partitions(self, partitions: Partitions) -> Self:
        """``fit`` on every row of data that is not in memory."""
        shapes = partitions.map(lambda votes, _: (votes[:0], len(votes.cells)))
        check_any_votes(sum(count for _, count in shapes))
        like = as_votes(shapes[0][0], self.classes)
        notes = self._fit_data(in_partitions(partitions), like)
        self._remember(like)
        self._warn(notes)
        return self

    def _fit_data(self, data: Data, like: Votes) -> list[str]:
        balance, declared = self._options(like)
        solution, checks = fit(data, len(like.classes), balance, declared)
        known = data.gold_rows()
        correction = find_correction(data, solution.weights, known, balance, solution.trust)
        final, label_counts = correction.applied(solution.weights), solution.counts
        if known is not None or solution.trust < 1:
            label_counts = data.total(lambda rows: rows.labelled(final))
        no_rows = Rows(replace(like[:0], row_ids=None))
        self._memory = Memory(solution, solution, no_rows, known or no_rows, label_counts, correction)
        found = findings(solution, checks, like)
        self._adopt(found)
        return list(found.warnings.values())
