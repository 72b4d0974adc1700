"""The distributions over states, and the precision of the LSTM."""

from dataclasses import replace

import pytest
import torch

from sortal.forecast.networks import TDVAENetwork
from sortal.nn.training import Trainer, sampler
from tests.forecast.helpers import small_network


def test_two_layer_draws_follow_their_density():
    with torch.no_grad():
        one = small_network().state(torch.ones(1, 10))
        wider = replace(one, log_scale=one.log_scale + 0.3)
        draws = wider.sample(sampler(0), 50_000)
        ratios = one.log_density(draws) - wider.log_density(draws)
        assert ratios.exp().mean().item() == pytest.approx(1, abs=0.02)
        assert wider.divergence(one, draws).mean().item() == pytest.approx(
            -ratios.mean().item(), abs=0.02
        )


def test_the_lstm_is_called_in_float32_outside_cuda_autocast(monkeypatch):
    """The flag can be set without a GPU, although `torch.autocast` then refuses to set it."""
    network, calls = Trainer(0, "cpu").start(TDVAENetwork(40, 40, 40, 0, 8, 4, 8, 2, 10)), []

    def record(features, memory):
        calls.append((features.dtype, torch.is_autocast_enabled("cuda")))
        return features, memory

    network.encoder.register_forward_hook(lambda layer, inputs, outputs: outputs.bfloat16())
    monkeypatch.setattr(network.lstm, "forward", record)
    torch.set_autocast_enabled("cuda", True)
    try:
        network.believe(torch.zeros(2, 5, 40))
        assert torch.is_autocast_enabled("cuda")
    finally:
        torch.set_autocast_enabled("cuda", False)
    assert calls == [(torch.float32, False)]


def test_the_lstm_runs_under_cpu_autocast_on_any_processor():
    network, inputs = small_network(), torch.randn(2, 5, 1, generator=sampler(0))
    with torch.autocast("cpu", torch.bfloat16):
        mixed = network.summarise(inputs)
    assert torch.allclose(mixed.float(), network.summarise(inputs), atol=0.05)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("n_inputs", [2, 40], ids=["narrow", "wide"])
def test_tiny_gradients_survive_the_lstm_under_cuda_autocast(n_inputs):
    trainer = Trainer(0, "cuda")
    network = trainer.start(TDVAENetwork(n_inputs, n_inputs, n_inputs, 0, 8, 4, 8, 2, 10))
    inputs = torch.randn(4, 20, n_inputs, generator=trainer.generator, device=trainer.device)
    gradients = []
    for is_mixed in (False, True):
        with torch.autocast("cuda", torch.bfloat16, enabled=is_mixed):
            summaries, (beliefs, _) = network.believe(inputs)
        assert beliefs.dtype == torch.float32
        loss = 1e-10 * summaries.sum()  # the least float16 is 6e-8
        gradients.append(1e10 * torch.autograd.grad(loss, network.lstm.weight_hh_l0)[0])
    exact, mixed = gradients
    assert (mixed - exact).norm() < 0.05 * exact.norm()
