"""How a Causal InfoGAN trains."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from sortal.generate.game import Game, GANConfig, Named, Techniques
from sortal.generate.latents import Latents
from sortal.nn.generative import Recogniser
from sortal.nn.training import Trainer
from sortal.plan.abstractions import Abstraction
from sortal.plan.pairs import Pairs, latents, read

VECTORS = GANConfig(
    Latents(n_noise=8),
    decoder_sizes=[128, 128],
    trunk_sizes=[128, 128],
    batch_size=256,
    steps=(1000, 5000),
    learning_rate=0.002,
    critic_rate=2.0,
    betas=(0.5, 0.99),
)
WEIGHTS = {"information": 0.1, "continuity": 0.1, "consistency": 2.0, "balance": 8.0}
FRAMES = replace(
    VECTORS,
    decoder_sizes=[256],
    trunk_sizes=[256],
    steps=(1000, 2500),
    batch_size=128,
    learning_rate=0.001,
)
PIXEL_STEPS = 4_000_000  # large frames get fewer steps


class CausalGame(Game):
    """The critic judges pairs. G, Q and T learn together, and Q reads each observation alone.

    Self-consistency trains Q on real pairs too, which is what ends its states at walls. Q could
    then put all real observations in one state, so `balance` holds them to the prior.
    """

    n_items = 2
    weights = WEIGHTS

    def __init__(self, pairs: Pairs, abstraction: Abstraction, trainer: Trainer) -> None:
        are_frames, recipe = len(pairs.form.shape) > 1, VECTORS
        if are_frames:
            most = np.clip(PIXEL_STEPS // math.prod(pairs.form.shape[1:]), *FRAMES.steps)
            recipe = replace(FRAMES, steps=(FRAMES.steps[0], int(most)))
        recipe = replace(recipe, latents=replace(recipe.latents, n_styles=2 * abstraction.size))
        super().__init__(pairs.form, recipe, Techniques(are_frames, label_smoothing=0.0), trainer)
        self.pairs, self.abstraction = pairs, trainer.start(abstraction)
        sizes = recipe.trunk_sizes[:1], [128, abstraction.size]
        self.q = trainer.start(Recogniser(pairs.form.shape, *sizes))

    def decoder_side(self) -> list[nn.Parameter]:
        return [*super().decoder_side(), *self.q.parameters(), *self.abstraction.parameters()]

    def real_views(self, real: Tensor) -> Named:
        """`real` holds the earlier observations, then the later."""
        self.real = real
        return {"real": self.pairs.join(*real.chunk(2))}

    def made_views(self, n: int) -> Named:
        with torch.autocast(self.generator.device.type, enabled=False):
            self.step = self.abstraction.draw(self.generator, n // 2)
        outputs = self.decoder(latents(self.draw_latents(n // 2), self.step.states))
        self.observations = self.pairs.activate(outputs, self.generator)
        return {"made": self.pairs.join(*self.observations)}

    def decoder_terms(self, features: Named) -> Named:
        made, real = read(self.q, torch.cat([*self.observations, self.real])).chunk(2)
        with torch.autocast(real.device.type, enabled=False):
            log_q = 2 * self.abstraction.log_q(made, self.step.states.flatten(0, 1)).mean()
            terms = {
                "information": -log_q - self.step.entropy,  # less H(P), a constant
                "continuity": self.step.continuity,
                "consistency": -self.abstraction.log_transition(*real.chunk(2)).mean(),
                "balance": self.abstraction.imbalance(real),
            }
        return super().decoder_terms(features) | terms
