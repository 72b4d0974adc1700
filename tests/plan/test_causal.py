"""What Causal InfoGAN learns in a few seconds."""

from copy import copy

import numpy as np
import pytest

from sortal import CausalInfoGAN
from sortal.datasets import GridMaze, Tunnels
from tests.helpers import stop_after

pytestmark = pytest.mark.filterwarnings("ignore::sortal.NoWayWarning")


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


def test_generated_pairs_are_near_each_other_and_fresh_unless_seeded(learned):
    pairs = learned.sample(500, random_state=0)
    assert np.mean(Tunnels().distance(pairs[:, 0], pairs[:, 1]) < 0.6) > 0.8
    assert np.array_equal(pairs, learned.sample(500, random_state=0))
    assert not np.array_equal(learned.sample(5), learned.sample(5))
    with pytest.raises(TypeError, match="positional"):
        learned.sample(5, 0)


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
    whole = model.fit(walks).sample(20, random_state=0), model.critic_.threshold
    calls = stop_after(n_done, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        model.fit(walks, checkpoint="kept")
    assert np.array_equal(model.fit(walks, checkpoint="kept").sample(20, random_state=0), whole[0])
    assert model.critic_.threshold == whole[1]
    assert len(calls) <= 2 * 25 + 9 + 4


def test_too_many_bits_are_refused():
    with pytest.raises(ValueError, match="up to 10 for binary"):
        CausalInfoGAN(states="binary", state_size=30).fit(Tunnels().walks(5))
