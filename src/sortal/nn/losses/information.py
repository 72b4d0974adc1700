"""Entropies and divergences of categorical predictions. `logits` has shape `(batch, classes)`."""

import math

import torch
from torch import Tensor


def conditional_entropy(logits: Tensor) -> Tensor:
    """H(Y|X) = mean_i H(p_i), low when each item's class is certain."""
    log_p = logits.float().log_softmax(dim=1)
    return -(log_p.exp() * log_p).sum(dim=1).mean()


def marginal_divergence(logits: Tensor, prior: Tensor) -> Tensor:
    """KL(p̄ ‖ prior) with p̄ = mean_i p_i, low when the class shares match the prior.

    >>> round(marginal_divergence(torch.eye(2) * 99, torch.tensor([0.5, 0.5])).item(), 6)
    0.0
    """
    log_mean = logits.float().log_softmax(dim=1).logsumexp(dim=0) - math.log(len(logits))
    return (log_mean.exp() * (log_mean - prior.log())).sum()


def consistency(logits: Tensor, augmented: Tensor) -> Tensor:
    """mean_i KL(p_i ‖ p'_i), with no gradient through p: IMSAT's self-augmentation term."""
    log_p = logits.detach().float().log_softmax(dim=1)
    log_augmented = augmented.float().log_softmax(dim=1)
    return torch.sum(log_p.exp() * (log_p - log_augmented), dim=1).mean()


def cosine_disagreement(logits: Tensor, augmented: Tensor) -> Tensor:
    """mean_i 1 − cos(p_i, p'_i), with gradients through both."""
    probabilities = logits.float().softmax(dim=1), augmented.float().softmax(dim=1)
    return 1 - torch.cosine_similarity(*probabilities).mean()
