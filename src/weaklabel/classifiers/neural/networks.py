"""The built-in networks. Their layers' names are the keys of the saved weights, and so part of the file format."""

from itertools import pairwise

import torch
from torch import nn

from weaklabel.classifiers.neural.batches import PADDING, UNKNOWN

_DROPOUT = 0.3
_WORD_DROPOUT = 0.1  # also teaches the vector for unknown words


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
