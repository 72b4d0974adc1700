"""Running levels, for columns that drift or have seasons and are too short to learn that from.

A network cannot go beyond the range that it has seen, and cannot learn a season from a few cycles.
Such a column therefore gets an exponentially smoothed level for each phase of its period p, which
is 1 for drift alone:

    residual_t = x_t − level_t,        level_{t+p} = level_t + SMOOTHING·residual_t + slope

The networks see and forecast the residuals. For a jump over earlier steps of the same phase they
also forecast the mean residual of those steps.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from sortal._utils.types import Floats, Ints
from sortal.exceptions import InputError
from sortal.persistence.tags import stored
from sortal.preprocessing.sequences.data import SequenceData

SMOOTHING = 0.3
SLOPE_NOISE = 0.08  # typical residuals a step
MAX_PERIOD = 400
ENOUGH_SAMPLES = 50  # independent samples of a column, from which the networks learn it unaided
MIN_DRIFT = 0.25  # the share of a column's variance that lies between its fifths
MAX_DIP = 0.6  # how much less a column must change over its period than within it
MAX_SEARCHED = 2**17  # the last steps of a run, in which a period is looked for


@stored("levels")
@dataclass(frozen=True)
class Levels:
    """The `columns` that have levels, and the period, slope and typical residual of each."""

    columns: Ints
    periods: Ints
    slopes: Floats
    spreads: Floats

    @classmethod
    def fit(cls, values: Floats, recordings: SequenceData, season: int | str | None) -> Self:
        """`season` is a period for all columns, "auto" to judge each, or None for no levels."""
        if isinstance(season, str):
            periods = np.array([_find_period(column, recordings) for column in values.T])
        else:
            periods = np.full(values.shape[1], season or 0)
        columns = zip(values.T, periods, strict=True)
        slopes = np.array([_mean_change(*column, recordings.runs) for column in columns])
        kept = np.flatnonzero(~np.isnan(slopes))
        if not isinstance(season, str) and season and not len(kept):
            raise InputError(f"No run has two values {season} steps apart. Give a shorter season.")
        unscaled = cls(kept, periods[kept], slopes[kept], np.ones(len(kept)))
        squares = np.square(unscaled.track_all(values, recordings)[0][:, kept])
        return replace(unscaled, spreads=np.sqrt(np.nanmean(squares, axis=0)).clip(min=1e-5))

    def start(self, n: int) -> Floats:
        """The levels of the next steps of `n` runs that have not begun."""
        return np.full((n, self.periods.max(initial=0), len(self.columns)), np.nan)

    def lacks_some(self, coming: Floats) -> bool:
        """Whether some run has no level yet for some phase."""
        return bool(np.isnan(coming[:, np.arange(coming.shape[1])[:, None] < self.periods]).any())

    def track(self, values: Floats, coming: Floats) -> tuple[Floats, Floats]:
        """Turn `values` `(n, t, d)` into residuals. Also return their levels and the next.

        The first value of each phase only sets its level, and counts as missing.
        """
        n, length, each = len(values), values.shape[1], np.arange(len(self.columns))
        levels = np.concatenate([coming, np.full((n, length, len(each)), np.nan)], axis=1)
        own = values[..., self.columns]
        for t in range(length if len(each) else 0):
            level = np.where(np.isnan(levels[:, t]), own[:, t], levels[:, t])
            residual = np.where(np.isnan(own[:, t]), 0, own[:, t] - level)
            levels[:, t + self.periods, each] = level + SMOOTHING * residual + self.slopes
        residuals = values.copy()
        residuals[..., self.columns] = (own - levels[:, :length]) / self.spreads
        return residuals, levels

    def track_all(self, values: Floats, recordings: SequenceData) -> tuple[Floats, Floats]:
        """Return the residuals and the levels of all the steps of `recordings`."""
        levels = np.empty((len(values), len(self.columns)))
        if not len(self.columns):
            return values, levels
        residuals = np.empty_like(values)
        for runs, steps in recordings.pieces(len(values)):
            residuals[steps], tracked = self.track(values[steps], self.start(len(runs)))
            levels[steps] = tracked[:, : steps.shape[1]]
        return residuals, levels

    def mean_residuals(self, levels: Floats, earlier: Ints, later: Ints) -> Floats:
        """Average the steps of its own phase that each jump passes over; NaN if there are none."""
        n_passed = (later - earlier - 1)[:, None] // self.periods
        each = np.arange(len(self.columns))
        change = levels[later] - levels[later[:, None] - n_passed * self.periods, each]
        mean = change / np.where(n_passed, n_passed, np.nan)
        return ((mean - self.slopes) / SMOOTHING / self.spreads).astype(np.float32)

    def sample_drift(self, n: int, length: int, rng: np.random.Generator) -> Floats:
        """Draw residuals to add to `n` windows, as a change of slope would bring.

        A short past seldom shows such a change. Networks trained without it would ignore one.
        """
        offsets, rates = rng.normal(size=(2, n, 1, len(self.columns))) * rng.normal(size=(n, 1, 1))
        random_walks = rng.normal(size=(n, length, len(self.columns))).cumsum(axis=1)
        return offsets + SLOPE_NOISE * rates * random_walks

    def restore(self, residuals: Floats, means: Floats, gaps: Ints, coming: Floats) -> Floats:
        """Turn the `residuals` `(jumps, ..., n, d)` of a chain of jumps back into values.

        `means` holds the mean residual of the steps that each jump passes over.
        """
        values = residuals.astype(np.float64) if len(self.columns) else residuals
        for own, (column, p) in enumerate(zip(self.columns, self.periods, strict=True)):
            slope, spread = self.slopes[own], self.spreads[own]
            known = np.ma.masked_invalid(coming[:, :p, own])
            first = np.where(known.mask, known.mean(axis=1).filled(0)[:, None], known.data)
            latest: dict[int, tuple[int, Floats]] = {}  # by phase: its next step and that level
            for jump, step in enumerate(gaps.cumsum() - 1):
                since, level = latest.get(step % p, (step % p, first[:, step % p]))
                gain = slope + SMOOTHING * spread * means[jump, ..., own]  # in each period passed
                level = level + (step - since) // p * gain
                residual = spread * residuals[jump, ..., column]
                values[jump, ..., column] = level + residual
                latest[step % p] = step + p, level + SMOOTHING * residual + slope
        return values


def _mean_change(column: Floats, period: int, runs: Ints) -> float:
    """The mean change over a period within runs, or NaN if none is known."""
    if not period:
        return np.nan
    changes = (column[period:] - column[:-period])[runs[period:] == runs[:-period]]
    return np.nan if np.isnan(changes).all() else float(np.nanmean(changes))


def _find_period(column: Floats, recordings: SequenceData) -> int:
    """Return a standardised column's period; 1 if it only drifts, and 0 if it needs no level."""
    known = column[~np.isnan(column)]
    n_lags = min(2 * MAX_PERIOD + 2, 2 * recordings.usual_length // 3 + 1)
    if len(recordings) >= ENOUGH_SAMPLES or min(n_lags, len(known)) < 5:
        return 0
    drifts = np.var([fifth.mean() for fifth in np.array_split(known, 5)]) > MIN_DRIFT
    runs = [run[-MAX_SEARCHED:] for run in np.split(column, recordings.stops[:-1])]
    n_pairs, *sums = np.sum([_sum_changes(run, n_lags)[:, 1:] for run in runs], axis=0)
    change, squared = np.array(sums) / np.where(n_pairs > 1.5, n_pairs, np.nan)
    correlations = (1 - squared / 2).clip(-1, 1)
    if not drifts and len(known) > ENOUGH_SAMPLES * (1 + 2 * np.nansum(np.square(correlations))):
        return 0
    period = _find_dip(np.nan_to_num(squared - np.square(change), nan=2.0))
    year = recordings.clock.steps_a_year  # a noisy year's dip is too flat to give its exact length
    return round(year) if abs(period - year) < 0.04 * year else period or int(drifts)


def _find_dip(variances: Floats) -> int:
    """Return a lag whose changes vary far less than those of shorter ones, as do its double's.

    `variances` are for lags from 1 on. Being variances, they ignore a steady trend.

    >>> _find_dip(np.array([2, 3, 0.1, 2, 3, 0.1, 2])), _find_dip(np.arange(1.0, 8))
    (3, 0)
    """
    variances = variances.clip(min=1e-9)
    dips = np.append(1, variances / variances.cumsum() * np.arange(1, 1 + len(variances)))
    lags = np.arange(2, 1 + len(variances) // 2)
    is_lowest = (dips[lags] <= dips[lags - 1]) & (dips[lags] <= dips[lags + 1])
    depths = np.where(is_lowest, (dips[lags] + dips[2 * lags]) / 2, 1)
    if depths.min() > MAX_DIP:
        return 0
    multiples = lags[depths.argmin()] / lags  # the deepest dip may be some periods on
    divides = np.abs(multiples / multiples.round().clip(min=1) - 1) < 0.01
    return int(lags[divides & (depths <= min(MAX_DIP, 1.5 * depths.min() + 0.05))][0])


def _sum_changes(run: Floats, n_lags: int) -> Floats:
    """For each lag: the number of known changes over it, their sum, and their sum of squares."""
    size, values = next_fast_len(len(run) + n_lags), np.nan_to_num(run).astype(np.float64)
    known, plain, squares = rfft([~np.isnan(run), values, values**2], size)
    sums = [
        known * known.conj(),
        plain * known.conj() - known * plain.conj(),
        squares * known.conj() + known * squares.conj() - 2 * plain * plain.conj(),
    ]
    return irfft(sums, size)[:, :n_lags]
