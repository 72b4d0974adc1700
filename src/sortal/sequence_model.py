"""What every model of sequences shares: reading them, and resuming a fit."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import torch
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sortal._utils.messages import count
from sortal._utils.parameters import Count, Range, check_parameters
from sortal._utils.types import Floats
from sortal.base import MAX_SIDE, CheckpointLike, Model
from sortal.exceptions import InputError
from sortal.nn.training import Trainer
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.sequences import reading
from sortal.preprocessing.sequences.data import SequenceData

MIN_STEPS, MAX_COLUMNS = 10, 4096


@dataclass(eq=False, repr=False, kw_only=True)
class SequenceModel(Model):
    """A model of recordings."""

    _takes_switches = False  # whether columns of yes and no count as values

    n_steps: Count | None = None
    image_size: Annotated[int, Range(1, MAX_SIDE)] = 64
    reader_: reading.Reader = field(init=False)

    def read(self, sequences: Any, *, ends: Any = None, fitting: bool = False) -> SequenceData:
        """Turn sequences into numbers once, to pass to any method in their place.

        `ends` cuts a flat array into episodes: a flag on each one's last step, or the running total
        of their lengths. With `fitting`, learn afresh how to read them, as `fit` does.
        """
        runtime = Runtime(torch.device("cpu"), self.verbose)
        if fitting:
            check_parameters(self)
            return reading.read_first(
                sequences, ends, self.roles, self.image_size, runtime, self._takes_switches
            )
        check_is_fitted(self)
        return reading.read(sequences, ends, self.reader_, runtime)

    def fit(
        self,
        sequences: Any,
        y: None = None,
        *,
        ends: Any = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Learn from `sequences`. After a stop, the same call goes on from a `checkpoint` file."""
        recordings = self.read(sequences, ends=ends, fitting=True)
        _check_size(recordings, type(self).__name__)
        self._learn(recordings, self._trainer(checkpoint, recordings.steps, recordings.lengths))
        self.reader_ = recordings.reader
        return self

    def transform(self, sequences: Any, *, ends: Any = None) -> Any:
        """Return the belief or the state at each step, laid out as the steps were given."""
        recordings = self.read(sequences, ends=ends)
        return recordings.arrange(self._states(recordings))

    def fit_transform(self, sequences: Any, y: None = None, *, ends: Any = None) -> Any:
        """Fit, and transform."""
        recordings = self.read(sequences, ends=ends, fitting=True)
        return self.fit(recordings).transform(recordings)

    def _learn(self, recordings: SequenceData, trainer: Trainer) -> None:
        raise NotImplementedError

    def _states(self, recordings: SequenceData) -> Floats:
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
