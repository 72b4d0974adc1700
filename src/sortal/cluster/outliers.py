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
POINTS_PER_PROTOTYPE = 8  # enough that few prototypes sit on one isolated point
CHUNK = 1024  # rows
FENCE = 3.0  # interquartile ranges above the upper quartile: Tukey's "far out"


@stored("outlier-detector")
@dataclass(frozen=True)
class OutlierDetector:
    """Prototypes of the training points, and the distance past which an item is an outlier."""

    prototypes: Floats
    threshold: float

    @classmethod
    def fit(cls, points: Floats, residual: Floats, rng: np.random.Generator) -> Self:
        """Place the prototypes. `residual` is the length that `points` do not capture."""
        # Points lie closer to prototypes that they helped to place, so others set the threshold.
        order = rng.permutation(len(points))
        n_training = min(POINTS_PER_PROTOTYPE * MAX_PROTOTYPES, len(points) * 4 // 5)
        training, held_out = points[order[:n_training]], order[n_training : 2 * n_training]
        prototypes = find_centres(training, math.ceil(n_training / POINTS_PER_PROTOTYPE), rng)
        # A prototype that stands for an isolated point or two would make them look usual.
        counts = np.bincount(search(training, prototypes, 1).rows[:, 0], minlength=len(prototypes))
        prototypes = prototypes[counts >= min(3, counts.max())]
        distances = cls(prototypes, np.inf).distance(points[held_out], residual[held_out])
        low, high = np.quantile(distances, [0.25, 0.75])
        return cls(prototypes, float(high + FENCE * (high - low) + 1e-3))

    def distance(self, points: Floats, residual: Floats) -> Floats:
        """Return each item's distance from its nearest prototype, counting its residual."""
        chunks = zip(in_chunks(points, CHUNK), in_chunks(residual, CHUNK), strict=True)
        return np.concatenate([self.apply(*map(as_tensor, chunk)).numpy() for chunk in chunks])

    def apply(self, points: Tensor, residual: Tensor) -> Tensor:
        """The same for a few rows of a tensor."""
        distances = closest(points, as_tensor(self.prototypes))[1]
        return (distances.square() + residual.square()).sqrt()
