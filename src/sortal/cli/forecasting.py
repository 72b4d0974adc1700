"""The command that fits or loads a TD-VAE, and writes its forecasts."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from sortal._utils.messages import count, listing, quoted
from sortal.cli.fitting import fit_and_save
from sortal.cli.recordings import given_roles, read_for
from sortal.cli.results import MODEL, array_bytes, keep_apart
from sortal.cli.settings import configure
from sortal.exceptions import InputError
from sortal.forecast.codecs import FrameCodec
from sortal.forecast.quantiles import QUANTILES
from sortal.forecast.tdvae import MAX_HORIZON, TDVAE
from sortal.io.outputs import OutputFolder
from sortal.io.tables import to_csv
from sortal.loading import load_as
from sortal.persistence.checkpoints import CHECKPOINT
from sortal.preprocessing.sequences.data import SequenceData
from sortal.viz.forecasts import SHOWN_FUTURES, draw_fans, draw_strips
from sortal.viz.samples import new_figure, to_png

TABLE, ARRAY, PICTURE = "forecast.csv", "forecast.npy", "forecast.png"
N_SAMPLES, MOST_AHEAD = 1000, 40  # by default


def forecast(
    path: Path,
    output: Path,
    horizon: int | None,
    n_samples: int | None,
    quantiles: Sequence[float] | None,
    model_path: Path | None,
    series: Sequence[str],
    time_column: str | None,
    value: Sequence[str],
    ignore: Sequence[str],
    role: Sequence[tuple[str, str]],
    settings: Sequence[tuple[str, Any]],
    sheet: str | None,
    encoding: str | None,
    seed: int,
    device: str,
) -> None:
    roles = given_roles(series, time_column, value, ignore, role)
    if model_path and (roles or settings):
        raise InputError(f"{model_path} is fitted already. To change how, leave out --model.")
    if path.suffix == ".sortal":
        raise InputError(f"Give the recordings to go on from as INPUT, and {path} with --model.")
    if (horizon or 0) > MAX_HORIZON:
        raise InputError(f"The horizon can be at most {MAX_HORIZON:,}.")
    keep_apart([path], output, [TABLE, ARRAY, PICTURE, MODEL])

    folder = OutputFolder(output, "forecast")
    fresh = TDVAE(roles=roles or None, random_state=seed, device=device)
    if model_path:
        model = load_as(model_path, TDVAE, "makes no forecasts")
    else:
        model = configure(fresh, dict(settings), "TDVAE")
    recordings = read_for(model, path, sheet, encoding, fitting=not model_path)
    if quantiles and recordings.are_frames:
        raise InputError("--quantiles is for measurements. Frames are forecast as samples.")
    if not model_path:
        fit_and_save(model, recordings, folder, MODEL, output / CHECKPOINT)
        _print_seasons(model, recordings)

    horizons = 1 + np.arange(horizon or min(MOST_AHEAD, 1 + recordings.usual_length // 4))
    if isinstance(form := model.model_.form, FrameCodec):
        futures = model.forecast(recordings, horizons, n_samples or SHOWN_FUTURES, seed)
        figure = draw_strips(new_figure(), recordings, form.intensities, futures, horizons)
        files = {ARRAY: array_bytes(futures)}
    else:
        table = model.quantiles(
            recordings, horizons, quantiles or QUANTILES, n_samples or N_SAMPLES, seed
        )
        figure = draw_fans(new_figure(), recordings, table)
        files = {TABLE: to_csv(table, decimals=None)}
    files[PICTURE] = to_png(figure)
    folder.write(files)
    print(f"Wrote {listing(files)} to {output}, for {count(len(horizons), 'step')} ahead.")


def _print_seasons(model: TDVAE, recordings: SequenceData) -> None:
    for period in np.unique(model.seasons_[model.seasons_ > 0]):
        names = map(quoted, compress(recordings.columns, model.seasons_ == period))
        pattern = "a drifting level" if period == 1 else f"a season of {period} steps"
        print(f"Followed {pattern} in column {listing(names)}.")
