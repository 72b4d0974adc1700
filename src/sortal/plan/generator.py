"""Causal InfoGAN's generator: from latent states to pairs of observations, and back."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from sortal._utils.types import Floats, Ints
from sortal.base import map_chunks
from sortal.generate.codecs import Codec
from sortal.generate.columns import ColumnCodec
from sortal.generate.pixels import PixelCodec
from sortal.neighbors.search import closest
from sortal.nn.generative import Decoder, RecognitionNetwork
from sortal.nn.noise import normal
from sortal.nn.training import as_tensor
from sortal.persistence.tags import stored
from sortal.plan.latent_systems import DiscreteSystem, LatentSystem

# The critic cannot see within a state, so without this noise G would make one point of each.
OUTPUT_NOISE = 0.3  # typical changes
OUTPUT_GAIN = 4.0  # a factor on a recogniser's outputs, which would otherwise take long to grow
N_GUESSES, N_ROUNDS = 1024, 3  # of a search for a state
CHUNK_SIZE = 128  # pairs decoded at once


@stored("pair-codec")
@dataclass(frozen=True)
class PairCodec:
    """Two observations as one item: the first, and the change in units of a typical one."""

    codec: Codec  # of one observation
    change_scales: Floats

    @classmethod
    def fit(cls, steps: NDArray[Any], rows: Ints, pairs: Ints) -> Self:
        """Fit the codec on these `rows` of the steps, and the scales on `pairs` of rows."""
        if steps.ndim > 2:
            return cls(PixelCodec.fit(steps[np.unique(pairs)]), np.ones((1, 1, 1), np.float32))
        items = steps.reshape(len(steps), -1)
        codec = ColumnCodec.fit(items[rows], np.zeros(items.shape[1], bool))
        changes = codec.encode(items[pairs[1]]) - codec.encode(items[pairs[0]])
        scales = np.sqrt(np.square(changes).mean(axis=0)).clip(0.01, 1)
        scales[len(codec.numbers) :] = 1  # categories change all at once
        return cls(codec, scales)

    def encode(self, steps: NDArray[Any], rng: np.random.Generator | None = None) -> Tensor:
        """Single observations → what the networks see."""
        return as_tensor(self.codec.encode(steps[:, None] if steps.ndim == 1 else steps, rng))

    def join(self, before: Tensor, after: Tensor) -> Tensor:
        scales = as_tensor(self.change_scales).to(before.device)
        return torch.cat([before, (after - before) / scales], dim=1)

    def activate(self, outputs: Tensor, generator: torch.Generator) -> Tensor:
        """A decoder's outputs → both observations, `(2, n, ...)`."""
        first, change = outputs.chunk(2, dim=1)
        scales = as_tensor(self.change_scales).to(outputs.device)
        if isinstance(self.codec, ColumnCodec):
            noise = normal(generator, len(first), len(self.codec.numbers))
            first = first + OUTPUT_NOISE * pad(noise, (0, len(self.codec.options))) * scales
        both = torch.cat([first, first + change * scales])
        return self.codec.activate(both, generator).unflatten(0, (2, -1))


@stored("pair-generator")
@dataclass(frozen=True)
class PairGenerator:
    """A trained Causal InfoGAN's G, Q and T."""

    pairs: PairCodec
    decoder: Decoder
    q: RecognitionNetwork
    system: LatentSystem

    @torch.no_grad()
    def generate(self, states: Tensor, generator: torch.Generator) -> Tensor:
        """Pairs of states `(2, n, size)` → pairs of observations as the networks see them."""
        n_noise = self.decoder.reference.shape[1] - 2 * self.system.size
        latents = torch.cat([normal(generator, states.shape[1], n_noise), *states], dim=1)
        outputs = map(self.decoder, latents.split(CHUNK_SIZE))
        return torch.cat([self.pairs.activate(one, generator) for one in outputs], dim=1)

    @torch.no_grad()
    def sample(self, n: int, generator: torch.Generator) -> Tensor:
        """Generate `n` pairs from the prior."""
        return self.generate(self.system.sample(generator, n).states, generator)

    def count_transitions(self, steps: NDArray[Any], pairs: Ints) -> None:
        """Show a discrete system Q's outputs for real `pairs` of rows."""

        def apply_q(rows: Ints) -> Floats:
            return recognise(self.q, self.pairs.encode(steps[rows])).numpy()

        if isinstance(self.system, DiscreteSystem):
            outputs = map_chunks(apply_q, pairs.ravel(), like=steps.shape[1:])
            self.system.count_transitions(as_tensor(outputs).unflatten(0, (2, -1)))

    def infer(self, steps: NDArray[Any]) -> Floats:
        """Return the states that Q finds likeliest."""
        return self.system.likeliest(recognise(self.q, self.pairs.encode(steps))).numpy()

    def search(self, steps: NDArray[Any], generator: torch.Generator) -> Floats:
        """Return the states from which G makes the nearest observations.

        The first guesses come from the prior, and later ones follow the best so far by T.
        """
        wanted, n = self.pairs.encode(steps).flatten(1), len(steps)
        least, best = torch.full([n], torch.inf), torch.empty(n, self.system.size)
        for n_done in range(N_ROUNDS):
            origins = best[torch.arange(N_GUESSES) % n] if n_done else None
            states = self.system.sample(generator, N_GUESSES, origins).states
            generated = self.generate(states, generator).flatten(0, 1).flatten(1)
            nearest, distances = closest(wanted, generated)
            best = states.flatten(0, 1)[nearest].where((distances < least)[:, None], best)
            least = least.minimum(distances)
        return best.numpy()


def recognise(network: RecognitionNetwork, values: Tensor) -> Tensor:
    """Apply Q or the pair critic. bfloat16 would round a vector across a thin wall."""
    device = values.device.type
    with torch.autocast(device, enabled=values.ndim > 2 and torch.is_autocast_enabled(device)):
        return OUTPUT_GAIN * network(values).float()
