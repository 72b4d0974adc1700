"""Putting measurements and pixels on a common scale, learned from the items themselves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from sortal.inputs.items import sample_rows
from sortal.training import as_tensor
from sortal.types import Floats, Ints, Items

SAMPLE = 4096  # rows, for medians and quantiles


@dataclass(frozen=True)
class ColumnScaling:
    """Centres each column on its median and divides by its range. Gaps become the median.

    The range, unlike the standard deviation, leaves alone a pixel that is seldom lit. A wild value
    would stretch it, so it is limited by four times a large deviation (the 90th percentile of those
    that are not zero), and what lies beyond it grows only as a logarithm.
    """

    centre: Floats
    factor: Floats  # 0 for a constant column

    @classmethod
    def fit(cls, items: Items, rng: np.random.Generator, *, each_column: bool = True) -> Self:
        """Without `each_column`, all columns share one factor and so keep their relative sizes."""
        sample = _dense(items[sample_rows(np.arange(items.shape[0]), SAMPLE, rng)])
        sample = np.where(np.isfinite(sample), sample, np.nan).T.astype(np.float64, order="C")
        centre = np.nan_to_num(_quantile(sample, 0.5))
        spread = _spread(_dense(items), sample, centre)
        varies = spread > 2 * np.finfo(_working_type(items)).eps * np.abs(centre)  # past rounding
        if not each_column:
            spread[:] = spread[varies].max(initial=0)
        return cls(centre, np.divide(1, spread, out=np.zeros_like(spread), where=varies))

    def __call__(self, items: Items) -> Floats:
        return self.apply(as_values(items)).float().numpy()

    def apply(self, values: Tensor) -> Tensor:
        """Scale a tensor, in its own precision."""
        centre, factor = (as_tensor(one).to(values.dtype) for one in (self.centre, self.factor))
        scaled = (values - centre).mul_(factor).nan_to_num_(0, 0, 0)
        return scaled.abs().clamp_(min=1).log_().add_(1).mul_(scaled.clamp_(-1, 1))


@dataclass(frozen=True)
class PixelScaling:
    """Turns images into `(n, channels, h, w)`, with the values seen in `fit` spanning −1 to 1."""

    centre: float
    factor: float

    @classmethod
    def fit(cls, images: NDArray[Any]) -> Self:
        low, high = float(images.min()), float(images.max())
        return cls((low + high) / 2, 2 / (high - low) if high > low else 0.0)

    def __call__(self, images: NDArray[Any]) -> Floats:
        return self.apply(as_values(images)).float().numpy()

    def apply(self, images: Tensor) -> Tensor:
        """Scale a tensor, in its own precision."""
        scaled = (images - self.centre).mul_(self.factor)
        return (scaled if scaled.ndim > 3 else scaled[..., None]).permute(0, 3, 1, 2)


def as_values(items: Items) -> Tensor:
    """Return items as a dense tensor, precise enough to be scaled."""
    return as_tensor(_dense(items).astype(_working_type(items), copy=False))


def _spread(items: NDArray[Any], sample: Floats, centre: Floats) -> Floats:
    """Each column's range, less its wild values. `sample` has a row for each column."""
    deviations = np.abs(sample - centre[:, None])
    differs = deviations > 0
    limit = 4 * _quantile(np.where(differs, deviations, np.nan), 0.9)
    limit[differs.sum(axis=1) < 10] = np.inf  # too few to say which of them are wild
    low, high = np.fmin.reduce(items).astype(np.float64), np.fmax.reduce(items)
    tame = np.where(deviations <= limit[:, None], sample, np.nan)
    tame_range = np.fmax.reduce(tame, axis=1) - np.fmin.reduce(tame, axis=1)
    is_tame = (centre - low < limit) & (high - centre < limit)
    return np.minimum(np.where(is_tame, high - np.where(is_tame, low, 0), tame_range), limit)


def _working_type(items: Items) -> np.dtype[Any]:
    """float32 where that holds every value, so that a small spread about a large mean survives."""
    return np.dtype(np.float32 if np.can_cast(items.dtype, np.float32) else np.float64)


def _dense(items: Items) -> NDArray[Any]:
    return items if isinstance(items, np.ndarray) else items.toarray()


def _quantile(rows: Floats, level: float) -> Floats:
    """Each row's quantile, skipping NaN: `np.nanquantile` without its loop over rows."""
    last: Ints = np.maximum((~np.isnan(rows)).sum(axis=1, keepdims=True) - 1, 0)
    return np.take_along_axis(np.sort(rows), (level * last).astype(int), axis=1)[:, 0]
