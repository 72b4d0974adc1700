"""Where one walk can be left for another: hubs, and the visits that truly belong to each."""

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

MAX_HUBS, MOVES_A_HUB = 4096, 12
COVERED = 0.85  # the share of steps that lie within a hub's radius
WIDEST = 1.25  # usual steps; more hubs are taken until the radius is below this
SMOOTHING = 4  # steps to each side
CONTEXT = 2  # visits to each side
SHORTEST_WALK = 5  # steps


class Visits(NamedTuple):
    """The places at which walks pass a hub, in rising order, and the hub of each."""

    places: Ints
    hubs: Ints
    offsets: Floats  # from the hub

    def where(self, chosen: NDArray[Any]) -> "Visits":
        return Visits(self.places[chosen], self.hubs[chosen], self.offsets[chosen])


def recurrences(steps: NDArray[Any], walks: Trajectories) -> Visits | None:
    """If the same observations come again and again, as on a grid, each is a hub."""
    _, firsts, kinds, counts = np.unique_all(hash_rows(steps)[walks.rows])
    allowed = 0.25 if len(counts) <= 4 * MAX_HUBS else 0.02  # of steps that are seen only once
    if (counts == 1).sum() > allowed * len(walks):
        return None
    hubs = firsts.argsort().argsort()[kinds]  # in the order of time, whatever the hash
    return Visits(np.arange(len(walks)), hubs, np.zeros(len(walks), np.float32))


def approaches(states: Floats, walks: Trajectories, rng: np.random.Generator) -> Visits:
    """Spread hubs over the states, and return the nearest step of each pass through one."""
    if (length := np.median(np.bincount(walks.runs)[walks.runs])) < SHORTEST_WALK:
        raise InputError(
            f"Most runs have up to {length:.0f} steps. Unless observations recur exactly, Planner "
            f"needs {SHORTEST_WALK} to tell the sides of a wall apart. Join the runs up."
        )
    hubs, offsets = search(states, _spread(states, walks, rng), 1)
    visits = Visits(np.arange(len(states)), hubs[:, 0], offsets[:, 0])
    visits = visits.where(visits.offsets <= np.quantile(offsets, COVERED))
    changes = np.diff(visits.hubs, prepend=-1) | np.diff(walks.runs[visits.places], prepend=-1)
    return visits.where(least_of_each((changes != 0).cumsum(), visits.offsets))


def agreeing(visits: Visits, walks: Trajectories) -> Visits:
    """Keep each hub's largest group of visits, where two that pass one other hub are in a group.

    A hub beside a thin wall can catch walks on both sides, and would be a way through. Those walks
    have no other hub in common.
    """
    n, runs, hubs = len(visits.hubs), walks.runs[visits.places], visits.hubs
    own = np.arange(n).repeat(2 * CONTEXT + 1)
    near = (own + np.tile(np.arange(-CONTEXT, CONTEXT + 1), n)).clip(0, n - 1)
    is_context = (runs[own] == runs[near]) & (hubs[own] != hubs[near])
    own, near = own[is_context], near[is_context]
    links = n + np.unique(hubs[own] * (hubs.max() + 1) + hubs[near], return_inverse=True)[1]
    size = links.max(initial=n) + 1
    graph = csr_array((np.ones(len(own), bool), (own, links)), (size, size))
    groups = connected_components(graph, directed=False)[1][:n]
    largest = groups[least_of_each(hubs, -np.bincount(groups)[groups])]
    return visits.where(np.isin(groups, largest))


def least_of_each(groups: Ints, values: NDArray[Any]) -> Ints:
    """Return the row of each group's least value, in the order of the groups.

    >>> least_of_each(np.array([7, 7, 2, 2]), np.array([0.1, 0.5, 0.4, 0.3]))
    array([3, 0])
    """
    order = np.lexsort((values, groups))
    return order[np.diff(groups[order], prepend=-1) != 0]


def _spread(states: Floats, walks: Trajectories, rng: np.random.Generator) -> Floats:
    """Choose states by k-means++, in rounds, among the means of short stretches.

    Such means keep away from walls, as a walk does not run along one for long.
    """
    some = sample_rows(np.arange(len(walks)), 12 * MAX_HUBS, rng)
    means = np.mean([states[walks.shift(some, gap)] for gap in range(-SMOOTHING, SMOOTHING + 1)], 0)
    centres, n_moves = means[:1], len(walks.strides(states))
    gaps = search(means, centres, 1).distances[:, 0]
    while len(centres) < min(MAX_HUBS, len(means)) and (
        len(centres) * MOVES_A_HUB < n_moves or np.quantile(gaps, COVERED) > WIDEST
    ):
        size = min(1 + len(centres) // 4, MAX_HUBS - len(centres))
        new = means[np.argsort(-np.square(gaps) / rng.exponential(size=len(gaps)))[:size]]
        gaps = np.minimum(gaps, search(means, new, 1).distances[:, 0])
        centres = np.vstack([centres, new])
    centres = refine_centres(means, centres, 2)
    return states[some[np.unique(search(centres, states[some], 1).rows)]]
