"""Networks, and how their weights are drawn."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from sortal.nn.edges import CELL, ORIENTATIONS, edge_cells


class Dense(nn.Linear):
    """A linear layer whose first weights will have variance `gain / fan_in`."""

    def __init__(self, n_inputs: int, n_outputs: int, gain: float) -> None:
        super().__init__(n_inputs, n_outputs)
        self.gain = gain

    def reset_parameters(self) -> None:
        """Leave the weights to `initialise`: torch would draw them from its global generator."""


class Convolution(nn.Conv2d):
    """A padded convolution with no bias, for use before batch norm."""

    gain = 1 / 3

    def __init__(self, n_inputs: int, n_outputs: int, size: int, stride: int) -> None:
        super().__init__(n_inputs, n_outputs, size, stride, padding=size // 2, bias=False)

    def reset_parameters(self) -> None:
        """Leave the weights to `initialise`."""


class Perceptron(nn.Sequential):
    """Dense layers of the given `sizes`, input first, with ReLU between them."""

    def __init__(
        self,
        sizes: Sequence[int],
        *,
        batch_norm: bool = False,
        gain: float = 1.0,
        last_gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.settings = {"sizes": [int(size) for size in sizes], "batch_norm": batch_norm}
        for n_inputs, n_outputs in pairwise(sizes[:-1]):
            self.append(Dense(n_inputs, n_outputs, gain))
            if batch_norm:
                self.append(nn.BatchNorm1d(n_outputs))
            self.append(nn.ReLU(inplace=True))
        self.append(Dense(sizes[-2], sizes[-1], last_gain))


class Head(nn.Module):
    """Points of about unit length → a short embedding → a logit for each leaf."""

    def __init__(self, n_inputs: int, n_leaves: int) -> None:
        super().__init__()
        self.settings = {"n_inputs": n_inputs, "n_leaves": n_leaves}
        self.body = Perceptron([n_inputs, 256, 256, 32])
        self.leaves = Dense(32, n_leaves, gain=1.0)

    def embed(self, points: Tensor) -> Tensor:
        return self.body(points * math.sqrt(points.shape[1]))

    def forward(self, points: Tensor) -> Tensor:
        return self.leaves(self.embed(points))


class ImageEncoder(nn.Module):
    """Images `(batch, n_channels, 28, 28)` → embeddings.

    The first layer is fixed: each cell's edges and mean colour. On a CPU, learning it would cost
    more than all the rest.
    """

    SIDE = 28

    def __init__(self, n_channels: int, embedding: int = 64) -> None:
        super().__init__()
        self.settings = {"n_channels": n_channels, "embedding": embedding}
        self.maps = nn.Sequential(
            Convolution(ORIENTATIONS + n_channels, 96, size=3, stride=2),
            nn.BatchNorm2d(96),
            nn.ReLU(inplace=True),
        )
        self.rest = Perceptron([96 * 4 * 4, 512, embedding], batch_norm=True, gain=1 / 3)

    def forward(self, images: Tensor) -> Tensor:
        cells = torch.cat([30 * edge_cells(images) - 1, avg_pool2d(images, CELL)], dim=1)
        maps = self.maps(cells.contiguous(memory_format=torch.channels_last))
        return self.rest(maps.permute(0, 2, 3, 1).flatten(1))  # in the order that memory has them


def initialise(network: nn.Module, generator: torch.Generator) -> None:
    """Draw a network's first weights."""
    for layer in network.modules():
        if isinstance(layer, Dense | Convolution):
            spread = math.sqrt(layer.gain / layer.weight[0].numel())
            nn.init.normal_(layer.weight, std=spread, generator=generator)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


@contextmanager
def frozen_statistics(network: nn.Module) -> Iterator[None]:
    """Let batch norm use each batch's statistics without adding them to its running ones."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm1d)]
    for layer in layers:
        layer.track_running_stats = False
    try:
        yield
    finally:
        for layer in layers:
            layer.track_running_stats = True
