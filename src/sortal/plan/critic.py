"""The pair critic, which chooses a Causal InfoGAN's plan among generated observations."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import pad

from sortal._utils.chunks import chunk_size
from sortal._utils.types import Floats
from sortal.generate.codecs import Batch
from sortal.nn.generative import RecognitionNetwork
from sortal.nn.losses.adversarial import logistic
from sortal.nn.training import Adam, Trainer, Update, one_cycle, sampler
from sortal.persistence.tags import stored
from sortal.plan.generator import PairGenerator, recognise
from sortal.plan.roadmap import shortest_path

N_GENERATED = 4096  # observations that it learns against
MARGIN = 3.0  # by which a move's logit may fall below those of real pairs
N_VECTORS, N_FRAMES = 32, 4  # candidate pairs for each latent transition
MAX_CANDIDATES = 3000
N_NEAR = 12  # moves from a candidate that are scored, in its stage and to the next


@stored("pair-critic")
@dataclass(frozen=True)
class PairCritic:
    """Tells a real move from two observations that only lie near each other."""

    network: RecognitionNetwork
    threshold: float  # hardly any real pair scores lower, even one of the longest

    @classmethod
    def fit(
        cls,
        gan: PairGenerator,
        moves: Iterator[Batch],
        long_moves: Iterator[Batch],
        n_steps: int,
        trainer: Trainer,
    ) -> Self:
        """Learn from short `moves`, and take the threshold from `long_moves`.

        A false pair joins an observation to a near one, or changes it as another one changed.
        Generated vectors count among the false. Generated frames do not, as the critic would learn
        only to spot those.
        """
        pairs = gan.pairs
        channels, *sides = pairs.codec.shape
        network = trainer.start(RecognitionNetwork([2 * channels, *sides], [128, 128], [128, 1]))
        generated = None if sides else gan.sample(N_GENERATED // 2, sampler(0)).flatten(0, 1)

        def terms(batch: Batch) -> dict[str, Tensor]:
            before, after = batch[1].chunk(2)
            rows = trainer.rng.integers(N_GENERATED, size=len(after))
            extra = after.flip(0) if generated is None else generated[rows].to(after.device)
            pool = torch.cat([before, extra])
            others = _hard_negatives(pool)
            others[::2] = pool[::2] + (after - before).roll(1, dims=0)
            joined = pairs.join(torch.cat([before, pool]), torch.cat([after, others]))
            scores = recognise(network, joined)
            return {"pair critic": logistic(scores[: len(before)], scores[len(before) :])}

        update = Update(list(network.parameters()), terms, Adam(0.01, schedule=one_cycle))
        trainer.train([update], moves, n_steps, "Pair critic")
        with torch.no_grad():
            real = (pairs.join(*values.chunk(2)) for _, values in islice(long_moves, 20))
            scores = torch.cat([recognise(network, one) for one in real])
        return cls(network.eval().cpu(), float(scores.quantile(0.02)) - MARGIN)

    @torch.no_grad()
    def decode(
        self, gan: PairGenerator, ends: Tensor, path: Tensor, generator: torch.Generator
    ) -> Floats | None:
        """Return generated observations that lead from one end to the other along a latent path.

        Each state gets candidates, from its transitions to itself and to the next. The best chain
        makes likely moves, through those that Q reads as their state.
        """
        stages = torch.arange(2 * len(path) - 1).add(torch.arange(2)[:, None]) // 2
        n_each = N_VECTORS if ends.ndim == 2 else N_FRAMES
        stages = stages.repeat(1, min(n_each, 1 + MAX_CANDIDATES // stages.numel()))
        generated, stages = gan.generate(path[stages], generator).flatten(0, 1), stages.flatten()
        losses = -gan.system.log_q(recognise(gan.q, generated), path[stages])
        losses = pad(losses - losses.min(), (2, 0)).clamp(max=10)

        nodes = torch.cat([ends, generated])
        stages = torch.cat([torch.tensor([0, len(path) - 1]), stages])
        here, there = moves = _shortlist(nodes, stages)
        chunks = moves.split(chunk_size(nodes[0].numel(), max_values=2**13), dim=1)
        joined = (gan.pairs.join(*nodes[chunk]) for chunk in chunks)
        scores = torch.cat([recognise(self.network, one)[:, 0] for one in joined])
        costs = (-scores).exp() + losses[there] + 1e-3
        costs[scores < self.threshold] = torch.inf
        chain = shortest_path(csr_array((costs.numpy(), (here, there)), (len(nodes),) * 2), 0, 1)
        return None if chain is None else nodes[chain[1:-1]].numpy()


def _hard_negatives(pool: Tensor) -> Tensor:
    """Return for each row the nearest of some others, from one to all of them."""
    n = len(pool)
    order = torch.arange(n, device=pool.device)
    n_seen = n ** (order // 2 % 8 / 7)
    ahead = (order - order[:, None] - 1) % n
    distances = torch.cdist(pool.flatten(1), pool.flatten(1)).fill_diagonal_(torch.inf)
    return pool[distances.where(ahead < n_seen[:, None], torch.inf).argmin(dim=1)]


def _shortlist(nodes: Tensor, stages: Tensor) -> Tensor:
    """Return the moves worth scoring, `(2, n)`: between near nodes, in a stage or to the next."""
    distances, advances = torch.cdist(nodes.flatten(1), nodes.flatten(1)), stages - stages[:, None]
    is_listed = torch.zeros_like(distances, dtype=torch.bool)
    for is_allowed in (advances == 0, advances == 1):
        allowed = distances.where(is_allowed, torch.inf)
        nearest = allowed.topk(min(N_NEAR, len(nodes)), largest=False).indices
        is_listed |= is_allowed & torch.zeros_like(is_listed).scatter(1, nearest, True)
    n = (len(nodes) - 2) // 2
    is_listed[2 + torch.arange(n), 2 + n + torch.arange(n)] = True  # as they were generated
    is_listed[0] |= stages <= 1
    is_listed[:, 1] |= stages >= stages[1] - 1
    return is_listed.nonzero().T
