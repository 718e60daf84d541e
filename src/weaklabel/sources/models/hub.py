"""Hugging Face models as sources: trained classifiers, and entailment models that need no training."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from weaklabel.errors import WeaklabelError, listing, require
from weaklabel.hub import HubModel
from weaklabel.sources.base import Source, check_accuracy, check_count, check_name, class_code
from weaklabel.sources.models.voting import check_confidence, confident_votes, mapped_codes, naming, on_written
from weaklabel.sources.rows import Rows
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.fields import stored
from weaklabel.storage.migrations.cache_keys import lasting_attributes, lasting_name
from weaklabel.votes.classes import ABSTAIN, Classes
from weaklabel.votes.shares import weakened


class _HubSource(HubModel, Source):
    """A source whose network is loaded on first use."""

    columns: tuple[str]
    soft: bool
    _network = "AutoModelForSequenceClassification", "text classifier"

    def __init__(
        self, name: str, model: PathLike, column: str, confidence: float, revision: str | None, batch: int, device: Any
    ) -> None:
        # The vote cache's keys depend on this order.
        self.name, self.model, self.revision, self.device = check_name(name), str(model), revision, device
        self.columns, self.min_confidence = (column,), check_confidence(confidence)
        self.batch_size = check_count(batch, "batch_size")

    @abstractmethod
    def _codes(self, texts: list[str], classes: Classes) -> np.ndarray:
        """A class's position for each text, or each class's probability if the votes are soft."""

    def vote(self, rows: Rows, classes: Classes) -> np.ndarray:
        return on_written(rows.texts(self.columns[0]), lambda texts: self._codes(texts, classes))

    def definition(self) -> Any:
        ignored = {"name", "batch_size", "device", "accuracy", "pinned", "_pinned"} | (set() if self.soft else {"soft"})
        attributes = lasting_attributes(type(self), self.__getstate__())
        settings = {name: value for name, value in attributes.items() if name not in ignored}
        self._pin()
        self._tokenizer  # noqa: B018  A cache may hold votes that were made without one.
        return lasting_name(type(self)), self._fingerprint(), settings

    def _load_model(self) -> None:
        self._pin()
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


@stored(
    "huggingface_source",
    "name model revision device columns min_confidence batch_size mapping soft accuracy",
    pinned="_pinned",
)
class HuggingFaceSource(_HubSource):
    """A source that votes with a trained Hugging Face classifier. This needs the ``neural`` extra.

    It abstains on a blank text, and a text past the model's length limit loses its end. In a tagging task the model is
    a token classifier, and reads all of a long text in windows.

    Parameters
    ----------
    name : str
        The source's name.
    model : str or path
        The model's name on the Hugging Face hub, or its folder.
    column : str, default="text"
        The column of texts.
    mapping : dict, optional
        From the model's labels to your classes, or to None to abstain. A label that is a class needs no entry.
    min_confidence : float, default=0
        It abstains where the probability of its vote is lower than this.
    revision : str, optional
        A commit or tag of the model on the hub.
    batch_size : int, default=32
        The texts to give the network at once.
    device : str, optional
        A torch device. The default is a GPU if there is one.
    soft : bool, default=False
        Whether to vote with its probabilities, and not just for the most probable class.
    accuracy : float, optional
        The share of its votes that you expect to be right.

    Examples
    --------
    >>> import weaklabel as wl
    >>> wl.HuggingFaceSource(
    ...     "sentiment",
    ...     "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    ...     mapping={"NEGATIVE": "complaint", "POSITIVE": None},
    ...     min_confidence=0.9,
    ... )
    <HuggingFaceSource 'sentiment'>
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
        accuracy: float | None = None,
    ) -> None:
        super().__init__(name, model, column, min_confidence, revision, batch_size, device)
        self.mapping, self.soft = dict(mapping or {}), bool(soft)
        self.accuracy = check_accuracy(accuracy, name)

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


@stored(
    "zero_shot_source",
    "name model revision device columns min_confidence batch_size statements soft accuracy",
    pinned="_pinned",
)
class ZeroShotSource(_HubSource):
    """A source that votes for the class whose statement a text supports most. This needs the ``neural`` extra.

    Parameters
    ----------
    name : str
        The source's name.
    model : str or path, default="facebook/bart-large-mnli"
        An entailment model's name on the Hugging Face hub, or its folder.
    column : str, default="text"
        The column of texts.
    statements : dict, optional
        A sentence, or a list of them, for each class. Under None go sentences on which to abstain. By default each
        class gets "This example is CLASS." A lone statement votes where entailment is likelier than contradiction.
    min_confidence : float, default=0
        It abstains where the probability of its vote is lower than this.
    revision : str, optional
        A commit or tag of the model on the hub.
    batch_size : int, default=32
        The texts to give the network at once.
    device : str, optional
        A torch device. The default is a GPU if there is one.
    soft : bool, default=False
        Whether to vote with its probabilities, and not just for the most probable class.
    accuracy : float, optional
        The share of its votes that you expect to be right.

    Examples
    --------
    >>> import weaklabel as wl
    >>> wl.ZeroShotSource("advert", statements={"spam": "This is an advertisement."})
    <ZeroShotSource 'advert'>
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
        accuracy: float | None = None,
    ) -> None:
        super().__init__(name, model, column, min_confidence, revision, batch_size, device)
        self.soft, self.accuracy = bool(soft), check_accuracy(accuracy, name)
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
