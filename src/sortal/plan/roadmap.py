"""A directed graph of real observations, and the shortest paths through it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from sortal._utils.types import Bools, Floats, Ints
from sortal.base import map_chunks
from sortal.persistence.tags import stored
from sortal.plan.state_encoder import positions
from sortal.plan.support import Support

LOOK_AHEAD = 10  # waypoints that a shortcut may skip
WAYPOINT_COST = 0.003  # so that a path has no needless ones
LARGE_COMPONENT = 16  # landmarks that all reach each other


@stored("roadmap")
@dataclass(frozen=True)
class Roadmap:
    """A graph whose nodes are landmarks, and whose edges are recorded segments between them.

    A *row* is one of `observations`, which are in the order of time.
    """

    observations: NDArray[Any]
    origins: Ints  # (rows, 2): the run and the step at which each was recorded
    states: Floats
    landmarks: Ints  # their rows
    edges: Ints  # (n, 2): the landmarks that each leaves and enters, in rising order
    segments: Ints  # (n, 2): the range of rows that each passes
    lengths: Floats
    onward: Ints  # (rows, 2): the next landmark in each one's run or −1, and the row after that
    backward: Ints  # likewise the previous landmark, and the first row from there
    radius: float  # of a landmark; 0 if landmarks are observations that recur
    max_shortcut: float
    max_distance: float  # of a start or a goal from its row

    def find(self, observation: NDArray[Any]) -> int | None:
        """Where observations recur, return the row of this very one."""
        return None if self.radius else self._rows.get(_fingerprint(observation))

    def nearest_state(self, state: Floats, is_start: bool) -> int:
        """Return the nearest row that leads to a landmark or, for a goal, that one leads to."""
        return int((self._squares[int(is_start)] - 2 * (self.states @ state)).argmin())

    def nearest_observation(self, view: NDArray[Any], support: Support, is_start: bool) -> int:
        """Return the row that looks most like `view`, among the best connected ones."""
        own, seen = support.scale(view[None]), self.observations
        squares = map_chunks(lambda chunk: np.square(support.scale(chunk) - own).sum(axis=1), seen)
        return int(np.lexsort((squares, self._penalties[int(is_start)]))[0])

    def path(self, start: int, goal: int) -> Ints | None:
        """Return the rows on the shortest path between two, if there is one."""
        (first, joining), (last, leaving) = self.onward[start], self.backward[goal]
        if start <= goal < joining:
            return np.arange(start, goal + 1)
        if (nodes := shortest_path(self._graph, first, last)) is None:
            return None
        parts = [np.arange(start, joining), self.landmarks[[first]]]
        for here, there in pairwise(nodes):
            leaving_here = slice(*self._graph.indptr[here : here + 2])
            edge = leaving_here.start + self._graph.indices[leaving_here].searchsorted(there)
            parts += [np.arange(*self.segments[edge]), self.landmarks[[there]]]
        return np.concatenate([*parts, np.arange(leaving, goal + 1)])

    def take_shortcuts(self, states: Floats) -> Ints:
        """Return which waypoints of a path to keep: the ends, and those that no shortcut skips."""
        n = len(states)
        here, n_skipped = np.nonzero(np.arange(n)[:, None] + np.arange(1, LOOK_AHEAD + 2) < n)
        there = here + n_skipped + 1
        hops = hop_cost(states[there], states[here])
        along = np.append(0, hops[n_skipped == 0].cumsum())
        is_safe = is_shortcut(hops, along[there] - along[here], self.max_shortcut, self.radius)
        kept = (n_skipped == 0) | is_safe
        graph = csr_array((hops[kept], (here[kept], there[kept])), (n, n))
        return np.asarray(shortest_path(graph, 0, n - 1))

    @cached_property
    def _rows(self) -> dict[int, int]:
        return {_fingerprint(one): row for row, one in enumerate(self.observations)}

    @cached_property
    def _graph(self) -> csr_array:
        ends = tuple(self.edges.T.astype(np.int32))
        return csr_array((self.lengths, ends), (len(self.landmarks),) * 2, dtype=np.float64)

    @cached_property
    def _penalties(self) -> Floats:
        """What is added to the squared distance of each row, as a goal and as a start.

        Where a recording begins or ends, a few landmarks can be cut off for want of data. A row
        that is almost as near, and linked to a large component, then serves better.
        """
        components = connected_components(self._graph, connection="strong")[1]
        core = np.flatnonzero(np.bincount(components)[components] >= LARGE_COMPONENT)
        penalties = []
        for graph, links in [(self._graph, self.backward), (self._graph.T, self.onward)]:
            is_cut_off = np.isinf(dijkstra(graph, indices=core, min_only=True))[links[:, 0]]
            penalties.append(np.where(links[:, 0] < 0, np.inf, self.radius**2 * is_cut_off))
        return np.stack(penalties, dtype=np.float32)

    @cached_property
    def _squares(self) -> Floats:
        return self._penalties + np.square(self.states).sum(axis=1)


def hop_cost(a: Floats, b: Floats) -> Floats:
    """Return the cost of going straight from each state to another."""
    return np.linalg.norm(positions(a) - positions(b), axis=-1) + WAYPOINT_COST


def is_shortcut(hops: Floats, recorded: Floats, max_shortcut: float, radius: float) -> Bools:
    """Whether each hop may stand for a longer path that was `recorded`.

    A small radius means that observations fall in separate clumps. Those can lie near each other
    with no move between them, so little is skipped.
    """
    return (hops <= max_shortcut) & (recorded <= max_shortcut + 3 * min(max_shortcut, 2 * radius))


def shortest_path(graph: Any, start: int, goal: int) -> Ints | None:
    """Return the nodes on the cheapest path, ends included, or None.

    >>> shortest_path(np.array([[0, 1, 5], [0, 0, 1], [0, 0, 0]]), 0, 2)
    array([0, 1, 2])
    """
    costs, previous = dijkstra(graph, indices=start, return_predecessors=True)
    if np.isinf(costs[goal]):
        return None
    path = [goal]
    while path[-1] != start:
        path.append(previous[path[-1]])
    return np.array(path[::-1], np.int64)


def _fingerprint(observation: NDArray[Any]) -> int:
    return hash(np.asarray(observation, np.float64).tobytes())
