"""The regressor's bases: items → Φ, in float64, whose first column is 1."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import torch
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import check_array

from sortal._utils.types import Floats, Items
from sortal.cluster.head import fit_head
from sortal.cluster.leaves import usual_leaves
from sortal.cluster.representation import Features, Representation
from sortal.exceptions import InputError
from sortal.neighbors.search import find_centres
from sortal.nn.networks import LeafClassifier
from sortal.nn.training import Trainer, as_tensor
from sortal.persistence.tags import stored
from sortal.preprocessing.arrays import sample_rows
from sortal.preprocessing.pca import SAMPLE
from sortal.preprocessing.scaling import Scaler

MAX_TERMS = 2000
WIDTHS = 0.12, 0.25, 0.5, 1.0, 2.0  # as shares of the data's radius
WALKS = 2, 8, 32, 128  # steps
N_CENTRES = 200
POINTS_WEIGHT = 0.7


@stored("rbf-basis")
@dataclass(frozen=True)
class RBFBasis:
    """exp(−‖x − c‖² / 2s²) for each of the `centres` c, with s the `width`."""

    centres: Floats
    width: float

    def __call__(self, rows: Floats) -> Floats:
        origin = self.centres.mean(axis=0, dtype=np.float64)  # distances cancel badly far from it
        values = rbf_kernel(rows - origin, self.centres - origin, gamma=0.5 / self.width**2)
        return np.column_stack([np.ones(len(rows)), values])


@stored("polynomial-basis")
@dataclass(frozen=True)
class PolynomialBasis:
    """Every product of up to `degree` columns: 1, x, x², … for one."""

    degree: int

    def __call__(self, rows: Floats) -> Floats:
        return PolynomialFeatures(self.degree).fit_transform(rows)


@stored("diffusion-basis")
@dataclass(frozen=True)
class DiffusionBasis:
    """Functions that follow the graph: the roots of a walk's probability of ending in each leaf."""

    head: LeafClassifier
    ends: Floats  # from each leaf

    @torch.no_grad()
    def __call__(self, points: Floats) -> Floats:
        proba = self.head(as_tensor(points)).softmax(dim=1).numpy()
        return np.column_stack([np.ones(len(points)), proba @ self.ends])


@stored("fixed-basis")
@dataclass(frozen=True)
class FixedBasis:
    """Functions of the columns, each scaled first."""

    scaler: Scaler
    functions: PolynomialBasis | RBFBasis

    def __call__(self, items: Items) -> Floats:
        rows = self.scaler(as_numbers(items))
        with np.errstate(over="ignore", invalid="ignore"):
            design = self.functions(rows)
        if not np.abs(design).max() < 1e150:  # or its square would overflow
            raise InputError("The powers of X are too large. Lower the degree, or scale X down.")
        return design


@stored("learned-basis")
@dataclass(frozen=True)
class LearnedBasis:
    """The representation's points, after functions of them that are centred and of unit size."""

    features: Features
    functions: RBFBasis | DiffusionBasis
    scaler: Scaler  # of the functions

    def __call__(self, items: Items) -> Floats:
        return self.of_points(self.features(items)[0])

    def of_points(self, points: Floats) -> Floats:
        return np.hstack([self.scaler(self.functions(points)), POINTS_WEIGHT * points])


Basis: TypeAlias = FixedBasis | LearnedBasis


def polynomial_basis(items: Items, degree: int, scale: bool) -> FixedBasis:
    """With `scale`, each column first runs from −1 to 1."""
    rows = as_numbers(items)
    if (n_terms := math.comb(rows.shape[1] + degree, degree)) > MAX_TERMS:
        raise InputError(
            f"Degree {degree} in {rows.shape[1]:,} columns makes {n_terms:,} terms, and sortal "
            f"takes {MAX_TERMS:,}. Lower the degree, or use the learned basis."
        )
    return FixedBasis(_fit_scaler(rows, scale), PolynomialBasis(degree))


def gaussian_bases(
    items: Items, centres: Any, width: float | None, scale: bool, rng: np.random.Generator
) -> list[FixedBasis]:
    """Return a basis for each likely width. A number of `centres` is placed by k-means."""
    from sklearn.cluster import KMeans  # slow, and only a fit needs it

    rows = as_numbers(items)
    scaler = _fit_scaler(rows, scale)
    rows = np.unique(scaler(rows[sample_rows(np.arange(len(rows)), SAMPLE, rng)]), axis=0)
    if isinstance(centres, Integral):
        means = KMeans(min(int(centres), len(rows)), random_state=rng.integers(2**31))
        centres = means.fit(rows).cluster_centers_
    centres = check_array(np.column_stack([centres]), dtype=np.float64, input_name="centres")
    if centres.shape[1] != rows.shape[1] or len(centres) > MAX_TERMS:
        raise InputError(
            f"centres has shape {centres.shape}. Give up to {MAX_TERMS:,} rows of {rows.shape[1]}."
        )
    radius = float(np.sqrt(rows.var(axis=0).sum())) or 1.0
    widths = [width] if width else [share * radius for share in WIDTHS]
    return [FixedBasis(scaler, RBFBasis(centres, one)) for one in widths]


def learned_bases(learned: Representation, trainer: Trainer) -> Iterator[LearnedBasis]:
    """Yield radial bases, then diffusion bases, each from narrow to wide."""
    features, points, _, graph = learned
    leaves = usual_leaves(points, graph, trainer.rng)
    head = fit_head(points, graph, leaves.labels, trainer)
    walk = leaves.adjacency / leaves.totals[:, :1]
    centres = find_centres(points, N_CENTRES, trainer.rng)
    choices: list[RBFBasis | DiffusionBasis] = [RBFBasis(centres, width) for width in WIDTHS]
    choices += [DiffusionBasis(head, np.sqrt(np.linalg.matrix_power(walk, n))) for n in WALKS]
    sample = points[sample_rows(np.arange(len(points)), SAMPLE, trainer.rng)]
    for functions in choices:
        values = functions(sample)
        centre = values.mean(axis=0)
        spread = np.full(len(centre), values.var(axis=0).sum() ** 0.5)
        centre[0], spread[0] = 0, 1  # the constant stays 1
        yield LearnedBasis(features, functions, Scaler.of(centre, spread.clip(min=1e-6)))


def as_numbers(items: Items) -> Floats:
    """Return plain rows of numbers, which is all that a fixed basis takes."""
    if not isinstance(items, np.ndarray) or items.ndim != 2 or np.isnan(items).any():
        raise InputError(
            "A polynomial or Gaussian basis takes dense rows of numbers, with no gaps. For sparse "
            "or other items, use the learned basis."
        )
    return items.astype(np.float64)


def _fit_scaler(rows: Floats, scale: bool) -> Scaler:
    """With `scale`, map each column's range to that from −1 to 1, and only centre a constant."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    spread = np.where(high > low, (high - low) / 2, 1)
    return Scaler.of((low + high) / 2, spread) if scale else Scaler(0.0, 1.0)
