"""Check what ``fit`` was given, and join the training and valid rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.features.inputs import Rows, as_rows, stack
from weaklabel.votes.classes import ABSTAIN, encode_gold
from weaklabel.votes.container import Votes, concatenate
from weaklabel.votes.matching import as_votes, match_sources


@dataclass(frozen=True)
class Table:
    rows: Rows
    votes: Votes
    gold: np.ndarray

    @classmethod
    def of(cls, X: Any, votes: Votes, y: Any) -> Self:
        rows = checked_rows(X, len(votes))
        if not len(votes.cells):
            raise WeaklabelError("There are no votes at all: every source abstains on every row.")
        return cls(
            rows, votes, np.full(len(votes), ABSTAIN) if y is None else encode_gold(y, votes.classes, len(votes))
        )

    def with_valid(self, X_valid: Any, y_valid: Any, votes_valid: Any) -> Self:
        """This table, followed by the valid rows."""
        if X_valid is None and y_valid is None and votes_valid is None:
            return self
        if X_valid is None or y_valid is None:
            raise WeaklabelError("A valid split needs both X_valid and y_valid; votes_valid is optional.")
        own, rows = self.votes, as_rows(X_valid, "X_valid")
        if votes_valid is None:
            votes = replace(own, indptr=np.zeros(rows.shape[0] + 1, np.int64), cells=own.cells[:0])
        else:
            votes = match_sources(as_votes(votes_valid, own.classes), own.sources, own.named)
            checked_rows(rows, len(votes), "X_valid", "votes_valid")
        gold = encode_gold(y_valid, own.classes, len(votes), "y_valid")
        if not len(votes):
            return self
        return type(self)(stack(self.rows, rows), concatenate([own, votes]), np.concatenate([self.gold, gold]))


def checked_rows(X: Any, count: int, argument: str = "X", other: str = "votes") -> Rows:
    rows = as_rows(X, argument)
    if rows.shape[0] != count:
        raise WeaklabelError(
            f"{argument} has {rows.shape[0]:,} rows and {other} has {count:,}. They must be the same rows, in order."
        )
    return rows
