"""A small convolutional network over images."""

from typing import Any

import numpy as np

from weaklabel.classifiers.neural.base import NeuralModel, torch_module
from weaklabel.classifiers.neural.batches import Inputs
from weaklabel.features.inputs import as_image, image_rows
from weaklabel.io.fields import stored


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

    def _inputs(self, X: Any, *, learn: bool) -> Inputs:
        images, square = image_rows(X), (self.image_size, self.image_size)
        pixels = np.empty((len(images), *square, 3), np.uint8)
        for row, image in enumerate(images):
            pixels[row] = as_image(image, row).resize(square)
        return Inputs(len(pixels), pixels.__getitem__)

    def _network(self) -> Any:
        return torch_module("networks").ImageNetwork(self.hidden_size, self.n_classes_)
