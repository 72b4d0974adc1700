"""Running levels, for columns that drift or have seasons and are too short to learn that from.

A network cannot go beyond the range that it has seen, and cannot learn a season from a few turns.
Such a column therefore gets a level for each step of its period p, which is 1 for drift alone:

    miss_t = x_t − level_t,        level_{t+p} = level_t + RATE·miss_t + slope

The networks see and forecast the misses. For a jump over earlier steps of the same phase they also
forecast the pace: the mean miss of those steps.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sortal._utils.types import Floats, Ints
from sortal.exceptions import InputError
from sortal.forecast.seasons import find_period
from sortal.persistence.tags import stored
from sortal.preprocessing.sequences.data import SequenceData

RATE = 0.3
WANDER = 0.08  # usual misses a step


@stored("levels")
@dataclass(frozen=True)
class Levels:
    """The `columns` that have levels, and the period, slope and usual miss of each."""

    columns: Ints
    periods: Ints
    slopes: Floats
    spreads: Floats

    @classmethod
    def fit(cls, values: Floats, recordings: SequenceData, season: int | str | None) -> Self:
        """`season` is a period for all columns, "auto" to judge each, or None for no levels."""
        if isinstance(season, str):
            periods = np.array([find_period(column, recordings) for column in values.T])
        else:
            periods = np.full(values.shape[1], season or 0)
        slopes = np.array(
            [_mean_change(*pair, recordings.runs) for pair in zip(values.T, periods, strict=True)]
        )
        kept = np.flatnonzero(~np.isnan(slopes))
        if not isinstance(season, str) and season and not len(kept):
            raise InputError(f"No run has two values {season} steps apart. Give a shorter season.")
        plain = cls(kept, periods[kept], slopes[kept], np.ones(len(kept)))
        misses = plain.track_all(values, recordings)[0][:, kept]
        spreads = np.sqrt(np.nanmean(np.square(misses), axis=0)).clip(min=1e-5)
        return cls(kept, plain.periods, plain.slopes, spreads)

    def start(self, n: int) -> Floats:
        """The levels of the next steps of `n` runs that have not begun."""
        return np.full((n, self.periods.max(initial=0), len(self.columns)), np.nan)

    def lacks_some(self, coming: Floats) -> bool:
        """Whether some run has no level yet for some step."""
        return bool(np.isnan(coming[:, np.arange(coming.shape[1])[:, None] < self.periods]).any())

    def track(self, values: Floats, coming: Floats) -> tuple[Floats, Floats]:
        """Turn `values` `(n, t, d)` into misses. Also return their levels and the next.

        The first value of each phase only sets its level, and counts as missing.
        """
        n, length, each = len(values), values.shape[1], np.arange(len(self.columns))
        levels = np.concatenate([coming, np.full((n, length, len(each)), np.nan)], axis=1)
        own = values[..., self.columns]
        for t in range(length if len(each) else 0):
            level = np.where(np.isnan(levels[:, t]), own[:, t], levels[:, t])
            miss = np.where(np.isnan(own[:, t]), 0, own[:, t] - level)
            levels[:, t + self.periods, each] = level + RATE * miss + self.slopes
        misses = values.copy()
        misses[..., self.columns] = (own - levels[:, :length]) / self.spreads
        return misses, levels

    def track_all(self, values: Floats, recordings: SequenceData) -> tuple[Floats, Floats]:
        """Return the misses and the levels of all the steps of `recordings`."""
        levels = np.empty((len(values), len(self.columns)))
        if not len(self.columns):
            return values, levels
        misses = np.empty_like(values)
        for runs, steps in recordings.pieces(len(values)):
            misses[steps], tracked = self.track(values[steps], self.start(len(runs)))
            levels[steps] = tracked[:, : steps.shape[1]]
        return misses, levels

    def paces(self, levels: Floats, earlier: Ints, later: Ints) -> Floats:
        """Return the pace of each jump between these steps, NaN where it passes no like step."""
        n_passed = (later - earlier - 1)[:, None] // self.periods
        each = np.arange(len(self.columns))
        change = levels[later] - levels[later[:, None] - n_passed * self.periods, each]
        mean = change / np.where(n_passed, n_passed, np.nan)
        return ((mean - self.slopes) / RATE / self.spreads).astype(np.float32)

    def stray(self, n: int, length: int, rng: np.random.Generator) -> Floats:
        """Draw misses to add to `n` stretches, as a change of slope would bring.

        A short past seldom shows such a change. Networks trained without it would ignore one.
        """
        offsets, rates = rng.normal(size=(2, n, 1, len(self.columns))) * rng.normal(size=(n, 1, 1))
        walks = rng.normal(size=(n, length, len(self.columns))).cumsum(axis=1)
        return offsets + WANDER * rates * walks

    def restore(self, misses: Floats, paces: Floats, gaps: Ints, coming: Floats) -> Floats:
        """Turn the `misses` `(jumps, ..., n, d)` of a chain of jumps back into values."""
        values = misses.astype(np.float64) if len(self.columns) else misses
        for own, (column, p) in enumerate(zip(self.columns, self.periods, strict=True)):
            slope, spread = self.slopes[own], self.spreads[own]
            known = np.ma.masked_invalid(coming[:, :p, own])
            first = np.where(known.mask, known.mean(axis=1).filled(0)[:, None], known.data)
            latest: dict[int, tuple[int, Floats]] = {}  # by phase: its next step and that level
            for jump, step in enumerate(gaps.cumsum() - 1):
                since, level = latest.get(step % p, (step % p, first[:, step % p]))
                gain = slope + RATE * spread * paces[jump, ..., own]  # at each like step passed
                level = level + (step - since) // p * gain
                miss = spread * misses[jump, ..., column]
                values[jump, ..., column] = level + miss
                latest[step % p] = step + p, level + RATE * miss + slope
        return values


def _mean_change(column: Floats, period: int, runs: Ints) -> float:
    """The mean change over a period within runs, or NaN if none is known."""
    if not period:
        return np.nan
    changes = (column[period:] - column[:-period])[runs[period:] == runs[:-period]]
    return np.nan if np.isnan(changes).all() else float(np.nanmean(changes))
