"""The neural end models: an LSTM for texts, a convolutional network for images, and any torch module."""

import warnings
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from numbers import Integral, Real
from types import ModuleType
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from weaklabel.classifiers.end_models import NoiseAwareModel, check_soft_labels
from weaklabel.errors import WeaklabelError, WeaklabelWarning, require
from weaklabel.features.inputs import as_image, as_texts, image_rows
from weaklabel.hub import pick_device
from weaklabel.storage.fields import stored
from weaklabel.text.spans import Spans, tokens

PADDING, UNKNOWN = 0, 1  # the first two word numbers
_BATCHES_SORTED_TOGETHER = 20
_HELD_OUT = 0.1
_ROWS_TO_HOLD_OUT = 50  # with fewer, the held-out loss is noise, and the training loss decides
_STEPS_PER_EPOCH = 16  # small data gets smaller batches, or patience would run out before learning starts
_MAX_VOCABULARY = 50_000
_MIN_COUNT = 2


@dataclass(frozen=True)
class Batches:
    """Rows for a network. ``take(positions)`` gives a batch; ``lengths`` groups sequences of like length."""

    count: int
    take: Callable[[np.ndarray], np.ndarray]
    lengths: np.ndarray | None = None

    def batches(self, rows: np.ndarray, size: int, rng: np.random.Generator | None = None) -> list[np.ndarray]:
        """``rows`` in batches, shuffled if there is a generator."""
        rows = rows if rng is None else rng.permutation(rows)
        if self.lengths is not None:
            pools = np.arange(len(rows)) // (size * _BATCHES_SORTED_TOGETHER)
            rows = rows[np.lexsort((self.lengths[rows], pools))]
        # Even sizes: a last batch of one row would break batch normalisation.
        batches = np.array_split(rows, max(1, len(rows) // size))
        return batches if rng is None else [batches[number] for number in rng.permutation(len(batches))]


def _networks() -> ModuleType:
    """The module that imports torch."""
    require("torch", "neural")
    return require(f"{__package__}.networks", "neural")


class NeuralModel(NoiseAwareModel):
    """Trains with AdamW on the noise-aware loss, and keeps the epoch with the least loss on a held-out tenth.

    Fitted, it has ``weights_`` (arrays by layer name), ``losses_`` (one per epoch) and ``n_classes_``. It holds no
    torch object: the network is rebuilt from the weights when it is needed.
    """

    takes_raw_input = True
    costly = True

    max_epochs: int
    patience: int
    batch_size: int
    learning_rate: float
    device: str | None
    random_state: int

    @abstractmethod
    def _inputs(self, X: Any, *, learn: bool) -> Batches:
        """The rows as the network takes them. With ``learn``, first fit what that needs, such as a vocabulary."""

    @abstractmethod
    def _network(self) -> Any:
        """A new, untrained torch module."""

    def fit(self, X: Any, soft_labels: Any, sample_weight: Any = None) -> Self:
        networks, device = _networks(), pick_device(self.device)
        self._check_options()
        self.__dict__.pop("weights_", None)  # if this fit fails, old weights must not meet a new vocabulary
        inputs = self._inputs(X, learn=True)
        labels, weights = check_soft_labels(soft_labels, sample_weight, inputs.count)
        self.n_classes_ = labels.shape[1]
        rng = np.random.default_rng(self.random_state)
        rows = rng.permutation(np.flatnonzero(weights))
        held = int(len(rows) * _HELD_OUT)
        split = (rows[held:], rows[:held]) if len(rows) >= _ROWS_TO_HOLD_OUT else (rows, rows)
        batch_size = min(self.batch_size, max(4, len(rows) // _STEPS_PER_EPOCH))
        schedule = networks.Schedule(self.max_epochs, self.patience, batch_size, self.learning_rate)
        targets = labels * (weights / weights[rows].mean())[:, None]
        with networks.private_randomness(int(rng.integers(2**63)), device):
            network = self._network().to(device)
            self.weights_, self.losses_ = networks.train(network, inputs, targets, split, schedule, rng, device)
        if (
            len(self.losses_) > 1
            and self.losses_[-1] < 0.99 * min(self.losses_[:-1])
            and len(rows) >= _ROWS_TO_HOLD_OUT
        ):
            message = f"The loss was still falling after {self.max_epochs} epochs. Raise max_epochs."
            warnings.warn(message, WeaklabelWarning, stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "weights_")
        networks, device = _networks(), pick_device(self.device)
        inputs = self._inputs(X, learn=False)
        with networks.private_randomness(0, device):  # building a network draws its first weights
            network = networks.restore(self._network(), self.weights_).to(device)
            logits = networks.predict(
                network, inputs, np.arange(inputs.count), self.n_classes_, self.batch_size, device
            )
        return logits.softmax(1).numpy()

    def _check_options(self) -> None:
        for name, value in self.get_params(deep=False).items():
            counts = name in ("max_epochs", "patience", "batch_size", "hidden_size", "image_size", "max_words")
            if counts and not (isinstance(value, Integral) and int(value) >= 1):
                raise WeaklabelError(f"{name} must be a whole number, 1 or more; got {value!r}.")
        if not (isinstance(self.learning_rate, Real) and 0 < self.learning_rate < np.inf):
            raise WeaklabelError(f"learning_rate must be a positive number; got {self.learning_rate!r}.")


@stored(
    "lstm_model",
    "spans window max_words hidden_size max_epochs patience batch_size learning_rate device random_state",
    "vocabulary_ n_classes_ weights_ losses_",
)
class LSTMModel(NeuralModel):
    """A bidirectional LSTM that learns its word vectors from the training texts. It reads their first ``max_words``.

    With ``spans``, ``X`` is a table, and the model reads each row's marked spans with ``window`` words around each.
    """

    def __init__(
        self,
        *,
        spans: Spans | None = None,
        window: int = 10,
        max_words: int = 256,
        hidden_size: int = 64,
        max_epochs: int = 30,
        patience: int = 3,
        batch_size: int = 64,
        learning_rate: float = 0.003,
        device: str | None = None,
        random_state: int = 0,
    ) -> None:
        self.spans = spans
        self.window = window
        self.max_words = max_words
        self.hidden_size = hidden_size
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.device = device
        self.random_state = random_state

    def _inputs(self, X: Any, *, learn: bool) -> Batches:
        texts = as_texts(X) if self.spans is None else self.spans.marked(X, window=self.window)
        rows = [tokens(text)[: self.max_words] for text in texts]
        if learn:
            counts = Counter(word for row in rows for word in row)
            self.vocabulary_ = [word for word, count in counts.most_common(_MAX_VOCABULARY) if count >= _MIN_COUNT]
        number = {word: position for position, word in enumerate(self.vocabulary_, UNKNOWN + 1)}
        numbered = [np.array([number.get(word, UNKNOWN) for word in row] or [UNKNOWN], np.int32) for row in rows]
        lengths = np.array([len(row) for row in numbered])

        def take(picked: np.ndarray) -> np.ndarray:
            filled = np.arange(lengths[picked].max()) < lengths[picked, None]
            batch = np.full(filled.shape, PADDING, np.int64)
            batch[filled] = np.concatenate([numbered[row] for row in picked])
            return batch

        return Batches(len(rows), take, lengths)

    def _network(self) -> Any:
        words = len(self.vocabulary_) + UNKNOWN + 1
        return _networks().TextNetwork(words, self.hidden_size, self.n_classes_)


@stored(
    "cnn_model",
    "image_size hidden_size max_epochs patience batch_size learning_rate device random_state n_classes_ weights_",
    "losses_",
)
class CNNModel(NeuralModel):
    """Learns from scratch on paths, Pillow images or arrays, each resized to a square of ``image_size`` pixels.

    With a few thousand images or fewer, ``ImageEncoder`` features usually do better.
    """

    def __init__(
        self,
        *,
        image_size: int = 64,
        hidden_size: int = 64,
        max_epochs: int = 50,
        patience: int = 5,
        batch_size: int = 32,
        learning_rate: float = 0.002,
        device: str | None = None,
        random_state: int = 0,
    ) -> None:
        self.image_size = image_size
        self.hidden_size = hidden_size
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.device = device
        self.random_state = random_state

    def _inputs(self, X: Any, *, learn: bool) -> Batches:
        images, square = image_rows(X), (self.image_size, self.image_size)
        pixels = np.empty((len(images), *square, 3), np.uint8)
        for row, image in enumerate(images):
            pixels[row] = as_image(image, row).resize(square)
        return Batches(len(pixels), pixels.__getitem__)

    def _network(self) -> Any:
        return _networks().ImageNetwork(self.hidden_size, self.n_classes_)


@stored(
    "torch_model",
    "module raw_input max_epochs patience batch_size learning_rate device random_state n_classes_ weights_",
    "losses_",
)
class TorchModel(NeuralModel):
    """Trains your own module, which maps a batch of rows to one logit per class.

    ``module`` is a torch module, which is copied and trained on from its weights, or a function of no arguments that
    builds one, in which case ``random_state`` decides the first weights. Floats arrive as float32, integers (token
    numbers, say) as int64, and sparse rows dense. In the Socratic loop it gets the features, unless ``raw_input``.
    A module is code, so a saved ``TorchModel`` loads only with ``trust_code=True``.
    """

    def __init__(
        self,
        module: Any,
        *,
        raw_input: bool = False,
        max_epochs: int = 50,
        patience: int = 3,
        batch_size: int = 64,
        learning_rate: float = 0.001,
        device: str | None = None,
        random_state: int = 0,
    ) -> None:
        self.module = module
        self.raw_input = raw_input
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.device = device
        self.random_state = random_state

    @property
    def takes_raw_input(self) -> bool:  # type: ignore[override]
        return self.raw_input

    def _inputs(self, X: Any, *, learn: bool) -> Batches:
        if sparse.issparse(X):
            matrix = sparse.csr_array(X, dtype=np.float32)
            return Batches(matrix.shape[0], lambda rows: _finite(matrix[rows].toarray()))
        array = np.asarray(X)
        if array.dtype.kind not in "biuf" or not array.ndim:
            raise WeaklabelError("TorchModel takes an array of numbers. For texts, use features or LSTMModel.")
        kind = np.int64 if array.dtype.kind in "iu" else np.float32
        return Batches(len(array), lambda rows: _finite(array[rows].astype(kind)))

    def _network(self) -> Any:
        module_type = require("torch", "neural").nn.Module
        if isinstance(self.module, module_type):
            return deepcopy(self.module)
        network = self.module() if callable(self.module) else self.module
        if not isinstance(network, module_type):
            raise WeaklabelError(f"module must be a torch module, or a function that returns one; got {network!r}.")
        return network


def _finite(batch: np.ndarray) -> np.ndarray:
    if not np.isfinite(batch).all():
        raise WeaklabelError("X holds NaN or infinite values. Fill them in.")
    return batch
