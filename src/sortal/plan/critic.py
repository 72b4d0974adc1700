"""The pair critic, which chooses a Causal InfoGAN's plan among made observations."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import pad

from sortal._utils.types import Floats
from sortal.base import BLOCK_VALUES
from sortal.generate.codecs import Batch
from sortal.nn.generative import Recogniser
from sortal.nn.losses.adversarial import logistic
from sortal.nn.training import Adam, Trainer, Update, one_cycle, sampler
from sortal.persistence.tags import stored
from sortal.plan.generator import StateGenerator
from sortal.plan.pairs import read
from sortal.plan.roadmap import shortest_way

N_MADE = 4096  # observations that it learns against
MARGIN = 3.0  # by which a move's logit may fall below those of real pairs
N_VECTORS, N_FRAMES = 32, 4  # candidate pairs for each abstract step
MAX_CANDIDATES = 3000
N_NEAR = 12  # moves from a candidate that are scored, in its stage and to the next


@stored("pair-critic")
@dataclass(frozen=True)
class PairCritic:
    """Tells a real move from two observations that only lie near each other."""

    network: Recogniser
    limit: float  # hardly any real pair scores lower, even one of the longest

    @classmethod
    def learn(
        cls,
        imagination: StateGenerator,
        moves: Iterator[Batch],
        leaps: Iterator[Batch],
        n_steps: int,
        trainer: Trainer,
    ) -> Self:
        """Learn from short `moves`, and take the limit from longer `leaps`.

        A false pair joins an observation to a near one, or changes it as another one changed. Made
        vectors count among the false. Made frames do not, as it would learn only to spot those.
        """
        pairs = imagination.pairs
        channels, *sides = pairs.form.shape
        network = trainer.start(Recogniser([2 * channels, *sides], [128, 128], [128, 1]))
        made = None if sides else imagination.dream(N_MADE // 2, sampler(0)).flatten(0, 1)

        def terms(batch: Batch) -> dict[str, Tensor]:
            before, after = batch[1].chunk(2)
            some = trainer.rng.integers(N_MADE, size=len(after))
            pool = torch.cat(
                [before, after.flip(0) if made is None else made[some].to(after.device)]
            )
            others = _near(pool)
            others[::2] = pool[::2] + (after - before).roll(1, dims=0)
            judged = pairs.join(torch.cat([before, pool]), torch.cat([after, others]))
            scores = read(network, judged)
            return {"pair critic": logistic(scores[: len(before)], scores[len(before) :])}

        update = Update(list(network.parameters()), terms, Adam(0.01, schedule=one_cycle))
        trainer.train([update], moves, n_steps, "Pair critic")
        with torch.no_grad():
            real = (pairs.join(*values.chunk(2)) for _, values in islice(leaps, 20))
            scores = torch.cat([read(network, one) for one in real])
        return cls(network.eval().cpu(), float(scores.quantile(0.02)) - MARGIN)

    @torch.no_grad()
    def decode(
        self, imagination: StateGenerator, ends: Tensor, way: Tensor, generator: torch.Generator
    ) -> Floats | None:
        """Return made observations that lead from one end to the other along a way of states.

        Each state gets candidates, from its steps to itself and to the next. The best chain of them
        makes likely moves, through those that Q reads as their state.
        """
        stages = torch.arange(2 * len(way) - 1).add(torch.arange(2)[:, None]) // 2
        n_each = N_VECTORS if ends.ndim == 2 else N_FRAMES
        stages = stages.repeat(1, min(n_each, 1 + MAX_CANDIDATES // stages.numel()))
        made, stages = imagination.make(way[stages], generator).flatten(0, 1), stages.flatten()
        doubts = -imagination.abstraction.log_q(read(imagination.q, made), way[stages])
        doubts = pad(doubts - doubts.min(), (2, 0)).clamp(max=10)

        stops = torch.cat([ends, made])
        here, there = moves = _shortlist(
            stops, torch.cat([torch.tensor([0, len(way) - 1]), stages])
        )
        blocks = moves.split(1 + BLOCK_VALUES // 128 // stops[0].numel(), dim=1)
        judged = (imagination.pairs.join(*stops[block]) for block in blocks)
        scores = torch.cat([read(self.network, one)[:, 0] for one in judged])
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
        allowed = distances.where(is_allowed, torch.inf)
        nearest = allowed.topk(min(N_NEAR, len(stops)), largest=False).indices
        is_listed |= is_allowed & torch.zeros_like(is_listed).scatter(1, nearest, True)
    n = (len(stops) - 2) // 2
    is_listed[2 + torch.arange(n), 2 + n + torch.arange(n)] = True  # as they were made
    is_listed[0] |= stages <= 1
    is_listed[:, 1] |= stages >= stages[1] - 1
    return is_listed.nonzero().T
