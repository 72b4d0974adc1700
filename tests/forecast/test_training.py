"""TD-VAE's loss against a slow version."""

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from sortal.forecast.training import loss_terms
from sortal.forecast.windows import BatchSize
from sortal.nn.training import Trainer, sampler
from tests.forecast.helpers import NOISE, small_network, windows_over


def normal(distribution, states):
    mean, log_scale = distribution.given(states)
    return Normal(mean, log_scale.exp())


@pytest.mark.parametrize("n_layers", [1, 2])
def test_the_loss_is_the_published_one(n_layers):
    network, windows = small_network(n_layers), windows_over(NOISE[:600].reshape(20, 30))
    batch = windows.sample(BatchSize(100, 50, 0, 0), Trainer(0, "cpu"))
    ours = sum(loss_terms(network, windows.codec, batch, 50, sampler(0)).values())

    summaries = network.believe(batch.inputs)[0].flatten(0, 1)
    gap, generator = torch.ones(1), sampler(0)
    first, second = network.state(summaries[batch.earlier]), network.state(summaries[batch.later])
    z2 = second.sample(generator)
    smoothed = network.smooth(first, second, z2, gap)
    z1 = smoothed.sample(generator)
    slow = kl_divergence(normal(smoothed, z1), normal(first, z1)).sum()
    slow += (normal(second, z2).log_prob(z2) - normal(network.jump(z1, gap), z2).log_prob(z2)).sum()
    slow -= windows.codec.log_likelihood(network.emit(z2), batch.targets)[batch.known].sum()

    assert ours.item() == pytest.approx(slow.item() / 50, rel=1e-5)
    weights = list(network.parameters())
    for a, b in zip(
        *(torch.autograd.grad(loss, weights) for loss in (ours, slow / 50)), strict=True
    ):
        assert torch.allclose(a, b, rtol=1e-3, atol=1e-3)


def test_a_jump_moves_the_earlier_belief_and_not_its_target():
    network, windows = small_network(), windows_over(NOISE[:600].reshape(20, 30))
    batch = windows.sample(BatchSize(100, 1, 1, 1), Trainer(0, "cpu"))
    inputs = batch.inputs.nan_to_num().requires_grad_()
    batch = batch._replace(inputs=inputs, earlier=torch.tensor([0, 3]), later=torch.tensor([1, 9]))
    loss_terms(network, windows.codec, batch, 1, sampler(0))["jump"].backward()
    assert inputs.grad[0, :, 0].nonzero().ravel().tolist() == [0, 1, 2, 3]
