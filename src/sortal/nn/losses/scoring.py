"""Proper scores of forecasts that are known only by their draws."""

from torch import Tensor


def paired_crps(one: Tensor, other: Tensor, outcome: Tensor) -> Tensor:
    """E|X − y| − ½·E|X − X′|, without bias from two independent draws, element by element."""
    return ((one - outcome).abs() + (other - outcome).abs() - (one - other).abs()) / 2
