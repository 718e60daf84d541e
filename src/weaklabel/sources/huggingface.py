"""Hugging Face text classifiers as sources, with their own labels or zero-shot."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from weaklabel.errors import WeaklabelError, listing, require
from weaklabel.hub import HubModel
from weaklabel.io.atomic import PathLike
from weaklabel.io.fields import stored
from weaklabel.sources.base import Source, check_count, check_name, class_code
from weaklabel.sources.models import check_confidence, confident_votes, mapped_codes
from weaklabel.sources.rows import Rows
from weaklabel.votes.classes import ABSTAIN, Classes


class _HubSource(HubModel, Source):
    columns: tuple[str]

    def __init__(
        self,
        name: str,
        model: PathLike,
        column: str,
        min_confidence: float,
        revision: str | None,
        batch_size: int,
        device: str | None,
    ) -> None:
        self.name, self.model, self.revision, self.device = check_name(name), str(model), revision, device
        self.columns, self.min_confidence = (column,), check_confidence(min_confidence)
        self.batch_size = check_count(batch_size, "batch_size")

    @abstractmethod
    def _check_labels(self, classes: Classes) -> None: ...

    @abstractmethod
    def _codes(self, texts: list[str], classes: Classes) -> np.ndarray: ...

    def check(self, classes: Classes) -> None:
        try:
            self._check_labels(classes)
        except WeaklabelError as error:
            raise WeaklabelError(f"Source {self.name!r}: {error}") from error

    def vote(self, rows: Rows, classes: Classes) -> np.ndarray:
        texts = rows.texts(self.columns[0])
        written = [position for position, text in enumerate(texts) if text.strip()]
        codes = np.full(len(rows), ABSTAIN)
        if written:
            codes[written] = self._codes([texts[position] for position in written], classes)
        return codes

    def definition(self) -> Any:
        ignored = ("name", "batch_size", "device")
        settings = {name: value for name, value in self.__getstate__().items() if name not in ignored}
        self._tokenizer  # noqa: B018  A cache may hold votes that were made without one.
        return type(self).__name__, self._fingerprint(), settings

    def _outcome(self, rows: Rows, classes: Classes, keep_going: bool) -> Any:
        self._loaded  # noqa: B018  A model that will not load is no row's fault, and must not be tried for each.
        return super()._outcome(rows, classes, keep_going)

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
        network, report = self._part("AutoModelForSequenceClassification", output_loading_info=True)
        if report["missing_keys"]:  # transformers fills them with random numbers, and only logs it
            raise WeaklabelError(
                f"Source {self.name!r}: {self.model!r} is not a trained text classifier; it has no weights for "
                f"{listing(sorted(report['missing_keys']), most=2)}. For features from it, use TextEncoder."
            )
        return self._tokenizer, network


@stored("huggingface_source", "name model revision device columns min_confidence batch_size mapping")
class HuggingFaceSource(_HubSource):
    """A trained text classifier, by its name on the Hugging Face hub or its folder. ``revision`` pins a commit.

    ``mapping`` turns its labels into our classes, or into None. It abstains on blank text and where its probability
    is below ``min_confidence``. A text past the model's length limit loses its end.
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
    ) -> None:
        super().__init__(name, model, column, min_confidence, revision, batch_size, device)
        self.mapping = dict(mapping or {})

    def _check_labels(self, classes: Classes) -> None:
        if self._config.problem_type == "regression":
            raise WeaklabelError(f"{self.model!r} gives scores and not classes. Wrap it in a ScoreSource.")
        mapped_codes(self._model_labels, classes, self.mapping)

    def _codes(self, texts: list[str], classes: Classes) -> np.ndarray:
        logits, labels = self._logits(texts), self._model_labels
        if len(labels) > 1 and self._config.problem_type != "multi_label_classification":
            return confident_votes(softmax(logits, axis=1), labels, classes, self.mapping, self.min_confidence)
        # Each label is a yes or no of its own. The likeliest that we have a class for votes, if it is a yes.
        codes = mapped_codes(labels, classes, self.mapping)
        proba = expit(logits) * (codes != ABSTAIN)
        return np.where(proba.max(axis=1) >= max(0.5, self.min_confidence), codes[proba.argmax(axis=1)], ABSTAIN)


@stored("zero_shot_source", "name model revision device columns min_confidence batch_size statements")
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
    ) -> None:
        super().__init__(name, model, column, min_confidence, revision, batch_size, device)
        if not isinstance(statements, Mapping | None):
            raise WeaklabelError(f"Source {name!r}: statements maps a class to a sentence; got {statements!r}.")
        self.statements = [
            (label, sentence)
            for label, sentences in (statements or {}).items()
            for sentence in ([sentences] if isinstance(sentences, str) else sentences)
        ]

    def _check_labels(self, classes: Classes) -> None:
        self._position("entail")
        for label, _ in self.statements:
            class_code(label, classes, "statements")
        if not self.statements and not all(isinstance(label, str) for label in classes):
            raise WeaklabelError(f"The classes {list(classes)} are not words. Describe each in statements=.")

    def _codes(self, texts: list[str], classes: Classes) -> np.ndarray:
        statements = self.statements or [(label, f"This example is {label}.") for label in classes]
        logits = np.stack([self._logits(texts, sentence) for _, sentence in statements], axis=1)
        support, mapping = logits[:, :, self._position("entail")], [label for label, _ in statements]
        if len(statements) == 1:
            against = logits[:, :, self._position("contra", "not")]
            support, mapping = np.hstack([support, against]), [*mapping, None]
        proba = softmax(support, axis=1)
        return confident_votes(proba, range(len(mapping)), classes, dict(enumerate(mapping)), self.min_confidence)

    def _position(self, *prefixes: str) -> int:
        """Entailment models order their labels in different ways."""
        for position, label in enumerate(self._model_labels):
            if label.casefold().startswith(prefixes):
                return position
        raise WeaklabelError(
            f"{self.model!r} is not an entailment model: its labels are {listing(self._model_labels)}."
        )
