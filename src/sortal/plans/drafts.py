"""Between observations and abstract states: encoding, and decoding with a pair critic."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import pad

from sortal.estimator import BLOCK_VALUES, in_blocks
from sortal.generators.forms import Batch
from sortal.nn.generative import Decoder, Recogniser
from sortal.nn.noise import normal
from sortal.objectives.adversarial import logistic
from sortal.plans.abstractions import Abstraction
from sortal.plans.pairs import Pairs, latents, read
from sortal.plans.roadmap import shortest_way
from sortal.training import Adam, Trainer, Update, as_tensor, one_cycle, sampler
from sortal.types import Floats, Ints

N_NEAR = 12  # moves from a candidate that are scored, in its stage and to the next
MARGIN = 3.0  # by which a move's logit may fall below those of real pairs
N_CANDIDATES, MAX_CANDIDATES = 32, 3000  # pairs for an abstract step, and for a plan
N_GUESSES, N_ROUNDS = 1024, 3  # of a search for a state
N_MADE = 4096  # observations that the critic learns against
BLOCK = 128  # pairs decoded at once


@dataclass(frozen=True)
class Imagination:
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

    def survey(self, steps: NDArray[Any], pairs: Ints) -> None:
        """Show the abstraction what Q makes of real `pairs` of rows."""

        def consult(rows: Ints) -> Floats:
            return read(self.q, self.encode(steps[rows])).numpy()

        outputs = in_blocks(consult, pairs.ravel(), like=steps.shape[1:])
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
        for round in range(N_ROUNDS):
            origins = best[torch.arange(N_GUESSES) % len(best)] if round else None
            states = self.abstraction.draw(generator, N_GUESSES, origins).states
            made = self.make(states, generator).flatten(0, 1).flatten(1)
            misses, nearest = torch.cdist(wanted, made).min(dim=1)
            best = states.flatten(0, 1)[nearest].where((misses < least)[:, None], best)
            least = least.minimum(misses)
        return best.numpy()

    def encode(self, steps: NDArray[Any]) -> Tensor:
        return as_tensor(self.pairs.form.encode(self.pairs.as_items(steps)))


@dataclass(frozen=True)
class PairCritic:
    """Tells a real move from two observations that only lie near each other."""

    network: Recogniser
    limit: float  # hardly any real pair scores lower, even one of the longest

    @classmethod
    def learn(
        cls,
        imagination: Imagination,
        moves: Iterator[Batch],
        leaps: Iterator[Batch],
        n_steps: int,
        trainer: Trainer,
    ) -> Self:
        """Learn from short `moves`, and take the limit from longer `leaps`.

        A false pair joins an observation to a near one, or changes it as another one changed. Made
        vectors count among the false. Made frames do not, as it would learn only to spot those.
        """
        pairs, generator, rng = imagination.pairs, sampler(0), trainer.rng
        channels, *sides = pairs.form.shape
        network = trainer.start(Recogniser([2 * channels, *sides], [128, 128], [128, 1]))
        states = imagination.abstraction.draw(generator, N_MADE // 2).states.detach()
        made = (
            None if sides else imagination.make(states, generator).flatten(0, 1).to(trainer.device)
        )

        def terms(batch: Batch) -> dict[str, Tensor]:
            before, after = batch[1].chunk(2)
            some = trainer.tensor(rng.integers(N_MADE, size=len(after)))
            pool = torch.cat([before, after.flip(0) if made is None else made[some]])
            others = _near(pool)
            others[::2] = pool[::2] + (after - before).roll(1, dims=0)
            scores = read(
                network, pairs.join(torch.cat([before, pool]), torch.cat([after, others]))
            )
            return {"pair critic": logistic(scores[: len(before)], scores[len(before) :])}

        update = Update(list(network.parameters()), terms, Adam(0.01, schedule=one_cycle))
        trainer.train([update], moves, n_steps, "Pair critic")
        with torch.no_grad():
            real = (pairs.join(*values.chunk(2)) for _, values in islice(leaps, 20))
            scores = torch.cat([read(network, one) for one in real])
        return cls(network.eval().cpu(), float(scores.quantile(0.02)) - MARGIN)

    @torch.no_grad()
    def decode(
        self, imagination: Imagination, ends: Tensor, way: Tensor, generator: torch.Generator
    ) -> Floats | None:
        """Return made observations that lead from one end to the other along a way of states.

        Each state gets candidates, from its steps to itself and to the next. The best chain of them
        makes likely moves, through those that Q reads as their state.
        """
        stages = torch.arange(2 * len(way) - 1).add(torch.arange(2)[:, None]) // 2
        n_each = N_CANDIDATES if ends.ndim == 2 else N_CANDIDATES // 8
        stages = stages.repeat(1, min(n_each, 1 + MAX_CANDIDATES // stages.numel()))
        made, stages = imagination.make(way[stages], generator).flatten(0, 1), stages.flatten()
        doubts = -imagination.abstraction.log_q(read(imagination.q, made), way[stages])
        doubts = pad(doubts - doubts.min(), (2, 0)).clamp(max=10)

        stops = torch.cat([ends, made])
        here, there = _shortlist(stops, torch.cat([torch.tensor([0, len(way) - 1]), stages]))
        moves = zip(
            here.split(size := 1 + BLOCK_VALUES // 128 // stops[0].numel()),
            there.split(size),
            strict=True,
        )
        join = imagination.pairs.join
        scores = torch.cat([read(self.network, join(stops[a], stops[b]))[:, 0] for a, b in moves])
        costs = ((-scores).exp() + doubts[there] + 1e-3).where(scores >= self.limit, torch.inf)
        chain = shortest_way(csr_array((costs.numpy(), (here, there)), (len(stops),) * 2), 0, 1)
        return None if chain is None else stops[chain[1:-1]].numpy()


def _near(pool: Tensor) -> Tensor:
    """Return for each row the nearest of some others, from one to all of them."""
    n = len(pool)
    order = torch.arange(n, device=pool.device)
    n_seen = n ** (order // 2 % 8 / 7)
    ahead = (order - order[:, None] - 1) % n
    distances = torch.cdist(pool.flatten(1), pool.flatten(1)).fill_diagonal_(torch.inf)
    return pool[distances.where(ahead < n_seen[:, None], torch.inf).argmin(dim=1)]


def _shortlist(stops: Tensor, stages: Tensor) -> Tensor:
    """Return the moves worth scoring, `(2, n)`: between near stops, in a stage or to the next."""
    distances, advances = torch.cdist(stops.flatten(1), stops.flatten(1)), stages - stages[:, None]
    is_listed = torch.zeros_like(distances, dtype=torch.bool)
    for is_allowed in (advances == 0, advances == 1):
        nearest = distances.where(is_allowed, torch.inf).topk(
            min(N_NEAR, len(stops)), largest=False
        )
        is_listed.scatter_(
            1, nearest.indices, nearest.values.isfinite() | is_listed.gather(1, nearest.indices)
        )
    n = (len(stops) - 2) // 2
    is_listed[2 + torch.arange(n), 2 + n + torch.arange(n)] = True  # as they were made
    is_listed[0] |= stages <= 1
    is_listed[:, 1] |= stages >= stages[1] - 1
    return is_listed.nonzero().T
