"""Whether a column drifts or has a season, where its recordings are too few to learn that from."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from sortal._utils.types import Floats
from sortal.preprocessing.sequences.data import SequenceData

MAX_PERIOD = 400
PLENTY = 50  # independent looks at a column, from which the networks learn it unaided
DRIFT = 0.25  # the share of a column's variance that lies between its fifths
DIP = 0.6  # how much less a column must change over its period than within it
LOOKED_AT = 2**17  # steps of a run


def find_period(column: Floats, recordings: SequenceData) -> int:
    """Return a standardised column's period; 1 if it only drifts, and 0 if it needs no level."""
    known = column[~np.isnan(column)]
    n_lags = min(2 * MAX_PERIOD + 2, 2 * recordings.usual_length // 3 + 1)
    if len(recordings) >= PLENTY or min(n_lags, len(known)) < 5:
        return 0
    drifts = np.var([fifth.mean() for fifth in np.array_split(known, 5)]) > DRIFT
    runs = [run[-LOOKED_AT:] for run in np.split(column, recordings.stops[:-1])]
    n_pairs, *sums = np.sum([_sum_changes(run, n_lags)[:, 1:] for run in runs], axis=0)
    change, squared = np.array(sums) / np.where(n_pairs > 1.5, n_pairs, np.nan)
    correlations = (1 - squared / 2).clip(-1, 1)
    if not drifts and len(known) > PLENTY * (1 + 2 * np.nansum(np.square(correlations))):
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
    if depths.min() > DIP:
        return 0
    multiples = lags[depths.argmin()] / lags  # the deepest dip may be some periods on
    divides = np.abs(multiples / multiples.round().clip(min=1) - 1) < 0.01
    return int(lags[divides & (depths <= min(DIP, 1.5 * depths.min() + 0.05))][0])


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
