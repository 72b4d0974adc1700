"""Random draws from a given generator, on its device."""

import torch
from torch import Tensor


def normal(generator: torch.Generator, *shape: int) -> Tensor:
    """Draws from N(0, 1)."""
    return torch.randn(shape, generator=generator, device=generator.device)


def uniform(generator: torch.Generator, *shape: int) -> Tensor:
    """Draws from U(−1, 1)."""
    return 2 * torch.rand(shape, generator=generator, device=generator.device) - 1


def gumbel(generator: torch.Generator, *shape: int) -> Tensor:
    """Noise g such that argmax(logits + g) is a draw from softmax(logits)."""
    draws = torch.rand(shape, generator=generator, device=generator.device)
    return -draws.clamp(min=torch.finfo().tiny).log().neg().log()
