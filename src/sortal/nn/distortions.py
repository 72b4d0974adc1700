"""Augmentations: changes that keep what an item shows.

Images have shape `(batch, channels, height, width)`. Vectors `x` have shape `(batch, d)`, and the
`radius` of their moves `(batch, 1)`.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample, normalize, pad

from sortal.nn.noise import normal, uniform


def distort(
    images: Tensor,
    generator: torch.Generator,
    *,
    rotation: float = 10.0,
    zoom: float = 0.2,
    shear: float = 0.3,
    shift: float = 0.1,
) -> Tensor:
    """Warp each image by its own random affine map, extending its edges into any gap.

    The limits are in degrees for `rotation`, and are shares of the image's size otherwise.
    """
    n, _, height, width = images.shape

    def up_to(limit: float, *shape: int) -> Tensor:
        return limit * uniform(generator, n, *shape)

    identity = torch.eye(2, device=images.device)
    quarter_turn = images.new_tensor([[0, -1], [1, 0]])
    sides = images.new_tensor([width, height])
    with torch.autocast(images.device.type, enabled=False):  # bfloat16 cannot address a pixel
        angle = up_to(math.radians(rotation), 1, 1)
        turn = angle.cos() * identity + angle.sin() * quarter_turn
        stretch = identity * (1 + up_to(zoom, 2, 2)) + (1 - identity) * up_to(shear, 2, 2)
        linear = turn @ stretch * sides / sides[:, None]  # the grid runs from −1 to 1 on each side
        maps = torch.cat([linear, up_to(2 * shift, 2, 1)], dim=2)
        # One product with the identity's grid is ten times as fast as `affine_grid` on them all.
        plain = affine_grid(torch.eye(2, 3).to(maps)[None], [1, 1, height, width], False)
        grid = maps @ pad(plain.view(-1, 2), (0, 1), value=1).T
        grid = grid.view(n, 2, height, width).permute(0, 2, 3, 1)
        return grid_sample(images, grid, padding_mode="border", align_corners=False)


def thicken(images: Tensor, generator: torch.Generator, amount: float) -> Tensor:
    """Move the edges in each image toward its light or its dark side. Values span −1 to 1."""
    nearby = avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)
    at_edge = (1 - 0.75 * nearby.square()).relu()
    return (images + amount * uniform(generator, len(images), 1, 1, 1) * at_edge).clamp(-1, 1)


def relight(images: Tensor, generator: torch.Generator, amount: float = 0.15) -> Tensor:
    """Change each image's contrast about its own mean, and its brightness, by about `amount`."""
    noise = normal(generator, 2, len(images), 1, 1, 1)
    mean = images.mean(dim=(2, 3), keepdim=True)
    return (images - mean) * (amount * noise[0]).exp() + mean + amount * noise[1]


def perturb_randomly(x: Tensor, radius: Tensor, generator: torch.Generator) -> Tensor:
    """Move each row by its radius in a random direction."""
    return x + radius * normalize(normal(generator, *x.shape))


def perturb_adversarially(
    x: Tensor, radius: Tensor, probe: Tensor, change: Callable[[Tensor], Tensor]
) -> Tensor:
    """Move each row by its radius in the direction that raises `change` fastest (VAT).

    `change` is least at `x`, so its gradient at a nearby random point, `probe`, is one step of the
    power method towards the top eigenvector of its Hessian.
    """
    probe = probe.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(change(probe), probe)
    return x + radius * normalize(gradient, eps=1e-20)
