"""Random draws from a given generator, on its device."""

import numpy as np
import torch
from torch import Tensor

from sortal.distributed.torchrun import own_share

POOL = 2**21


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


class NoisePool:
    """Gaussian noise, drawn once and read from random places: fresh draws would halve the speed."""

    def __init__(self, generator: torch.Generator, rng: np.random.Generator) -> None:
        self.pool, self.rng = normal(generator, POOL).bfloat16(), rng

    def add(self, values: Tensor, spread: float) -> Tensor:
        """Return `values` plus noise of this standard deviation."""
        share = own_share()
        n_rows, rows = (share.n_rows, share.rows) if share else (len(values), slice(None))
        size = n_rows * values[0].numel()
        pool = self.pool if 2 * size <= POOL else self.pool.repeat(2 + size // POOL)
        start = int(self.rng.integers(POOL // 2))
        noise = pool[start : start + size].view(n_rows, *values.shape[1:])
        return values.add(noise[rows], alpha=spread)
