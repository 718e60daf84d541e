"""The built-in networks, and training on soft labels.

The layers' names are the keys of the saved weights, and so part of the file format.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from weaklabel.classifiers.neural.models import PADDING, UNKNOWN, Batches
from weaklabel.errors import WeaklabelError

_DROPOUT = 0.3
_WORD_DROPOUT = 0.1  # also teaches the vector for unknown words
_MAX_GRADIENT_NORM = 5.0


class TextNetwork(nn.Module):
    """Word vectors, an LSTM in each direction, the maximum over positions, and a linear layer."""

    def __init__(self, words: int, size: int, classes: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, size)
        nn.init.normal_(self.embedding.weight, std=0.1)  # rare words keep their start, so it should say little
        # Two one-way LSTMs ignore padding without packed sequences, which are several times slower on a CPU.
        self.rightward = nn.LSTM(size, size, batch_first=True)
        self.leftward = nn.LSTM(size, size, batch_first=True)
        self.dropout = nn.Dropout(_DROPOUT)
        self.output = nn.Linear(2 * size, classes)

    def forward(self, words: torch.Tensor) -> torch.Tensor:
        padding = words == PADDING
        if self.training:
            words = words.masked_fill(torch.rand(words.shape, device=words.device) < _WORD_DROPOUT, UNKNOWN)
        positions = torch.arange(words.shape[1], device=words.device)
        backwards = ((~padding).sum(1, keepdim=True) - 1 - positions).clamp(min=0)
        rightward, _ = self.rightward(self.embedding(words))
        leftward, _ = self.leftward(self.embedding(words.gather(1, backwards)))
        states = torch.cat([rightward, leftward], dim=2).masked_fill(padding.unsqueeze(2), -1)
        return self.output(self.dropout(states.max(1).values))


class ImageNetwork(nn.Module):
    """Four convolutions with batch normalisation, the mean over positions, and a linear layer."""

    def __init__(self, size: int, classes: int) -> None:
        super().__init__()
        widths = (3, max(1, size // 4), max(1, size // 2), size, size)
        self.blocks = nn.Sequential(*(_block(inward, outward) for inward, outward in pairwise(widths)))
        self.dropout = nn.Dropout(_DROPOUT)
        self.output = nn.Linear(size, classes)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """``pixels`` are bytes, shape (rows, height, width, 3)."""
        maps = self.blocks(pixels.permute(0, 3, 1, 2) / 127.5 - 1)
        return self.output(self.dropout(maps.mean((2, 3))))


def _block(inward: int, outward: int) -> nn.Module:
    convolution = nn.Conv2d(inward, outward, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.MaxPool2d(2, ceil_mode=True), nn.BatchNorm2d(outward, momentum=0.3), nn.ReLU())


@dataclass(frozen=True)
class TrainingSchedule:
    max_epochs: int
    patience: int
    batch_size: int
    learning_rate: float


@contextmanager
def private_randomness(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a block and then restore it: layers draw from its generators and cannot be given another."""
    accelerator = device.type != "cpu"
    with torch.random.fork_rng([device] if accelerator else [], device_type=device.type if accelerator else "cuda"):
        torch.default_generator.manual_seed(seed)
        if accelerator:
            state = torch.Generator(device).manual_seed(seed).get_state()
            getattr(torch, device.type).set_rng_state(state, device)
        yield


def noise_aware_loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Eq. 2 for any number of classes: the log loss expected under the soft labels, as a mean over rows.

    ``targets`` are the soft labels, each row times its weight.
    """
    return -(targets * logits.log_softmax(1)).sum(1).mean()


def scores(network: nn.Module, batch: np.ndarray, classes: int, device: torch.device) -> torch.Tensor:
    """The network's logits, shape (rows, classes). For two classes, one logit per row will do."""
    output = network(torch.from_numpy(batch).to(device))
    logits = getattr(output, "logits", output)
    shape = tuple(getattr(logits, "shape", ()))
    if classes == 2 and shape in ((len(batch),), (len(batch), 1)):
        return nn.functional.pad(logits.reshape(-1, 1), (1, 0))
    if shape != (len(batch), classes):
        raise WeaklabelError(
            f"The module must return one logit per class: shape {(len(batch), classes)} for this batch, not {shape}."
        )
    return logits


def predict(
    network: nn.Module, inputs: Batches, rows: np.ndarray, classes: int, batch_size: int, device: torch.device
) -> torch.Tensor:
    """The logits of ``rows``, on the CPU."""
    network.eval()
    logits = torch.zeros(inputs.count, classes, dtype=torch.float64)
    with torch.no_grad():
        for batch in inputs.batches(rows, batch_size) if len(rows) else []:
            logits[batch] = scores(network, inputs.take(batch), classes, device).cpu().double()
    return logits[rows]


def train(
    network: nn.Module,
    inputs: Batches,
    targets: np.ndarray,
    split: tuple[np.ndarray, np.ndarray],
    schedule: TrainingSchedule,
    rng: np.random.Generator,
    device: torch.device,
) -> tuple[dict[str, np.ndarray], list[float]]:
    """The weights of the best epoch, and each epoch's loss. ``split``: rows to learn from, and to judge by."""
    (learning, judging), classes = split, targets.shape[1]
    target = torch.tensor(targets, dtype=torch.float32)
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    if not parameters:
        raise WeaklabelError("The module has no parameters to train.")
    optimiser = torch.optim.AdamW(parameters, lr=schedule.learning_rate, fused=True)
    best: dict[str, np.ndarray] = {}
    losses: list[float] = []
    for epoch in range(schedule.max_epochs):
        network.train()
        for batch in inputs.batches(learning, schedule.batch_size, rng):
            optimiser.zero_grad()
            noise_aware_loss(scores(network, inputs.take(batch), classes, device), target[batch].to(device)).backward()
            nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM)
            optimiser.step()
        logits = predict(network, inputs, judging, classes, schedule.batch_size, device)
        loss = float(noise_aware_loss(logits, target[judging]))
        if not np.isfinite(loss):
            raise WeaklabelError(f"Training diverged in epoch {epoch + 1}. Scale X, or lower learning_rate.")
        if loss < min(losses, default=np.inf):
            best = {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}
        losses.append(loss)
        if epoch - np.argmin(losses) >= schedule.patience:
            break
    return best, losses


def restore(network: nn.Module, weights: dict[str, np.ndarray]) -> nn.Module:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return network
