"""Models as sources: fitted classifiers, Hugging Face classifiers, and similarity of meaning."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from weaklabel.errors import WeaklabelError, listing, require, suggestion
from weaklabel.hub import HubModel
from weaklabel.hub.sentences import DEFAULT_MODEL, SentenceModel
from weaklabel.sources.base import Source, check_count, check_name, class_code, coder
from weaklabel.sources.rows import Rows
from weaklabel.sources.schema import SimilarTable, parse
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.fields import stored
from weaklabel.storage.migrations.cache_keys import lasting_attributes, lasting_name
from weaklabel.votes.classes import ABSTAIN, Classes, match_key
from weaklabel.votes.shares import weakened


def mapped_codes(labels: Sequence[Any], classes: Classes, mapping: Mapping[Any, Any] | None) -> np.ndarray:
    """Our position for each of a model's labels; -1 where ``mapping`` says None."""
    targets = {match_key(label): target for label, target in (mapping or {}).items()}
    known = set(map(match_key, labels))
    for label in mapping or ():
        if match_key(label) not in known:
            raise WeaklabelError(f"The mapping names {label!r}, which the model lacks. {suggestion(label, labels)}")
    for label in labels:
        if match_key(label) not in targets and coder(*classes).code(label) in (None, ABSTAIN):
            raise WeaklabelError(
                f"The model's class {label!r} is none of {list(classes)}. Put it in mapping=, with None to abstain."
            )
    return np.array([class_code(targets.get(match_key(label), label), classes, "The mapping") for label in labels])


def confident_votes(
    proba: np.ndarray,
    labels: Sequence[Any],
    classes: Classes,
    mapping: Mapping[Any, Any] | None,
    min_confidence: float,
    soft: bool = False,
) -> np.ndarray:
    """Class positions from a model's probabilities, where a tie abstains, or if ``soft`` each class's probability.

    Labels that map to one class pool theirs.
    """
    # -1 picks the last row, so abstaining competes as one more class.
    pooled = np.asarray(proba, float) @ np.eye(len(classes) + 1)[mapped_codes(labels, classes, mapping)]
    best, confidence = pooled.argmax(axis=1), pooled.max(axis=1)
    if soft:
        return np.where(confidence[:, None] >= min_confidence, weakened(pooled), np.nan)
    alone = (pooled == confidence[:, None]).sum(axis=1) == 1
    return np.where(alone & (best < len(classes)) & (confidence >= min_confidence), best, ABSTAIN)


def _check_confidence(min_confidence: Any) -> float:
    if not isinstance(min_confidence, Real) or not 0 <= float(min_confidence) <= 1:
        raise WeaklabelError(f"min_confidence must be between 0 and 1; got {min_confidence!r}.")
    return float(min_confidence)


def on_written(texts: list[str], codes_of: Callable[[list[str]], np.ndarray]) -> np.ndarray:
    """A model's votes, with an abstention on each blank text."""
    written = [position for position, text in enumerate(texts) if text.strip()]
    answers = codes_of([texts[position] for position in written]) if written else np.empty(0, int)
    codes = np.full((len(texts), *answers.shape[1:]), ABSTAIN if answers.ndim == 1 else np.nan)
    codes[written] = answers
    return codes


@contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        yield
    except WeaklabelError as error:
        raise WeaklabelError(f"Source {name!r}: {error}") from error.__cause__


