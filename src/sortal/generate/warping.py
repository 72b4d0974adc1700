"""Numbers on any scale ↔ numbers near 0, with long tails drawn in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sortal._utils.types import Floats
from sortal.persistence.tags import stored

MAX_DECIMALS = 6
SAMPLE = 100_000  # values, for a column's quantiles and moments
FAR = 700.0  # sinh overflows past this


@stored("warp")
@dataclass(frozen=True)
class Warp:
    """y = (asinh((x − centre) / scale) − mean) / spread, with an entry of each for a column.

    The way back keeps to the range that the fit saw, and to as many decimals.
    """

    centre: Floats
    scale: Floats
    mean: Floats
    spread: Floats
    low: Floats
    high: Floats
    step: Floats  # to which the column is rounded, or 0

    @classmethod
    def fit(cls, columns: Sequence[Floats]) -> Self:
        """Each column is given without its gaps, so their lengths may differ."""
        return cls(*np.array([_measure(column) for column in columns]).reshape(-1, 7).T.copy())

    def __call__(self, x: NDArray[Any], rng: np.random.Generator | None = None) -> Floats:
        """With `rng`, a number moves anywhere within its step: no network could hit it exactly."""
        offset = x - self.centre
        if rng is not None and self.step.any():
            offset += self.step * (rng.random(x.shape) - 0.5)
        return (np.arcsinh(offset / self.scale) - self.mean) / self.spread

    def undo(self, y: Floats) -> Floats:
        """Return valid values of the columns."""
        x = self.centre + self.scale * np.sinh((self.mean + self.spread * y).clip(-FAR, FAR))
        x = x.clip(self.low, self.high)
        per_unit = np.round(1 / np.where(self.step > 0, self.step, 1))
        return np.where(self.step > 0, (x * per_unit).round() / per_unit + 0.0, x)  # + 0.0: no −0

    def log_slope(self, x: NDArray[Any]) -> Floats:
        """log dy/dx."""
        return -np.log(self.spread * np.hypot(x - self.centre, self.scale))


def _measure(column: Floats) -> tuple[float, ...]:
    low, high = float(column.min()), float(column.max())
    steps = (10.0**-d for d in range(MAX_DECIMALS + 1) if _is_rounded(column, d))
    step = next(steps, 0.0)
    some = column[:: 1 + len(column) // SAMPLE].astype(np.float64)
    first, centre, last = np.quantile(some, [0.1, 0.5, 0.9])
    scale = (last - first) or (high - low) or step or 1.0
    warped = np.arcsinh((some - centre) / scale)
    return centre, scale, warped.mean(), warped.std() or 1.0, low, high, step


def _is_rounded(column: Floats, decimals: int) -> bool:
    parts = column[:16], column  # the first few settle most columns
    return all(
        (part.astype(np.float64).round(decimals).astype(part.dtype) == part).all() for part in parts
    )
