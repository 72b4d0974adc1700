"""Causal InfoGAN's terms against slow versions, and what it learns in a few seconds."""

from copy import copy
from itertools import product

import numpy as np
import pytest
import torch
from torch.distributions import Bernoulli, Categorical, Normal

from sortal import CausalInfoGAN
from sortal.datasets import GridMaze, Tunnels
from sortal.nn.training import Trainer, sampler
from sortal.plan.abstractions import N_ACTIONS, Binary, Continuous, OneHot
from tests.conftest import stop_after

pytestmark = pytest.mark.filterwarnings("ignore::sortal.NoWayWarning")


def started(kind, size):
    abstraction = Trainer(device="cpu").start(kind(size))
    for parameter in abstraction.parameters():
        parameter.data += 0.03 * torch.randn(parameter.shape, generator=sampler(1))
    return abstraction


def slow_q(abstraction, outputs, code):
    if isinstance(abstraction, OneHot):
        return Categorical(logits=outputs).log_prob(code.argmax())
    return Bernoulli(logits=outputs).log_prob(code).sum()


def test_bits_are_independent_given_the_state_and_an_action():
    bits = started(Binary, 3)
    for (row, code), (column, other) in product(enumerate(bits.codes), repeat=2):
        logits = (2 * code - 1) * (2 + bits.flips(2 * code - 1).view(N_ACTIONS, 3))
        chance = Bernoulli(logits=logits).log_prob(other).sum(dim=1).exp().mean()
        assert bits.log_table()[row, column].exp().item() == pytest.approx(chance.item(), abs=1e-6)


@pytest.mark.parametrize("kind", [OneHot, Binary])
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

    step = states.draw(sampler(0), 40_000)
    earlier, later = (states._numbers(one) for one in step.states)
    counts = torch.bincount(earlier * len(codes) + later, minlength=len(codes) ** 2).view_as(table)
    assert torch.allclose(counts / 40_000, table / len(codes), atol=0.007)
    assert torch.allclose(step.entropy, Categorical(table).entropy().mean())
    changes = step.states.diff(dim=0).square().sum(dim=2).mean()
    assert step.continuity.item() == pytest.approx(changes.item(), rel=0.05)
    step.states[1, :, 0].sum().backward()
    assert all(parameter.grad.any() for parameter in states.parameters())


def test_continuous_terms_match_torch_and_a_plan_is_a_line():
    states = started(Continuous, 4)
    step = states.draw(sampler(0), 5000)
    before, after = step.states
    transition = Normal(before, states.log_scale(before).exp())
    assert torch.allclose(step.entropy, transition.entropy().sum(dim=1).mean())
    assert torch.allclose(step.continuity, transition.variance.square().sum(dim=1).mean())
    assert torch.allclose(
        states.log_transition(before, after), transition.log_prob(after).sum(1), atol=1e-5
    )
    assert states.imbalance(before) < 0.01 < states.imbalance(before / 2)
    way = states.route(before[0], before[1])
    assert torch.allclose(way[[0, -1]], before[:2])
    assert torch.allclose(way.diff(dim=0), way[1] - way[0], atol=1e-6)


def test_a_plan_takes_the_likeliest_steps_that_real_pairs_bear_out():
    states = OneHot(4)
    chances = [[0.5, 0.29, 0.01, 0.2], [0, 0.5, 0.5, 0], [0, 0, 1, 0], [0, 0, 0.5, 0.5]]
    states.logits.data = (torch.tensor(chances) + 1e-9).log() / 20
    codes, states.counts = states.codes, 100 * torch.tensor(chances)
    assert states.route(codes[0], codes[2]).argmax(dim=1).tolist() == [0, 1, 2]
    sure = 9 * codes[torch.tensor([[0, 3, 1, 2], [3, 2, 2, 2]])]
    doubtful = codes[torch.tensor([[0, 2], [1, 0]])]
    states.survey(torch.cat([sure, doubtful], dim=1).repeat(1, 50, 1))
    assert states.route(codes[0], codes[2]).argmax(dim=1).tolist() == [0, 3, 2]
    assert states.route(codes[2], codes[0]) is None


@pytest.fixture(scope="module")
def learned():
    """In the two outer tunnels."""
    walks = Tunnels().walks(600)
    return CausalInfoGAN(state_size=24, n_steps=600).fit(walks[abs(walks[:, 0, 1]) > 1 / 3])


def test_it_plans_along_a_tunnel_and_not_through_walls(learned):
    arena = Tunnels()
    for reachable in (True, False):
        pairs = arena.pairs(60, reachable=reachable)
        pairs = pairs[(abs(pairs[..., 1]) > 1 / 3).all(axis=1)]
        assert np.mean([arena.is_right(*pair, learned.plan(*pair)) for pair in pairs]) >= 0.8


def test_a_goal_far_from_all_the_data_has_no_way(learned):
    for start in ([0.5, 0.5], [0.5, -0.5], [-0.7, 0.4], [0, -0.4]):
        assert learned.plan(start, [0, 0]) is None


def test_made_pairs_are_near_each_other_and_fresh_unless_seeded(learned):
    pairs = learned.sample(500, random_state=0)
    assert np.mean(Tunnels().distance(pairs[:, 0], pairs[:, 1]) < 0.6) > 0.8
    assert np.array_equal(pairs, learned.sample(500, random_state=0))
    assert not np.array_equal(learned.sample(5), learned.sample(5))


def test_search_finds_the_states_that_q_does(learned):
    seen = learned.sample(200, random_state=1)[:, :1]
    by_q, by_search = (
        learned.transform(seen),
        copy(learned).set_params(encoding="search").transform(seen),
    )
    assert (by_q == by_search).all(axis=2).mean() > 0.75


@pytest.mark.parametrize("n_done", [21, 55], ids=["in the game", "in the pair critic"])
def test_a_stopped_fit_goes_on_to_the_same_model(n_done, monkeypatch):
    walks, model = GridMaze("....").walks(10, 10), CausalInfoGAN(state_size=4, n_steps=25)
    whole = model.fit(walks).sample(20, 0), model.critic_.limit
    calls = stop_after(n_done, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        model.fit(walks, checkpoint="kept")
    assert np.array_equal(model.fit(walks, checkpoint="kept").sample(20, 0), whole[0])
    assert model.critic_.limit == whole[1]
    assert len(calls) <= 2 * 25 + 9 + 4


def test_too_many_bits_are_refused():
    with pytest.raises(ValueError, match="up to 10 for binary"):
        CausalInfoGAN(states="binary", state_size=30).fit(Tunnels().walks(5))
