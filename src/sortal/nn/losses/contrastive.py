"""Losses that draw pairs of embeddings together and push all others apart."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize


def info_nce(a: Tensor, b: Tensor, temperature: float) -> Tensor:
    """The cross-entropy of picking b_i for a_i among all of b, and the reverse, averaged.

    `a` and `b` have shape `(batch, d)`, and the logits are cos(a_i, b_j) / temperature.
    """
    logits = (normalize(a.float()) @ normalize(b.float()).T).float() / temperature
    own = torch.arange(len(a), device=a.device)
    return (cross_entropy(logits, own) + cross_entropy(logits.T, own)) / 2


def nt_xent(a: Tensor, b: Tensor, temperature: float) -> Tensor:
    """As `info_nce`, but each row picks its partner among all other rows of both `a` and `b`."""
    rows = normalize(torch.cat([a, b]).float())
    own = torch.eye(len(rows), dtype=torch.bool, device=a.device)
    logits = ((rows @ rows.T).float() / temperature).masked_fill(own, -torch.inf)
    return cross_entropy(logits, torch.arange(len(rows), device=a.device).roll(len(a)))


def distance_nce(a: Tensor, b: Tensor) -> Tensor:
    """The cross-entropy of picking b_i for a_i among all of b, which may have more rows.

    The logits are −√(‖a_i − b_j‖² + 0.01).
    """
    a, b = a.float(), b.float()
    with torch.autocast(a.device.type, enabled=False):  # the difference would cancel
        squares = torch.addmm(b.square().sum(dim=1), a, b.T, alpha=-2)
    squares = squares + a.square().sum(dim=1, keepdim=True)
    return cross_entropy(-(squares.relu() + 0.01).sqrt(), torch.arange(len(a), device=a.device))
