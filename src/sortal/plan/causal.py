"""Causal InfoGAN (Kurutach et al. 2018)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from sortal._utils.parameters import Range
from sortal._utils.types import Floats, Ints
from sortal.base import map_chunks
from sortal.exceptions import InputError, NoWayError
from sortal.generate.base import MAX_SAMPLE_VALUES
from sortal.generate.codecs import Batch
from sortal.nn.training import Trainer, as_tensor, sampler
from sortal.plan.base import BasePlanner
from sortal.plan.critic import PairCritic
from sortal.plan.game import CausalGame, choose_config
from sortal.plan.generator import PairCodec, PairGenerator
from sortal.plan.latent_systems import BinarySystem, ContinuousSystem, LatentSystem, OneHotSystem
from sortal.plan.support import Support
from sortal.plan.trajectories import Trajectories
from sortal.preprocessing.sequences.data import SequenceData

CRITIC_GAP = 4  # steps, at most, in the moves that the pair critic learns
N_MEASURED, N_COUNTED = 2048, 100_000  # real pairs that give the scales, and the transition counts
#: Each kind of state, with its usual size for vectors and for frames, and its largest
STATES: dict[str, tuple[Callable[[int], LatentSystem], tuple[int, int], int]] = {
    "one-hot": (OneHotSystem, (160, 64), 1024),
    "binary": (BinarySystem, (7, 6), 10),
    "continuous": (ContinuousSystem, (7, 7), 64),
}


@dataclass(eq=False, repr=False, kw_only=True)
class CausalInfoGAN(BasePlanner):
    """Plan among learned latent states, and generate the observations along the way.

    This is the method of Kurutach et al. (2018). `Planner` is quicker, and suits more systems.
    Sequences are an array `(n_runs, n_times, ...)`, a list of runs, a flat array with `ends`, a
    long table, or the path of a table or of folders of frames.

    Parameters
    ----------
    states : {"one-hot", "binary", "continuous"}, default="one-hot"
        The kind of latent state. A discrete plan is a shortest path, and a continuous one a line.
    state_size : int or None, default=None
        The number of states, bits or values: from 2 to 1,024, 10 or 64. None is 160, 7 or 7, and
        for frames 64, 6 or 7.
    max_gap : int, default=16
        The observations of a training pair are up to so many steps apart, at most 1,000. 1 takes
        only successive ones.
    encoding : {"q", "search"}, default="q"
        How a real observation gets its state: from the recognition network Q, or by a search for
        the state from which the generator makes the nearest observation.
    n_steps : int or None, default=None
        The training steps of the GAN. None is 1,000 to 5,000, by the data's size.
    image_size : int, default=64
        The longest side, in pixels, at which image files are read. At most 128.
    roles : mapping of str to str or None, default=None
        For a table, the role of any column that should not be guessed: "series", "time",
        "date-dmy", "date-mdy", "value", "end" or "ignore".
    random_state : int, RandomState or None, default=0
        The seed of the fit. None gives a different model each time.
    device : str, default="auto"
        Where to train: "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    n_steps_ : int
        The number of training steps that the GAN took.
    reader_ : SequenceReader
        How sequences are read. Printing it says what was found in them.
    generator_ : PairGenerator
        The generator, the recognition network and the latent transitions.
    critic_ : PairCritic
        Scores the moves between generated observations, to choose a plan among them.
    support_ : Support
        The region within a step of the data, outside which there is no plan.

    See Also
    --------
    Planner : Plans through real observations.

    Examples
    --------
    >>> from sortal.datasets import Tunnels
    >>> walks = Tunnels().walks(10, 20)
    >>> model = CausalInfoGAN(state_size=8, n_steps=2).fit(walks)
    >>> model.transform(walks).shape
    (10, 20, 8)
    >>> model.sample(5, random_state=0).shape
    (5, 2, 2)
    """

    states: Literal["one-hot", "binary", "continuous"] = "one-hot"
    state_size: Annotated[int, Range(2)] | None = None
    max_gap: Annotated[int, Range(1, 1000)] = 16
    encoding: Literal["q", "search"] = "q"
    generator_: PairGenerator = field(init=False)
    critic_: PairCritic = field(init=False)

    def sample(self, n: int = 1, *, random_state: Any = None) -> NDArray[Any]:
        """Generate new pairs of an observation and one that could soon follow it.

        Parameters
        ----------
        n : int, default=1
            The number of pairs.
        random_state : int, RandomState or None, default=None
            The seed of the draws. None gives fresh ones.

        Returns
        -------
        pairs : ndarray of shape (n, 2, ...)
            In the data's units and type.

        Raises
        ------
        ValueError
            If `n` is below 1, or the result would be too large.
        """
        check_is_fitted(self)
        size = max(2 * math.prod(self.reader_.shape), self.generator_.system.size)
        check_scalar(n, "n", Integral, min_val=1, max_val=MAX_SAMPLE_VALUES // 8 // size)
        values = self.generator_.sample(n, sampler(random_state)).transpose(0, 1).flatten(0, 1)
        return self._decode(values.numpy()).reshape(n, 2, *self.reader_.shape)

    def _known_observations(self, n: int) -> NDArray[Any]:
        return self.sample(n // 10, random_state=0)[:, 1]

    def _fit(self, recordings: SequenceData, trainer: Trainer) -> None:
        kind, usual, largest = STATES[self.states]
        if (size := int(self.state_size or usual[recordings.are_frames])) > largest:
            raise InputError(f"state_size can be up to {largest} for {self.states}; got {size}.")
        steps, trajectories, gap = recordings.steps, Trajectories.of(recordings), self.max_gap

        def sample_pairs(n: int, max_gap: int) -> Ints:
            return trajectories.rows[trajectories.sample_pairs(n, max_gap, trainer.rng)]

        def batches(max_gap: int) -> Iterator[Batch]:
            while True:
                rows = sample_pairs(config.batch_size, max_gap).ravel()
                yield rows, trainer.tensor(pairs.encode(steps[rows], trainer.rng).numpy())

        pairs = PairCodec.fit(steps, trajectories.rows, sample_pairs(N_MEASURED, gap))
        config = choose_config(pairs, size)
        game = CausalGame(pairs, kind(size), config, trainer)
        n_steps = self.n_steps or int(np.clip(20 * math.sqrt(len(trajectories)), *config.steps))
        trainer.train(game.updates(config.learning_rate), batches(gap), n_steps, "CausalInfoGAN")
        game.finish()
        game.eval().cpu()
        gan = PairGenerator(pairs, game.decoder, game.q, game.system)
        gan.count_transitions(steps, sample_pairs(min(N_COUNTED, 2 * len(trajectories)), gap))
        moves = batches(min(CRITIC_GAP, gap))
        self.critic_ = PairCritic.fit(gan, moves, batches(gap), 1 + n_steps // 3, trainer)
        self.support_ = Support.fit(recordings, trajectories, with_points=not recordings.are_frames)
        self.generator_, self.n_steps_ = gan, n_steps

    def _states(self, recordings: SequenceData) -> Floats:
        return self._encode(np.nan_to_num(recordings.steps))

    def _waypoints(self, start: SequenceData, goal: SequenceData) -> NDArray[Any]:
        gan, ends = self.generator_, np.stack([start.steps[-1], goal.steps[-1]])
        if (path := gan.system.path(*as_tensor(self._encode(ends)))) is None:
            reason = "no likely steps lead from the start's state to the goal's"
        elif (values := self.critic_.decode(gan, gan.pairs.encode(ends), path, sampler(0))) is None:
            reason = "no generated observations pass for the steps between"
        else:
            return self._decode(values)
        raise NoWayError(f"There is no way: {reason}.")

    def _encode(self, steps: NDArray[Any]) -> Floats:
        if self.encoding == "q":
            return map_chunks(self.generator_.infer, steps)
        return map_chunks(lambda chunk: self.generator_.search(chunk, sampler(0)), steps)

    def _decode(self, values: Floats) -> NDArray[Any]:
        return self.generator_.pairs.codec.decode(values).reshape(-1, *self.reader_.shape)
