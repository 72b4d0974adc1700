"""Causal InfoGAN (Kurutach et al. 2018)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from sortal._utils.parameters import Range
from sortal._utils.types import Floats
from sortal.base import map_chunks
from sortal.exceptions import InputError, NoWayError
from sortal.generate.base import MAX_SAMPLE_VALUES
from sortal.generate.codecs import Batch
from sortal.nn.training import Trainer, as_tensor, sampler
from sortal.plan.abstractions import Binary, Continuous, OneHot
from sortal.plan.base import BasePlanner
from sortal.plan.critic import PairCritic
from sortal.plan.game import CausalGame
from sortal.plan.generator import StateGenerator
from sortal.plan.pairs import Pairs
from sortal.plan.support import Extent, Footprint
from sortal.plan.trajectories import Trajectories
from sortal.preprocessing.sequences.data import SequenceData

CRITIC_GAP = 4  # steps, at most, in the moves that the pair critic learns
N_MEASURED, N_SURVEYED = 2048, 100_000  # real pairs that give the paces, and the counts of steps
#: Each kind of state, with its usual size for vectors and for frames, and its largest
STATES = {
    "one-hot": (OneHot, (160, 64), 1024),
    "binary": (Binary, (7, 6), 10),
    "continuous": (Continuous, (7, 7), 64),
}


@dataclass(eq=False, repr=False, kw_only=True)
class CausalInfoGAN(BasePlanner):
    """Plan among learned abstract states, and generate the observations along the way.

    It takes sequences as `TDVAE` does. `Planner` is quicker, and suits more systems.

    Parameters
    ----------
    states
        "one-hot", "binary" or "continuous".
    state_size
        The number of states, bits or values. None is 160, 7 or 7, and for frames 64, 6 or 7.
    max_gap
        The observations of a pair are up to so many steps apart. 1 takes only successive ones.
    encoding
        How a real observation gets its state: from "q", or by a "search" of what G can make.
    n_steps, image_size, roles, random_state, device, verbose
        As for `TDVAE`.

    Examples
    --------
    >>> from sortal.datasets import Tunnels
    >>> model = CausalInfoGAN(n_steps=3).fit(Tunnels().walks(20))
    >>> model.sample(5).shape
    (5, 2, 2)
    """

    states: Literal["one-hot", "binary", "continuous"] = "one-hot"
    state_size: Annotated[int, Range(2)] | None = None
    max_gap: Annotated[int, Range(1, 1000)] = 16
    encoding: Literal["q", "search"] = "q"
    generator_: StateGenerator = field(init=False)
    critic_: PairCritic = field(init=False)
    footprint_: Footprint | None = field(init=False)

    def sample(self, n: int = 1, random_state: Any = None) -> NDArray[Any]:
        """Return new pairs `(n, 2, ...)`: an observation, and one that could soon follow it."""
        check_is_fitted(self)
        size = max(2 * math.prod(self.reader_.shape), self.generator_.abstraction.size)
        check_scalar(n, "n", Integral, min_val=1, max_val=MAX_SAMPLE_VALUES // 8 // size)
        values = self.generator_.dream(n, sampler(random_state)).transpose(0, 1).flatten(0, 1)
        return self._decode(values.numpy()).reshape(n, 2, *self.reader_.shape)

    def scenery(self, n: int) -> NDArray[Any]:
        return self.sample(n // 10, 0)[:, 1]

    def _learn(self, recordings: SequenceData, trainer: Trainer) -> None:
        kind, usual, largest = STATES[self.states]
        if (size := int(self.state_size or usual[recordings.are_frames])) > largest:
            raise InputError(f"state_size can be up to {largest} for {self.states}; got {size}.")
        walks, rng, gap = Trajectories.through(recordings), trainer.rng, self.max_gap

        def draw(n: int, longest: int) -> NDArray[Any]:
            return walks.rows[walks.pairs(rng.choice(walks.moves, n), longest, rng)]

        def batches(longest: int) -> Iterator[Batch]:
            while True:
                rows = draw(game.recipe.batch_size, longest).ravel()
                items = pairs.as_items(recordings.steps[rows])
                yield rows, trainer.tensor(pairs.form.encode(items, rng))

        pairs = Pairs.fit(recordings.steps, walks.rows, draw(N_MEASURED, gap))
        game = CausalGame(pairs, kind(size), trainer)
        n_steps = self.n_steps or int(np.clip(20 * math.sqrt(len(walks)), *game.recipe.steps))
        updates = game.updates(game.recipe.learning_rate)
        trainer.train(updates, batches(gap), n_steps, "CausalInfoGAN")
        game.finish()
        game.eval().cpu()
        self.generator_ = StateGenerator(pairs, game.decoder, game.q, game.abstraction)
        self.generator_.survey(recordings.steps, draw(min(N_SURVEYED, 2 * len(walks)), gap))
        moves, leaps = batches(min(CRITIC_GAP, gap)), batches(gap)
        self.critic_ = PairCritic.learn(self.generator_, moves, leaps, 1 + n_steps // 3, trainer)
        self.extent_, self.n_steps_ = Extent.of(recordings, walks), n_steps
        are_frames = recordings.are_frames
        self.footprint_ = None if are_frames else Footprint.of(recordings, walks, self.extent_)

    def _is_near(self, observation: NDArray[Any]) -> bool:
        is_within = super()._is_near(observation)
        return is_within and (self.footprint_ is None or self.footprint_.holds(observation))

    def _read_states(self, recordings: SequenceData) -> Floats:
        return self._encode(np.nan_to_num(recordings.steps))

    def _between(self, start: SequenceData, goal: SequenceData) -> NDArray[Any]:
        imagination, ends = self.generator_, np.stack([start.steps[-1], goal.steps[-1]])
        if (way := imagination.abstraction.route(*as_tensor(self._encode(ends)))) is None:
            raise NoWayError(
                "There is no way: no likely steps lead from the start's state to the goal's."
            )
        values = self.critic_.decode(imagination, imagination.encode(ends), way, sampler(0))
        if values is None:
            raise NoWayError(
                "There is no way: no generated observations pass for the steps between."
            )
        return self._decode(values)

    def _encode(self, steps: NDArray[Any]) -> Floats:
        if self.encoding == "q":
            return map_chunks(self.generator_.recognise, steps)
        return map_chunks(lambda block: self.generator_.search(block, sampler(0)), steps)

    def _decode(self, values: Floats) -> NDArray[Any]:
        return self.generator_.pairs.form.decode(values).reshape(-1, *self.reader_.shape)
