"""Reducing vectors, dense or sparse, to their leading directions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from sortal._utils.types import Floats, Ints, Items
from sortal.nn.training import as_tensor
from sortal.persistence.tags import stored
from sortal.preprocessing.arrays import sample_rows
from sortal.preprocessing.scaling import RobustScaler, as_values

SAMPLE = 8192  # dense rows that the directions are found from


@stored("pca")
@dataclass(frozen=True)
class PCA:
    """Principal components: (x − mean) · directions.

    >>> points = np.array([[0.0, 0.0], [3.0, 4.0]])
    >>> np.abs(PCA.fit(points, 1, np.random.default_rng(0))(points)).round(3).ravel()
    array([2.5, 2.5])
    """

    mean: Floats
    directions: Floats  # (columns, components)

    @classmethod
    def fit(cls, values: Floats, size: int, rng: np.random.Generator) -> Self:
        """Find at most `size` orthonormal directions, by randomised SVD."""
        mean = values.mean(axis=0)
        return cls(mean, leading_directions(values - mean, size, rng))

    def __call__(self, values: Floats) -> Floats:
        return (values - self.mean) @ self.directions

    def apply(self, values: Tensor) -> Tensor:
        """The same for a tensor, on its own device."""
        mean, directions = (as_tensor(a).to(values.device) for a in (self.mean, self.directions))
        return (values - mean) @ directions


@stored("scaled-pca")
@dataclass(frozen=True)
class ScaledPCA:
    """Principal components of scaled columns, sized so that the mean squared length is 1."""

    scaling: RobustScaler
    pca: PCA
    radius: float

    @classmethod
    def fit(cls, items: Items, size: int, rng: np.random.Generator, *, per_column: bool) -> Self:
        scaling = RobustScaler.fit(items, rng, per_column=per_column)
        sample = scaling(items[sample_rows(np.arange(items.shape[0]), SAMPLE, rng)])
        pca = PCA.fit(sample, size, rng)
        return cls(scaling, pca, float(np.sqrt(np.square(pca(sample)).sum(axis=1).mean())) or 1.0)

    @property
    def directions(self) -> Floats:
        return self.pca.directions

    def __call__(self, items: Items) -> tuple[Floats, Floats]:
        """Return the components `(n, size)`, and the length `(n,)` of what they leave out."""
        points, residual = self.apply(as_values(items))
        return points.numpy(), residual.numpy()

    def apply(
        self, values: Tensor, precision: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        """The same for a tensor."""
        scaled = (
            self.scaling.apply(values)
            .to(precision)
            .sub_(as_tensor(self.pca.mean))
            .div_(self.radius)
        )
        points = scaled @ as_tensor(self.directions).to(precision)
        if self.directions.shape[0] == self.directions.shape[1]:  # a root would magnify rounding
            return points, torch.zeros_like(points[:, 0])
        residual = scaled.square().sum(dim=1) - points.square().sum(dim=1)
        return points, residual.clamp(min=0).sqrt()


@stored("lsa")
@dataclass(frozen=True)
class LSA:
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
    items: Items, size: int, rng: np.random.Generator, *, per_column: bool = True
) -> ScaledPCA | LSA:
    """Learn at most `size` components. A sparse matrix no wider than that counts as dense."""
    if sparse.issparse(items) and items.shape[1] > size:
        return LSA.fit(items, size, rng)
    return ScaledPCA.fit(items, size, rng, per_column=per_column)


def _unit_rows(items: Items) -> sparse.csr_array:
    return normalize(sparse.csr_array(items.astype(np.float64))).astype(np.float32)


def leading_directions(matrix: Items, size: int, rng: np.random.Generator) -> Floats:
    size = min(size, *matrix.shape)
    _, _, directions = randomized_svd(matrix, size, n_iter=4, random_state=rng.integers(2**31))
    return np.ascontiguousarray(directions.T)
