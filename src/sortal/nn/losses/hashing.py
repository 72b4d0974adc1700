"""Losses for binary codes.

IMSAT's terms are each summed over the bits, from `logits` of shape `(batch, bits)`. The ranking
losses take arguments of shape `(batch, batch)`, with a row for each item as the query. An item
never counts as its own answer, so diagonals play no part.
"""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad, softplus

from sortal.nn.losses.information import consistency

TINY = 1e-12
NEVER = -1e4  # a logit


def bit_consistency(logits: Tensor, augmented: Tensor) -> Tensor:
    """Σ_d mean_i KL(p_id ‖ p'_id), with no gradient through p."""
    return logits.shape[1] * consistency(_two_classes(logits), _two_classes(augmented))


def bit_information(logits: Tensor) -> Tensor:
    """Σ_d I(X; Y_d) = Σ_d h(p̄_d) − Σ_d mean_i h(p_id), high when bits are even and certain."""
    logits = logits.float()
    p = logits.sigmoid()
    marginal = _entropy(p.mean(dim=0)) + _entropy((1 - p).mean(dim=0))
    return marginal - (softplus(logits) - p * logits).sum() / len(logits)


def bit_redundancy(logits: Tensor) -> Tensor:
    """Σ_{d≠d'} I(Y_d; Y_d') over ordered pairs, with the joint of two bits mean_i p_id·p_id'."""
    n, n_bits = logits.shape
    with torch.autocast(logits.device.type, enabled=False):
        p = torch.cat([logits, -logits], dim=1).float().sigmoid()  # of a one, then of a zero
        joint = p.T @ p / n
    others = (1 - torch.eye(n_bits, device=logits.device)).repeat(2, 2)
    return 2 * (n_bits - 1) * _entropy(p.mean(dim=0)) - _entropy(joint * others)


def neighbour_cross_entropy(logits: Tensor, true_logits: Tensor) -> Tensor:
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


def _two_classes(logits: Tensor) -> Tensor:
    return pad(logits.reshape(-1, 1), (0, 1))


def _entropy(p: Tensor) -> Tensor:
    return -(p * (p + TINY).log()).sum()
