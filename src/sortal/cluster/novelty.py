"""How unusual an item is: its distance from the nearest of many prototypes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from sortal._utils.chunks import in_chunks
from sortal._utils.types import Floats
from sortal.neighbors.search import closest, find_centres, search
from sortal.nn.training import as_tensor
from sortal.persistence.tags import stored

MAX_PROTOTYPES = 2048
POINTS_PER_PROTOTYPE = 8  # enough that few prototypes sit on one stray point
RUN = 1024  # rows
FENCE = 3.0  # interquartile ranges above the upper quartile: Tukey's "far out"


@stored("outlier-detector")
@dataclass(frozen=True)
class OutlierDetector:
    """Prototypes of the training points, and the distance past which an item is an outlier."""

    prototypes: Floats
    threshold: float

    @classmethod
    def fit(cls, points: Floats, left_out: Floats, rng: np.random.Generator) -> Self:
        """Place the prototypes. `left_out` is the length that `points` do not capture."""
        # Points lie closer to prototypes that they helped to place, so others set the threshold.
        order = rng.permutation(len(points))
        n_placing = min(POINTS_PER_PROTOTYPE * MAX_PROTOTYPES, len(points) * 4 // 5)
        placing, judging = points[order[:n_placing]], order[n_placing : 2 * n_placing]
        prototypes = find_centres(placing, math.ceil(n_placing / POINTS_PER_PROTOTYPE), rng)
        # A prototype that stands for a stray point or two would vouch for them.
        counts = np.bincount(search(placing, prototypes, 1).rows[:, 0], minlength=len(prototypes))
        prototypes = prototypes[counts >= min(3, counts.max())]
        distances = cls(prototypes, np.inf).distance(points[judging], left_out[judging])
        low, high = np.quantile(distances, [0.25, 0.75])
        return cls(prototypes, float(high + FENCE * (high - low) + 1e-3))

    def distance(self, points: Floats, left_out: Floats) -> Floats:
        """Return each item's distance from its nearest prototype, counting what was left out."""
        runs = zip(in_chunks(points, RUN), in_chunks(left_out, RUN), strict=True)
        return np.concatenate([self.apply(*map(as_tensor, run)).numpy() for run in runs])

    def apply(self, points: Tensor, left_out: Tensor) -> Tensor:
        """The same for a few rows of a tensor."""
        distances = closest(points, as_tensor(self.prototypes))[1]
        return (distances.square() + left_out.square()).sqrt()
