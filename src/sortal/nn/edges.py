"""Fixed descriptions of the edges in images `(batch, channels, h, w)`, and their resampling.

The descriptions ignore brightness and contrast, and change little when an edge moves by a pixel.
Resizing and pooling are each two matrix products, which are faster than torch's own kernels, and
which ONNX runtimes have in any precision.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, interpolate, normalize, pad

from sortal._utils.types import Floats

ORIENTATIONS = 8
CELL = 4  # pixels
FAINT = 0.03  # a slope too slight to be worth magnifying, where pixels span −1 to 1


def edge_cells(images: Tensor) -> Tensor:
    """How much each cell slopes each way: `(batch, 8, h / 4, w / 4)`, of unit length."""
    return _pool(_edges(images), CELL)


def describe_edges(images: Tensor) -> Tensor:
    """Rows that hold the edge cells and the edges of the edges, which mark corners and texture."""
    edges = _edges(images)
    lines = average(torch.add(*edges.chunk(2, dim=1)), 2)  # either side may be the bright one
    texture = _slopes(lines, ORIENTATIONS // 2, power=1).flatten(1, 2)
    return torch.cat([_pool(edges, CELL).flatten(1), _pool(texture, CELL // 2).flatten(1)], dim=1)


def _edges(images: Tensor) -> Tensor:
    """The square root lets a seam or a button count beside the outline."""
    slopes = _slopes(images, ORIENTATIONS, power=0.5)
    return slopes.mean(dim=1) if images.shape[1] > 1 else slopes[:, 0]


def _slopes(maps: Tensor, n_directions: int, power: float) -> Tensor:
    """Each pixel's steepness to a `power`, shared out: `(batch, channels, directions, h, w)`."""
    padded = pad(maps, (1, 1, 1, 1), mode="replicate")[:, :, None]
    across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    angles = np.arange(n_directions)[:, None, None] * (2 * np.pi / n_directions)
    cos, sin = (torch.from_numpy(wave(angles)).to(maps) for wave in (np.cos, np.sin))
    slopes = (across * cos).addcmul_(down, sin)
    steepness = across.square().addcmul_(down, down).sqrt_()
    return slopes.relu_().square_().mul_((steepness + FAINT) ** (power - 1) / (steepness + 1e-3))


def _pool(maps: Tensor, cell: int) -> Tensor:
    cells = average(maps, cell, 1).sqrt()
    return normalize(cells.flatten(1)).view_as(cells)


def resize(maps: Tensor, side: int) -> Tensor:
    """Bilinear, with antialiasing."""
    if maps.shape[2:] == (side, side):
        return maps
    return _resample(maps, *(_resizing(int(own), side) for own in maps.shape[2:]))


def average(maps: Tensor, cell: int, margin: int = 0) -> Tensor:
    """The mean over each cell and its margin."""
    return _resample(maps, *(_pooling(int(own), cell, margin) for own in maps.shape[2:]))


def _resample(maps: Tensor, down: Floats, across: Floats) -> Tensor:
    first, second = (torch.from_numpy(one).to(maps) for one in (across, down))
    return ((maps @ first).mT.contiguous() @ second).mT.contiguous()


@cache
def _resizing(given: int, side: int) -> Floats:
    eye = torch.eye(given)[None, None]
    return interpolate(eye, (given, side), mode="bilinear", antialias=True)[0, 0].numpy()


@cache
def _pooling(given: int, cell: int, margin: int) -> Floats:
    return avg_pool1d(torch.eye(given), cell + 2 * margin, cell, margin).numpy()
