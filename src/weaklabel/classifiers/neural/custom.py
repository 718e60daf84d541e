"""Any torch module as an end model."""

from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse

from weaklabel.classifiers.neural.base import NeuralModel
from weaklabel.classifiers.neural.batches import Inputs
from weaklabel.errors import WeaklabelError, require
from weaklabel.io.fields import stored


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

    def _inputs(self, X: Any, *, learn: bool) -> Inputs:
        if sparse.issparse(X):
            matrix = sparse.csr_array(X, dtype=np.float32)
            return Inputs(matrix.shape[0], lambda rows: _finite(matrix[rows].toarray()))
        array = np.asarray(X)
        if array.dtype.kind not in "biuf" or not array.ndim:
            raise WeaklabelError("TorchModel takes an array of numbers. For texts, use features or LSTMModel.")
        kind = np.int64 if array.dtype.kind in "iu" else np.float32
        return Inputs(len(array), lambda rows: _finite(array[rows].astype(kind)))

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
