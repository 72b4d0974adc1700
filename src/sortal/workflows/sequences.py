"""From recordings to a folder with a forecast or a plan, its picture and the model."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.messages import listing, option, quoted
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data
from sortal.exceptions import InputError, NoWayError
from sortal.forecast.codecs import FrameCodec
from sortal.forecast.quantiles import QUANTILES
from sortal.forecast.tdvae import MAX_HORIZON, TDVAE
from sortal.io.folders import IMAGES
from sortal.io.outputs import array_file
from sortal.io.sequences import holds_frames, read_sequences
from sortal.io.tables import to_csv
from sortal.plan.base import BasePlanner
from sortal.plan.endpoints import read_end
from sortal.plan.planner import Planner
from sortal.viz.forecasts import SHOWN_FUTURES, draw_fans, draw_strips
from sortal.viz.plans import draw_plan, frame_bytes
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

FORECAST_FILES = "forecast.csv", "forecast.npy", "forecast.png"
PLAN_FILES, FRAMES = ("plan.csv", "plan.npy", "plan.png"), "steps"
#: The files of an earlier plan, which must not pass for those of this one
STALE = *PLAN_FILES, f"{FRAMES}/step-{'[0-9]' * 4}.png"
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
    keep_apart(input_paths(data), Path(output), [*FORECAST_FILES, MODEL])
    fits, files = not is_fitted(model), []
    folder = fit_folder(output, "forecast", fits)
    recordings = read_recordings(model, data, fits, **options)
    if quantiles is not None and recordings.are_frames:
        raise InputError(f"{option('quantiles')} is for measurements. Frames come as samples.")
    if fits:
        files = fit_and_save(model := copy(model), recordings, folder)
        for period in np.unique(model.seasons_[model.seasons_ > 0]):
            names = map(quoted, compress(recordings.columns, model.seasons_ == period))
            pattern = "a drifting level" if period == 1 else f"a season of {period} steps"
            log.info(f"Followed {pattern} in column {listing(names)}.")

    horizons = 1 + np.arange(horizon or min(MOST_AHEAD, 1 + recordings.usual_length // 4))
    forecast: Any
    if isinstance(codec := model.model_.codec, FrameCodec):
        forecast = model.forecast(recordings, horizons, n_samples or SHOWN_FUTURES, random_state)
        contents = {"forecast.npy": array_file(forecast)}
        draw = partial(_picture, draw_strips, recordings, codec.intensities, forecast, horizons)
    else:
        levels, n_samples = QUANTILES if quantiles is None else quantiles, n_samples or N_SAMPLES
        forecast = model.quantiles(recordings, horizons, levels, n_samples, random_state)
        contents = {"forecast.csv": to_csv(forecast, decimals=None)}
        draw = partial(_picture, draw_fans, recordings, forecast)
    files += folder.write(contents, {"forecast.png": draw})
    return ForecastResult(model, forecast, len(horizons), files)


class PlanResult(NamedTuple):
    """What `plan_file` found and wrote."""

    model: BasePlanner
    plan: NDArray[Any] | None
    files: list[Path]


@standard_settings
def plan_file(
    model: BasePlanner,
    data: Data,
    output: AnyPath,
    *,
    start: Data = None,
    goal: Data = None,
    **options: Unpack[FormatOptions],
) -> PlanResult:
    """Write the observations between a start and a goal, as `sortal plan` does.

    The files are plan.csv (for frames, plan.npy and steps/) and plan.png. A fit is saved as
    model.sortal before any plan is sought. After a stop, the same call goes on from a checkpoint.

    Parameters
    ----------
    model : Planner or CausalInfoGAN
        A fitted model is used as it is. Of any other, a copy is fitted to `data`.
    data : str, path-like, table, array, list or None
        The recordings: a table with a row for each time, a .npy or .npz file, a folder of frames
        for each run, or the sequences themselves. None for a fitted model.
    output : str or path-like
        The folder for the results. Any file in their way is first moved aside, with an
        `OutputWarning`, unless it is an untouched output of this same function.
    start, goal : array, dict, str or path-like, default=None
        An observation or a short history, as `plan` takes it; a file or folder that holds one; or
        a text such as "0.5,-1" or "x=0.5,y=-1". Without both, the model is only fitted.
    sheet : str, default=None
        A workbook's sheet. By default the largest.
    encoding : str, default=None
        A text file's encoding. By default it is recognised.

    Returns
    -------
    model : Planner or CausalInfoGAN
        The fitted model.
    plan : ndarray of shape (n_steps + 1, ...), or None
        The observations from the start to the goal.
    files : list of Path
        The files written.

    Raises
    ------
    InputError
        If the recordings, the start or the goal cannot be used, or results would get among them.
    NoWayError
        If there is no plan. Any earlier plan in the folder is then cleared away.

    Examples
    --------
    >>> plan_file(Planner(), "walks.csv", "way", start="0,0", goal="x=1,y=1")  # doctest: +SKIP
    """
    require_kind(model, BasePlanner, "a Planner or a CausalInfoGAN")
    fits, files = not is_fitted(model), []
    if (start is None) != (goal is None) or (start is None and not fits):
        raise InputError(f"Give both {option('start')} and {option('goal')}.")
    if fits == (data is None):
        raise InputError("Give either recordings to fit to, or a fitted planner.")
    inputs = input_paths(data, *filter(_is_path, (start, goal)))
    keep_apart(inputs, Path(output), [*PLAN_FILES, *[MODEL] * fits], FRAMES)
    ends = [_parse(end, options.get("encoding")) for end in (start, goal) if end is not None]
    folder = fit_folder(output, "plan", fits)
    if fits:
        recordings = read_recordings(model := copy(model), data, True, **options)
        for name, end in zip(["start", "goal"], ends, strict=False):  # before the long part
            read_end(end, name, recordings.reader)
        files = fit_and_save(model, recordings, folder)
        if isinstance(model, Planner) and model.uses_beliefs_:
            log.info("One view does not tell the place, so it plans on beliefs. Give it histories.")
    if not ends:
        return PlanResult(model, None, files)
    try:
        plan = model.plan_or_raise(*ends)
    except NoWayError:
        folder.write({}, stale=STALE)
        raise
    pictures = {"plan.png": partial(_picture, draw_plan, model, plan)}
    return PlanResult(model, plan, files + folder.write(_plan_files(model, plan), pictures, STALE))


def _is_path(end: Data) -> bool:
    if isinstance(end, str):
        return 0 < len(Path(end).name) < 200 and Path(end).exists()
    return isinstance(end, PathLike)


def _parse(end: Data, encoding: str | None) -> Data:
    """Return a start or a goal from its file, or from a text such as 0.5,1 or x=0.5,y=1."""
    if _is_path(end):
        are_images = holds_frames(path := Path(end)) or path.suffix.lower() in IMAGES
        return path if are_images else read_sequences(path, encoding=encoding).items
    if not isinstance(end, str):
        return end
    values = end.strip("()[] ")
    parts = values.replace(",", ".").split(";") if ";" in values else values.split(",")
    if "=" in values:
        return {name.strip(): value for name, _, value in (one.rpartition("=") for one in parts)}
    try:
        return np.array(" ".join(parts).split(), float)
    except ValueError:
        raise InputError(
            f"{quoted(end)} is neither a file nor values, such as 0.5,-1 or x=0.5,y=-1."
        ) from None


def _plan_files(model: BasePlanner, plan: NDArray[Any]) -> dict[str, bytes]:
    if plan.ndim > 2:
        frames = enumerate(frame_bytes(plan))
        images = {f"{FRAMES}/step-{step:04}.png": to_png(frame) for step, frame in frames}
        return images | {"plan.npy": array_file(plan)}
    names = model.reader_.column_names
    table = pl.DataFrame(plan.reshape(len(plan), -1), names, orient="row")
    numbered = table if "step" in names else table.with_row_index("step")
    return {"plan.csv": to_csv(numbered, decimals=None)}


def _picture(draw: Callable[..., Any], *arguments: Any) -> bytes:
    return to_png(draw(new_figure(), *arguments))
