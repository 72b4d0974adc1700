"""How a TD-VAE trains: its sizes, its loss and its optimiser.

For steps t₁ < t₂ a gap Δ apart, with z₂ ~ p_B(· | b₂) and z₁ ~ q_S(· | z₂, b₁, b₂, Δ), the loss is

    KL( q_S ‖ p_B(z₁ | b₁) )  +  log p_B(z₂ | b₂) − log p_T(z₂ | z₁, Δ)  −  log p_D(x₂ | z₂)

Adjacent steps have all of these terms. A jump takes z₂ as a fixed target, as in temporal-difference
learning: otherwise beliefs gain by forgetting whatever a long jump cannot foresee. Jumps also add
the CRPS of their forecasts, which the bound's slack would leave too wide or too narrow.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from sortal.forecast.codecs import Codec, VectorCodec
from sortal.forecast.networks import FEW_INPUTS, TDVAENetwork
from sortal.forecast.windows import Batch, BatchSize, Windows
from sortal.nn.losses.densities import gaussian_log_density
from sortal.nn.losses.scoring import paired_crps
from sortal.nn.training import Adam, Trainer, Update, one_cycle

# The KL terms are annealed. With too short a warm-up the decoder learns to ignore the states, and
# in too long a one they settle into a representation that jumps badly.
WARM_UP_STEPS, WARM_UP_SHARES = 75, (0.03, 0.25)
SHORT_GAP = 15  # steps; the CRPS of shorter jumps counts more, being smaller


@dataclass(frozen=True)
class TDVAEConfig:
    """The settings of one fit. The defaults suit a few numbers a step."""

    batch: BatchSize
    n_steps: int
    belief_size: int = 64
    state_size: int = 16
    width: int = 64
    n_layers: int = 2
    crps_weight: float = 130.0
    learning_rate: float = 0.02

    @classmethod
    def suiting(cls, windows: Windows) -> Self:
        """Few numbers get small networks; frames and long vectors get large ones."""
        codec, size = windows.codec, len(windows.anchors)
        if codec.n_inputs <= FEW_INPUTS:
            batch = BatchSize(n_steps=min(size, 3600), n_adjacent=256, n_jumps=512, n_scored=512)
            return cls(batch, n_steps=int(np.clip(6 * math.sqrt(size), 100, 3000)))
        longest = 36e6 / (codec.n_outputs + 4500)  # which keeps the time about the same
        return cls(
            BatchSize(n_steps=min(size, 1440), n_adjacent=256, n_jumps=384, n_scored=64),
            n_steps=int(np.clip(30 * math.sqrt(size), 300, longest)),
            belief_size=192,
            state_size=32,
            width=256,
            crps_weight=0.06,
            learning_rate=0.004,
        )


def train(windows: Windows, config: TDVAEConfig, trainer: Trainer) -> TDVAENetwork:
    """Return trained networks, on the CPU."""
    size = config.batch if windows.max_gap > 1 else config.batch._replace(n_jumps=0, n_scored=0)
    network = build_network(windows, config, trainer)

    def terms(batch: Batch) -> dict[str, Tensor]:
        return loss_terms(network, windows.codec, batch, size.n_adjacent, trainer.generator)

    batches = (windows.sample(size, trainer) for _ in repeat(None))
    trainer.train([build_update(network, terms, config)], batches, config.n_steps, "TDVAE")
    return network.eval().cpu()


def build_network(windows: Windows, config: TDVAEConfig, trainer: Trainer) -> TDVAENetwork:
    """Return new networks. For vectors, their frequencies start from the data's spectrum."""
    codec = windows.codec
    counts = codec.n_inputs, codec.n_outputs, codec.n_noises, len(windows.levels.columns)
    sizes = config.belief_size, config.state_size, config.width, config.n_layers, windows.max_gap
    network = trainer.start(TDVAENetwork(*counts, *sizes))
    if isinstance(codec, VectorCodec):  # in frames, a slow motion has fast harmonics, which mislead
        batch = windows.sample(BatchSize(10 * config.batch.n_steps, 1, 0, 0), trainer)
        network.initialise_frequencies(batch.inputs)
    return network


def build_update(
    network: nn.Module, terms: Callable[[Batch], dict[str, Tensor]], config: TDVAEConfig
) -> Update[Batch]:
    """Return the optimiser's settings and the terms' weights."""
    share = float(np.clip(WARM_UP_STEPS / config.n_steps, *WARM_UP_SHARES))

    def warm_up(progress: float) -> float:
        return min(1.0, 0.02 + progress / share)

    adam = Adam(config.learning_rate, (0.9, 0.99), schedule=one_cycle, max_norm=1.0)
    weights = {"step": warm_up, "jump": warm_up}
    return Update(list(network.parameters()), terms, adam, {**weights, "crps": config.crps_weight})


def loss_terms(
    network: TDVAENetwork, codec: Codec, batch: Batch, n_adjacent: int, generator: torch.Generator
) -> dict[str, Tensor]:
    """Return the loss's terms, each a mean over its pairs."""
    summaries, n = network.summarise(batch.inputs).flatten(0, 1), len(batch.earlier)
    both = network.state(summaries.index_select(0, torch.cat([batch.earlier, batch.later])))
    before, after, gaps = both[:n], both[n:], (batch.later - batch.earlier).float()[:, None]
    later = after.sample(generator)
    is_adjacent = torch.arange(n, device=later.device) < n_adjacent
    log_belief = after.log_density(later)
    log_belief = log_belief.where(is_adjacent, log_belief.detach())
    target = later.where(is_adjacent[:, None], later.detach())
    smoothed = network.smooth(before, after, target, gaps)
    earlier = smoothed.sample(generator)
    log_ratio = log_belief - network.jump(earlier, gaps).log_density(target)
    costs = smoothed.divergence(before, earlier) + log_ratio

    near, far = slice(n_adjacent), slice(n_adjacent, len(batch.targets))
    fits = codec.log_likelihood(network.emit(later[near]), batch.targets[near])
    losses = {"decoding": -(fits * batch.known[near]).sum(dim=1).mean(), "step": costs[near].mean()}
    if n > n_adjacent:
        losses["jump"] = costs[n_adjacent:].mean()
    if len(batch.targets) > n_adjacent:
        states = network.jump(before[far].sample(generator, 2), gaps[far]).sample(generator)
        one, other = codec.sample(network.emit(states), generator)
        scores = paired_crps(one, other, batch.targets[far]) * batch.known[far]
        weights = 1 + SHORT_GAP / gaps[far]
        losses["crps"] = (scores * weights).sum() / weights.sum()
    if (means := batch.mean_residuals).shape[1]:
        predicted = network.mean_residual(earlier.detach(), later.detach(), gaps)
        fits = gaussian_log_density(means.nan_to_num(), *predicted) * ~means.isnan()
        losses["residual"] = -fits.sum(dim=1).mean()
    return losses
