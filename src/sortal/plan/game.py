"""How a Causal InfoGAN trains."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from sortal.generate.game import Game, GANConfig, NamedTensors, Techniques
from sortal.generate.latents import Latents
from sortal.nn.generative import RecognitionNetwork
from sortal.nn.training import Trainer
from sortal.plan.generator import PairCodec, recognise
from sortal.plan.latent_systems import LatentSystem

VECTORS = GANConfig(
    Latents(n_noise=8),
    decoder_sizes=[128, 128],
    backbone_sizes=[128, 128],
    batch_size=256,
    steps=(1000, 5000),
    learning_rate=0.002,
    critic_rate=2.0,
    betas=(0.5, 0.99),
)
FRAMES = replace(
    VECTORS,
    decoder_sizes=[256],
    backbone_sizes=[256],
    steps=(1000, 2500),
    batch_size=128,
    learning_rate=0.001,
)
WEIGHTS = {"information": 0.1, "continuity": 0.1, "consistency": 2.0, "balance": 8.0}
PIXEL_STEPS = 4_000_000  # large frames get fewer steps


def choose_config(pairs: PairCodec, state_size: int) -> GANConfig:
    """Return the sizes and rates for these observations. G takes noise and two states."""
    config, sides = VECTORS, pairs.codec.shape[1:]
    if sides:
        most = np.clip(PIXEL_STEPS // math.prod(sides), *FRAMES.steps)
        config = replace(FRAMES, steps=(FRAMES.steps[0], int(most)))
    return replace(config, latents=replace(config.latents, n_styles=2 * state_size))


class CausalGame(Game):
    """The critic judges pairs. G, Q and T learn together, and Q reads each observation alone.

    Self-consistency trains Q on real pairs too, which is what ends its states at walls. Q could
    then put all real observations in one state, so `balance` holds them to the prior.
    """

    n_items = 2
    weights = WEIGHTS

    def __init__(
        self, pairs: PairCodec, system: LatentSystem, config: GANConfig, trainer: Trainer
    ) -> None:
        techniques = Techniques(spectral_norm=len(pairs.codec.shape) > 1, label_smoothing=0.0)
        super().__init__(pairs.codec, config, techniques, trainer)
        self.pairs, self.system = pairs, trainer.start(system)
        sizes = config.backbone_sizes[:1], [128, system.size]
        self.q = trainer.start(RecognitionNetwork(pairs.codec.shape, *sizes))

    def decoder_side(self) -> list[nn.Parameter]:
        return [*super().decoder_side(), *self.q.parameters(), *self.system.parameters()]

    def real_views(self, real: Tensor) -> NamedTensors:
        """`real` holds the earlier observations, then the later."""
        self.real = real
        return {"real": self.pairs.join(*real.chunk(2))}

    def fake_views(self, n: int) -> NamedTensors:
        with torch.autocast(self.generator.device.type, enabled=False):
            self.transitions = self.system.sample(self.generator, n // 2)
        outputs = self.decoder(
            torch.cat([self.draw_latents(n // 2), *self.transitions.states], dim=1)
        )
        self.observations = self.pairs.activate(outputs, self.generator)
        return {"fake": self.pairs.join(*self.observations)}

    def decoder_terms(self, features: NamedTensors) -> NamedTensors:
        made, real = recognise(self.q, torch.cat([*self.observations, self.real])).chunk(2)
        with torch.autocast(real.device.type, enabled=False):
            log_q = 2 * self.system.log_q(made, self.transitions.states.flatten(0, 1)).mean()
            terms = {
                "information": -log_q - self.transitions.entropy,  # less H(P), a constant
                "continuity": self.transitions.continuity,
                "consistency": -self.system.log_transition(*real.chunk(2)).mean(),
                "balance": self.system.imbalance(real),
            }
        return super().decoder_terms(features) | terms
