"""Whether a start or a goal lies within a step of the recordings."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sortal._utils.types import Floats, Ints
from sortal.base import map_chunks
from sortal.neighbors.search import search
from sortal.persistence.tags import stored
from sortal.plan.trajectories import Trajectories
from sortal.preprocessing.sequences.data import SequenceData

MAX_VALUES, N_TRIED = 2**16, 4096  # of a footprint, and observations that measure its gaps


@stored("extent")
@dataclass(frozen=True)
class Extent:
    """The range of each value, and how far it moves in a step. It sees even constant columns."""

    low: Floats
    high: Floats
    longest: Floats  # for frames, one number for all pixels together

    @classmethod
    def of(cls, recordings: SequenceData, walks: Trajectories) -> Self:
        steps = recordings.steps
        dtype = np.float32 if recordings.are_frames else np.float64

        def sizes(rows: Ints) -> Floats:
            return _sizes(np.subtract(steps[rows], steps[rows - 1], dtype=dtype))

        longest = map_chunks(sizes, walks.rows[walks.moves + 1], like=[steps[0].size]).max(axis=0)
        low, high = np.fmin.reduce(steps), np.fmax.reduce(steps)
        return cls(np.array(low, np.float64), np.array(high, np.float64), longest)

    def holds(self, observation: NDArray[Any]) -> bool:
        """Whether this is within a step of the ranges, or within rounding of them."""
        nearest = np.asarray(observation.clip(self.low, self.high))[None]
        return bool((_sizes(observation - nearest) <= self.longest + 1e-6 * _sizes(nearest)).all())

    def scale(self, steps: NDArray[Any]) -> Floats:
        """Return rows in units of the longest step."""
        rows = (steps - self.low).reshape(len(steps), -1)
        return (rows / np.where(self.longest > 0, self.longest, np.inf)).astype(np.float32)


@stored("footprint")
@dataclass(frozen=True)
class Footprint:
    """Some recorded vectors, in units of each column's longest step. It sees holes in the data."""

    extent: Extent
    points: Floats
    reach: float  # the longest step, or the widest gap between the points

    @classmethod
    def of(cls, recordings: SequenceData, walks: Trajectories, extent: Extent) -> Self:
        seen = extent.scale(recordings.steps[walks.rows])
        points = seen[:: 1 + seen.size // MAX_VALUES]
        gaps = search(seen[1 :: 1 + len(seen) // N_TRIED], points, 1).distances
        return cls(extent, points, float(max(walks.strides(seen).max(), gaps.max())))

    def holds(self, observation: NDArray[Any]) -> bool:
        distances = np.linalg.norm(self.points - self.extent.scale(observation[None]), axis=1)
        return bool(distances.min() <= self.reach)


def _sizes(changes: Floats) -> Floats:
    """Each column's change, or each frame's in all."""
    flat = changes.reshape(len(changes), -1)
    return np.sqrt(np.vecdot(flat, flat))[:, None] if changes.ndim > 2 else abs(flat)
