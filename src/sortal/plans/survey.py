"""From walks and their states to a roadmap."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from sortal.graph.neighbours import search
from sortal.plans.chart import positions, usual_step
from sortal.plans.hubs import Visits, agreeing, approaches, least_of_each
from sortal.plans.roadmap import DETOUR, Roadmap, measure
from sortal.plans.walks import Walks
from sortal.sequences.recordings import Recordings
from sortal.types import Floats, Ints

STRIDE = 0.93  # the quantile of the moves' lengths that makes a long but ordinary one
JUMP = 3.0  # strides
ALIKE = 0.25  # of their length: how near the ends of two jumps are that bear each other out
VISITS_AHEAD = 3  # that an edge may reach
MAX_PLACES, MAX_VALUES = 2**18, 2**25  # of the observations that a roadmap keeps


@dataclass(frozen=True)
class Survey:
    """Walks, cut at any jumps that nothing bears out, and their visits to hubs."""

    states: Floats
    walks: Walks
    visits: Visits
    is_exact: bool  # whether the hubs are observations that recur
    stride: float
    n_jumps: int

    @classmethod
    def of(
        cls, states: Floats, walks: Walks, exact: Visits | None, rng: np.random.Generator
    ) -> Self:
        stride = float(np.quantile(walks.strides(positions(states)), STRIDE))
        jumps = _lone_jumps(positions(states), walks, stride, bool(exact))
        walks = walks.cut(jumps)
        visits = exact or approaches(states, walks, rng)
        return cls(states, walks, visits, bool(exact), stride, len(jumps))

    def roadmap(self, recordings: Recordings, rng: np.random.Generator) -> Roadmap:
        return self._as_seen(recordings) if self.is_exact else self._pieced(recordings, rng)

    def _as_seen(self, recordings: Recordings) -> Roadmap:
        """Keep each observation once, with an edge for each move that was seen."""
        walks, visits = self.walks, self.visits
        firsts = least_of_each(visits.hubs, visits.places)
        hubs, moves = np.arange(len(firsts)), visits.hubs[np.stack([walks.moves, walks.moves + 1])]
        edges = np.stack(np.divmod(np.unique(moves[0] * len(hubs) + moves[1]), len(hubs)), axis=1)
        return Roadmap(
            *self._records(recordings, firsts),
            hubs,
            edges,
            pieces=np.zeros_like(edges),
            lengths=np.ones(len(edges)),
            onward=np.stack([hubs, hubs], axis=1),
            backward=np.stack([hubs, hubs + 1], axis=1),
            radius=0.0,
            stride=0.0,
            reach=usual_step(positions(self.states), walks) / 2,
        )

    def _pieced(self, recordings: Recordings, rng: np.random.Generator) -> Roadmap:
        """Link the hubs by the shortest pieces of walk that lead from one to another."""
        walks, visits = self.walks, agreeing(self.visits, self.walks)
        visits = visits._replace(hubs=np.unique(visits.hubs, return_inverse=True)[1])
        hubs = visits.places[least_of_each(visits.hubs, visits.offsets)]
        edges, pieces, lengths = self._edges(visits, hubs)
        kept = _worth_keeping(len(walks), hubs, pieces, recordings.steps[0].size, rng)

        def link(found: Ints, beyond: int) -> Ints:
            """The hub of the visit found for each place, and where the way between them ends."""
            visit = visits.where(inside := found.clip(0, len(visits.places) - 1))
            is_linked = (found == inside) & (walks.runs[visit.places] == walks.runs[kept])
            ends = kept.searchsorted(visit.places + beyond)
            is_linked &= abs(ends - np.arange(len(kept))) >= abs(visit.places - kept)  # all kept
            return np.stack([np.where(is_linked, visit.hubs, -1), ends], axis=1)

        strides, radius = walks.strides(positions(self.states)), float(visits.offsets.max())
        longest = float(strides[strides <= JUMP * self.stride].max())
        return Roadmap(
            *self._records(recordings, kept),
            kept.searchsorted(hubs),
            edges,
            kept.searchsorted(pieces),
            lengths,
            onward=link(visits.places.searchsorted(kept), 1),
            backward=link(visits.places.searchsorted(kept, "right") - 1, 0),
            radius=radius,
            stride=self.stride,
            reach=longest + radius * (len(kept) < len(walks)),
        )

    def _edges(self, visits: Visits, hubs: Ints) -> tuple[Ints, Ints, Floats]:
        """Return the edges' hubs, their pieces and their lengths. A short one needs no piece."""
        states, runs, n = self.states, self.walks.runs, len(visits.hubs)
        earlier = np.arange(n).repeat(VISITS_AHEAD)
        later = (earlier + 1 + np.arange(len(earlier)) % VISITS_AHEAD).clip(max=n - 1)
        is_edge = runs[visits.places[earlier]] == runs[visits.places[later]]
        pairs = np.stack([earlier, later])[
            :, is_edge & (visits.hubs[earlier] != visits.hubs[later])
        ]
        (a, b), (first, last) = visits.hubs[pairs], visits.places[pairs]

        along = np.append(0, measure(states[1:], states[:-1]).cumsum(dtype=np.float64))
        walked, straight = along[last] - along[first], measure(states[hubs[a]], states[hubs[b]])
        is_short = (straight <= self.stride) & (walked <= DETOUR * self.stride)
        changing = measure(states[visits.places], states[hubs[visits.hubs]])[pairs].sum(axis=0)
        lengths = np.where(is_short, straight, walked + changing)
        best = least_of_each(a * len(hubs) + b, lengths)
        pieces = np.stack([first, np.where(is_short, first, last + 1)], axis=1)
        return np.stack([a, b], axis=1)[best], pieces[best], lengths[best]

    def _records(self, recordings: Recordings, places: Ints) -> tuple[Floats, Ints, Floats]:
        rows = self.walks.rows[places]
        origins = np.stack([recordings.runs[rows], recordings.ages[rows]], axis=1)
        return recordings.steps[rows], origins, self.states[places]


def _lone_jumps(points: Floats, walks: Walks, stride: float, is_exact: bool) -> Ints:
    """Return the places from which a walk leaps as hardly any other does.

    Finding a key is a leap too, but many walks make it, and from about the same place.
    """
    lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
    elapsed = np.where(np.isin(np.arange(len(lengths)), walks.moves), 1, np.diff(walks.rows))
    jumps = np.flatnonzero((lengths > JUMP * stride * elapsed) & (np.diff(walks.runs) == 0))
    n_needed = 1 if is_exact else math.ceil(math.sqrt(len(jumps)) / 4)  # more agree by chance
    if len(jumps) <= n_needed:
        return jumps
    ends = np.hstack([points[jumps], points[jumps + 1]])
    return jumps[search(ends, ends, n_needed + 1).distances[:, -1] > ALIKE * lengths[jumps]]


def _worth_keeping(n: int, hubs: Ints, pieces: Ints, size: int, rng: np.random.Generator) -> Ints:
    """Return all `n` places if they fit. If not, hubs come first, and then the edges' pieces."""
    entered, left = (np.bincount(ends, minlength=n + 1)[:n] for ends in pieces.T)
    worth = rng.random(n)[np.arange(n) // 16] + ((entered - left).cumsum() > 0)
    worth[hubs] = np.inf
    return np.sort((-worth).argsort()[: max(2 * len(hubs), min(MAX_PLACES, MAX_VALUES // size))])
