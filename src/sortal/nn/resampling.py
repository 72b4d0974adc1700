"""Resizing and pooling of maps `(batch, channels, h, w)`, as two matrix products.

These are faster than torch's own kernels, and ONNX runtimes have them in any precision.
"""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, interpolate

from sortal._utils.types import Floats


def resize(maps: Tensor, side: int) -> Tensor:
    """Bilinear, with antialiasing."""
    if maps.shape[2:] == (side, side):
        return maps
    return _apply(maps, *(_resizing(int(own), side) for own in maps.shape[2:]))


def average(maps: Tensor, cell: int, margin: int = 0) -> Tensor:
    """The mean over each cell and its margin."""
    return _apply(maps, *(_pooling(int(own), cell, margin) for own in maps.shape[2:]))


def _apply(maps: Tensor, down: Floats, across: Floats) -> Tensor:
    first, second = (torch.from_numpy(one).to(maps) for one in (across, down))
    return ((maps @ first).mT.contiguous() @ second).mT.contiguous()


@cache
def _resizing(given: int, side: int) -> Floats:
    eye = torch.eye(given)[None, None]
    return interpolate(eye, (given, side), mode="bilinear", antialias=True)[0, 0].numpy()


@cache
def _pooling(given: int, cell: int, margin: int) -> Floats:
    return avg_pool1d(torch.eye(given), cell + 2 * margin, cell, margin).numpy()
