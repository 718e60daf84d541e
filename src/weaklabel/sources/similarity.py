"""A source that votes by meaning: for the class whose description or examples a text is most like."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.hub.sentences import DEFAULT_MODEL, SentenceModel
from weaklabel.io.atomic import PathLike
from weaklabel.io.fields import stored
from weaklabel.sources.base import Outcome, Source, check_name, class_code
from weaklabel.sources.rows import Rows
from weaklabel.sources.schema import DefinitionError, SimilarTable, parse
from weaklabel.votes.classes import ABSTAIN, Classes


@stored("similarity_source", "name columns to model")
class SimilaritySource(Source):
    """Votes for the class nearest in meaning. ``to`` maps classes to a description or a list of example texts.

    A class is the mean of its texts' embeddings, and the highest cosine wins, so there is no threshold. The source
    abstains on a blank text, and where the texts under the key ``""`` or None are the nearest. ``model`` is a sentence
    model's name on the Hugging Face hub, or its folder.
    """

    columns: tuple[str]

    def __init__(
        self, name: str, to: Mapping[Any, str | Sequence[str]], *, column: str = "text", model: PathLike = DEFAULT_MODEL
    ) -> None:
        model = str(model) if isinstance(model, Path) else model
        try:
            table = parse(SimilarTable, {"name": name, "to": to, "column": column, "model": model})
        except DefinitionError as error:
            raise WeaklabelError(f"Source {name!r}: {error}") from None
        self.name, self.columns, self.to = check_name(name), (column,), table.to
        self.model = SentenceModel.find(model)

    def check(self, classes: Classes) -> None:
        if len(set(self._codes(classes))) < 2:
            raise WeaklabelError(f"{self.name!r} describes the same class in each of its entries, so it cannot choose.")

    def vote(self, rows: Rows, classes: Classes) -> np.ndarray:
        vectors = self.model.embed(rows.texts(self.columns[0]))
        nearest = (vectors.astype(float) @ self._centroids.T).argmax(axis=1)
        return np.where(vectors.any(axis=1), np.array(self._codes(classes))[nearest], ABSTAIN)

    def definition(self) -> Any:
        return "nearest centroid", self.model.digest, list(self.to.items()), self.columns

    def _codes(self, classes: Classes) -> list[int]:
        return [class_code(label, classes, f"A class that {self.name!r} describes") for label in self.to]

    def _outcome(self, rows: Rows, classes: Classes, keep_going: bool) -> Outcome:
        self._centroids  # noqa: B018  A model that will not load is no row's fault, and must not be tried for each.
        return super()._outcome(rows, classes, keep_going)

    @cached_property
    def _centroids(self) -> np.ndarray:
        sums = np.array([self.model.embed(texts).sum(axis=0, dtype=float) for texts in self.to.values()])
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_centroids"}
