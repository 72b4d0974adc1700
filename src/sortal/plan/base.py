"""What both planners share: reading a start and a goal, and saying why there is no plan."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from sortal._utils.messages import warn
from sortal._utils.types import Data, Floats
from sortal.exceptions import NoWayError, NoWayWarning
from sortal.plan.endpoints import read_end
from sortal.plan.support import Support
from sortal.preprocessing.sequences.data import SequenceData
from sortal.sequence_model import SequenceModel

TOO_FAR = "There is no way: the {} is farther from all that was recorded than a step goes."


class BasePlanner(SequenceModel):
    """A model that finds the observations between two others."""

    support_: Support
    _takes_flags = True  # such as holding a key

    def plan(self, start: Data, goal: Data) -> NDArray[Any] | None:
        """Return the observations that lead from `start` to `goal`, or None if there is no way.

        Parameters
        ----------
        start, goal : array-like, dict, table, path or list of Path
            One observation, or a short history `(n_times, ...)` that ends with it. A model of a
            table also takes a dict or some rows. A model of image files also takes a file, a
            list of them, or a folder.

        Returns
        -------
        plan : ndarray of shape (n_waypoints, ...) or None
            The first observation is `start`, and the last is `goal`.

        Raises
        ------
        InputError
            If the start or the goal cannot be read, or lacks a value.

        Warns
        -----
        NoWayWarning
            With the reason, when None is returned.
        """
        try:
            return self.plan_or_raise(start, goal)
        except NoWayError as error:
            warn(str(error), NoWayWarning)
            return None

    def plan_or_raise(self, start: Data, goal: Data) -> NDArray[Any]:
        """Return the observations that lead from `start` to `goal`, or raise if there is no way.

        Parameters
        ----------
        start, goal : array-like, dict, table, path or list of Path
            One observation, or a short history `(n_times, ...)` that ends with it. A model of a
            table also takes a dict or some rows. A model of image files also takes a file, a
            list of them, or a folder.

        Returns
        -------
        plan : ndarray of shape (n_waypoints, ...)
            The first observation is `start`, and the last is `goal`.

        Raises
        ------
        NoWayError
            If no moves lead to the goal, or an end lies more than a step from all the data.
        InputError
            If the start or the goal cannot be read, or lacks a value.
        """
        start, goal = self._read_ends(start, goal)
        if np.array_equal(start.steps, goal.steps):
            return start.steps[-1:].copy()
        between = self._waypoints(start, goal)
        first, last = (_as_type_of(between, end.steps[-1:]) for end in (start, goal))
        return np.concatenate([first, between, last])

    def _known_observations(self, n: int) -> NDArray[Any]:
        """Return up to `n` observations that the model knows of, for a plot's background."""
        raise NotImplementedError

    def _transform(self, recordings: SequenceData) -> Floats:
        return np.where(recordings.are_whole[:, None], self._states(recordings), np.nan)

    def _states(self, recordings: SequenceData) -> Floats:
        raise NotImplementedError

    def _waypoints(self, start: SequenceData, goal: SequenceData) -> NDArray[Any]:
        """Return the observations between the last steps of these."""
        raise NotImplementedError

    def _read_ends(self, start: Data, goal: Data) -> tuple[SequenceData, SequenceData]:
        check_is_fitted(self)
        ends = read_end(start, "start", self.reader_), read_end(goal, "goal", self.reader_)
        for name, history in zip(["start", "goal"], ends, strict=True):
            if not self.support_.contains(history.steps[-1]):
                raise NoWayError(TOO_FAR.format(name))
        return ends


def _as_type_of(waypoints: NDArray[Any], end: NDArray[Any]) -> NDArray[Any]:
    """Give an end the waypoints' type, unless that would change it."""
    return cast if ((cast := end.astype(waypoints.dtype)) == end).all() else end
