"""Times, in days or in plain numbers, as a count of regular steps."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.types import Bools, Floats, Ints
from sortal.io.dates import SECONDS_A_DAY
from sortal.persistence.tags import stored

MILLISECONDS_A_DAY = 1000 * SECONDS_A_DAY
MIN_WEEKDAYS = 10  # days with no weekend among them, before weekends count as no time


@stored("calendar")
@dataclass(frozen=True)
class Calendar:
    """A step is `step` numbers, days, weekdays, months or month ends."""

    unit: str
    step: float

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.step:g}"
        size, unit = self.step, self.unit.removesuffix(" end")
        for smaller, factor in [("hour", 24), ("minute", 60), ("second", 60)]:
            size, unit = (size * factor, smaller) if size < 0.999 else (size, unit)
        return f"{size:.4g} {unit}{'s' * (round(size, 3) != 1)}"

    @property
    def steps_a_year(self) -> float:
        """The length of a year, or 0 if the times are plain numbers."""
        return {"number": 0, "day": 365.24, "weekday": 260.89}.get(self.unit, 12) / self.step

    @classmethod
    def fit(cls, times: Floats, is_first: Bools, are_dates: bool) -> Self:
        """Find the step of `times`, which rise within each run."""
        unit = "day" if are_dates else "number"
        step = _usual(np.diff(times)[~is_first[1:]])
        if are_dates and step >= 1:
            days = _days(times)
            if step >= 28 and (_day_of_month(days + 1) == 0).all():
                unit = "month end"
            elif step >= 28 and np.ptp(_day_of_month(days)) == 0:
                unit = "month"
            elif step == 1 and len(np.unique(days)) > MIN_WEEKDAYS and np.is_busday(days).all():
                unit = "weekday"
        return cls(unit, _usual(np.diff(cls(unit, 1).ticks(times))[~is_first[1:]]))

    def ticks(self, times: Floats) -> Floats:
        """Times → steps from some origin."""
        if self.unit.startswith("month"):
            return _days(times).astype("M8[M]").astype(np.float64) / self.step
        if self.unit == "weekday":
            return np.busday_count(np.datetime64(0, "D"), _days(times)) / self.step
        return times / self.step

    def after(self, times: Floats, n_steps: Ints) -> Floats:
        """Return the time so many steps after each of `times`."""
        if self.unit in ("number", "day"):
            return times + self.step * n_steps
        days, units = _days(times), (self.step * n_steps).round().astype(np.int64)
        if self.unit == "weekday":
            return np.busday_offset(days, units, "backward").astype(np.float64)
        months = days.astype("M8[M]") + units
        last = (months + 1).astype("M8[D]") - 1
        same = np.minimum(months.astype("M8[D]") + _day_of_month(days), last)
        return (last if self.unit == "month end" else same).astype(np.float64)

    def show(self, times: Floats) -> pl.Series:
        """Return times as users write them."""
        if self.unit == "number":
            is_whole = self.step % 1 == 0 and not (times % 1).any()
            return pl.Series(times.astype(np.int64) if is_whole else times).round(9)
        moments = pl.Series((times * MILLISECONDS_A_DAY).round().astype("M8[ms]"))
        return moments if self.step % 1 or (times % 1).any() else moments.dt.date()


def _usual(intervals: Floats) -> float:
    """The interval of one step, despite missing steps and jitter."""
    if not len(positive := intervals[intervals > 0]):
        return 1.0
    short = np.quantile(positive, 0.25, method="lower")
    near = positive[(positive > short / 2) & (positive < 1.5 * short)]
    middle, mean = float(np.median(near)), float(near.mean())
    # Days as floats are rough by microseconds, which only the mean of many intervals evens out.
    return mean if abs(mean - middle) < 1e-4 * middle else middle


def _days(times: Floats) -> NDArray[Any]:
    return np.floor(times).astype("M8[D]")


def _day_of_month(days: NDArray[Any]) -> Ints:
    return (days - days.astype("M8[M]")).astype(np.int64)
