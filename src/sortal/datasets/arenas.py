"""Worlds whose true distances are known, so that a plan can be judged exactly."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sortal._utils.types import Floats

MIN_STRIDES = 3  # between the ends of a reachable pair
TRIES = 100  # for each pair


class Arena(ABC):
    """A world to wander in. A step is feasible if the true way is at most `stride` long."""

    stride: float

    @abstractmethod
    def walks(self, n: int = 2000, n_steps: int = 50, random_state: int = 0) -> NDArray[Any]:
        """Return random walks from random starts, `(n, n_steps, d)`."""

    @abstractmethod
    def distance(self, starts: ArrayLike, goals: ArrayLike) -> Floats:
        """Return the length of the shortest way from each start to its goal, or infinity."""

    def pairs(self, n: int = 200, *, reachable: bool = True, random_state: int = 0) -> NDArray[Any]:
        """Return starts and goals `(n, 2, d)` at least three strides apart, or with no way.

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
        """Return the true length of each step, with those from the start and to the goal."""
        stops = np.concatenate([np.expand_dims(start, 0), plan, np.expand_dims(goal, 0)])
        return self.distance(stops[:-1], stops[1:])

    def is_right(self, start: ArrayLike, goal: ArrayLike, plan: ArrayLike | None) -> bool:
        """Whether every step is feasible or, for None, there is no way."""
        if plan is None:
            return bool(np.isinf(self.distance(start, goal)))
        return bool((self.steps(start, goal, plan) <= self.stride).all())
