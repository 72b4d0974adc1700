"""From trajectories and their states to a roadmap."""

import math

import numpy as np
from scipy.ndimage import distance_transform_cdt

from sortal._utils.types import Floats, Ints
from sortal.neighbors.search import search
from sortal.plan.landmarks import Visits, argmin_by_group, nearest_visits, prune_visits
from sortal.plan.roadmap import Roadmap, hop_cost, is_shortcut
from sortal.plan.state_encoder import SLOW_STEP, positions
from sortal.plan.trajectories import Trajectories
from sortal.preprocessing.sequences.data import SequenceData

LONG_MOVE = 0.93  # the quantile of the moves' lengths that makes a long but ordinary one
JUMP = 3.0  # long moves
# Two jumps confirm each other if they start within this share of their length, and their changes
# differ by no more than so many long moves.
NEAR, ALIKE = 0.25, 1.25
VISITS_AHEAD = 3  # that an edge may reach
MAX_ROWS, MAX_VALUES = 2**18, 2**25  # of the observations that a roadmap keeps


class RoadmapBuilder:
    """Splits trajectories at jumps that no others confirm, and finds their visits to landmarks.

    `exact` holds the visits where observations recur, and so are themselves the landmarks.
    """

    def __init__(
        self, states: Floats, whole: Trajectories, exact: Visits | None, rng: np.random.Generator
    ) -> None:
        self.states, self.rng, self.is_exact = states, rng, exact is not None
        self.long_move = float(np.quantile(whole.move_lengths(positions(states)), LONG_MOVE))
        # Where moves differ much in length, a hop as long as a long one could skip many others.
        self.max_shortcut = min(self.long_move, 2 * SLOW_STEP)
        self.jumps = self._lone_jumps(positions(states), whole)
        self.trajectories = whole.split_after(self.jumps)
        self.visits = exact or nearest_visits(states, self.trajectories, rng)

    def build(self, recordings: SequenceData) -> Roadmap:
        return self._from_moves(recordings) if self.is_exact else self._from_segments(recordings)

    def _from_moves(self, recordings: SequenceData) -> Roadmap:
        """Keep each observation once, with an edge for each move that was seen."""
        moves, visited = self.trajectories.moves, self.visits.landmarks
        firsts = argmin_by_group(visited, self.visits.indices)
        landmarks, n = np.arange(len(firsts)), len(firsts)
        edges = np.stack(np.divmod(np.unique(visited[moves] * n + visited[moves + 1]), n), axis=1)
        return Roadmap(
            *self._records(recordings, firsts),
            landmarks,
            edges,
            segments=np.zeros_like(edges),
            lengths=np.ones(len(edges)),
            onward=np.stack([landmarks, landmarks], axis=1),
            backward=np.stack([landmarks, landmarks + 1], axis=1),
            radius=0.0,
            max_shortcut=0.0,
            max_distance=self.trajectories.median_move(positions(self.states)) / 2,
        )

    def _from_segments(self, recordings: SequenceData) -> Roadmap:
        """Link the landmarks by the shortest recorded segments that lead from one to another."""
        runs, visits = self.trajectories.runs, prune_visits(self.visits, self.trajectories)
        visits = visits._replace(landmarks=np.unique_inverse(visits.landmarks)[1])
        landmarks = visits.indices[argmin_by_group(visits.landmarks, visits.distances)]
        edges, segments, lengths = self._edges(visits, landmarks)
        room = max(2 * len(landmarks), min(MAX_ROWS, MAX_VALUES // recordings.steps[0].size))
        kept = np.sort((-self._priorities(visits, landmarks, segments)).argsort()[:room])

        def link(found: Ints, beyond: int) -> Ints:
            """The landmark of the visit found for each row, and where the path between ends."""
            visit = visits.where(inside := found.clip(0, len(visits.indices) - 1))
            is_linked = (found == inside) & (runs[visit.indices] == runs[kept])
            ends = kept.searchsorted(visit.indices + beyond)
            is_linked &= abs(ends - np.arange(len(kept))) >= abs(visit.indices - kept)  # all kept
            return np.stack([np.where(is_linked, visit.landmarks, -1), ends], axis=1)

        moves = self.trajectories.move_lengths(positions(self.states))
        longest, radius = moves[moves <= JUMP * self.long_move].max(), float(visits.distances.max())
        return Roadmap(
            *self._records(recordings, kept),
            kept.searchsorted(landmarks),
            edges,
            kept.searchsorted(segments),
            lengths,
            onward=link(visits.indices.searchsorted(kept), 1),
            backward=link(visits.indices.searchsorted(kept, "right") - 1, 0),
            radius=radius,
            max_shortcut=self.max_shortcut,
            max_distance=float(longest) + radius * (len(kept) < len(runs)),
        )

    def _edges(self, visits: Visits, landmarks: Ints) -> tuple[Ints, Ints, Floats]:
        """Return the edges' ends, segments and lengths. A short edge needs no segment."""
        (indices, visited, distances), states, n = visits, self.states, len(visits.indices)
        earlier, runs = np.arange(n).repeat(VISITS_AHEAD), self.trajectories.runs[indices]
        later = (earlier + 1 + np.arange(len(earlier)) % VISITS_AHEAD).clip(max=n - 1)
        is_edge = (runs[earlier] == runs[later]) & (visited[earlier] != visited[later])
        pairs = np.stack([earlier[is_edge], later[is_edge]])
        (a, b), (first, last) = visited[pairs], indices[pairs]

        along = np.append(0, hop_cost(states[1:], states[:-1]).cumsum(dtype=np.float64))
        recorded, straight = along[last] - along[first], hop_cost(*states[landmarks[[a, b]]])
        is_short = is_shortcut(straight, recorded, self.max_shortcut, distances.max())
        detours = hop_cost(states[indices], states[landmarks[visited]])[pairs].sum(axis=0)
        lengths = np.where(is_short, straight, recorded + detours)
        best = argmin_by_group(a * len(landmarks) + b, lengths)
        segments = np.stack([first, np.where(is_short, first, last + 1)], axis=1)
        return np.stack([a, b], axis=1)[best], segments[best], lengths[best]

    def _priorities(self, visits: Visits, landmarks: Ints, segments: Ints) -> Floats:
        """Of keeping each step: landmarks come first, then edges' steps that are far from one."""
        n = len(self.states)
        entered, left = (np.bincount(ends, minlength=n + 1)[:n] for ends in segments.T)
        steps_to_visit = distance_transform_cdt(np.isin(np.arange(n), visits.indices, invert=True))
        priorities = ((entered - left).cumsum() > 0) * (1 + steps_to_visit) + self.rng.random(n)
        priorities[landmarks] = np.inf
        return priorities

    def _records(self, recordings: SequenceData, indices: Ints) -> tuple[Floats, Ints, Floats]:
        rows = self.trajectories.rows[indices]
        origins = np.stack([recordings.runs[rows], recordings.ages[rows]], axis=1)
        return recordings.steps[rows], origins, self.states[indices]

    def _lone_jumps(self, points: Floats, whole: Trajectories) -> Ints:
        """Return the indices from which a trajectory jumps as hardly any other does.

        Finding a key is a jump too, but many trajectories make it, and from about the same place.
        """
        lengths = np.linalg.norm(changes := np.diff(points, axis=0), axis=1)
        elapsed = np.where(np.isin(np.arange(len(lengths)), whole.moves), 1, np.diff(whole.rows))
        is_long = lengths > JUMP * self.long_move * elapsed
        jumps = np.flatnonzero(is_long & (np.diff(whole.runs) == 0))
        # Among many jumps, some agree by chance.
        n_needed = 1 if self.is_exact else math.ceil(math.sqrt(len(jumps)) / 4)
        if len(jumps) <= n_needed:
            return jumps
        origins = points[jumps] / (NEAR * np.median(lengths[jumps]))
        features = np.hstack([origins, changes[jumps] / (ALIKE * self.long_move)])
        return jumps[search(features, features, n_needed + 1).distances[:, -1] > 1]
