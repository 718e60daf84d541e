"""Several fitted end models that answer as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from weaklabel.end_models.base import NoiseAwareModel
from weaklabel.end_models.logistic import LogisticModel, linear_model
from weaklabel.features.inputs import take
from weaklabel.storage.fields import stored


class Inputs(NamedTuple):
    """The same rows as given and as features."""

    rows: Any
    matrix: Any

    def for_model(self, model: NoiseAwareModel) -> Any:
        return self.rows if model.takes_raw_input else self.matrix

    def take(self, picked: np.ndarray) -> "Inputs":
        matrix = take(self.matrix, picked)
        return Inputs(matrix if self.rows is self.matrix else take(self.rows, picked), matrix)


@stored("blend", "members weights bias")
@dataclass(frozen=True, eq=False)
class Blend:
    """Its log scores are ``bias`` plus the weighted log scores of the members."""

    members: list[NoiseAwareModel]
    weights: list[float]
    bias: np.ndarray

    @classmethod
    def of(cls, members: Sequence[NoiseAwareModel], weights: Sequence[float], bias: np.ndarray) -> Self:
        """Linear members add up to a single linear model."""
        linear: list[tuple[LogisticModel, float]] = []
        others: list[tuple[NoiseAwareModel, float]] = []
        for member, weight in zip(members, map(float, weights), strict=True):
            if type(member) is LogisticModel:
                linear.append((member, weight))
            else:
                others.append((member, weight))
        if linear:
            coefficients = np.sum([weight * member.coef_ for member, weight in linear], axis=0)
            intercepts = np.sum([weight * member.intercept_ for member, weight in linear], axis=0)
            others.append((linear_model(coefficients, intercepts + bias), 1.0))
            bias = np.zeros_like(bias)
        return cls([member for member, _ in others], [weight for _, weight in others], bias)

    def scores(self, inputs: Inputs) -> np.ndarray:
        """Log scores, shape (rows, classes)."""
        total = self.bias
        for member, weight in zip(self.members, self.weights, strict=True):
            total = total + weight * member._scores(inputs.for_model(member))
        return total
