"""Reducing vectors, dense or sparse, to their leading directions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from sortal.inputs.items import sample_rows
from sortal.inputs.scaling import ColumnScaling, as_values
from sortal.training import as_tensor
from sortal.types import Floats, Ints, Items

SAMPLE = 8192  # dense rows that the directions are found from


@dataclass(frozen=True)
class Projection:
    """Principal components of scaled columns, sized so that the mean squared length is 1."""

    scaling: ColumnScaling
    mean: Floats
    directions: Floats  # (columns, components), orthonormal
    radius: float

    @classmethod
    def fit(cls, items: Items, size: int, rng: np.random.Generator, *, each_column: bool) -> Self:
        scaling = ColumnScaling.fit(items, rng, each_column=each_column)
        sample = scaling(items[sample_rows(np.arange(items.shape[0]), SAMPLE, rng)])
        mean = sample.mean(axis=0)
        sample -= mean
        directions = leading_directions(sample, size, rng)
        radius = float(np.sqrt(np.square(sample @ directions).sum(axis=1).mean()))
        return cls(scaling, mean, directions, radius or 1.0)

    def __call__(self, items: Items) -> tuple[Floats, Floats]:
        """Return the components `(n, size)`, and the length `(n,)` of what they leave out."""
        points, left_out = self.apply(as_values(items))
        return points.numpy(), left_out.numpy()

    def apply(
        self, values: Tensor, precision: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        """The same for a tensor."""
        scaled = (
            self.scaling.apply(values).to(precision).sub_(as_tensor(self.mean)).div_(self.radius)
        )
        points = scaled @ as_tensor(self.directions).to(precision)
        if self.directions.shape[0] == self.directions.shape[1]:  # a root would magnify rounding
            return points, torch.zeros_like(points[:, 0])
        left_out = scaled.square().sum(dim=1) - points.square().sum(dim=1)
        return points, left_out.clamp(min=0).sqrt()


@dataclass(frozen=True)
class SparseProjection:
    """Latent semantic analysis: rows count by their direction alone, and are never made dense."""

    columns: Ints  # those that some item uses
    directions: Floats

    @classmethod
    def fit(cls, items: sparse.csr_array, size: int, rng: np.random.Generator) -> Self:
        columns = np.union1d(items.indices, [0])
        return cls(columns, leading_directions(_unit_rows(items)[:, columns], size, rng))

    def __call__(self, items: Items) -> tuple[Floats, Floats]:
        """Return unit components `(n, size)`, and the share `(n,)` of each row they leave out."""
        points = _unit_rows(items)[:, self.columns] @ self.directions
        return normalize(points), 1 - np.linalg.norm(points, axis=1)


def fit_projection(
    items: Items, size: int, rng: np.random.Generator, *, each_column: bool = True
) -> Projection | SparseProjection:
    """Learn at most `size` components. A sparse matrix no wider than that counts as dense."""
    if sparse.issparse(items) and items.shape[1] > size:
        return SparseProjection.fit(items, size, rng)
    return Projection.fit(items, size, rng, each_column=each_column)


def _unit_rows(items: Items) -> sparse.csr_array:
    return normalize(sparse.csr_array(items.astype(np.float64))).astype(np.float32)


def leading_directions(matrix: Items, size: int, rng: np.random.Generator) -> Floats:
    size = min(size, *matrix.shape)
    _, _, directions = randomized_svd(matrix, size, n_iter=4, random_state=rng.integers(2**31))
    return np.ascontiguousarray(directions.T)
