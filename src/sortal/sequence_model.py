"""What every model of sequences shares: reading them, and resuming a fit."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import torch
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sortal._utils.messages import count
from sortal._utils.parameters import Count, Range, check_parameters
from sortal._utils.types import Data, Floats
from sortal.base import MAX_SIDE, CheckpointLike, Model
from sortal.exceptions import InputError
from sortal.nn.training import Trainer
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.sequences import reading
from sortal.preprocessing.sequences.data import SequenceData, SequenceReader

MIN_STEPS, MAX_COLUMNS = 10, 4096


@dataclass(eq=False, repr=False, kw_only=True)
class SequenceModel(Model):
    """A model of recordings."""

    _takes_flags = False  # whether columns of yes and no count as values

    n_steps: Count | None = None
    image_size: Annotated[int, Range(1, MAX_SIDE)] = 64
    reader_: SequenceReader = field(init=False)

    def read(self, sequences: Data, *, ends: Any = None, fitting: bool = False) -> SequenceData:
        """Turn sequences into numbers once, to pass to any method in their place.

        Parameters
        ----------
        sequences : array, list of arrays, table, path or Dataset
            An array `(n_runs, n_times, ...)`, a list of runs, one series `(n_times,)`, a flat array
            with `ends`, a long table, or the path of a table or of folders of frames.
        ends : array-like or None, default=None
            For a flat array: a flag on each episode's last step, or the running total of the
            episodes' lengths.
        fitting : bool, default=False
            Whether to learn afresh how to read them, as `fit` does.

        Returns
        -------
        recordings : SequenceData
            Its `steps` are those of all runs, end to end, and its `lengths` those of the runs.

        Raises
        ------
        InputError
            If the sequences cannot be read, or are not of the kind that the model was fitted on.
        """
        runtime = Runtime(torch.device("cpu"), self.verbose)
        if fitting:
            check_parameters(self)
            return reading.fit_read(
                sequences, ends, self.roles, self.image_size, runtime, self._takes_flags
            )
        check_is_fitted(self)
        return reading.read(sequences, ends, self.reader_, runtime)

    def fit(
        self,
        sequences: Data,
        y: None = None,
        *,
        ends: Any = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Learn from recorded sequences.

        Parameters
        ----------
        sequences : array, list of arrays, table, path or Dataset
            An array `(n_runs, n_times, ...)`, a list of runs, one series `(n_times,)`, a flat array
            with `ends`, a long table, or the path of a table or of folders of frames.
        y : None, default=None
            Ignored.
        ends : array-like or None, default=None
            For a flat array: a flag on each episode's last step, or the running total of the
            episodes' lengths.
        checkpoint : str, path-like or None, default=None
            A file in which to keep the progress. After a stop, the same call goes on from it.

        Returns
        -------
        self : object
            The fitted model.

        Raises
        ------
        InputError
            If a parameter is out of range, or the sequences are unreadable, too short or too wide.
        CheckpointError
            If the checkpoint is damaged, or belongs to another fit.
        DivergenceError
            If a loss becomes infinite or NaN.
        """
        recordings = self.read(sequences, ends=ends, fitting=True)
        _check_size(recordings, type(self).__name__)
        self._fit(recordings, self._trainer(checkpoint, recordings.steps, recordings.lengths))
        self.reader_ = recordings.reader
        return self

    def transform(self, sequences: Data, *, ends: Any = None) -> Any:
        """Return the belief of a `TDVAE`, or the state of a planner, at each step.

        Parameters
        ----------
        sequences : array, list of arrays, table, path or Dataset
            An array `(n_runs, n_times, ...)`, a list of runs, one series `(n_times,)`, a flat array
            with `ends`, a long table, or the path of a table or of folders of frames.
        ends : array-like or None, default=None
            For a flat array: a flag on each episode's last step, or the running total of the
            episodes' lengths.

        Returns
        -------
        states : ndarray or list of ndarray
            A float32 vector for each step, laid out as the steps were given: an array
            `(n_runs, n_times, size)`, a list of runs, or a row for each row of a table or flat
            array. A planner gives NaN for a step that lacks a value.

        Raises
        ------
        InputError
            If the sequences are not of the kind that the model was fitted on.
        """
        recordings = self.read(sequences, ends=ends)
        return recordings.arrange(self._transform(recordings))

    def fit_transform(self, sequences: Data, y: None = None, *, ends: Any = None) -> Any:
        """Fit, and return the belief or the state at each step. The sequences are read once.

        Parameters
        ----------
        sequences : array, list of arrays, table, path or Dataset
            An array `(n_runs, n_times, ...)`, a list of runs, one series `(n_times,)`, a flat array
            with `ends`, a long table, or the path of a table or of folders of frames.
        y : None, default=None
            Ignored.
        ends : array-like or None, default=None
            For a flat array: a flag on each episode's last step, or the running total of the
            episodes' lengths.

        Returns
        -------
        states : ndarray or list of ndarray
            A float32 vector for each step, laid out as the steps were given: an array
            `(n_runs, n_times, size)`, a list of runs, or a row for each row of a table or flat
            array. A planner gives NaN for a step that lacks a value.

        Raises
        ------
        InputError
            If a parameter is out of range, or the sequences are unreadable, too short or too wide.
        """
        recordings = self.read(sequences, ends=ends, fitting=True)
        return self.fit(recordings).transform(recordings)

    def _fit(self, recordings: SequenceData, trainer: Trainer) -> None:
        raise NotImplementedError

    def _transform(self, recordings: SequenceData) -> Floats:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags


def _check_size(recordings: SequenceData, name: str) -> None:
    shape, n_seen = recordings.steps.shape[1:], int(recordings.seen.sum())
    if n_seen - len(recordings) < MIN_STEPS:
        raise InputError(
            f"{name} needs at least {MIN_STEPS} steps beyond the first of each run; got "
            f"{count(n_seen, 'step')} with values in {count(len(recordings), 'run')}."
        )
    if recordings.are_frames and max(shape[:2]) > MAX_SIDE:
        raise InputError(
            f"The frames are {shape[0]} × {shape[1]}, and {name} takes up to {MAX_SIDE} × "
            f"{MAX_SIDE}. Shrink them, or give them as files."
        )
    if not recordings.are_frames and math.prod(shape) > MAX_COLUMNS:
        raise InputError(
            f"A step has {shape[0]:,} values, and {name} takes up to {MAX_COLUMNS:,}. Give frames "
            "as (n, t, h, w) or (n, t, h, w, c)."
        )
