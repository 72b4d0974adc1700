"""The temporal-difference VAE of Gregor et al. (2018)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from sortal._utils.messages import count, printable, warn
from sortal._utils.parameters import Positive, Range
from sortal._utils.types import Floats, Ints
from sortal.exceptions import InputError
from sortal.forecast.codecs import FrameCodec, VectorCodec
from sortal.forecast.model import Belief, StateSpaceModel
from sortal.forecast.quantiles import QUANTILES, quantile_table
from sortal.forecast.training import TDVAEConfig, learn
from sortal.forecast.windows import Windows
from sortal.generate.base import MAX_SAMPLE_VALUES
from sortal.nn.training import Trainer, sampler
from sortal.preprocessing.sequences.data import SequenceData
from sortal.sequence_model import SequenceModel

MAX_GAP, MAX_SEASON = 1000, 10_000
MAX_HORIZON = MAX_JUMPS = MAX_SAMPLES = 100_000


@dataclass(eq=False, repr=False, kw_only=True)
class TDVAE(SequenceModel):
    """Learn a system's hidden state from recordings, and forecast it in jumps of any length.

    Sequences are an array `(n, t, ...)`, a list of runs, one series `(t,)`, a flat array with
    `ends`, a long table, or folders of frames. NaN is a missing value.

    Parameters
    ----------
    max_gap
        The longest jump to learn; a horizon beyond it takes several. 1 is sequential TD-VAE. None
        takes half a run's length, up to 128.
    season
        "auto" gives a running level, for each step of its season, to any column that drifts or
        repeats and is too short to learn that from. A number is that period for all columns, 1
        being drift alone. None gives no levels.
    n_layers
        Of the state: 1, or 2 with the lower drawn given the upper.
    belief_size, state_size, n_steps, learning_rate
        None chooses by the recordings.
    image_size
        The longest side, in pixels, at which image files are read.
    roles
        For a table, by column: series, time, date-dmy, date-mdy, value, end or ignore.
    random_state, device, verbose
        As for `Clusterer`.

    Examples
    --------
    >>> runs = np.sin(np.arange(40) / 3 + np.arange(60)[:, None])[..., None]
    >>> model = TDVAE(n_steps=5).fit(runs)
    >>> model.forecast(runs[:2], horizons=[1, 5, 20], n_samples=100).shape
    (100, 2, 3, 1)
    """

    max_gap: Annotated[int, Range(1, MAX_GAP)] | None = None
    season: Annotated[int, Range(1, MAX_SEASON)] | Literal["auto"] | None = "auto"
    n_layers: Annotated[int, Range(1, 2)] = 2
    belief_size: Annotated[int, Range(1, 2048)] | None = None
    state_size: Annotated[int, Range(2, 1024)] | None = None
    learning_rate: Positive | None = None
    model_: StateSpaceModel = field(init=False)

    def believe(self, context: Any) -> Belief:
        """Return the belief at the end of each run, to `update` or to forecast from."""
        check_is_fitted(self)
        return context if isinstance(context, Belief) else self.model_.believe(self.read(context))

    def update(self, belief: Belief, observations: ArrayLike) -> Belief:
        """Return the belief one step on. `observations` `(n, ...)` has that step of each run."""
        step = np.asanyarray(observations)
        if step.shape[:1] != (len(belief),):
            raise InputError(
                f"Expected a step of each run, of shape {(len(belief), *self.reader_.shape)}; "
                f"got {step.shape}."
            )
        return self.model_.believe(self.read(step[:, None]), belief)

    def forecast(
        self, context: Any, horizons: ArrayLike, n_samples: int = 100, random_state: Any = 0
    ) -> NDArray[Any]:
        """Draw `(n_samples, n, len(horizons), ...)`, each horizon by its own jump.

        `context` is sequences or a belief. Horizon 1 is the step after its last.
        """
        chains = list(_as_steps(horizons, "horizons")[:, None])
        return self._gather(context, chains, n_samples, random_state)

    def rollout(
        self, context: Any, gaps: ArrayLike, n_samples: int = 100, random_state: Any = 0
    ) -> NDArray[Any]:
        """As `forecast`, but each jump starts where the last ended: a sample is one future."""
        return self._gather(context, [_as_steps(gaps, "gaps")], n_samples, random_state)

    def quantiles(
        self,
        context: Any,
        horizons: ArrayLike,
        quantiles: Sequence[float] = QUANTILES,
        n_samples: int = 1000,
        random_state: Any = 0,
    ) -> pl.DataFrame:
        """Return a table of forecasts: series, time, horizon, column, and q05 to q95."""
        recordings, steps = self.read(context), _as_steps(horizons, "horizons")
        if recordings.are_frames:
            raise InputError(
                "Frames have no table of quantiles. Draw some with forecast or rollout."
            )
        blocks = self._draw(self.believe(recordings), list(steps[:, None]), n_samples, random_state)
        return quantile_table(recordings, steps, quantiles, blocks)

    def score(
        self, sequences: Any, y: None = None, *, ends: Any = None, n_draws: int = 32
    ) -> float:
        """Return the mean log-likelihood of a step given those before it, in nats.

        It is estimated by importance sampling, and rises toward the truth with `n_draws`. With one
        draw it is the bound that training raises.
        """
        check_scalar(n_draws, "n_draws", Integral, min_val=1, max_val=10_000)
        recordings = self.read(sequences, ends=ends)
        if not len(scores := self.model_.log_likelihoods(recordings, n_draws, sampler(0))):
            raise InputError(
                "No step can be scored: each is missing, or the first of its run or season."
            )
        return float(scores.mean())

    def _learn(self, recordings: SequenceData, trainer: Trainer) -> None:
        if (self.state_size or 0) % 2:
            raise InputError(
                f"state_size must be even, as values turn in pairs; got {self.state_size}."
            )
        form = (FrameCodec if recordings.are_frames else VectorCodec).fit(recordings, trainer.rng)
        windows = Windows.over(recordings, form, self.season, self.max_gap)
        if not len(windows.anchors):
            raise InputError("No value changes from step to step, so there is nothing to learn.")
        names = "n_layers", "belief_size", "state_size", "n_steps", "learning_rate"
        chosen = {name: np.asarray(getattr(self, name)).item() for name in names}
        recipe = replace(
            TDVAEConfig.suiting(windows), **{n: one for n, one in chosen.items() if one}
        )
        self.model_ = StateSpaceModel(form, windows.levels, learn(windows, recipe, trainer))
        self.max_gap_, self.n_steps_ = windows.max_gap, recipe.n_steps
        self.seasons_ = np.zeros(0 if recordings.are_frames else form.n_inputs, np.int64)
        self.seasons_[windows.levels.columns] = windows.levels.periods

    def _states(self, recordings: SequenceData) -> Floats:
        return self.model_.beliefs(recordings)

    def _gather(
        self, context: Any, chains: list[Ints], n_samples: int, random_state: Any
    ) -> NDArray[Any]:
        belief = self.believe(context)
        blocks = self._draw(belief, chains, n_samples, random_state, n_held=len(belief))
        return np.concatenate(list(blocks), axis=1)

    def _draw(
        self, belief: Belief, chains: list[Ints], n_samples: int, random_state: Any, n_held: int = 1
    ) -> Iterator[NDArray[Any]]:
        """`n_held` runs' samples are to be in memory at once."""
        check_scalar(n_samples, "n_samples", Integral, min_val=1, max_val=MAX_SAMPLES)
        n_jumps = int(np.ceil(np.concatenate(chains) / self.max_gap_).sum())
        n_values = n_samples * n_held * n_jumps * math.prod(self.reader_.shape)
        if n_values > MAX_SAMPLE_VALUES or n_jumps > MAX_JUMPS:
            raise InputError(
                f"That is {count(n_jumps, 'jump')} and {n_values:,} numbers, and one call makes "
                f"up to {MAX_JUMPS:,} and {MAX_SAMPLE_VALUES:,}. Ask for fewer samples, runs or "
                "horizons."
            )
        if self.model_.levels.lacks_some(belief.levels):
            warn(
                f"Some runs have not shown every step of their season of {self.seasons_.max()}. "
                "Their forecasts are rough until they have."
            )
        return self.model_.draw(belief, chains, n_samples, sampler(random_state), self.verbose)


def _as_steps(given: ArrayLike, name: str) -> Ints:
    steps = np.atleast_1d(given)
    are_numbers = steps.ndim == 1 and steps.size and steps.dtype.kind in "iuf"
    if not (are_numbers and (steps == steps.round().clip(1, MAX_HORIZON)).all()):
        raise InputError(
            f"{name} must be whole numbers from 1 to {MAX_HORIZON:,}; got {printable(given)}."
        )
    return steps.astype(np.int64)
