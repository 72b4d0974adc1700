"""TDVAE against ordinary forecasters on real seasonal series: python benchmarks/series.py

Each method is fitted to the first three quarters, and forecasts from 12 later origins.
"""

import numpy as np
from common import arguments, print_table, timed
from statsforecast.models import AutoETS, SeasonalNaive
from statsforecast.utils import AirPassengers
from statsmodels import datasets
from systems import gaussian_crps
from vega_datasets import local_data

from sortal import TDVAE
from sortal.metrics import coverage, crps


def all_series():
    """Return each one's values, season and horizon. Only the rivals are told the season."""
    co2 = datasets.co2.load_pandas().data["co2"].resample("MS").mean().interpolate()
    weather, jobs = local_data.seattle_weather().set_index("date"), local_data.us_employment()
    return {
        "Mauna Loa CO₂": (co2, 12, 24),
        "El Niño sea temperature": (datasets.elnino.load_pandas().data.to_numpy()[:, 1:], 12, 24),
        "Airline passengers": (AirPassengers, 12, 12),
        "Seattle hourly temperature": (local_data.seattle_temps()["temp"], 24, 48),
        "Seattle weekly highs": (weather["temp_max"].resample("W").mean(), 52, 12),
        # Tune nothing on the rest.
        "San Francisco hourly temperature": (local_data.sf_temps()["temp"], 24, 48),
        "Seattle weekly rain": (weather["precipitation"].resample("W").mean(), 52, 12),
        "German inflation": (datasets.interest_inflation.load_pandas().data["Dp"], 4, 8),
        "Sunspots": (datasets.sunspots.load_pandas().data["SUNACTIVITY"], 11, 11),
        "US jobs, no season": (jobs["nonfarm"], 1, 12),
        "Nile flow, no season": (datasets.nile.load_pandas().data["volume"], 1, 8),
    }


def rival(model, training, contexts, outcomes):
    model, seconds = timed(model.fit, training)
    level = 68.27  # one standard deviation
    said = [model.forward(context, outcomes.shape[1], level=[level]) for context in contexts]
    mean, high = (np.array([one[key] for one in said]) for key in ("mean", f"hi-{level}"))
    return gaussian_crps(mean, high - mean, outcomes).mean(), seconds


def ours(model, training, contexts, outcomes):
    model, seconds = timed(model.fit, training)
    samples = model.forecast(contexts, 1 + np.arange(outcomes.shape[1]), 500)
    return crps(samples, outcomes).mean(), coverage(samples, outcomes), seconds, model.seasons_[0]


def compare(name, values, season, horizon, models):
    values = np.ravel(values).astype(np.float64)
    origins = np.linspace(3 * len(values) // 4, len(values) - horizon, 12).astype(int)
    contexts = [values[:origin] for origin in origins]
    task = contexts[0], contexts, values[origins[:, None] + np.arange(horizon)]
    (naive, _), (ets, ets_seconds) = (rival(m(season), *task) for m in (SeasonalNaive, AutoETS))
    loss, covered, seconds, found = np.mean([ours(model, *task) for model in models], axis=0)
    ratios = f"{loss / naive:.2f}", f"{ets / naive:.2f}"
    return [name, len(values), season, int(found), *ratios, 100 * covered, seconds, ets_seconds]


if __name__ == "__main__":
    seeds = range(arguments(__doc__, needs_data=False).parse_args().seeds)
    header = [
        "Series",
        "Steps",
        "Season",
        "Found",
        "TDVAE",
        "AutoETS",
        "Coverage",
        "Fit, s",
        "ETS, s",
    ]
    models = [TDVAE(random_state=seed) for seed in seeds]
    print_table(header, (compare(name, *task, models) for name, task in all_series().items()))
