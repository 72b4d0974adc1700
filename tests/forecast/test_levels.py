"""Running levels, and the search for drift and seasons."""

import numpy as np
import polars as pl
import pytest

from sortal.forecast.levels import SMOOTHING, Levels
from tests.forecast.helpers import NOISE, STEPS, windows_over


def sawtooth(period, n):
    return STEPS[:n] % period / period * 10 + 0.3 * NOISE[:n]


PERIODS = {
    "noise": (NOISE[:300], 0),
    "many short runs": (NOISE.reshape(100, 60).cumsum(axis=1), 0),
    "a random walk": (NOISE.cumsum(), 1),
    "a trend": (STEPS[:100] + NOISE[:100], 1),
    "quarters": (sawtooth(4, 40), 4),
    "months on a trend": (sawtooth(12, 120) + STEPS[:120], 12),
    "weeks with gaps": (np.where(NOISE[::-1][:400] > 0.5, np.nan, sawtooth(7, 400)), 7),
    "years of days": (sawtooth(365, 1500), 365),
}


@pytest.mark.parametrize("name", PERIODS)
def test_drift_and_seasons_are_found_and_not_invented(name):
    values, period = PERIODS[name]
    assert windows_over(values).levels.periods.sum() == period


def test_a_noisy_year_of_dated_days_has_365():
    days = np.arange(1400).astype("M8[D]")
    table = pl.DataFrame({"day": days, "heat": 2 * np.sin(STEPS[:1400] / 58.13) + NOISE[:1400]})
    assert windows_over(table).levels.periods == 365


@pytest.mark.parametrize("gaps", [[1] * 9, [2], [11], [5, 6, 1]])
def test_true_residuals_give_back_the_values(gaps):
    levels = Levels(np.array([0, 2]), np.array([1, 3]), np.array([0.2, -0.1]), np.array([2.0, 0.5]))
    values, steps = NOISE[:90].reshape(1, 30, 3), 9 + np.cumsum([0, *gaps])
    residuals, tracked = levels.track(values, levels.start(1))
    assert tracked[0, 6, 1] == pytest.approx(
        tracked[0, 3, 1] + SMOOTHING * residuals[0, 3, 2] * 0.5 - 0.1
    )
    coming = levels.track(values[:, :10], levels.start(1))[1][:, 10:]
    means = np.nan_to_num(levels.mean_residuals(tracked[0], steps[:-1], steps[1:]))
    restored = levels.restore(residuals[0, steps[1:], None], means[:, None], np.array(gaps), coming)
    # A chain may pass phases that it never draws.
    exact = slice(None) if len(gaps) != 3 else slice(2)
    assert restored[:, 0, exact] == pytest.approx(values[0, steps[1:], exact], abs=1e-5)
