"""How large a TD-VAE is, and how it trains."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
from torch import Tensor, nn

from sortal.forecast import objective
from sortal.forecast.codecs import VectorCodec
from sortal.forecast.networks import FEW_INPUTS, Dynamics
from sortal.forecast.windows import Batch, Shape, Windows
from sortal.nn.training import Adam, Trainer, Update, one_cycle

# States are charged for only by degrees. With too short a warm-up the decoder learns to do without
# them, and in too long a one they settle in a form that jumps badly.
WARM_UP_STEPS, WARM_UP_SHARES = 75, (0.03, 0.25)


@dataclass(frozen=True)
class TDVAEConfig:
    """The settings of one fit."""

    belief_size: int
    state_size: int
    width: int
    batch: Shape
    crps_weight: float
    learning_rate: float
    n_steps: int
    n_layers: int = 2

    @classmethod
    def suiting(cls, windows: Windows) -> "TDVAEConfig":
        """Few numbers get small networks; frames and long vectors get large ones."""
        form, size = windows.form, len(windows.anchors)
        if form.n_inputs <= FEW_INPUTS:
            return cls(
                belief_size=64,
                state_size=16,
                width=64,
                batch=Shape(n_steps=min(size, 3600), n_neighbours=256, n_jumps=512, n_scored=512),
                crps_weight=130.0,
                learning_rate=0.02,
                n_steps=int(np.clip(6 * math.sqrt(size), 100, 3000)),
            )
        longest = 36e6 / (form.n_outputs + 4500)  # which keeps the time about the same
        return cls(
            belief_size=192,
            state_size=32,
            width=256,
            batch=Shape(n_steps=min(size, 1440), n_neighbours=256, n_jumps=384, n_scored=64),
            crps_weight=0.06,
            learning_rate=0.004,
            n_steps=int(np.clip(30 * math.sqrt(size), 300, longest)),
        )


def learn(windows: Windows, recipe: TDVAEConfig, trainer: Trainer) -> Dynamics:
    """Return trained networks, on the CPU."""
    form, shape = windows.form, recipe.batch
    if windows.max_gap == 1:
        shape = replace(shape, n_jumps=0, n_scored=0)
    network = build(windows, recipe, trainer)

    def terms(batch: Batch) -> dict[str, Tensor]:
        return objective.terms(network, form, batch, shape.n_neighbours, trainer.generator)

    update = describe_update(network, terms, recipe)
    batches = (windows.draw(shape, trainer) for _ in repeat(None))
    trainer.train([update], batches, recipe.n_steps, "TDVAE")
    return network.eval().cpu()


def build(windows: Windows, recipe: TDVAEConfig, trainer: Trainer) -> Dynamics:
    """Return new networks, tuned to the spectrum of any measurements."""
    form, n_levels = windows.form, len(windows.levels.columns)
    sizes = recipe.belief_size, recipe.state_size, recipe.width, recipe.n_layers, windows.max_gap
    network = trainer.start(
        Dynamics(form.n_inputs, form.n_outputs, form.n_noises, n_levels, *sizes)
    )
    if isinstance(form, VectorCodec):  # in frames, a slow motion has fast harmonics, which mislead
        network.tune(windows.draw(Shape(10 * recipe.batch.n_steps, 1, 0, 0), trainer).inputs)
    return network


def describe_update(
    network: nn.Module, terms: Callable[[Batch], dict[str, Tensor]], recipe: TDVAEConfig
) -> Update[Batch]:
    """Return the optimiser's settings and the terms' weights."""
    share = float(np.clip(WARM_UP_STEPS / recipe.n_steps, *WARM_UP_SHARES))

    def warm_up(progress: float) -> float:
        return min(1.0, 0.02 + progress / share)

    return Update(
        list(network.parameters()),
        terms,
        Adam(recipe.learning_rate, (0.9, 0.99), schedule=one_cycle, max_norm=1.0),
        {"step": warm_up, "jump": warm_up, "crps": recipe.crps_weight},
    )
