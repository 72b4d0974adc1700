"""Causal InfoGAN's terms against slow versions."""

from itertools import product

import pytest
import torch
from torch.distributions import Bernoulli, Categorical, Normal

from sortal.nn.training import Trainer, sampler
from sortal.plan.latent_systems import N_ACTIONS, BinarySystem, ContinuousSystem, OneHotSystem


def started(kind, size):
    system = Trainer(device="cpu").start(kind(size))
    for parameter in system.parameters():
        parameter.data += 0.03 * torch.randn(parameter.shape, generator=sampler(1))
    return system


def slow_q(system, outputs, code):
    if isinstance(system, OneHotSystem):
        return Categorical(logits=outputs).log_prob(code.argmax())
    return Bernoulli(logits=outputs).log_prob(code).sum()


def test_bits_are_independent_given_the_state_and_an_action():
    bits = started(BinarySystem, 3)
    for (row, code), (column, other) in product(enumerate(bits.codes), repeat=2):
        logits = (2 * code - 1) * (2 + bits.flips(2 * code - 1).view(N_ACTIONS, 3))
        probability = Bernoulli(logits=logits).log_prob(other).sum(dim=1).exp().mean()
        assert bits.log_table()[row, column].exp().item() == pytest.approx(
            probability.item(), abs=1e-6
        )


@pytest.mark.parametrize("kind", [OneHotSystem, BinarySystem])
def test_discrete_terms_match_sums_over_all_states(kind):
    states, (before, after) = started(kind, 3), torch.randn(2, 3, generator=sampler(0))
    table, codes = states.log_table().exp(), states.codes
    expected = sum(
        (slow_q(states, before, a) + slow_q(states, after, b)).exp() * table[i, j].log()
        for (i, a), (j, b) in product(enumerate(codes), repeat=2)
    )
    assert torch.allclose(states.log_transition(before, after), expected)
    for code in codes:
        assert torch.allclose(states.log_q(before, code), slow_q(states, before, code), atol=1e-6)
    assert torch.equal(
        states.likeliest(before), max(codes, key=lambda c: slow_q(states, before, c))
    )

    step = states.sample(sampler(0), 40_000)
    earlier, later = (states._indices(one) for one in step.states)
    counts = torch.bincount(earlier * len(codes) + later, minlength=len(codes) ** 2).view_as(table)
    assert torch.allclose(counts / 40_000, table / len(codes), atol=0.007)
    assert torch.allclose(step.entropy, Categorical(table).entropy().mean())
    changes = step.states.diff(dim=0).square().sum(dim=2).mean()
    assert step.continuity.item() == pytest.approx(changes.item(), rel=0.05)
    step.states[1, :, 0].sum().backward()
    assert all(parameter.grad.any() for parameter in states.parameters())


def test_continuous_terms_match_torch_and_a_plan_is_a_line():
    states = started(ContinuousSystem, 4)
    step = states.sample(sampler(0), 5000)
    before, after = step.states
    transition = Normal(before, states.log_scale(before).exp())
    assert torch.allclose(step.entropy, transition.entropy().sum(dim=1).mean())
    assert torch.allclose(step.continuity, transition.variance.square().sum(dim=1).mean())
    assert torch.allclose(
        states.log_transition(before, after), transition.log_prob(after).sum(1), atol=1e-5
    )
    assert states.imbalance(before) < 0.01 < states.imbalance(before / 2)
    path = states.path(before[0], before[1])
    assert torch.allclose(path[[0, -1]], before[:2])
    assert torch.allclose(path.diff(dim=0), path[1] - path[0], atol=1e-6)


def test_a_plan_takes_the_likeliest_steps_that_real_pairs_bear_out():
    states = OneHotSystem(4)
    probabilities = [[0.5, 0.29, 0.01, 0.2], [0, 0.5, 0.5, 0], [0, 0, 1, 0], [0, 0, 0.5, 0.5]]
    states.logits.data = (torch.tensor(probabilities) + 1e-9).log() / 20
    codes, states.counts = states.codes, 100 * torch.tensor(probabilities)
    assert states.path(codes[0], codes[2]).argmax(dim=1).tolist() == [0, 1, 2]
    sure = 9 * codes[torch.tensor([[0, 3, 1, 2], [3, 2, 2, 2]])]
    doubtful = codes[torch.tensor([[0, 2], [1, 0]])]
    states.count_transitions(torch.cat([sure, doubtful], dim=1).repeat(1, 50, 1))
    assert states.path(codes[0], codes[2]).argmax(dim=1).tolist() == [0, 3, 2]
    assert states.path(codes[2], codes[0]) is None
