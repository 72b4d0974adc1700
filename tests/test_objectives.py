"""Each loss against a slow, obvious version, in value and gradient."""

import pytest
import torch

from sortal.objectives.contrastive import info_nce
from sortal.objectives.information import conditional_entropy, consistency, marginal_divergence

PRIOR = torch.tensor([0.1, 0.2, 0.3, 0.4])


def softmax(row):
    return row.exp() / row.exp().sum()


def divergence(p, q):
    return sum(a * (a / b).log() for a, b in zip(p, q, strict=True))


def slow_entropy(a, _):
    return sum(-p * p.log() for row in a for p in softmax(row)) / len(a)


def slow_marginal(a, _):
    return divergence(sum(softmax(row) for row in a) / len(a), PRIOR)


def slow_consistency(a, b):
    return sum(divergence(softmax(a[i].detach()), softmax(b[i])) for i in range(len(a))) / len(a)


def slow_info_nce(a, b):
    def surprise(query, keys, own):
        cosines = torch.stack([query @ key / query.norm() / key.norm() for key in keys])
        return -softmax(cosines / 0.3)[own].log()

    return sum(surprise(a[i], b, i) + surprise(b[i], a, i) for i in range(len(a))) / (2 * len(a))


PAIRS = {
    "entropy": (lambda a, _: conditional_entropy(a), slow_entropy),
    "marginal": (lambda a, _: marginal_divergence(a, PRIOR), slow_marginal),
    "consistency": (consistency, slow_consistency),
    "info_nce": (lambda a, b: info_nce(a, b, 0.3), slow_info_nce),
}


def value_and_gradient(loss, inputs):
    inputs = inputs.clone().requires_grad_()
    value = loss(*inputs)
    return value, torch.autograd.grad(value, inputs)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", PAIRS)
def test_matches_the_slow_version(name, seed):
    inputs = 2 * torch.randn(2, 7, 4, generator=torch.Generator().manual_seed(seed))
    torch.testing.assert_close(*(value_and_gradient(loss, inputs) for loss in PAIRS[name]))


@pytest.mark.parametrize("name", PAIRS)
def test_stays_finite_when_a_class_vanishes(name):
    inputs = torch.tensor([1e4, 0, -1e4, 0], dtype=torch.bfloat16).expand(2, 5, 4)
    value, (gradient,) = value_and_gradient(PAIRS[name][0], inputs)
    assert value.isfinite()
    assert gradient.isfinite().all()
