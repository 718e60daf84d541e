"""The neural end models: an LSTM for texts, a convolutional network for images, and any torch module."""

import warnings
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from itertools import compress
from numbers import Integral, Real
from types import ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from weaklabel.classifiers.end_models import NoiseAwareModel, check_soft_labels
from weaklabel.errors import WeaklabelError, WeaklabelWarning, require
from weaklabel.features.inputs import as_image, as_texts, image_rows
from weaklabel.features.privacy import may_keep, texts_needed
from weaklabel.hub import pick_device
from weaklabel.storage.fields import stored
from weaklabel.text.spans import Spans, tokens

PADDING, UNKNOWN = 0, 1  # the first two word numbers
_BATCHES_SORTED_TOGETHER = 20
_HELD_OUT = 0.1
_ROWS_TO_HOLD_OUT = 50  # with fewer, the held-out loss is noise, and the training loss decides
_STEPS_PER_EPOCH = 16  # small data gets smaller batches, or patience would run out before learning starts
_MAX_VOCABULARY = 50_000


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

    def fit(self, X: Any, soft_labels: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the network, and keep the weights of its best epoch.

        Parameters
        ----------
        X : texts, images or matrix
            The rows, in the form that this model reads.
        soft_labels : array-like of shape (n_rows, n_classes)
            Each row's class probabilities.
        sample_weight : array-like of shape (n_rows,), optional
            Each row's weight.

        Returns
        -------
        self

        Examples
        --------
        >>> import numpy as np
        >>> import weaklabel as wl
        >>> texts, labels = ["win cash now", "see you soon"] * 8, np.tile([[0.1, 0.9], [0.9, 0.1]], (8, 1))
        >>> model = wl.LSTMModel(hidden_size=8, max_epochs=2).fit(texts, labels)
        >>> len(model.losses_)
        2
        """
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
        schedule = networks.TrainingSchedule(self.max_epochs, self.patience, batch_size, self.learning_rate)
        targets = labels * (weights / weights[rows].mean())[:, None]
        with networks.private_randomness(int(rng.integers(2**63)), device):
            network = self._network().to(device)
            self.weights_, self.losses_ = networks.train(network, inputs, targets, split, schedule, rng, device)
        is_falling = len(self.losses_) > 1 and self.losses_[-1] < 0.99 * min(self.losses_[:-1])
        if is_falling and len(rows) >= _ROWS_TO_HOLD_OUT:
            message = f"The loss was still falling after {self.max_epochs} epochs. Raise max_epochs."
            warnings.warn(message, WeaklabelWarning, stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each row's class probabilities.

        Parameters
        ----------
        X : texts, images or matrix
            Rows like those of the fit.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)

        Examples
        --------
        >>> import numpy as np
        >>> import weaklabel as wl
        >>> texts, labels = ["win cash now", "see you soon"] * 8, np.tile([[0.1, 0.9], [0.9, 0.1]], (8, 1))
        >>> model = wl.LSTMModel(hidden_size=8, max_epochs=2).fit(texts, labels)
        >>> model.predict_proba(["win cash"]).shape
        (1, 2)
        """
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
    """An end model for texts: a bidirectional LSTM that learns its word vectors from the training texts.

    Parameters
    ----------
    spans : Spans, optional
        With these, ``X`` is a table, and the model reads each row's marked spans.
    window : int, default=10
        The number of words that it reads around each of the ``spans``.
    max_words : int, default=256
        It reads only this many words of a text.
    hidden_size : int, default=64
        The size of the word vectors, and of the state in each direction.
    max_epochs : int, default=30
        The most passes over the rows. The fit warns if the loss was still falling.
    patience : int, default=3
        Training stops after this many epochs without a lower loss on a held-out tenth of the rows.
    batch_size : int, default=64
        The most rows in a batch.
    learning_rate : float, default=0.003
        AdamW's learning rate.
    device : str, optional
        A torch device. By default, a GPU if there is one.
    random_state : int, default=0
        Seeds the first weights and the order of the rows. On a CPU, one seed gives one model.

    Attributes
    ----------
    losses_ : list of float
        The held-out loss after each epoch.

    Examples
    --------
    >>> import numpy as np
    >>> import weaklabel as wl
    >>> texts, labels = ["win cash now", "see you soon"] * 8, np.tile([[0.1, 0.9], [0.9, 0.1]], (8, 1))
    >>> wl.LSTMModel(hidden_size=8, learning_rate=0.03).fit(texts, labels).predict(["win cash"]).tolist()
    [1]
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
            self.vocabulary_ = _vocabulary(rows)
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
    """An end model for images: four convolutions, trained from scratch on paths, Pillow images or arrays.

    With a few thousand images or fewer, ``ImageEncoder`` features usually do better.

    Parameters
    ----------
    image_size : int, default=64
        Each image is resized to a square with sides of this many pixels.
    hidden_size : int, default=64
        The number of channels of the last convolutions.
    max_epochs : int, default=50
        The most passes over the rows. The fit warns if the loss was still falling.
    patience : int, default=5
        Training stops after this many epochs without a lower loss on a held-out tenth of the rows.
    batch_size : int, default=32
        The most rows in a batch.
    learning_rate : float, default=0.002
        AdamW's learning rate.
    device : str, optional
        A torch device. By default, a GPU if there is one.
    random_state : int, default=0
        Seeds the first weights and the order of the rows. On a CPU, one seed gives one model.

    Attributes
    ----------
    losses_ : list of float
        The held-out loss after each epoch.

    Examples
    --------
    >>> import numpy as np
    >>> import weaklabel as wl
    >>> is_bright = np.arange(16) % 2
    >>> images = np.ones((16, 8, 8)) * is_bright[:, None, None]
    >>> model = wl.CNNModel(image_size=8, hidden_size=8, max_epochs=10, learning_rate=0.03)
    >>> model.fit(images, np.eye(2)[is_bright]).predict(images[:2]).tolist()
    [0, 1]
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
    """An end model that trains your own torch module, which maps a batch of rows to one logit for each class.

    Floats arrive as float32, integers such as token numbers as int64, and sparse rows dense. A module is code, so a
    saved ``TorchModel`` loads only with ``trust_code=True``.

    Parameters
    ----------
    module : torch.nn.Module or callable
        A module, which is copied and trained on from its weights, or a function of no arguments that builds one.
    raw_input : bool, default=False
        Whether ``SocraticClassifier`` gives it the rows themselves, and not their features.
    max_epochs : int, default=50
        The most passes over the rows. The fit warns if the loss was still falling.
    patience : int, default=3
        Training stops after this many epochs without a lower loss on a held-out tenth of the rows.
    batch_size : int, default=64
        The most rows in a batch.
    learning_rate : float, default=0.001
        AdamW's learning rate.
    device : str, optional
        A torch device. By default, a GPU if there is one.
    random_state : int, default=0
        Seeds the first weights and the order of the rows. On a CPU, one seed gives one model.

    Attributes
    ----------
    losses_ : list of float
        The held-out loss after each epoch.

    Examples
    --------
    >>> import numpy as np
    >>> import weaklabel as wl
    >>> from torch import nn
    >>> X, labels = np.tile([[-1.0], [1.0]], (8, 1)), np.tile(np.eye(2), (8, 1))
    >>> wl.TorchModel(lambda: nn.Linear(1, 2), learning_rate=0.1).fit(X, labels).predict([[2.0]]).tolist()
    [1]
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


def _vocabulary(rows: list[tuple[str, ...]]) -> list[str]:
    """The commonest words. They go into the model file, so each must occur in several different texts."""
    distinct = dict.fromkeys(rows)
    in_different = Counter(word for row in distinct for word in dict.fromkeys(row))
    in_rows = Counter(word for row in rows for word in dict.fromkeys(row))
    words = [word for word, _ in in_rows.most_common()]
    needed = texts_needed(words, len(distinct))
    kept = may_keep([in_different[word] for word in words], needed, [in_rows[word] for word in words], len(rows))
    return list(compress(words, kept))[:_MAX_VOCABULARY]


def _finite(batch: np.ndarray) -> np.ndarray:
    if not np.isfinite(batch).all():
        raise WeaklabelError("X holds NaN or infinite values. Fill them in.")
    return batch
