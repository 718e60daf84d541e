"""Label a partition with fitted models. This is all of a pipeline that travels to a cluster's workers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.classifiers.socratic import SocraticClassifier
from weaklabel.pipeline.partitions import Table, select
from weaklabel.pipeline.voting import Ballot
from weaklabel.votes.output import label_frame


@dataclass(frozen=True)
class Labeller:
    model: Any  # a SocraticClassifier, or a label model where there is nothing else to learn from
    columns: list[str]
    plain_column: bool  # whether the classifier takes its one column bare, as scikit-learn's vectorisers do

    @property
    def classifier(self) -> Any:
        return self.model if isinstance(self.model, SocraticClassifier) else None

    @property
    def label_model(self) -> Any:
        return self.model if self.classifier is None else self.model.label_model_

    def features(self, table: Table) -> Any:
        frame = select(table, self.columns)
        return frame.iloc[:, 0] if self.plain_column else frame

    def proba(self, table: Table, ballot: Ballot | None) -> np.ndarray:
        """From votes and features together or, without a ballot, from features alone."""
        if not len(table):
            return np.empty((0, len(self.model.classes_)))
        if ballot is None:
            return self.model.predict_proba(self.features(table))
        if self.classifier is None:
            return self.model.predict_proba(ballot.votes)
        return self.model.label_proba(self.features(table), ballot.votes)

    def frame(self, table: Table, ballot: Ballot | None, known: np.ndarray | None = None) -> pd.DataFrame:
        """The output columns. ``known`` holds the probabilities if fitting has already worked them out."""
        classes = tuple(self.model.classes_.tolist())
        proba = np.array(self.proba(table, ballot) if known is None else known, np.float64)
        if ballot is not None and ballot.gold is not None:
            proba[ballot.gold >= 0] = np.eye(len(classes))[ballot.gold[ballot.gold >= 0]]
        frame = label_frame(proba, classes, None if ballot is None else ballot.votes.has_votes)
        return frame.set_axis(table.index) if isinstance(table, pd.DataFrame) else frame
