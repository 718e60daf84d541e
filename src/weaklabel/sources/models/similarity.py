"""Sources that vote by similarity of meaning: to descriptions or examples, or to prototypes grown from class names."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.hub.sentences import DEFAULT_MODEL, SentenceModel
from weaklabel.sources.base import Source, check_accuracy, check_name, class_code
from weaklabel.sources.models.voting import naming
from weaklabel.sources.rows import Rows
from weaklabel.sources.schema import SimilarTable, parse
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import ABSTAIN, Classes

_ROUNDS = 3  # with more, the prototypes drift from the names to whatever else divides the texts
_DESCRIPTION_WEIGHT = 3  # in rows
_FEWEST_ROWS = 5  # a mean of fewer would put one person's text in a model file
_MOST_ROWS = 5_000


@stored("similarity_source", "name columns to model accuracy")
class SimilaritySource(Source):
    """A source that votes for the class nearest in meaning. This needs the ``embed`` extra.

    A class is the mean of its texts' embeddings, and the highest cosine wins, so there is no threshold to set. The
    source abstains on a blank text.

    Parameters
    ----------
    name : str
        The source's name.
    to : dict
        A description, or a list of example texts, for each of two or more classes. The source abstains where the texts
        under the key ``""`` or None are the nearest.
    column : str, default="text"
        The column of texts.
    model : str or path, optional
        A sentence model's name on the Hugging Face hub, or its folder. The default is all-MiniLM-L6-v2, for English.
    accuracy : float, optional
        The share of its votes that you expect to be right.

    Examples
    --------
    The model is downloaded on first use.

    >>> import weaklabel as wl
    >>> to = {"pets": "Looking after animals.", "money": "Finance and banking."}
    >>> sources = wl.SourceSet([wl.SimilaritySource("topic", to)], ["pets", "money"])  # doctest: +SKIP
    >>> sources.apply(["my kitten purrs"]).to_frame()["topic"].tolist()  # doctest: +SKIP
    ['pets']
    """

    columns: tuple[str]

    def __init__(
        self,
        name: str,
        to: Mapping[Any, str | Sequence[str]],
        *,
        column: str = "text",
        model: PathLike = DEFAULT_MODEL,
        accuracy: float | None = None,
    ) -> None:
        model = str(model) if isinstance(model, Path) else model
        with naming(name):
            table = parse(SimilarTable, {"name": name, "to": to, "column": column, "model": model})
        self.name, self.columns, self.to = check_name(name), (column,), table.to
        self.model = SentenceModel.find(model)
        self.accuracy = check_accuracy(accuracy, name)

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
        """The class of each centroid."""
        return [class_code(label, classes, f"A class that {self.name!r} describes") for label in self.to]

    def _load_model(self) -> None:
        self._centroids  # noqa: B018

    @cached_property
    def _centroids(self) -> np.ndarray:
        return _centroids_of(list(self.to.values()), self.model)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_centroids"}


@stored("prototype_source", "name columns model labels prototypes accuracy")
class PrototypeSource(SimilaritySource):
    """Votes for the class of the nearest prototype. ``source_from_class_names`` fits those."""

    def __init__(self, name: str, column: str, model: SentenceModel, labels: list[Any], prototypes: np.ndarray) -> None:
        self.name, self.columns, self.model, self.accuracy = name, (column,), model, None
        self.labels, self.prototypes = labels, prototypes

    def definition(self) -> Any:
        return "nearest prototype", self.model.digest, self.labels, self.prototypes.tobytes(), self.columns

    def _codes(self, classes: Classes) -> list[int]:
        return [class_code(label, classes, f"A class of {self.name!r}") for label in self.labels]

    def _load_model(self) -> None:
        self.model.embed([])

    @cached_property
    def _centroids(self) -> np.ndarray:
        return self.prototypes


def source_from_class_names(
    classes: Classes,
    texts: Sequence[str],
    *,
    column: str = "text",
    descriptions: Mapping[Any, str | Sequence[str]] | None = None,
    catch_all: Any = None,
    model: PathLike = DEFAULT_MODEL,
    cache: PathLike | None = None,
) -> PrototypeSource:
    """A source that knows only the classes' names or descriptions, and some of the texts that it will label.

    A name is a poor match for a whole text, so each class's prototype moves from its name to the mean of the texts
    that are nearest to it. The ``catch_all`` class has no meaning of its own: it gets the texts that fit no other.
    """
    described = _described(classes, descriptions or {}, catch_all)
    sentence_model = SentenceModel.find(model)
    written = list(dict.fromkeys(text for text in texts if text.strip()))
    if len(written) > _MOST_ROWS:
        written = [written[at] for at in np.random.default_rng(0).choice(len(written), _MOST_ROWS, replace=False)]
    vectors = sentence_model.embed(written, cache).astype(float)
    prototypes = fit_prototypes(_centroids_of(list(described.values()), sentence_model), vectors, catch_all is not None)
    labels = [*described, *[catch_all] * (len(prototypes) - len(described))]
    return PrototypeSource("class names", column, sentence_model, labels, prototypes)


def _described(classes: Classes, descriptions: Mapping[Any, Any], catch_all: Any) -> dict[Any, list[str]]:
    """The texts that stand for each class but the catch-all."""
    given = {class_code(label, classes, "A description's class"): texts for label, texts in descriptions.items()}
    left_out = class_code(catch_all, classes, "The catch-all class")
    described = {}
    for code, label in enumerate(classes):
        if code != left_out:
            texts = given.get(code) or _in_words(label)
            described[label] = [texts] if isinstance(texts, str) else list(texts)
    return described


def _in_words(label: Any) -> str:
    """From a name such as "card_arrival", "Sci/Tech" or "BookFlight"."""
    if not isinstance(label, str) or not re.search(r"[^\W\d_]", label):
        raise WeaklabelError(f"The class {label!r} is not a word, so its name says nothing of its texts. Describe it.")
    return re.sub(r"[_/]|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", label).strip()


def fit_prototypes(anchors: np.ndarray, vectors: np.ndarray, has_catch_all: bool) -> np.ndarray:
    """A few rounds of spherical k-means that start from the anchors, and are pulled towards them.

    ``anchors`` is (classes, width) and ``vectors`` (rows, width), all of unit length. The result has a prototype for
    each anchor, and then those of the catch-all, if there is one.
    """
    if has_catch_all:
        nearest = _with_catch_all(vectors @ anchors.T, vectors)
        free = np.zeros((nearest.max() + 1 - len(anchors), anchors.shape[1]))
        starts = np.vstack([anchors, free])
    else:
        nearest, starts = (vectors @ anchors.T).argmax(axis=1), anchors
    prototypes = starts
    for _ in range(_ROUNDS):
        members = nearest == np.arange(len(starts))[:, None]
        is_large = members.sum(axis=1, keepdims=True) >= _FEWEST_ROWS
        prototypes = _unit(np.where(is_large, members @ vectors + _DESCRIPTION_WEIGHT * starts, prototypes))
        nearest = (vectors @ prototypes.T).argmax(axis=1)
    return prototypes


def _with_catch_all(similarity: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each row's first cluster: its nearest class if it is unusually near, or else one of the catch-all's clusters.

    Nearness is a z-score within the class, since cosines have no scale that holds across models and subjects.
    """
    from sklearn.cluster import KMeans

    rows, named = similarity.shape
    nearest, is_far = similarity.argmax(axis=1), np.zeros(rows, bool)
    if rows >= _FEWEST_ROWS:
        z = (similarity - similarity.mean(axis=0)) / np.maximum(similarity.std(axis=0), 1e-12)
        # Each class starts with about half of an even share of the rows.
        is_far = z[np.arange(rows), nearest] < NormalDist().inv_cdf(1 - 0.5 / (named + 1))
    if is_far.sum() < _FEWEST_ROWS:
        raise WeaklabelError(f"{rows} different texts are too few to show what the catch-all class holds.")
    # It is more varied than a named class, so it gets several prototypes.
    distinct = len(np.unique(vectors[is_far], axis=0))
    clusters = min(math.ceil(math.sqrt(named)), math.ceil(distinct / _FEWEST_ROWS))
    nearest[is_far] = named + KMeans(clusters, n_init=1, random_state=0).fit_predict(vectors[is_far])
    return nearest


def _centroids_of(groups: list[list[str]], model: SentenceModel) -> np.ndarray:
    return _unit(np.array([model.embed(texts).sum(axis=0, dtype=float) for texts in groups]))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
