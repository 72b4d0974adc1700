"""Worlds whose true distances are known, so that a plan can be judged exactly."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sortal._utils.types import Floats

MIN_STRIDES = 3  # between the ends of a reachable pair
TRIES = 100  # for each pair


class Arena(ABC):
    """The base of worlds whose true distances are known, so that they can judge plans.

    A subclass defines `stride`, `walks` and `distance`.

    Attributes
    ----------
    stride : float
        A step of a plan is feasible if the true way is at most this long.

    Examples
    --------
    >>> from sortal.datasets import GridMaze
    >>> maze = GridMaze("S...G")
    >>> maze.is_right(maze.start, maze.goal, [[0, 2]]), maze.is_right(maze.start, maze.goal, None)
    (True, False)
    """

    stride: float

    @abstractmethod
    def walks(self, n: int = 2000, n_steps: int = 50, random_state: int = 0) -> NDArray[Any]:
        """Make random walks from random starts.

        Parameters
        ----------
        n : int, default=2000
            The number of walks.
        n_steps : int, default=50
            The length of each.
        random_state : int, default=0
            The seed.

        Returns
        -------
        walks : ndarray of shape (n, n_steps, d)
            The observations.
        """

    @abstractmethod
    def distance(self, starts: ArrayLike, goals: ArrayLike) -> Floats:
        """Measure the shortest way from each start to its goal.

        Parameters
        ----------
        starts : array-like of shape (..., d)
            Observations.
        goals : array-like of shape (..., d)
            Observations, which are broadcast against `starts`.

        Returns
        -------
        lengths : ndarray of shape (...)
            Infinite where there is no way.
        """

    def pairs(self, n: int = 200, *, reachable: bool = True, random_state: int = 0) -> NDArray[Any]:
        """Draw starts and goals to plan between.

        Parameters
        ----------
        n : int, default=200
            The number of pairs.
        reachable : bool, default=True
            Whether they have a way, of three strides or more, or have none.
        random_state : int, default=0
            The seed.

        Returns
        -------
        pairs : ndarray of shape (n, 2, d)
            There are fewer if the world has hardly any.
        """
        rng, seen = np.random.default_rng(random_state), self.walks(10 * n, 1, random_state)[:, 0]
        found = []
        for _ in range(TRIES):
            pairs = seen[rng.integers(len(seen), size=(n, 2))]
            ways = self.distance(pairs[:, 0], pairs[:, 1])
            found.append(
                pairs[(np.isfinite(ways) == reachable) & (ways >= MIN_STRIDES * self.stride)]
            )
            if sum(map(len, found)) >= n:
                break
        return np.concatenate(found)[:n]

    def steps(self, start: ArrayLike, goal: ArrayLike, plan: ArrayLike) -> Floats:
        """Measure each step of a plan, with those from the start and to the goal.

        Parameters
        ----------
        start : array-like of shape (d,)
            The observation at which the plan starts.
        goal : array-like of shape (d,)
            The observation that it should reach.
        plan : array-like of shape (n_stops, d)
            The observations on the way.

        Returns
        -------
        lengths : ndarray of shape (n_stops + 1,)
            The true length of each step, which is infinite if there is no way.
        """
        stops = np.concatenate([np.expand_dims(start, 0), plan, np.expand_dims(goal, 0)])
        return self.distance(stops[:-1], stops[1:])

    def is_right(self, start: ArrayLike, goal: ArrayLike, plan: ArrayLike | None) -> bool:
        """Judge a plan.

        Parameters
        ----------
        start : array-like of shape (d,)
            The observation at which the plan starts.
        goal : array-like of shape (d,)
            The observation that it should reach.
        plan : array-like of shape (n_stops, d), or None
            The observations on the way, or None for the answer that there is no way.

        Returns
        -------
        is_right : bool
            Whether every step is feasible or, for None, there is indeed no way.
        """
        if plan is None:
            return bool(np.isinf(self.distance(start, goal)))
        return bool((self.steps(start, goal, plan) <= self.stride).all())
