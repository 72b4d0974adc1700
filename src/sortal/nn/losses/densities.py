"""Log-densities and divergences in nats, element by element."""

import math

from torch import Tensor


def gaussian_log_density(x: Tensor, mean: Tensor, log_scale: Tensor) -> Tensor:
    """log N(x; mean, exp(log_scale)²)."""
    return -0.5 * ((x - mean) * (-log_scale).exp()).square() - log_scale - math.log(2 * math.pi) / 2


def standard_divergence(mean: Tensor, log_scale: Tensor) -> Tensor:
    """KL( N(mean, exp(log_scale)²) ‖ N(0, 1) )."""
    return 0.5 * (mean.square() + (2 * log_scale).expm1()) - log_scale


def gaussian_divergence(
    mean: Tensor, log_scale: Tensor, other_mean: Tensor, other_log_scale: Tensor
) -> Tensor:
    """KL( N(mean, exp(log_scale)²) ‖ N(other_mean, exp(other_log_scale)²) )."""
    distance = (mean - other_mean) * (-other_log_scale).exp()
    return standard_divergence(distance, log_scale - other_log_scale)
