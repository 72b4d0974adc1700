"""Each loss against a slow, obvious version, in value and gradient."""

from itertools import permutations

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from sortal.nn.losses.adversarial import feature_matching, hinge, historical_distance, logistic
from sortal.nn.losses.contrastive import distance_nce, info_nce, nt_xent
from sortal.nn.losses.densities import (
    gaussian_divergence,
    gaussian_log_density,
    standard_divergence,
)
from sortal.nn.losses.hashing import (
    bit_consistency,
    bit_information,
    bit_redundancy,
    neighbour_cross_entropy,
    soft_average_precision,
)
from sortal.nn.losses.information import (
    conditional_entropy,
    consistency,
    cosine_disagreement,
    marginal_divergence,
)
from sortal.nn.losses.scoring import paired_crps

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


def coin(logit):
    return torch.stack([logit.sigmoid(), (-logit).sigmoid()])


def slow_bit_consistency(a, b):
    pairs = zip(a.detach().ravel(), b.ravel(), strict=True)
    return sum(divergence(coin(x), coin(y)) for x, y in pairs) / len(a)


def slow_bit_information(a, _):
    means = [sum(map(coin, bit)) / len(a) for bit in a.T]
    return sum(divergence(coin(x), means[d]) for row in a for d, x in enumerate(row)) / len(a)


def slow_bit_redundancy(a, _):
    def information(d, e):
        joint = sum(coin(row[d]).outer(coin(row[e])) for row in a) / len(a)
        return divergence(joint.ravel(), joint.sum(dim=1).outer(joint.sum(dim=0)).ravel())

    return sum(information(d, e) for d, e in permutations(range(a.shape[1]), 2))


def others(matrix):
    return [torch.cat([row[:i], row[i + 1 :]]) for i, row in enumerate(matrix)]


def slow_neighbour_mismatch(a, b):
    rows = zip(others(a @ a.T / 9), others(b @ b.T / 9), strict=True)
    return sum(-softmax(true) @ softmax(row).log() for row, true in rows) / len(a)


def slow_average_precision(a, b):
    def of_query(distances, relevance):
        shares = [(1 - (5 * distances - step).abs()).relu() for step in range(6)]
        total = 0
        for step, share in enumerate(shares):
            so_far = sum(shares[: step + 1])
            total += (share @ relevance) * (so_far @ relevance) / (so_far.sum() + 0.01)
        return total / (relevance.sum() + 0.5)

    return sum(map(of_query, others(unit_square(a)), others(unit_square(b)))) / len(a)


def unit_square(a):
    return (a @ a.T / 30).sigmoid()


def cosine(p, q):
    return p @ q / p.norm() / q.norm()


def slow_nt_xent(a, b):
    rows, total = [*a, *b], 0
    for i, row in enumerate(rows):
        odds = [(cosine(row, other) / 0.5).exp() for other in rows]
        total -= (odds[(i + len(a)) % len(rows)] / (sum(odds) - odds[i])).log()
    return total / len(rows)


def slow_hinge(a, b):
    return (
        sum(max(0, 1 - x) + max(0, 1 + y) for x, y in zip(a.ravel(), b.ravel(), strict=True))
        / a.numel()
    )


def slow_logistic(a, b):
    return -(0.9 * coin(a)[0].log() + 0.1 * coin(a)[1].log() + coin(b)[1].log()).mean()


def slow_distance_nce(a, b):
    keys = [*b, *(2 * a)]
    logits = [torch.stack([-(x.dist(key) ** 2 + 0.01).sqrt() for key in keys]) for x in a]
    return -sum(softmax(row)[own].log() for own, row in enumerate(logits)) / len(a)


PAIRS = {
    "distance_nce": (lambda a, b: distance_nce(a, torch.cat([b, 2 * a])), slow_distance_nce),
    "hinge": (hinge, slow_hinge),
    "logistic": (lambda a, b: logistic(a, b, 0.1), slow_logistic),
    "feature matching": (feature_matching, lambda a, b: sum((a - b) / len(a)).norm() ** 2),
    "history": (historical_distance, lambda a, b: torch.dist(a, b) ** 2),
    "nt_xent": (lambda a, b: nt_xent(a, b, 0.5), slow_nt_xent),
    "disagreement": (
        cosine_disagreement,
        lambda a, b: 1 - sum(map(cosine, map(softmax, a), map(softmax, b))) / len(a),
    ),
    "density": (
        lambda a, b: gaussian_log_density(a.flip(0), a, b.tanh()).mean(),
        lambda a, b: Normal(a, b.tanh().exp()).log_prob(a.flip(0)).mean(),
    ),
    "divergence": (
        lambda a, b: standard_divergence(a, b.tanh()).mean(),
        lambda a, b: kl_divergence(Normal(a, b.tanh().exp()), Normal(0, 1)).mean(),
    ),
    "divergence of two": (
        lambda a, b: gaussian_divergence(a, b.tanh(), b, a.tanh()).mean(),
        lambda a, b: kl_divergence(Normal(a, b.tanh().exp()), Normal(b, a.tanh().exp())).mean(),
    ),
    "crps": (  # of two draws, it is the distance from the outcome to the span between them
        lambda a, b: paired_crps(a, b, a.flip(0) / 2).mean(),
        lambda a, b: (
            (a.flip(0) / 2 - (a.flip(0) / 2).clamp(a.minimum(b), a.maximum(b))).abs().mean()
        ),
    ),
    "bit consistency": (bit_consistency, slow_bit_consistency),
    "bit information": (lambda a, _: bit_information(a), slow_bit_information),
    "bit redundancy": (lambda a, _: bit_redundancy(a), slow_bit_redundancy),
    "neighbours": (
        lambda a, b: neighbour_cross_entropy(a @ a.T / 9, b @ b.T / 9),
        slow_neighbour_mismatch,
    ),
    "average precision": (
        lambda a, b: soft_average_precision(unit_square(a), unit_square(b), 5),
        slow_average_precision,
    ),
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
