"""What both planners share: reading a start and a goal, and saying why there is no way."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from sortal.estimator import in_blocks
from sortal.plans.ends import read_end
from sortal.plans.walks import Walks
from sortal.sequences.base import SequenceModel
from sortal.sequences.recordings import Recordings
from sortal.types import Floats, Ints

FAR = "There is no way: the {} is farther from all that was recorded than a step goes."
UNLINKED = "There is no way: no recorded moves lead from the start to the goal."


class NoWayWarning(UserWarning):
    """Says why `plan` returned None."""


class NoWayError(ValueError):
    """There is no plan."""


@dataclass(frozen=True)
class Extent:
    """The range of each value, and how far it moves in a step. It sees even constant columns."""

    low: Floats
    high: Floats
    longest: Floats  # for frames, one number for all pixels together

    @classmethod
    def of(cls, recordings: Recordings, walks: Walks) -> Self:
        steps = recordings.steps
        dtype = np.float32 if recordings.are_frames else np.float64

        def sizes(rows: Ints) -> Floats:
            return _sizes(np.subtract(steps[rows], steps[rows - 1], dtype=dtype))

        longest = in_blocks(sizes, walks.rows[walks.moves + 1], like=[steps[0].size]).max(axis=0)
        low, high = np.fmin.reduce(steps), np.fmax.reduce(steps)
        return cls(np.array(low, np.float64), np.array(high, np.float64), longest)

    def holds(self, observation: NDArray[Any]) -> bool:
        """Whether this is within a step of the ranges, or within rounding of them."""
        nearest = np.asarray(observation.clip(self.low, self.high))[None]
        return bool((_sizes(observation - nearest) <= self.longest + 1e-6 * _sizes(nearest)).all())


class Planning(SequenceModel):
    """A model that finds the observations between two others."""

    extent_: Extent
    _takes_switches = True  # such as holding a key

    def plan(self, start: Any, goal: Any) -> NDArray[Any] | None:
        """Return observations `(steps, ...)`, the first being `start` and the last `goal`.

        Each is an observation, or a short history that ends with it. Where there is no way, return
        None, and say why in a `NoWayWarning`.
        """
        try:
            return self.plan_or_raise(start, goal)
        except NoWayError as error:
            warnings.warn(str(error), NoWayWarning, stacklevel=2)
            return None

    def plan_or_raise(self, start: Any, goal: Any) -> NDArray[Any]:
        """As `plan`, but where there is no way, raise a `NoWayError`."""
        start, goal = self._ends(start, goal)
        if np.array_equal(start.steps, goal.steps):
            return start.steps[-1:].copy()
        between = self._between(start, goal)
        first, last = (_as_type_of(between, end.steps[-1:]) for end in (start, goal))
        return np.concatenate([first, between, last])

    def scenery(self, n: int) -> NDArray[Any]:
        """Return up to `n` observations that the model knows of, for a picture."""
        raise NotImplementedError

    def _states(self, recordings: Recordings) -> Floats:
        """A step that lacks a value has NaN."""
        return np.where(recordings.are_whole[:, None], self._read_states(recordings), np.nan)

    def _read_states(self, recordings: Recordings) -> Floats:
        raise NotImplementedError

    def _between(self, start: Recordings, goal: Recordings) -> NDArray[Any]:
        """Return the stops between the last steps of these."""
        raise NotImplementedError

    def _ends(self, start: Any, goal: Any) -> tuple[Recordings, Recordings]:
        check_is_fitted(self)
        ends = read_end(start, "start", self.reader_), read_end(goal, "goal", self.reader_)
        for name, history in zip(["start", "goal"], ends, strict=True):
            if not self.extent_.holds(history.steps[-1]):
                raise NoWayError(FAR.format(name))
        return ends


def _sizes(changes: Floats) -> Floats:
    """Each column's change, or each frame's in all."""
    flat = changes.reshape(len(changes), -1)
    return np.sqrt(np.vecdot(flat, flat))[:, None] if changes.ndim > 2 else abs(flat)


def _as_type_of(stops: NDArray[Any], end: NDArray[Any]) -> NDArray[Any]:
    """Give an end the stops' type, unless that would change it."""
    return cast if ((cast := end.astype(stops.dtype)) == end).all() else end
