"""A point that wanders in the box [−1, 1]², among thin walls. A place is x + y·i."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sortal._utils.types import Bools, Floats, Places
from sortal.datasets.arenas import Arena

STEP = 0.05  # the standard deviation along each axis
KEY, KEY_RADIUS, HALF_DOOR = 0.7 + 0.7j, 0.2, 0.2
RIM = KEY + KEY_RADIUS * np.exp(2j * np.pi * np.arange(360) / 360)  # gives lengths within 0.002


class Box(Arena):
    """Steps are Gaussian, and one into a wall is refused."""

    stride = 0.4

    def walks(self, n: int = 2000, n_steps: int = 50, random_state: int = 0) -> Floats:
        rng = np.random.default_rng(random_state)
        here = self._begin(rng.uniform(-1, 1, (n, 2)), rng)
        seen = [here]
        for move in rng.normal(0, STEP, (n_steps - 1, n, 2)):
            there = here[:, :2] + move
            is_open = _is_inside(there) & self._lets_through(here, there)
            seen.append(here := self._arrive(here, np.where(is_open[:, None], there, here[:, :2])))
        return np.stack(seen, axis=1)

    @abstractmethod
    def _lets_through(self, here: Floats, there: Floats) -> Bools: ...

    def _begin(self, points: Floats, rng: np.random.Generator) -> Floats:
        return points

    def _arrive(self, here: Floats, points: Floats) -> Floats:
        return points


class Tunnels(Box):
    """An `Arena` of three corridors in the box [−1, 1]², parted by walls at y = ±1/3.

    An observation is (x, y). A walk takes Gaussian steps with σ 0.05, but none into a wall.

    Attributes
    ----------
    stride : float
        The longest feasible step of a plan, 0.4.

    Examples
    --------
    >>> Tunnels().distance([0, 0], [[0.3, 0], [0, 0.4]])
    array([0.3, inf])
    """

    def distance(self, starts: ArrayLike, goals: ArrayLike) -> Floats:
        a, b = np.asarray(starts, np.float64), np.asarray(goals, np.float64)
        is_joined = _is_inside(a) & _is_inside(b) & self._lets_through(a, b)
        return np.where(is_joined, abs(_place(a) - _place(b)), np.inf)

    def _lets_through(self, here: Floats, there: Floats) -> Bools:
        walls = [-1 / 3, 1 / 3]
        return np.digitize(here[..., 1], walls) == np.digitize(there[..., 1], walls)


@dataclass(frozen=True)
class DoorKey(Box):
    """An `Arena` of two rooms in the box [−1, 1]², with a locked door and a key.

    The wall at y = 0 has a door, |x| < 0.2, that opens to the key found near (0.7, 0.7). An
    observation is (x, y, 0), or (x, y, `flag`) with the key. Half the walks start with it.

    Parameters
    ----------
    flag : float, default=1.0
        The third value of an observation when the key is held. A small one is easy to miss.

    Attributes
    ----------
    stride : float
        The longest feasible step of a plan, 0.4.

    Examples
    --------
    >>> DoorKey().distance([0, 0.1, 1], [[0, -0.2, 1], [0, 0.1, 0]]).round(2)
    array([0.3, inf])
    """

    flag: float = 1.0

    def distance(self, starts: ArrayLike, goals: ArrayLike) -> Floats:
        first, last = np.asarray(starts, np.float64), np.asarray(goals, np.float64)
        a, b, had, has = _place(first), _place(last), self._has_key(first), self._has_key(last)
        fetching = (abs(a[..., None] - RIM) + _through_door(RIM, b[..., None])).min(axis=-1)
        cases = [had & has, has & (a.imag > 0), ~had & ~has & _share_a_room(a, b)]
        ways = np.select(cases, [_through_door(a, b), fetching, _around_key(a, b)], np.inf)
        return np.where(self._is_state(first) & self._is_state(last), ways, np.inf)

    def _lets_through(self, here: Floats, there: Floats) -> Bools:
        a, b = _place(here), _place(there)
        return _share_a_room(a, b) | (self._has_key(here) & (abs(_crossing(a, b)) < HALF_DOOR))

    def _begin(self, points: Floats, rng: np.random.Generator) -> Floats:
        has_key = rng.permutation(len(points)) % 2
        return self._arrive(np.column_stack([points, self.flag * has_key]), points)

    def _arrive(self, here: Floats, points: Floats) -> Floats:
        has_key = self._has_key(here) | (abs(_place(points) - KEY) < KEY_RADIUS)
        return np.column_stack([points, self.flag * has_key])

    def _has_key(self, seen: Floats) -> Bools:
        return np.isclose(seen[..., 2], self.flag)

    def _is_state(self, seen: Floats) -> Bools:
        lacks_key = (seen[..., 2] == 0) & (abs(_place(seen) - KEY) >= KEY_RADIUS)
        return _is_inside(seen) & (self._has_key(seen) | lacks_key)


def _place(seen: Floats) -> Places:
    return np.asarray(seen[..., 0] + 1j * seen[..., 1])


def _is_inside(seen: Floats) -> Bools:
    return np.asarray(abs(seen[..., :2]).max(axis=-1) <= 1)


def _share_a_room(a: Places, b: Places) -> Bools:
    return (a.imag > 0) == (b.imag > 0)


def _crossing(a: Places, b: Places) -> Floats:
    """Where the line between places in different rooms meets the wall."""
    return a.real + (b - a).real * a.imag / np.where(_share_a_room(a, b), 1, (a - b).imag)


def _through_door(a: Places, b: Places) -> Floats:
    bend = np.where(_share_a_room(a, b), a, _crossing(a, b).clip(-HALF_DOOR, HALF_DOOR))
    return abs(a - bend) + abs(bend - b)


def _around_key(a: Places, b: Places) -> Floats:
    """The way of one who must not gain the key: straight, or by two tangents and an arc."""
    radii = np.maximum(np.abs(np.broadcast_arrays(a - KEY, b - KEY)), KEY_RADIUS)
    arc = abs(np.angle((a - KEY) * np.conj(b - KEY))) - np.arccos(KEY_RADIUS / radii).sum(axis=0)
    tangents = np.sqrt(radii**2 - KEY_RADIUS**2).sum(axis=0)
    return np.where(arc > 0, tangents + KEY_RADIUS * arc, abs(a - b))
