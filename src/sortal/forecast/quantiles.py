"""Forecasts as a table, in the user's own names and times."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from sortal._utils.types import Floats, Ints
from sortal.exceptions import InputError
from sortal.preprocessing.sequences.data import SequenceData

QUANTILES = 0.05, 0.25, 0.5, 0.75, 0.95
DIGITS = 7  # all that float32 has


def quantile_table(
    recordings: SequenceData, horizons: Ints, quantiles: Sequence[float], samples: Iterable[Floats]
) -> pl.DataFrame:
    """Return a row for each series, column and horizon, with quantiles named like q05 and q97.5.

    `samples` come a few series at a time.
    """
    if not all(0 < quantile < 1 for quantile in quantiles):
        raise InputError(f"Quantiles lie between 0 and 1, such as 0.05; got {list(quantiles)}.")
    levels, columns = np.unique(quantiles), pl.Series(recordings.columns)
    cuts = np.hstack([np.quantile(chunk, levels, axis=0, method="weibull") for chunk in samples])
    cuts = cuts.reshape(len(levels), len(recordings), len(horizons), -1).swapaxes(2, 3)
    runs, indices, ahead = np.indices(cuts.shape[1:]).reshape(3, -1)
    table = {
        "series": recordings.names[runs],
        "column": columns[indices],
        "time": recordings.times(recordings.stops[runs] - 1, horizons[ahead]),
        "horizon": horizons[ahead],
    }
    for level, cut in zip(levels, cuts, strict=True):
        table[f"q{100 * level:02g}"] = pl.Series(cut.ravel()).round_sig_figs(DIGITS)
    return pl.DataFrame(table)