@stored("classifier_source", "name model version takes_text columns mapping min_confidence batch_size soft")
class ClassifierSource(Source):
    """A fitted classifier with scikit-learn's interface.

    One ``column`` is handed to it as a list of texts, and a list of columns as a data frame. ``mapping`` turns its
    classes into ours, or into None. It abstains where its probability is below ``min_confidence``. With ``soft``
    it votes its probabilities, and not just the most probable class.
    """

    soft = False  # for files from before the option

    def __init__(
        self,
        name: str,
        model: Any,
        *,
        column: str | Sequence[str] = "text",
        mapping: Mapping[Any, Any] | None = None,
        min_confidence: float = 0.0,
        batch_size: int | None = None,
        version: str | int | None = None,
        soft: bool = False,
    ) -> None:
        self.name, self.model, self.version, self.soft = check_name(name), model, version, bool(soft)
        self.takes_text = isinstance(column, str)
        self.columns = (column,) if isinstance(column, str) else tuple(column)
        self.mapping, self.min_confidence = dict(mapping or {}), _check_confidence(min_confidence)
        self.batch_size = None if batch_size is None else check_count(batch_size, "batch_size")
        if not hasattr(model, "classes_") or not (hasattr(model, "predict") or hasattr(model, "predict_proba")):
            raise WeaklabelError(f"Source {name!r} needs a fitted classifier, with classes_ and predict. Fit it first.")
        if (min_confidence or soft) and not hasattr(model, "predict_proba"):
            raise WeaklabelError(
                f"Source {name!r}: {'soft' if soft else 'min_confidence'} needs predict_proba, which "
                f"{type(model).__name__} lacks. Wrap it in scikit-learn's CalibratedClassifierCV."
            )

    def check(self, classes: Classes) -> None:
        with naming(self.name):
            mapped_codes(self._labels, classes, self.mapping)

    def vote(self, rows: Rows, classes: Classes) -> np.ndarray:
        return self._on_inputs(rows, lambda inputs: self._predict(inputs, classes))

    def definition(self) -> Any:
        return self.model, self.columns, self.takes_text, self.mapping, self.min_confidence, *["soft"] * self.soft

    def _on_inputs(self, rows: Rows, predict: Callable[[Any], np.ndarray]) -> np.ndarray:
        if self.takes_text:
            return on_written(rows.texts((self.columns or ())[0]), predict)
        frame = rows.frame(self.columns)
        fitted_on_array = hasattr(self.model, "n_features_in_") and not hasattr(self.model, "feature_names_in_")
        return predict(frame.to_numpy() if fitted_on_array else frame)

    @property
    def _labels(self) -> list[Any]:
        return [label.item() if isinstance(label, np.generic) else label for label in self.model.classes_]

    def _predict(self, inputs: Any, classes: Classes) -> np.ndarray:
        if hasattr(self.model, "predict_proba"):
            proba = self.model.predict_proba(inputs)
        else:
            proba = np.asarray(self.model.predict(inputs))[:, None] == np.asarray(self.model.classes_)
        return confident_votes(proba, self._labels, classes, self.mapping, self.min_confidence, self.soft)


class _HubSource(HubModel, Source):
    columns: tuple[str]
    soft = False  # for files from before the option
    _network = "AutoModelForSequenceClassification", "text classifier"

    def __init__(
        self, name: str, model: PathLike, column: str, confidence: float, revision: str | None, batch: int, device: Any
    ) -> None:
        # The vote cache's keys depend on this order.
        self.name, self.model, self.revision, self.device = check_name(name), str(model), revision, device
        self.columns, self.min_confidence = (column,), _check_confidence(confidence)
        self.batch_size = check_count(batch, "batch_size")

    @abstractmethod
    def _codes(self, texts: list[str], classes: Classes) -> np.ndarray: ...

    def vote(self, rows: Rows, classes: Classes) -> np.ndarray:
        return on_written(rows.texts(self.columns[0]), lambda texts: self._codes(texts, classes))

    def definition(self) -> Any:
        ignored = {"name", "batch_size", "device", "accuracy"} | (set() if self.soft else {"soft"})
        attributes = lasting_attributes(type(self), self.__getstate__())
        settings = {name: value for name, value in attributes.items() if name not in ignored}
        self._tokenizer  # noqa: B018  A cache may hold votes that were made without one.
        return lasting_name(type(self)), self._fingerprint(), settings

    def _load_model(self) -> None:
        self._loaded  # noqa: B018

    def _logits(self, texts: list[str], pair: str | None = None) -> np.ndarray:
        batch = self._loaded.tokenize(texts, None if pair is None else [pair] * len(texts))
        with require("torch", "neural").inference_mode():
            return self._loaded.network(**batch).logits.cpu().double().numpy()

    @cached_property
    def _config(self) -> Any:
        return self._part("AutoConfig")

    @cached_property
    def _tokenizer(self) -> Any:
        return self._part("AutoTokenizer")

    @property
    def _model_labels(self) -> list[str]:
        return [self._config.id2label[position] for position in range(self._config.num_labels)]

    def _load(self) -> tuple[Any, Any]:
        network, report = self._part(self._network[0], output_loading_info=True)
        if report["missing_keys"]:  # transformers fills them with random numbers, and only logs it
            raise WeaklabelError(
                f"Source {self.name!r}: {self.model!r} is not a trained {self._network[1]}; it has no weights for "
                f"{listing(sorted(report['missing_keys']), most=2)}. For features from it, use TextEncoder."
            )
        return self._tokenizer, network


