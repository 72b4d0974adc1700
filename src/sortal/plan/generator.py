"""A trained Causal InfoGAN: from abstract states to observations, and back."""

from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from sortal._utils.types import Floats, Ints
from sortal.base import map_chunks
from sortal.nn.generative import Decoder, Recogniser
from sortal.nn.noise import normal
from sortal.nn.training import as_tensor
from sortal.persistence.tags import stored
from sortal.plan.abstractions import Abstraction
from sortal.plan.pairs import Pairs, latents, read

N_GUESSES, N_ROUNDS = 1024, 3  # of a search for a state
BLOCK = 128  # pairs decoded at once


@stored("state-generator")
@dataclass(frozen=True)
class StateGenerator:
    """A trained Causal InfoGAN's G, Q and T."""

    pairs: Pairs
    decoder: Decoder
    q: Recogniser
    abstraction: Abstraction

    @torch.no_grad()
    def make(self, states: Tensor, generator: torch.Generator) -> Tensor:
        """Pairs of states `(2, n, size)` → pairs of observations as the networks see them."""
        n_noise = self.decoder.reference.shape[1] - 2 * self.abstraction.size
        inputs = latents(normal(generator, states.shape[1], n_noise), states)
        made = (self.pairs.activate(self.decoder(one), generator) for one in inputs.split(BLOCK))
        return torch.cat(list(made), dim=1)

    @torch.no_grad()
    def dream(self, n: int, generator: torch.Generator) -> Tensor:
        """Make `n` pairs from the prior."""
        return self.make(self.abstraction.draw(generator, n).states, generator)

    def survey(self, steps: NDArray[Any], pairs: Ints) -> None:
        """Show the abstraction what Q makes of real `pairs` of rows."""

        def consult(rows: Ints) -> Floats:
            return read(self.q, self.encode(steps[rows])).numpy()

        outputs = map_chunks(consult, pairs.ravel(), like=steps.shape[1:])
        self.abstraction.survey(as_tensor(outputs).unflatten(0, (2, -1)))

    def recognise(self, steps: NDArray[Any]) -> Floats:
        """Return the states that Q finds likeliest."""
        return self.abstraction.likeliest(read(self.q, self.encode(steps))).numpy()

    def search(self, steps: NDArray[Any], generator: torch.Generator) -> Floats:
        """Return the states from which G makes the nearest observations.

        The first guesses come from the prior, and later ones follow the best so far by T.
        """
        wanted = self.encode(steps).flatten(1)
        least, best = (
            torch.full([len(steps)], torch.inf),
            torch.empty(len(steps), self.abstraction.size),
        )
        for n_done in range(N_ROUNDS):
            origins = best[torch.arange(N_GUESSES) % len(best)] if n_done else None
            states = self.abstraction.draw(generator, N_GUESSES, origins).states
            made = self.make(states, generator).flatten(0, 1).flatten(1)
            misses, nearest = torch.cdist(wanted, made).min(dim=1)
            best = states.flatten(0, 1)[nearest].where((misses < least)[:, None], best)
            least = least.minimum(misses)
        return best.numpy()

    def encode(self, steps: NDArray[Any]) -> Tensor:
        return as_tensor(self.pairs.form.encode(self.pairs.as_items(steps)))
