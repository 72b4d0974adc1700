"""Small moves of vectors. `x` has shape `(batch, d)` and `radius` has shape `(batch, 1)`."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from sortal.nn.noise import normal


def perturb_randomly(x: Tensor, radius: Tensor, generator: torch.Generator) -> Tensor:
    """Move each row by its radius in a random direction."""
    noise = normal(generator, *x.shape)
    return x + radius * normalize(noise)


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
