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
from sortal._utils.types import Data, Floats, Ints
from sortal.exceptions import InputError
from sortal.forecast.codecs import FrameCodec, VectorCodec
from sortal.forecast.model import Belief, StateSpaceModel
from sortal.forecast.quantiles import QUANTILES, quantile_table
from sortal.forecast.training import TDVAEConfig, train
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

    This is the temporal-difference VAE of Gregor et al. (2018). Sequences are an array
    `(n_runs, n_times, ...)`, a list of runs, one series `(n_times,)`, a flat array with `ends`, a
    long table, or the path of a table or of folders of frames. NaN is a missing value.

    Parameters
    ----------
    max_gap : int or None, default=None
        The longest jump to learn, up to 1,000; a horizon beyond it takes several. 1 is sequential
        TD-VAE. None takes half a run's length, up to 128.
    season : int, "auto" or None, default="auto"
        "auto" gives a running level, for each step of its season, to any column that drifts or
        repeats and is too short to learn that from. A number is that period for all columns, 1
        being drift alone. None gives no levels.
    n_layers : {1, 2}, default=2
        The layers of the state. With 2, the lower is drawn given the upper.
    belief_size : int or None, default=None
        The units of the LSTM, up to 2,048. None is 64 for steps of up to 32 values, else 192.
    state_size : int or None, default=None
        The values in a state: an even number up to 1,024. None is 16 for steps of up to 32 values,
        else 32.
    learning_rate : float or None, default=None
        Adam's peak learning rate. None is 0.02 for steps of up to 32 values, else 0.004.
    n_steps : int or None, default=None
        The number of training steps. None grows with the square root of the data's size.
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
    max_gap_ : int
        The longest jump that was learned.
    n_steps_ : int
        The number of training steps that were taken.
    seasons_ : ndarray of shape (n_columns,)
        Each column's period: 0 for no level, and 1 for drift alone. It is empty for frames.
    reader_ : SequenceReader
        How sequences are read. Printing it says what was found in them.
    model_ : StateSpaceModel
        The fitted scaling, levels and networks.

    See Also
    --------
    Planner : Finds the observations between a start and a goal.

    Examples
    --------
    >>> runs = np.sin(np.arange(40) / 3 + np.arange(12)[:, None])[..., None]
    >>> model = TDVAE(n_steps=2).fit(runs)
    >>> model.forecast(runs[:2], horizons=[1, 5, 20], n_samples=100).shape
    (100, 2, 3, 1)
    >>> belief = model.update(model.believe(runs[:2, :30]), runs[:2, 30])
    >>> model.rollout(belief, gaps=[1, 1, 10], n_samples=5).shape
    (5, 2, 3, 1)
    >>> model.quantiles(runs[:2], horizons=[1], quantiles=[0.1, 0.9]).columns
    ['series', 'column', 'time', 'horizon', 'q10', 'q90']
    """

    max_gap: Annotated[int, Range(1, MAX_GAP)] | None = None
    season: Annotated[int, Range(1, MAX_SEASON)] | Literal["auto"] | None = "auto"
    n_layers: Annotated[int, Range(1, 2)] = 2
    belief_size: Annotated[int, Range(1, 2048)] | None = None
    state_size: Annotated[int, Range(2, 1024)] | None = None
    learning_rate: Positive | None = None
    model_: StateSpaceModel = field(init=False)

    def believe(self, context: Data) -> Belief:
        """Return the belief at the end of each run, to `update` or to forecast from.

        Parameters
        ----------
        context : sequences or Belief
            The runs so far, in any form that `fit` takes. A belief is returned as it is.

        Returns
        -------
        belief : Belief
            Its `vectors`, of shape (n_runs, belief_size), are as from `transform`.

        Raises
        ------
        InputError
            If the context is not of the kind that the model was fitted on.
        """
        check_is_fitted(self)
        return context if isinstance(context, Belief) else self.model_.believe(self.read(context))

    def update(self, belief: Belief, observations: ArrayLike) -> Belief:
        """Return the belief one step on.

        Parameters
        ----------
        belief : Belief
            From `believe` or `update`. It is left as it was.
        observations : array-like of shape (n_runs, ...)
            The next step of each run, with NaN for a missing value.

        Returns
        -------
        belief : Belief
            The belief after that step.

        Raises
        ------
        InputError
            If `observations` does not hold one step for each run.
        """
        step = np.asanyarray(observations)
        if step.shape[:1] != (len(belief),):
            raise InputError(
                f"Expected a step of each run, of shape {(len(belief), *self.reader_.shape)}; "
                f"got {step.shape}."
            )
        return self.model_.believe(self.read(step[:, None]), belief)

    def forecast(
        self, context: Data, horizons: ArrayLike, n_samples: int = 100, random_state: Any = 0
    ) -> NDArray[Any]:
        """Draw the observations at some horizons, each by a jump of its own.

        Parameters
        ----------
        context : sequences or Belief
            The runs to continue, in any form that `fit` takes, or the belief at their ends.
        horizons : int or array-like of int
            How many steps ahead to look, up to 100,000. 1 is the step after a run's last.
        n_samples : int, default=100
            The number of draws for each run, up to 100,000.
        random_state : int, RandomState or None, default=0
            The seed of the draws. None gives fresh ones.

        Returns
        -------
        samples : ndarray of shape (n_samples, n_runs, n_horizons, ...)
            In the data's units. Horizons are drawn independently; see `rollout` for whole futures.

        Raises
        ------
        InputError
            If the context does not suit the model, an argument is out of range, or the result
            would be too large.

        Warns
        -----
        DataWarning
            If a run has not yet shown every step of its season.
        """
        chains = list(_as_steps(horizons, "horizons")[:, None])
        return self._sample(context, chains, n_samples, random_state)

    def rollout(
        self, context: Data, gaps: ArrayLike, n_samples: int = 100, random_state: Any = 0
    ) -> NDArray[Any]:
        """Draw whole futures, in which each jump starts where the last one ended.

        Parameters
        ----------
        context : sequences or Belief
            The runs to continue, in any form that `fit` takes, or the belief at their ends.
        gaps : int or array-like of int
            The length of each jump, in steps, up to 100,000.
        n_samples : int, default=100
            The number of draws for each run, up to 100,000.
        random_state : int, RandomState or None, default=0
            The seed of the draws. None gives fresh ones.

        Returns
        -------
        samples : ndarray of shape (n_samples, n_runs, n_gaps, ...)
            The observation after each jump, in the data's units.

        Raises
        ------
        InputError
            If the context does not suit the model, an argument is out of range, or the result
            would be too large.

        Warns
        -----
        DataWarning
            If a run has not yet shown every step of its season.
        """
        return self._sample(context, [_as_steps(gaps, "gaps")], n_samples, random_state)

    def quantiles(
        self,
        context: Data,
        horizons: ArrayLike,
        quantiles: Sequence[float] = QUANTILES,
        n_samples: int = 1000,
        random_state: Any = 0,
    ) -> pl.DataFrame:
        """Return forecasts as a table of quantiles, in the data's own names and times.

        Parameters
        ----------
        context : sequences
            The runs to continue, in any form that `fit` takes except frames.
        horizons : int or array-like of int
            How many steps ahead to look, up to 100,000. 1 is the step after a run's last.
        quantiles : sequence of float, default=(0.05, 0.25, 0.5, 0.75, 0.95)
            The levels to report, each between 0 and 1.
        n_samples : int, default=1000
            The number of draws for each run, up to 100,000.
        random_state : int, RandomState or None, default=0
            The seed of the draws. None gives fresh ones.

        Returns
        -------
        table : polars.DataFrame
            A row for each run, column and horizon. Its columns are `series`, `column`, `time`,
            `horizon`, and one such as `q05` for each quantile.

        Raises
        ------
        InputError
            If the context does not suit the model, an argument is out of range, or the result
            would be too large.

        Warns
        -----
        DataWarning
            If a run has not yet shown every step of its season.
        """
        recordings, steps = self.read(context), _as_steps(horizons, "horizons")
        if recordings.are_frames:
            raise InputError(
                "Frames have no table of quantiles. Draw some with forecast or rollout."
            )
        chunks = self._sample_chunks(
            self.believe(recordings), list(steps[:, None]), n_samples, random_state
        )
        return quantile_table(recordings, steps, quantiles, chunks)

    def score(
        self, sequences: Data, y: None = None, *, ends: Any = None, n_draws: int = 32
    ) -> float:
        """Return the mean log-likelihood of a step given those before it, in nats.

        Parameters
        ----------
        sequences : array, list of arrays, table, path or Dataset
            The runs to score, in any form that `fit` takes.
        y : None, default=None
            Ignored.
        ends : array-like or None, default=None
            For a flat array: a flag on each episode's last step, or the running total of the
            episodes' lengths.
        n_draws : int, default=32
            The draws of importance sampling, up to 10,000. With 1 the score is the bound that
            training raises, and with more it rises toward the true log-likelihood.

        Returns
        -------
        score : float
            Higher is better. For vectors it is a density in the data's units.

        Raises
        ------
        InputError
            If the sequences do not suit the model, or have no step that can be scored.
        """
        check_scalar(n_draws, "n_draws", Integral, min_val=1, max_val=10_000)
        recordings = self.read(sequences, ends=ends)
        if not len(scores := self.model_.log_likelihoods(recordings, n_draws, sampler(0))):
            raise InputError(
                "No step can be scored: each is missing, or the first of its run or season."
            )
        return float(scores.mean())

    def _fit(self, recordings: SequenceData, trainer: Trainer) -> None:
        if (self.state_size or 0) % 2:
            raise InputError(
                f"state_size must be even, as values rotate in pairs; got {self.state_size}."
            )
        codec = (FrameCodec if recordings.are_frames else VectorCodec).fit(recordings, trainer.rng)
        windows = Windows.encode(recordings, codec, self.season, self.max_gap)
        if not len(windows.anchors):
            raise InputError("No value changes from step to step, so there is nothing to learn.")
        names = "n_layers", "belief_size", "state_size", "n_steps", "learning_rate"
        chosen = {name: np.asarray(one).item() for name in names if (one := getattr(self, name))}
        config = replace(TDVAEConfig.suiting(windows), **chosen)
        self.model_ = StateSpaceModel(codec, windows.levels, train(windows, config, trainer))
        self.max_gap_, self.n_steps_ = windows.max_gap, config.n_steps
        self.seasons_ = np.zeros(0 if recordings.are_frames else codec.n_inputs, np.int64)
        self.seasons_[windows.levels.columns] = windows.levels.periods

    def _transform(self, recordings: SequenceData) -> Floats:
        return self.model_.beliefs(recordings)

    def _sample(self, context: Data, chains: list[Ints], n_samples: int, seed: Any) -> NDArray[Any]:
        belief = self.believe(context)
        return np.hstack(
            list(self._sample_chunks(belief, chains, n_samples, seed, n_held=len(belief)))
        )

    def _sample_chunks(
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
        return self.model_.sample(belief, chains, n_samples, sampler(random_state), self.verbose)


def _as_steps(given: ArrayLike, name: str) -> Ints:
    steps = np.atleast_1d(given)
    are_numbers = steps.ndim == 1 and steps.size and steps.dtype.kind in "iuf"
    if not (are_numbers and (steps == steps.round().clip(1, MAX_HORIZON)).all()):
        raise InputError(
            f"{name} must be whole numbers from 1 to {MAX_HORIZON:,}; got {printable(given)}."
        )
    return steps.astype(np.int64)
