"""From recordings to a folder with their forecasts, a picture and the model."""

from collections.abc import Sequence
from copy import copy
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np

from sortal._utils.messages import listing, option, quoted
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data
from sortal.exceptions import InputError
from sortal.forecast.codecs import FrameCodec
from sortal.forecast.quantiles import QUANTILES
from sortal.forecast.tdvae import MAX_HORIZON, TDVAE
from sortal.io.outputs import array_file
from sortal.io.tables import to_csv
from sortal.persistence.checkpoints import CHECKPOINT
from sortal.viz.forecasts import SHOWN_FUTURES, draw_fans, draw_strips
from sortal.viz.samples import new_figure, to_png
from sortal.workflows.fitting import (
    MODEL,
    fit_and_save,
    fit_folder,
    is_fitted,
    log,
    read_recordings,
    require_kind,
)
from sortal.workflows.inputs import AnyPath, FormatOptions, input_paths, keep_apart

TABLE, ARRAY, PICTURE = "forecast.csv", "forecast.npy", "forecast.png"
N_SAMPLES, MOST_AHEAD = 1000, 40  # by default


class ForecastResult(NamedTuple):
    """What `forecast_file` found and wrote."""

    model: TDVAE
    forecast: Any
    horizon: int
    files: list[Path]


@standard_settings
def forecast_file(
    model: TDVAE,
    data: Data,
    output: AnyPath,
    *,
    horizon: int | None = None,
    n_samples: int | None = None,
    quantiles: Sequence[float] | None = None,
    random_state: int | None = 0,
    **options: Unpack[FormatOptions],
) -> ForecastResult:
    """Forecast each series from its own last step, as `sortal forecast` does.

    The files are forecast.csv (for frames, forecast.npy) and forecast.png. A fit is saved as
    model.sortal before anything is forecast. After a stop, the same call goes on from a checkpoint.

    Parameters
    ----------
    model : TDVAE
        A fitted model is used as it is. Of any other, a copy is fitted to `data`.
    data : str, path-like, table, array or list
        The recordings: a table with a row for each time, a .txt file of numbers, a .npy or .npz
        file, a folder of frames for each run, or the sequences themselves.
    output : str or path-like
        The folder for the results. Any file in their way is first moved aside, with an
        `OutputWarning`, unless it is an untouched output of this same function.
    horizon : int, default=None
        The number of steps ahead: by default a quarter of a run, up to 40.
    n_samples : int, default=None
        The samples of each step: by default 1,000, or 3 frames.
    quantiles : list of float, default=None
        By default 0.05, 0.25, 0.5, 0.75 and 0.95. Not for frames.
    random_state : int or None, default=0
        The seed of the samples.
    sheet : str, default=None
        A workbook's sheet. By default the largest.
    encoding : str, default=None
        A text file's encoding. By default it is recognised.

    Returns
    -------
    model : TDVAE
        The fitted model.
    forecast : polars.DataFrame, or ndarray of shape (n_samples, n_runs, horizon, ...)
        The quantiles, as in forecast.csv; or for frames, the samples.
    horizon : int
        The number of steps ahead.
    files : list of Path
        The files written.

    Raises
    ------
    InputError
        If the recordings cannot be used, or the results would get among them.

    Examples
    --------
    >>> model = TDVAE(n_steps=1)
    >>> forecast_file(model, np.sin(np.arange(20)), "ahead", horizon=2).forecast["time"].to_list()
    [20, 21]
    """
    require_kind(model, TDVAE, "a TDVAE")
    if horizon is not None and not 0 < horizon <= MAX_HORIZON:
        raise InputError(f"The horizon must be at least 1 and at most {MAX_HORIZON:,}.")
    keep_apart(input_paths(data), Path(output), [TABLE, ARRAY, PICTURE, MODEL])
    fits, files = not is_fitted(model), []
    folder, recordings = (
        fit_folder(output, "forecast", fits),
        read_recordings(model, data, fits, **options),
    )
    if quantiles is not None and recordings.are_frames:
        raise InputError(f"{option('quantiles')} is for measurements. Frames come as samples.")
    if fits:
        files = fit_and_save(
            model := copy(model), recordings, folder, MODEL, folder.path / CHECKPOINT
        )
        for period in np.unique(model.seasons_[model.seasons_ > 0]):
            names = map(quoted, compress(recordings.columns, model.seasons_ == period))
            pattern = "a drifting level" if period == 1 else f"a season of {period} steps"
            log.info(f"Followed {pattern} in column {listing(names)}.")

    horizons = 1 + np.arange(horizon or min(MOST_AHEAD, 1 + recordings.usual_length // 4))
    forecast: Any
    if isinstance(codec := model.model_.form, FrameCodec):
        forecast = model.forecast(recordings, horizons, n_samples or SHOWN_FUTURES, random_state)
        contents = {ARRAY: array_file(forecast)}
    else:
        levels, n_samples = QUANTILES if quantiles is None else quantiles, n_samples or N_SAMPLES
        forecast = model.quantiles(recordings, horizons, levels, n_samples, random_state)
        contents = {TABLE: to_csv(forecast, decimals=None)}

    def draw() -> bytes:
        if isinstance(codec, FrameCodec):
            return to_png(
                draw_strips(new_figure(), recordings, codec.intensities, forecast, horizons)
            )
        return to_png(draw_fans(new_figure(), recordings, forecast))

    files += folder.write(contents, {PICTURE: draw})
    return ForecastResult(model, forecast, len(horizons), files)
