"""What both planners share: reading a start and a goal, and saying why there is no way."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from sortal._utils.messages import warn
from sortal._utils.types import Floats
from sortal.exceptions import NoWayError, NoWayWarning
from sortal.plan.endpoints import read_end
from sortal.plan.support import Extent
from sortal.preprocessing.sequences.data import SequenceData
from sortal.sequence_model import SequenceModel

FAR = "There is no way: the {} is farther from all that was recorded than a step goes."
UNLINKED = "There is no way: no recorded moves lead from the start to the goal."


class BasePlanner(SequenceModel):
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
            warn(str(error), NoWayWarning)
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

    def _states(self, recordings: SequenceData) -> Floats:
        """A step that lacks a value has NaN."""
        return np.where(recordings.are_whole[:, None], self._read_states(recordings), np.nan)

    def _read_states(self, recordings: SequenceData) -> Floats:
        raise NotImplementedError

    def _between(self, start: SequenceData, goal: SequenceData) -> NDArray[Any]:
        """Return the stops between the last steps of these."""
        raise NotImplementedError

    def _ends(self, start: Any, goal: Any) -> tuple[SequenceData, SequenceData]:
        check_is_fitted(self)
        ends = read_end(start, "start", self.reader_), read_end(goal, "goal", self.reader_)
        for name, history in zip(["start", "goal"], ends, strict=True):
            if not self._is_near(history.steps[-1]):
                raise NoWayError(FAR.format(name))
        return ends

    def _is_near(self, observation: NDArray[Any]) -> bool:
        return self.extent_.holds(observation)


def _as_type_of(stops: NDArray[Any], end: NDArray[Any]) -> NDArray[Any]:
    """Give an end the stops' type, unless that would change it."""
    return cast if ((cast := end.astype(stops.dtype)) == end).all() else end
