"""`sortal forecast` and `sortal plan`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

import sortal
from sortal._utils.messages import count
from sortal.cli import options, printing
from sortal.cli.models import Saved, take_model

PLANNERS = {"planner": "Planner", "infogan": "CausalInfoGAN"}

Quantiles = Annotated[
    tuple[float, ...],
    Parameter(consume_multiple=1, validator=validators.Number(gt=0, lt=1), metavar="Q"),
]
Place = Annotated[str | None, Parameter(allow_leading_hyphen=True, metavar="WHERE")]


def forecast(
    *paths: Path,
    output: options.Output,
    horizon: Annotated[int | None, options.whole_number(1)] = None,
    n_samples: Annotated[int | None, options.whole_number(1, "-n")] = None,
    quantiles: Quantiles = (),
    settings: options.Settings = (),
    model: Saved = None,
    encoder: options.Encoder = None,
    reading: options.Format = options.FORMAT,
    fitting: options.SeriesRoles = options.SERIES_ROLES,
) -> None:
    """Forecast measurements or frames from their recordings.

    Parameters
    ----------
    paths
        [MODEL] INPUT: any saved model, in place of a fit, and the recordings.
        Those are a table with a row for each time, a .npy or .npz file, or folders of frames.
    output
        The folder for the forecasts, their picture and the model.
    horizon
        Steps ahead (default: a quarter of a run, up to 40).
    n_samples
        Samples of each step (default: 1,000, or 3 frames).
    quantiles
        Default: 0.05 0.25 0.5 0.75 0.95.
    """
    saved, path = take_model(
        paths, model, encoder, sortal.TDVAE, "makes no forecasts", options=[settings, fitting.roles]
    )
    if path is None:
        raise sortal.InputError("Give the recordings to go on from, beside the model.")
    result = sortal.forecast_file(
        saved or fitting.build("TDVAE", settings, encoder=encoder),
        path,
        output,
        horizon=horizon,
        n_samples=n_samples,
        quantiles=quantiles or None,
        random_state=fitting.seed or 0,
        **reading.options(),
    )
    print(f"Forecast {count(result.horizon, 'step')} ahead.")
    printing.written(result.files, output)


def plan(
    *paths: Path,
    output: options.Output,
    start: Place = None,
    goal: Place = None,
    method: Literal["planner", "infogan"] | None = None,
    settings: options.Settings = (),
    model: Saved = None,
    encoder: options.Encoder = None,
    reading: options.Format = options.FORMAT,
    fitting: options.SeriesRoles = options.SERIES_ROLES,
) -> None:
    """Find the observations between a start and a goal, from recordings of a system.

    Parameters
    ----------
    paths
        MODEL or INPUT: a saved planner, or the recordings.
        Those are a table with a row for each time, a .npy or .npz file, or folders of frames.
    output
        The folder for the plan, its picture and the model.
    start
        Values such as 0.5,-1 or x=0.5,y=-1, an image, or a file or folder with a short history.
    goal
        Likewise. Without both, it only fits.
    method
        planner (the default) uses real observations, and infogan generates them.
    """
    kinds, name = sortal.Planner | sortal.CausalInfoGAN, method or "planner"
    saved, path = take_model(
        paths, model, encoder, kinds, "makes no plans", options=[method, settings, fitting.roles]
    )
    planner = saved or fitting.build(PLANNERS[name], settings, f"--method {name}", encoder=encoder)
    result = sortal.plan_file(planner, path, output, start=start, goal=goal, **reading.options())
    if result.plan is not None:
        print(f"Found a way of {count(len(result.plan) - 1, 'step')}.")
        printing.written(result.files, output)
