"""Whether a start or a goal lies within a step of the recordings."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sortal._utils.types import Floats, Ints
from sortal.base import map_chunks
from sortal.neighbors.search import search
from sortal.persistence.tags import stored
from sortal.plan.trajectories import Trajectories
from sortal.preprocessing.scaling import Scaler
from sortal.preprocessing.sequences.data import SequenceData

MAX_VALUES, N_QUERIES = 2**16, 4096  # of the points, and observations that measure their gaps


@stored("support")
@dataclass(frozen=True)
class Support:
    """The bounding box of the data, which sees even constant columns, and its longest steps.

    Any `points`, a sample of scaled observations, also show the holes within the box.
    """

    low: Floats
    high: Floats
    longest: Floats  # for frames, one number for all pixels together
    points: Floats | None = None
    radius: float = 0.0  # of a point: the longest step, or the widest gap between the points

    @classmethod
    def fit(cls, recordings: SequenceData, trajectories: Trajectories, with_points: bool) -> Self:
        steps, later = recordings.steps, trajectories.rows[trajectories.moves + 1]
        dtype = np.float32 if recordings.are_frames else np.float64

        def sizes(rows: Ints) -> Floats:
            return _sizes(np.subtract(steps[rows], steps[rows - 1], dtype=dtype))

        low, high = (np.array(one.reduce(steps), np.float64) for one in (np.fmin, np.fmax))
        box = cls(low, high, map_chunks(sizes, later, like=[steps[0].size]).max(axis=0))
        if not with_points:
            return box
        seen = box.scale(steps[trajectories.rows])
        points = seen[:: 1 + seen.size // MAX_VALUES]
        gaps = search(seen[1 :: 1 + len(seen) // N_QUERIES], points, 1).distances
        radius = float(max(trajectories.move_lengths(seen).max(), gaps.max()))
        return replace(box, points=points, radius=radius)

    def contains(self, observation: NDArray[Any]) -> bool:
        """Whether this is within a step of the box, give or take rounding, and near some point."""
        nearest = np.asarray(observation.clip(self.low, self.high))[None]
        is_in_box = (_sizes(observation - nearest) <= self.longest + 1e-6 * _sizes(nearest)).all()
        if self.points is None or not is_in_box:
            return bool(is_in_box)
        return search(self.scale(observation[None]), self.points, 1).distances.item() <= self.radius

    def scale(self, steps: NDArray[Any]) -> Floats:
        """Return rows in units of the longest step."""
        scaler = Scaler.of(self.low.ravel(), self.longest)
        return scaler(steps.reshape(len(steps), -1)).astype(np.float32)


def _sizes(changes: Floats) -> Floats:
    """Each column's change, or each frame's in all."""
    flat = changes.reshape(len(changes), -1)
    return np.sqrt(np.vecdot(flat, flat))[:, None] if changes.ndim > 2 else abs(flat)
