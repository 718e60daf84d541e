"""Train a network on soft labels, stopping early."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from weaklabel.classifiers.neural.batches import Inputs
from weaklabel.errors import WeaklabelError

_MAX_GRADIENT_NORM = 5.0


@dataclass(frozen=True)
class Schedule:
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
    network: nn.Module, inputs: Inputs, rows: np.ndarray, classes: int, batch_size: int, device: torch.device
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
    inputs: Inputs,
    targets: np.ndarray,
    split: tuple[np.ndarray, np.ndarray],
    schedule: Schedule,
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
    while len(losses) < schedule.max_epochs and (not losses or len(losses) - 1 - np.argmin(losses) < schedule.patience):
        network.train()
        for batch in inputs.batches(learning, schedule.batch_size, rng):
            optimiser.zero_grad()
            noise_aware_loss(scores(network, inputs.take(batch), classes, device), target[batch].to(device)).backward()
            nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM)
            optimiser.step()
        logits = predict(network, inputs, judging, classes, schedule.batch_size, device)
        loss = float(noise_aware_loss(logits, target[judging]))
        if not np.isfinite(loss):
            raise WeaklabelError(f"Training diverged in epoch {len(losses) + 1}. Scale X, or lower learning_rate.")
        if loss < min(losses, default=np.inf):
            best = {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}
        losses.append(loss)
    return best, losses


def restore(network: nn.Module, weights: dict[str, Any]) -> nn.Module:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return network
