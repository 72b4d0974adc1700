"""The parts of a TD-VAE, each against a slow or an exact version."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from torch.distributions import Normal, kl_divergence

from sortal import TDVAE
from sortal.forecast import objective
from sortal.forecast.codecs import VectorCodec
from sortal.forecast.levels import RATE, Levels
from sortal.forecast.networks import Dynamics
from sortal.forecast.windows import Shape, Windows
from sortal.nn.training import Trainer, sampler

NOISE = np.random.default_rng(0).normal(size=6000)
STEPS = np.arange(len(NOISE))


def windows_over(runs, season="auto", max_gap=None):
    recordings = TDVAE().read(runs, fitting=True)
    form = VectorCodec.fit(recordings, np.random.default_rng(0))
    return Windows.over(recordings, form, season, max_gap)


def small_network(n_layers=2):
    network = Trainer(0, "cpu").start(Dynamics(1, 1, 1, 0, 8, 4, 8, n_layers, 10))
    for head in (network.belief, network.transition, network.smoothing)[: 3 * (n_layers - 1)]:
        head.to_lower.weight.data *= 10  # so that the layers matter to each other
    return network


@pytest.mark.parametrize("seed", range(5))
def test_no_pair_crosses_the_end_of_a_run(seed):
    rng = np.random.default_rng(seed)
    lengths = [*rng.integers(1, 40, 12), 300]
    runs = [1000 * run - 9000 + np.arange(length) for run, length in enumerate(lengths)]
    windows = windows_over(runs, None, [None, 1, 7, 250, 1000][seed])
    batch = windows.draw(Shape(20_000, 500, 3000, 0), Trainer(seed, "cpu"))
    values = batch.inputs.ravel() * windows.form.spread[0]
    gaps, moved = batch.later - batch.earlier, values[batch.later] - values[batch.earlier]
    assert moved.isfinite().float().mean() > 0.8
    assert torch.equal(moved.round()[moved.isfinite()], gaps[moved.isfinite()].float())
    assert (gaps[:500] == 1).all()
    assert 0.8 * windows.max_gap <= gaps.max() <= windows.max_gap


def normal(layered, states):
    mean, log_scale = layered.given(states)
    return Normal(mean, log_scale.exp())


@pytest.mark.parametrize("n_layers", [1, 2])
def test_the_loss_is_the_published_one(n_layers):
    network, windows = small_network(n_layers), windows_over(NOISE[:600].reshape(20, 30))
    batch = windows.draw(Shape(100, 50, 0, 0), Trainer(0, "cpu"))
    ours = sum(objective.terms(network, windows.form, batch, 50, sampler(0)).values())

    summaries, gap, generator = (
        network.believe(batch.inputs)[0].flatten(0, 1),
        torch.ones(1),
        sampler(0),
    )
    first, second = network.state(summaries[batch.earlier]), network.state(summaries[batch.later])
    z2 = second.sample(generator)
    smoothed = network.smooth(first, second, z2, gap)
    z1 = smoothed.sample(generator)
    slow = kl_divergence(normal(smoothed, z1), normal(first, z1)).sum()
    slow += (normal(second, z2).log_prob(z2) - normal(network.jump(z1, gap), z2).log_prob(z2)).sum()
    slow -= windows.form.log_likelihood(network.emit(z2), batch.targets)[batch.known].sum()

    assert ours.item() == pytest.approx(slow.item() / 50, rel=1e-5)
    weights = list(network.parameters())
    for a, b in zip(
        *(torch.autograd.grad(loss, weights) for loss in (ours, slow / 50)), strict=True
    ):
        assert torch.allclose(a, b, rtol=1e-3, atol=1e-3)


def test_a_jump_moves_the_earlier_belief_and_not_its_target():
    network, windows = small_network(), windows_over(NOISE[:600].reshape(20, 30))
    batch = windows.draw(Shape(100, 1, 1, 1), Trainer(0, "cpu"))
    inputs = batch.inputs.nan_to_num().requires_grad_()
    batch = batch._replace(inputs=inputs, earlier=torch.tensor([0, 3]), later=torch.tensor([1, 9]))
    objective.terms(network, windows.form, batch, 1, sampler(0))["jump"].backward()
    assert inputs.grad[0, :, 0].nonzero().ravel().tolist() == [0, 1, 2, 3]


def test_layered_draws_follow_their_density():
    with torch.no_grad():
        one = small_network().state(torch.ones(1, 10))
        wider = replace(one, log_scale=one.log_scale + 0.3)
        draws = wider.sample(sampler(0), 50_000)
        ratios = one.log_density(draws) - wider.log_density(draws)
        assert ratios.exp().mean().item() == pytest.approx(1, abs=0.02)
        assert wider.divergence(one, draws).mean().item() == pytest.approx(
            -ratios.mean().item(), abs=0.02
        )


def sawtooth(period, n):
    return STEPS[:n] % period / period * 10 + 0.3 * NOISE[:n]


PERIODS = {
    "noise": (NOISE[:300], 0),
    "many short runs": (NOISE.reshape(100, 60).cumsum(axis=1), 0),
    "a random walk": (NOISE.cumsum(), 1),
    "a trend": (STEPS[:100] + NOISE[:100], 1),
    "quarters": (sawtooth(4, 40), 4),
    "months on a trend": (sawtooth(12, 120) + STEPS[:120], 12),
    "weeks with gaps": (np.where(NOISE[::-1][:400] > 0.5, np.nan, sawtooth(7, 400)), 7),
    "years of days": (sawtooth(365, 1500), 365),
}


@pytest.mark.parametrize("name", PERIODS)
def test_drift_and_seasons_are_found_and_not_invented(name):
    values, period = PERIODS[name]
    assert windows_over(values).levels.periods.sum() == period


def test_a_noisy_year_of_dated_days_has_365():
    days = np.arange(1400).astype("M8[D]")
    table = pl.DataFrame({"day": days, "heat": 2 * np.sin(STEPS[:1400] / 58.13) + NOISE[:1400]})
    assert windows_over(table).levels.periods == 365


@pytest.mark.parametrize("gaps", [[1] * 9, [2], [11], [5, 6, 1]])
def test_true_misses_and_paces_give_back_the_values(gaps):
    levels = Levels(np.array([0, 2]), np.array([1, 3]), np.array([0.2, -0.1]), np.array([2.0, 0.5]))
    values, steps = NOISE[:90].reshape(1, 30, 3), 9 + np.cumsum([0, *gaps])
    misses, tracked = levels.track(values, levels.start(1))
    assert tracked[0, 6, 1] == pytest.approx(tracked[0, 3, 1] + RATE * misses[0, 3, 2] * 0.5 - 0.1)
    coming = levels.track(values[:, :10], levels.start(1))[1][:, 10:]
    paces = np.nan_to_num(levels.paces(tracked[0], steps[:-1], steps[1:]))
    restored = levels.restore(misses[0, steps[1:], None], paces[:, None], np.array(gaps), coming)
    exact = (
        slice(None) if len(gaps) != 3 else slice(2)
    )  # a chain may pass phases that it never draws
    assert restored[:, 0, exact] == pytest.approx(values[0, steps[1:], exact], abs=1e-5)


def test_only_columns_that_vary_with_their_size_are_warped():
    sales = np.exp(STEPS[:200] / 40 + 0.1 * NOISE[:200]).round()
    steps = np.stack([sales, 50 + NOISE[:200], NOISE[:200]], axis=1)
    form = windows_over([steps]).form
    assert (form.units > 0).tolist() == [True, False, False]
    assert form.decode(form.encode(steps, None)) == pytest.approx(steps, abs=1e-4)
    slopes = (form.encode(steps * 1.01, None) - form.encode(steps / 1.01, None)) / (0.0199 * steps)
    assert np.exp(form.log_factor(steps)) == pytest.approx(slopes, rel=0.01)
