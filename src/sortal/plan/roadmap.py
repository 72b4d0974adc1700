"""A directed graph of real observations, and the shortest ways through it."""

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
from sortal.plan.support import Extent

LOOK_AHEAD = 10  # stops that a short cut may skip
TOLL = 0.003  # for each stop, so that none is made in vain
MAINLAND = 16  # hubs that all reach each other


@stored("roadmap")
@dataclass(frozen=True)
class Roadmap:
    """A plan changes from one walk to another at hubs. An edge is a piece of walk between two.

    A place is a row of `observations`, which are in the order of time.
    """

    observations: NDArray[Any]
    origins: Ints  # (places, 2): the run and the step at which each was recorded
    states: Floats
    hubs: Ints  # their places
    edges: Ints  # (n, 2): the hubs that each leaves and enters, in rising order
    pieces: Ints  # (n, 2): the range of places that each passes
    lengths: Floats
    onward: Ints  # (places, 2): the next hub of each one's walk or −1, and the end of the way there
    backward: Ints  # likewise the last hub, and the start of the way from there
    radius: float  # of a hub; 0 if hubs are observations that recur
    stride: float  # the longest short cut
    reach: float  # how far a start or a goal may lie from its place

    def find(self, observation: NDArray[Any]) -> int | None:
        """Where observations recur, return the place of this very one."""
        return None if self.radius else self._places.get(_fingerprint(observation))

    def locate(self, state: Floats, is_start: bool) -> int:
        """Return the nearest place that leads to a hub or, for a goal, that a hub leads to."""
        return int((self._squares[int(is_start)] - 2 * (self.states @ state)).argmin())

    def most_like(self, observation: NDArray[Any], extent: Extent, is_start: bool) -> int:
        """As `locate`, but by the observations themselves, and only among well-linked places."""
        own = extent.scale(observation[None])
        misses = map_chunks(
            lambda rows: np.square(extent.scale(rows) - own).sum(1), self.observations
        )
        return int(np.lexsort((misses, self._handicaps[int(is_start)]))[0])

    def route(self, start: int, goal: int) -> Ints | None:
        """Return the places on the shortest way between two, if there is one."""
        (first, joining), (last, leaving) = self.onward[start], self.backward[goal]
        if start <= goal < joining:
            return np.arange(start, goal + 1)
        if (hubs := shortest_way(self._graph, first, last)) is None:
            return None
        parts = [np.arange(start, joining), self.hubs[[first]]]
        for here, there in pairwise(hubs):
            row = slice(*self._graph.indptr[here : here + 2])
            edge = row.start + self._graph.indices[row].searchsorted(there)
            parts += [np.arange(*self.pieces[edge]), self.hubs[[there]]]
        return np.concatenate([*parts, np.arange(leaving, goal + 1)])

    def straighten(self, states: Floats) -> Ints:
        """Return which stops of a way to keep: the ends, and those that no short cut spares."""
        n = len(states)
        here, n_skipped = np.nonzero(np.arange(n)[:, None] + np.arange(1, LOOK_AHEAD + 2) < n)
        there = here + n_skipped + 1
        hops = measure(states[there], states[here])
        along = np.append(0, hops[n_skipped == 0].cumsum())
        is_safe = is_short_cut(hops, along[there] - along[here], self.stride, self.radius)
        kept = (n_skipped == 0) | is_safe
        graph = csr_array((hops[kept], (here[kept], there[kept])), (n, n))
        return np.asarray(shortest_way(graph, 0, n - 1))

    @cached_property
    def _places(self) -> dict[int, int]:
        return {_fingerprint(one): place for place, one in enumerate(self.observations)}

    @cached_property
    def _graph(self) -> csr_array:
        ends = tuple(self.edges.T.astype(np.int32))
        return csr_array((self.lengths, ends), (len(self.hubs),) * 2, dtype=np.float64)

    @cached_property
    def _handicaps(self) -> Floats:
        """Of each place, as a goal and as a start.

        Where a recording begins or ends, a few hubs can be cut off for want of data. A place that
        is as good as equally near then serves better.
        """
        parts = connected_components(self._graph, connection="strong")[1]
        mainland = np.flatnonzero(np.bincount(parts)[parts] >= MAINLAND)
        sides = [(self._graph, self.backward[:, 0]), (self._graph.T, self.onward[:, 0])]
        return np.stack(
            [
                np.where(hubs < 0, np.inf, self.radius**2 * ~_reached(graph, mainland)[hubs])
                for graph, hubs in sides
            ],
            dtype=np.float32,
        )

    @cached_property
    def _squares(self) -> Floats:
        return self._handicaps + np.square(self.states).sum(axis=1)


def measure(a: Floats, b: Floats) -> Floats:
    """Return the cost of each hop between states."""
    return np.linalg.norm(positions(a) - positions(b), axis=-1) + TOLL


def is_short_cut(hops: Floats, ways: Floats, stride: float, radius: float) -> Bools:
    """Whether each hop may stand for a longer way that was walked.

    Narrow hubs mean that observations fall in separate clumps. Those can lie near each other with
    no move between them, so little is skipped.
    """
    return (hops <= stride) & (ways <= stride + 3 * min(stride, 2 * radius))


def shortest_way(graph: Any, start: int, goal: int) -> Ints | None:
    """Return the nodes on the cheapest path, ends included, or None.

    >>> shortest_way(np.array([[0, 1, 5], [0, 0, 1], [0, 0, 0]]), 0, 2)
    array([0, 1, 2])
    """
    costs, previous = dijkstra(graph, indices=start, return_predecessors=True)
    if np.isinf(costs[goal]):
        return None
    way = [goal]
    while way[-1] != start:
        way.append(previous[way[-1]])
    return np.array(way[::-1], np.int64)


def _reached(graph: csr_array, sources: Ints) -> Bools:
    return np.isfinite(dijkstra(graph, indices=sources, min_only=True))


def _fingerprint(observation: NDArray[Any]) -> int:
    return hash(np.asarray(observation, np.float64).tobytes())
