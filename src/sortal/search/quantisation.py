"""Features for telling near items apart, and their compact form of one byte each."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sortal._utils.types import Floats, Items
from sortal.cluster.augmentation import SPARSE_COMPONENTS
from sortal.nn.training import as_tensor
from sortal.persistence.tags import stored
from sortal.preprocessing.pca import LSA, ScaledPCA, fit_projection
from sortal.preprocessing.scaling import RobustScaler

KEEP_ALL, MAX_FEATURES = 128, 512  # features: up to the first, no column is dropped
SPARE = 28  # bytes: with its code, id and checksum, an item then takes a quarter of its float32 row
NARROW = 32  # so few features are kept as float32
RANGE = 4.5  # the standard deviations that a byte spans, each way
SAME_UNIT = 10.0  # how far a column's range may lie from the typical one, as a factor


@stored("scalar-quantiser")
@dataclass(frozen=True)
class ScalarQuantiser:
    """Rotates points at random, so that all features spread alike, and rounds each to a byte."""

    rotation: Floats  # (components, features), orthonormal
    step: float  # the length that one count stands for

    @classmethod
    def fit(cls, points: Floats, rng: np.random.Generator) -> Self:
        width = points.shape[1]
        rotation = np.linalg.qr(rng.standard_normal((width, min(width, MAX_FEATURES))))[0].astype(
            np.float32
        )
        sample = np.abs(points[:: 1 + len(points) // 4096] @ rotation)
        spread = np.sqrt(np.square(sample).mean())
        return cls(rotation, float(max(RANGE * spread, np.quantile(sample, 0.9999)) or 1.0) / 127)

    def __call__(self, points: Floats) -> NDArray[Any]:
        counts = (as_tensor(points) @ as_tensor(self.rotation)).div_(self.step)
        if counts.shape[1] <= NARROW:
            return counts.numpy()
        return counts.round_().clamp_(-127, 127).numpy().astype(np.int8)

    def expand(self, features: NDArray[Any]) -> Floats:
        """Return roughly the points that these features came from."""
        return (as_tensor(features).float() @ as_tensor(self.rotation).T).mul_(self.step).numpy()


def count_out_of_range(features: NDArray[Any]) -> int:
    """How many items lie so far out that a byte cannot hold most of their features."""
    if features.dtype != np.int8:
        return 0
    return int((np.count_nonzero(np.abs(features) == 127, axis=1) > features.shape[1] / 2).sum())


def fit_components(items: Items, per_column: bool, rng: np.random.Generator) -> ScaledPCA | LSA:
    """Learn a projection that keeps nearly all of the distances between vectors."""
    width = items.shape[1]
    size = min(width, int(np.clip(width - SPARE, KEEP_ALL, MAX_FEATURES)))
    if not isinstance(items, np.ndarray):
        size = min(size, SPARSE_COMPONENTS)
    projection = fit_projection(items, size, rng, per_column=per_column)
    n_columns, n_found = projection.directions.shape
    if n_found == size or isinstance(projection, LSA):
        return projection
    # A few items span few directions, and those indexed later will differ in others too.
    more = rng.standard_normal((n_columns, size - n_found), np.float32)
    directions = np.linalg.qr(np.hstack([projection.directions, more]))[0]
    return replace(projection, pca=replace(projection.pca, directions=directions))


def share_a_unit(items: Items, rng: np.random.Generator) -> bool:
    """Whether the columns look like pixels or an embedding, and unlike mixed measurements."""
    if not isinstance(items, np.ndarray) and items.shape[1] > SPARSE_COMPONENTS:
        return True
    factors = RobustScaler.fit(items, rng).factor
    if not factors.any():
        return True
    widest, typical, narrow = np.quantile(factors[factors > 0], [0, 0.5, 0.9], method="higher")
    return bool(typical < SAME_UNIT * widest and narrow < SAME_UNIT * typical)
