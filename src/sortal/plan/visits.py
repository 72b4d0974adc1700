"""From walks and their states to a roadmap."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import distance_transform_cdt

from sortal._utils.types import Floats, Ints
from sortal.neighbors.search import search
from sortal.plan.landmarks import Visits, agreeing, approaches, least_of_each
from sortal.plan.roadmap import Roadmap, is_short_cut, measure
from sortal.plan.state_encoder import SLOW_STEP, positions, usual_step
from sortal.plan.trajectories import Trajectories
from sortal.preprocessing.sequences.data import SequenceData

STRIDE = 0.93  # the quantile of the moves' lengths that makes a long but ordinary one
JUMP = 3.0  # strides
# Two jumps bear each other out if they start within this share of their length, and their changes
# differ by no more than so many strides.
NEAR, ALIKE = 0.25, 1.25
VISITS_AHEAD = 3  # that an edge may reach
MAX_PLACES, MAX_VALUES = 2**18, 2**25  # of the observations that a roadmap keeps


@dataclass(frozen=True)
class Survey:
    """Walks, cut at any jumps that nothing bears out, and their visits to hubs."""

    states: Floats
    walks: Trajectories
    visits: Visits
    is_exact: bool  # whether the hubs are observations that recur
    stride: float
    n_jumps: int

    @classmethod
    def of(
        cls, states: Floats, walks: Trajectories, exact: Visits | None, rng: np.random.Generator
    ) -> Self:
        stride = float(np.quantile(walks.strides(positions(states)), STRIDE))
        jumps = _lone_jumps(positions(states), walks, stride, bool(exact))
        walks = walks.cut(jumps)
        visits = exact or approaches(states, walks, rng)
        return cls(states, walks, visits, bool(exact), stride, len(jumps))

    def roadmap(self, recordings: SequenceData, rng: np.random.Generator) -> Roadmap:
        return self._as_seen(recordings) if self.is_exact else self._pieced(recordings, rng)

    @property
    def _short_cut(self) -> float:
        """Where moves differ much in length, a hop as long as a long one could skip many others."""
        return min(self.stride, 2 * SLOW_STEP)

    def _as_seen(self, recordings: SequenceData) -> Roadmap:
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

    def _pieced(self, recordings: SequenceData, rng: np.random.Generator) -> Roadmap:
        """Link the hubs by the shortest pieces of walk that lead from one to another."""
        walks, visits = self.walks, agreeing(self.visits, self.walks)
        visits = visits._replace(hubs=np.unique(visits.hubs, return_inverse=True)[1])
        hubs = visits.places[least_of_each(visits.hubs, visits.offsets)]
        edges, pieces, lengths = self._edges(visits, hubs)
        room = max(2 * len(hubs), min(MAX_PLACES, MAX_VALUES // recordings.steps[0].size))
        kept = np.sort((-_worth(len(walks), visits, hubs, pieces, rng)).argsort()[:room])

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
            stride=self._short_cut,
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
        is_short = is_short_cut(straight, walked, self._short_cut, visits.offsets.max())
        changing = measure(states[visits.places], states[hubs[visits.hubs]])[pairs].sum(axis=0)
        lengths = np.where(is_short, straight, walked + changing)
        best = least_of_each(a * len(hubs) + b, lengths)
        pieces = np.stack([first, np.where(is_short, first, last + 1)], axis=1)
        return np.stack([a, b], axis=1)[best], pieces[best], lengths[best]

    def _records(self, recordings: SequenceData, places: Ints) -> tuple[Floats, Ints, Floats]:
        rows = self.walks.rows[places]
        origins = np.stack([recordings.runs[rows], recordings.ages[rows]], axis=1)
        return recordings.steps[rows], origins, self.states[places]


def _lone_jumps(points: Floats, walks: Trajectories, stride: float, is_exact: bool) -> Ints:
    """Return the places from which a walk leaps as hardly any other does.

    Finding a key is a leap too, but many walks make it, and from about the same place.
    """
    lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
    elapsed = np.where(np.isin(np.arange(len(lengths)), walks.moves), 1, np.diff(walks.rows))
    jumps = np.flatnonzero((lengths > JUMP * stride * elapsed) & (np.diff(walks.runs) == 0))
    n_needed = 1 if is_exact else math.ceil(math.sqrt(len(jumps)) / 4)  # more agree by chance
    if len(jumps) <= n_needed:
        return jumps
    origins = points[jumps] / (NEAR * np.median(lengths[jumps]))
    leaps = np.hstack([origins, (points[jumps + 1] - points[jumps]) / (ALIKE * stride)])
    return jumps[search(leaps, leaps, n_needed + 1).distances[:, -1] > 1]


def _worth(n: int, visits: Visits, hubs: Ints, pieces: Ints, rng: np.random.Generator) -> Floats:
    """Of keeping each place: hubs come first, then the pieces of edges where they lack a hub."""
    entered, left = (np.bincount(ends, minlength=n + 1)[:n] for ends in pieces.T)
    steps_to_visit = distance_transform_cdt(np.isin(np.arange(n), visits.places, invert=True))
    worth = ((entered - left).cumsum() > 0) * (1 + steps_to_visit) + rng.random(n)
    worth[hubs] = np.inf
    return worth