@stored("huggingface_source", "name model revision device columns min_confidence batch_size mapping soft")
class HuggingFaceSource(_HubSource):
    """A trained text classifier, by its name on the Hugging Face hub or its folder. ``revision`` pins a commit.

    ``mapping`` turns its labels into our classes, or into None. It abstains on blank text and where its probability
    is below ``min_confidence``. A text past the model's length limit loses its end. With ``soft`` it votes its
    probabilities.
    """

    def __init__(
        self,
        name: str,
        model: PathLike,
        *,
        column: str = "text",
        mapping: Mapping[Any, Any] | None = None,
        min_confidence: float = 0.0,
        revision: str | None = None,
        batch_size: int = 32,
        device: str | None = None,
        soft: bool = False,
    ) -> None:
        super().__init__(name, model, column, min_confidence, revision, batch_size, device)
        self.mapping, self.soft = dict(mapping or {}), bool(soft)

    def check(self, classes: Classes) -> None:
        with naming(self.name):
            if self._config.problem_type == "regression":
                raise WeaklabelError(f"{self.model!r} gives scores and not classes. Wrap it in a ScoreSource.")
            mapped_codes(self._model_labels, classes, self.mapping)

    def _codes(self, texts: list[str], classes: Classes) -> np.ndarray:
        logits, labels = self._logits(texts), self._model_labels
        if len(labels) > 1 and self._config.problem_type != "multi_label_classification":
            return confident_votes(
                softmax(logits, axis=1), labels, classes, self.mapping, self.min_confidence, self.soft
            )
        # Each label is a yes or no of its own. The likeliest that we have a class for votes, if it is a yes.
        codes = mapped_codes(labels, classes, self.mapping)
        proba = expit(logits) * (codes != ABSTAIN)
        yes = proba.max(axis=1, keepdims=True)
        votes = np.where(yes[:, 0] >= max(0.5, self.min_confidence), codes[proba.argmax(axis=1)], ABSTAIN)
        if not self.soft:
            return votes
        either = np.eye(len(classes) + 1)
        return weakened(yes * either[votes] + (1 - yes) * either[ABSTAIN])


@stored("zero_shot_source", "name model revision device columns min_confidence batch_size statements soft")
class ZeroShotSource(_HubSource):
    """An entailment model that votes for the class whose statement the text supports most.

    ``statements`` gives a class one sentence or several, such as ``{"spam": "This is an advertisement."}``. Under
    None go sentences on which to abstain. By default each class gets "This example is CLASS." A lone statement votes
    where entailment beats contradiction. The other options are ``HuggingFaceSource``'s.
    """

    def __init__(
        self,
        name: str,
        model: PathLike = "facebook/bart-large-mnli",
        *,
        column: str = "text",
        statements: Mapping[Any, str | Sequence[str]] | None = None,
        min_confidence: float = 0.0,
        revision: str | None = None,
        batch_size: int = 32,
        device: str | None = None,
        soft: bool = False,
    ) -> None:
        super().__init__(name, model, column, min_confidence, revision, batch_size, device)
        self.soft = bool(soft)
        if not isinstance(statements, Mapping | None):
            raise WeaklabelError(f"Source {name!r}: statements maps a class to a sentence; got {statements!r}.")
        self.statements = [
            (label, sentence)
            for label, sentences in (statements or {}).items()
            for sentence in ([sentences] if isinstance(sentences, str) else sentences)
        ]

    def check(self, classes: Classes) -> None:
        with naming(self.name):
            self._position("entail")
            for label, _ in self.statements:
                class_code(label, classes, "statements")
            if not self.statements and not all(isinstance(label, str) for label in classes):
                raise WeaklabelError(f"The classes {list(classes)} are not words. Describe each in statements=.")

    def _codes(self, texts: list[str], classes: Classes) -> np.ndarray:
        statements = self._statements(classes)
        logits = np.stack([self._logits(texts, sentence) for _, sentence in statements], axis=1)
        support, mapping = logits[:, :, self._position("entail")], [label for label, _ in statements]
        if len(statements) == 1:
            against = logits[:, :, self._position("contra", "not")]
            support, mapping = np.hstack([support, against]), [*mapping, None]
        proba = softmax(support, axis=1)
        return confident_votes(
            proba, range(len(mapping)), classes, dict(enumerate(mapping)), self.min_confidence, self.soft
        )

    def _statements(self, classes: Classes) -> list[tuple[Any, str]]:
        return self.statements or [(label, f"This example is {label}.") for label in classes]

    def _position(self, *prefixes: str) -> int:
        """Entailment models order their labels in different ways."""
        for position, label in enumerate(self._model_labels):
            if label.casefold().startswith(prefixes):
                return position
        raise WeaklabelError(
            f"{self.model!r} is not an entailment model: its labels are {listing(self._model_labels)}."
        )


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
        with naming(name):
            table = parse(SimilarTable, {"name": name, "to": to, "column": column, "model": model})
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

    def _load_model(self) -> None:
        self._centroids  # noqa: B018

    @cached_property
    def _centroids(self) -> np.ndarray:
        sums = np.array([self.model.embed(texts).sum(axis=0, dtype=float) for texts in self.to.values()])
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_centroids"}
