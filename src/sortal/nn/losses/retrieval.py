"""Losses on how the items of a batch rank each other.

Each argument has shape `(batch, batch)`, with a row for each item as the query. An item never
counts as its own answer, so diagonals play no part.
"""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

NEVER = -1e4  # a logit


def neighbour_mismatch(logits: Tensor, true_logits: Tensor) -> Tensor:
    """The cross-entropy of the neighbour that `logits` pick, against the one `true_logits` pick."""
    itself = NEVER * torch.eye(len(logits), device=logits.device)
    return cross_entropy(logits + itself, (true_logits + itself).softmax(dim=1))


def soft_average_precision(distances: Tensor, relevance: Tensor, n_bins: int) -> Tensor:
    """Mean average precision, for `distances` and `relevance` from 0 to 1.

    Each distance is shared between its two nearest of `n_bins + 1` steps, which gives the
    histograms a gradient (Cakir et al. 2019). A query counts for less if little is relevant to it.
    """
    others = 1 - torch.eye(len(distances), device=distances.device)
    places = (n_bins * distances).clamp(0, n_bins - 1e-3)
    lower = places.detach().long()

    def histogram(weights: Tensor) -> Tensor:
        empty = weights.new_zeros(len(weights), n_bins + 1)
        upper = empty.scatter_add(1, lower, weights * (places - lower))
        return empty.scatter_add(1, lower, weights) - upper + upper.roll(1, dims=1)

    hits, answers = histogram(relevance * others), histogram(others)
    precision = hits.cumsum(dim=1) / (answers.cumsum(dim=1) + 0.01)
    return ((hits * precision).sum(dim=1) / (hits.sum(dim=1) + 0.5)).mean()
