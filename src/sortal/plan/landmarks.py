"""Landmarks, at which a plan can change from one trajectory to another, and the visits to them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from sortal._utils.types import Floats, Ints
from sortal.exceptions import InputError
from sortal.neighbors.search import refine_centres, search
from sortal.plan.trajectories import Trajectories
from sortal.preprocessing.arrays import hash_rows, sample_rows

MAX_LANDMARKS, MOVES_PER_LANDMARK = 4096, 12
COVERED = 0.85  # the share of steps that lie within a landmark's radius
MAX_RADIUS = 1.25  # median moves; landmarks are added until the radius is below this
SMOOTHING = 4  # steps to each side
CONTEXT = 2  # visits to each side
MIN_LENGTH = 5  # of a trajectory, in steps


class Visits(NamedTuple):
    """The indices at which trajectories pass a landmark, in rising order, and each landmark."""

    indices: Ints
    landmarks: Ints
    distances: Floats  # from the landmark

    def where(self, chosen: NDArray[Any]) -> "Visits":
        return Visits(self.indices[chosen], self.landmarks[chosen], self.distances[chosen])


def exact_visits(steps: NDArray[Any], trajectories: Trajectories) -> Visits | None:
    """If the same observations come again and again, as on a grid, each is a landmark."""
    _, firsts, kinds, counts = np.unique_all(hash_rows(steps)[trajectories.rows])
    allowed = 0.25 if len(counts) <= 4 * MAX_LANDMARKS else 0.02  # of steps that are seen only once
    if (counts == 1).sum() > allowed * len(kinds):
        return None
    landmarks = firsts.argsort().argsort()[kinds]  # in the order of time, whatever the hash
    return Visits(np.arange(len(kinds)), landmarks, np.zeros(len(kinds), np.float32))


def nearest_visits(states: Floats, trajectories: Trajectories, rng: np.random.Generator) -> Visits:
    """Spread landmarks over the states, and return the nearest step of each pass by one."""
    runs = trajectories.runs
    if (length := np.median(np.bincount(runs)[runs])) < MIN_LENGTH:
        raise InputError(
            f"Most runs have up to {length:.0f} steps. Unless observations recur exactly, Planner "
            f"needs {MIN_LENGTH} to tell the sides of a wall apart. Join the runs up."
        )
    landmarks, distances = search(states, _choose_landmarks(states, trajectories, rng), 1)
    visits = Visits(np.arange(len(states)), landmarks[:, 0], distances[:, 0])
    visits = visits.where(visits.distances <= np.quantile(distances, COVERED))
    changes = np.diff(visits.landmarks, prepend=-1) | np.diff(runs[visits.indices], prepend=-1)
    return visits.where(argmin_by_group((changes != 0).cumsum(), visits.distances))


def prune_visits(visits: Visits, trajectories: Trajectories) -> Visits:
    """Keep each landmark's largest group of visits. Two that pass a second landmark are a group.

    A landmark beside a thin wall can catch trajectories on both sides, and would lead through it.
    Those trajectories have no other landmark in common.
    """
    n, runs, landmarks = len(visits.indices), trajectories.runs[visits.indices], visits.landmarks
    own = np.arange(n).repeat(2 * CONTEXT + 1)
    near = (own + np.tile(np.arange(-CONTEXT, CONTEXT + 1), n)).clip(0, n - 1)
    is_context = (runs[own] == runs[near]) & (landmarks[own] != landmarks[near])
    own, near = own[is_context], near[is_context]
    links = n + np.unique_inverse(landmarks[own] * (landmarks.max() + 1) + landmarks[near])[1]
    size = links.max(initial=n) + 1
    graph = csr_array((np.ones(len(own), bool), (own, links)), (size, size))
    groups = connected_components(graph, directed=False)[1][:n]
    largest = groups[argmin_by_group(landmarks, -np.bincount(groups)[groups])]
    return visits.where(np.isin(groups, largest))


def argmin_by_group(groups: Ints, values: NDArray[Any]) -> Ints:
    """Return the row of each group's least value, in the order of the groups.

    >>> argmin_by_group(np.array([7, 7, 2, 2]), np.array([0.1, 0.5, 0.4, 0.3]))
    array([3, 0])
    """
    order = np.lexsort((values, groups))
    return order[np.diff(groups[order], prepend=-1) != 0]


def _choose_landmarks(
    states: Floats, trajectories: Trajectories, rng: np.random.Generator
) -> Floats:
    """Choose states by k-means++, in rounds, among moving averages of the trajectories.

    Such averages keep away from walls, as a trajectory does not run along one for long.
    """
    sample = sample_rows(np.arange(len(states)), 12 * MAX_LANDMARKS, rng)
    window = range(-SMOOTHING, SMOOTHING + 1)
    means = np.mean([states[trajectories.shift(sample, gap)] for gap in window], axis=0)
    centres, n_moves = means[:1], len(trajectories.move_lengths(states))
    gaps = search(means, centres, 1).distances[:, 0]
    while len(centres) < min(MAX_LANDMARKS, len(means)) and (
        len(centres) * MOVES_PER_LANDMARK < n_moves or np.quantile(gaps, COVERED) > MAX_RADIUS
    ):
        size = min(1 + len(centres) // 4, MAX_LANDMARKS - len(centres))
        new = means[np.argsort(-np.square(gaps) / rng.exponential(size=len(gaps)))[:size]]
        gaps = np.minimum(gaps, search(means, new, 1).distances[:, 0])
        centres = np.vstack([centres, new])
    centres = refine_centres(means, centres, 2)
    return states[sample[np.unique(search(centres, states[sample], 1).rows)]]
