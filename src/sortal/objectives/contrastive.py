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
