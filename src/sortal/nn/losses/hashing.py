"""IMSAT's terms for binary codes, each summed over the bits. `logits` has shape `(batch, bits)`."""

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from sortal.nn.losses.information import consistency

TINY = 1e-12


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


def _two_classes(logits: Tensor) -> Tensor:
    return pad(logits.reshape(-1, 1), (0, 1))


def _entropy(p: Tensor) -> Tensor:
    return -(p * (p + TINY).log()).sum()
