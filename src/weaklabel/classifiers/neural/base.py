"""What the neural end models do the same way."""

import warnings
from abc import abstractmethod
from numbers import Integral, Real
from types import ModuleType
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from weaklabel.classifiers.end_models import NoiseAwareModel, check_soft_labels
from weaklabel.classifiers.neural.batches import Inputs
from weaklabel.errors import WeaklabelError, WeaklabelWarning, require
from weaklabel.hub import pick_device

_HELD_OUT = 0.1
_ROWS_TO_HOLD_OUT = 50  # with fewer, the held-out loss is noise, and the training loss decides
_STEPS_PER_EPOCH = 16  # small data gets smaller batches, or patience would run out before learning starts


def torch_module(name: str) -> ModuleType:
    """A sibling module that imports torch."""
    require("torch", "neural")
    return require(f"{__package__}.{name}", "neural")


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
    def _inputs(self, X: Any, *, learn: bool) -> Inputs:
        """The rows as the network takes them. With ``learn``, first fit what that needs, such as a vocabulary."""

    @abstractmethod
    def _network(self) -> Any:
        """A new, untrained torch module."""

    def fit(self, X: Any, soft_labels: Any, sample_weight: Any = None) -> Self:
        training, device = torch_module("training"), pick_device(self.device)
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
        schedule = training.Schedule(self.max_epochs, self.patience, batch_size, self.learning_rate)
        targets = labels * (weights / weights[rows].mean())[:, None]
        with training.private_randomness(int(rng.integers(2**63)), device):
            network = self._network().to(device)
            self.weights_, self.losses_ = training.train(network, inputs, targets, split, schedule, rng, device)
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
        training, device = torch_module("training"), pick_device(self.device)
        inputs = self._inputs(X, learn=False)
        with training.private_randomness(0, device):  # building a network draws its first weights
            network = training.restore(self._network(), self.weights_).to(device)
            logits = training.predict(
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
