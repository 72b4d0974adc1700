"""Fixed descriptions of the edges in images `(batch, channels, h, w)`.

They ignore brightness and contrast, and change little when an edge moves by a pixel.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from sortal.nn.resampling import average

ORIENTATIONS = 8
CELL = 4  # pixels
FAINT = 0.03  # a slope too slight to be worth magnifying, where pixels span −1 to 1


def edge_cells(images: Tensor) -> Tensor:
    """How much each cell slopes each way: `(batch, 8, h / 4, w / 4)`, of unit length."""
    return _pool(_edges(images), CELL)


def describe(images: Tensor) -> Tensor:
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
