"""A fixed description of an image's edges, for use before any network has been trained."""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize, pad

ORIENTATIONS = 8
CELL = 4  # pixels


def edge_histograms(images: Tensor) -> Tensor:
    """Describe `(batch, channels, h, w)` by unit vectors: how much each cell slopes each way.

    They ignore brightness and contrast, and change little when an edge moves by a pixel.
    """
    padded = pad(images, (1, 1, 1, 1), mode="replicate")[:, :, None]
    across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    angles = torch.arange(ORIENTATIONS)[:, None, None] * (2 * math.pi / ORIENTATIONS)
    slopes = (across * angles.cos() + down * angles.sin()).relu_().square_()
    slopes /= torch.hypot(across, down) + 1e-3
    return normalize(avg_pool2d(slopes.sum(dim=1), CELL + 2, CELL, padding=1).sqrt().flatten(1))
