"""The losses of a GAN's two players. A critic's scores are high for what it takes to be real."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import softplus


def hinge(real: Tensor, fake: Tensor) -> Tensor:
    """mean max(0, 1 − real) + mean max(0, 1 + fake).

    >>> hinge(torch.tensor([1.0, 3.0]), torch.tensor([-2.0, 0.0])).item()
    0.5
    """
    return (1 - real.float()).relu().mean() + (1 + fake.float()).relu().mean()


def logistic(real: Tensor, fake: Tensor, smoothing: float = 0.0) -> Tensor:
    """The cross-entropy of sigmoid(score), with targets 1 − `smoothing` for real and 0 for fake."""
    real = real.float()
    return (softplus(-real) + smoothing * real).mean() + softplus(fake.float()).mean()


def feature_matching(real: Tensor, fake: Tensor) -> Tensor:
    """‖mean_i f(x_i) − mean_i f(G(z_i))‖², from features of shape `(batch, d)`."""
    return (real.float().mean(dim=0) - fake.float().mean(dim=0)).square().sum()


def historical_distance(parameters: Sequence[Tensor], means: Sequence[Tensor]) -> Tensor:
    """‖θ − mean of past θ‖²."""
    pairs = zip(parameters, means, strict=True)
    return torch.stack([(now - mean).square().sum() for now, mean in pairs]).sum()
