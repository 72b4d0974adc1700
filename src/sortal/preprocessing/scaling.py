"""Putting measurements and pixels on a common scale, learned from the items themselves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from sortal._utils.types import Floats, Ints, Items
from sortal.nn.training import as_tensor
from sortal.persistence.tags import stored
from sortal.preprocessing.arrays import sample_rows

SAMPLE = 4096  # rows, for medians and quantiles
FAR = 700.0  # sinh overflows past this


@stored("scaler")
@dataclass(frozen=True)
class Scaler:
    """y = (x − centre) · factor, with one number of each for all columns or one for each.

    >>> scaler = Scaler.min_max(0, 200)
    >>> scaler(np.array([0, 150])), scaler.inverse(np.array([1.0]))
    (array([-1. ,  0.5]), array([200.]))
    """

    centre: Any
    factor: Any  # 0 for a constant column

    @classmethod
    def of(cls, centre: Any, spread: Any) -> Self:
        """Divide by `spread`, and map a column that has none to 0."""
        factor = (spread > 0) / np.where(spread > 0, spread, 1)
        return cls(centre, factor if np.ndim(factor) else float(factor))

    @classmethod
    def standard(cls, values: NDArray[Any]) -> Self:
        """Give each column a mean of 0 and a variance of 1, passing over NaN."""
        varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
        return cls.of(np.nanmean(values, axis=0), np.nanstd(values, axis=0) * varies)

    @classmethod
    def min_max(cls, low: Any, high: Any) -> Self:
        """Map the range from `low` to `high` to that from −1 to 1."""
        return cls.of((low + high) / 2, (high - low) / 2)

    @property
    def spread(self) -> Any:
        """The length that is scaled to 1, or 0 for a constant column."""
        return Scaler.of(0, self.factor).factor

    def __call__(self, values: Any) -> Floats:
        return (values - self.centre) * self.factor

    def inverse(self, scaled: Floats) -> Floats:
        return self.centre + scaled * self.spread

    def apply(self, values: Tensor) -> Tensor:
        """Scale a tensor, in its own precision and on its own device."""
        centre, factor = (
            as_tensor(one).to(values) if isinstance(one, np.ndarray) else one
            for one in (self.centre, self.factor)
        )
        return (values - centre).mul_(factor)


@stored("asinh-scaler")
@dataclass(frozen=True)
class AsinhScaler:
    """Standardises asinh((x − origin) / unit): a logarithm of long tails that also takes zero.

    A column whose unit is 0 is only standardised.
    """

    origin: Floats
    unit: Floats
    standard: Scaler

    @classmethod
    def fit(cls, values: NDArray[Any], origin: Floats, unit: Floats) -> Self:
        """`values` is `(n, columns)`, with NaN for a gap."""
        return cls(origin, unit, Scaler.standard(compress(values - origin, unit)))

    def __call__(self, values: NDArray[Any]) -> Floats:
        return self.standard(compress(values - self.origin, self.unit))

    def inverse(self, scaled: Floats) -> Floats:
        offsets, chosen = self.standard.inverse(scaled), self.unit > 0
        offsets[..., chosen] = self.unit[chosen] * np.sinh(offsets[..., chosen].clip(-FAR, FAR))
        return self.origin + offsets

    def log_slope(self, values: NDArray[Any]) -> Floats:
        """log dy/dx, taking a constant column as unscaled."""
        stretch = np.where(self.unit > 0, np.hypot(values - self.origin, self.unit), 1)
        return np.log(np.where(self.standard.factor > 0, self.standard.factor, 1) / stretch)


def compress(offsets: NDArray[Any], unit: Any) -> Floats:
    """Return asinh(offsets / unit), or the offsets themselves where the unit is 0."""
    return np.where(unit > 0, np.arcsinh(offsets / np.where(unit > 0, unit, 1)), offsets)


@stored("robust-scaler")
@dataclass(frozen=True)
class RobustScaler(Scaler):
    """Centres each column on its median and divides by its range. Gaps become the median.

    The range, unlike the standard deviation, leaves alone a pixel that is seldom lit. A wild value
    would stretch it, so it is limited by four times a large deviation (the 90th percentile of those
    that are not zero), and what lies beyond it grows only as a logarithm.
    """

    @classmethod
    def fit(cls, items: Items, rng: np.random.Generator, *, per_column: bool = True) -> Self:
        """Without `per_column`, all columns share one factor and so keep their relative sizes."""
        sample = _dense(items[sample_rows(np.arange(items.shape[0]), SAMPLE, rng)])
        sample = np.where(np.isfinite(sample), sample, np.nan).T.astype(np.float64, order="C")
        centre = np.nan_to_num(_quantile(sample, 0.5))
        spread = _spread(_dense(items), sample, centre)
        varies = spread > 2 * np.finfo(_working_type(items)).eps * np.abs(centre)  # past rounding
        if not per_column:
            spread[:] = spread[varies].max(initial=0)
        return cls.of(centre, np.where(varies, spread, 0))

    def __call__(self, items: Items) -> Floats:
        return self.apply(as_values(items)).float().numpy()

    def apply(self, values: Tensor) -> Tensor:
        """Scale a tensor, in its own precision."""
        scaled = super().apply(values).nan_to_num_(0, 0, 0)
        return scaled.abs().clamp_(min=1).log_().add_(1).mul_(scaled.clamp_(-1, 1))


@stored("pixel-scaler")
@dataclass(frozen=True)
class PixelScaler(Scaler):
    """Turns images into `(n, channels, h, w)`, with the values seen in `fit` spanning −1 to 1."""

    @classmethod
    def fit(cls, images: NDArray[Any]) -> Self:
        return cls.min_max(float(images.min()), float(images.max()))

    def __call__(self, images: NDArray[Any]) -> Floats:
        return self.apply(as_values(images)).float().numpy()

    def apply(self, images: Tensor) -> Tensor:
        """Scale a tensor, in its own precision."""
        scaled = super().apply(images)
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
