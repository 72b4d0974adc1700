"""The command that fits or loads a TD-VAE, and writes its forecasts."""

import io
import sys
import time
from collections.abc import Sequence
from copy import copy
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from sortal.atomic import replace_files
from sortal.cli.recordings import read_sequences
from sortal.cli.results import MODEL, protect
from sortal.cli.settings import configure
from sortal.files.tables import to_csv
from sortal.generators.base import CHECKPOINT
from sortal.generators.pictures import new_figure, to_png
from sortal.loading import load
from sortal.messages import count, listing, quoted
from sortal.sequences.recordings import Recordings
from sortal.states.forms import Frames
from sortal.states.pictures import SHOWN_FUTURES, draw_fans, draw_strips
from sortal.states.quantiles import QUANTILES
from sortal.states.tdvae import MAX_HORIZON, TDVAE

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
    named = {"series": series, "time": [time_column], "value": value, "ignore": ignore}
    roles = {name: one for one, names in named.items() for name in names if name} | dict(role)
    if model_path and (roles or settings):
        raise ValueError(f"{model_path} is fitted already. To change how, leave out --model.")
    if path.suffix == ".sortal":
        raise ValueError(f"Give the recordings to go on from as INPUT, and {path} with --model.")
    if (horizon or 0) > MAX_HORIZON:
        raise ValueError(f"The horizon can be at most {MAX_HORIZON:,}.")
    protect([path], [output / name for name in (TABLE, ARRAY, PICTURE, MODEL)])
    if output.resolve().is_relative_to(path.resolve()):
        raise ValueError(
            f"The results would get among the frames of {path}. Give -o another place."
        )

    fresh = TDVAE(roles=roles or None, random_state=seed, device=device)
    model = _load(model_path) if model_path else configure(fresh, dict(settings), "TDVAE")
    model.set_params(verbose=sys.stderr.isatty())
    sequences, ends = read_sequences(path, sheet, encoding)
    recordings = model.read(sequences, ends=ends, fitting=not model_path)
    size = f"{count(len(recordings), 'run')}, {count(len(recordings.steps), 'step')}"
    print(f"Read {size}, {(~recordings.seen).sum():,} missing: {recordings.reader}.", flush=True)
    if quantiles and recordings.are_frames:
        raise ValueError("--quantiles is for measurements. Frames are forecast as samples.")
    if not model_path:
        _fit(model, recordings, output)

    horizons = 1 + np.arange(horizon or min(MOST_AHEAD, 1 + recordings.usual_length // 4))
    if isinstance(form := model.world_.form, Frames):
        futures = model.forecast(recordings, horizons, n_samples or SHOWN_FUTURES, seed)
        np.save(content := io.BytesIO(), futures)
        figure = draw_strips(new_figure(), recordings, form.intensities, futures, horizons)
        files = {ARRAY: content.getvalue()}
    else:
        table = model.quantiles(
            recordings, horizons, quantiles or QUANTILES, n_samples or N_SAMPLES, seed
        )
        figure = draw_fans(new_figure(), recordings, table)
        files = {TABLE: to_csv(table, decimals=None)}
    files[PICTURE] = to_png(figure)
    replace_files({output / name: content for name, content in files.items()})
    print(f"Wrote {listing(files)} to {output}, for {count(len(horizons), 'step')} ahead.")


def _load(path: Path) -> TDVAE:
    if not isinstance(model := load(path), TDVAE):
        raise ValueError(f"{path} is a {type(model).__name__}, which makes no forecasts.")
    return model


def _fit(model: TDVAE, recordings: Recordings, output: Path) -> None:
    """Fit and save, so that nothing that fails later costs the fit."""
    output.mkdir(parents=True, exist_ok=True)
    if (checkpoint := output / CHECKPOINT).exists():
        print(f"Found {checkpoint}.", flush=True)
    start = time.perf_counter()
    copy(model.fit(recordings, checkpoint=checkpoint)).set_params(verbose=False).save(
        output / MODEL
    )
    checkpoint.unlink()
    print(f"Fitted TDVAE ({time.perf_counter() - start:.0f} s), and saved it as {output / MODEL}.")
    for period in np.unique(model.seasons_[model.seasons_ > 0]):
        names = map(quoted, compress(recordings.columns, model.seasons_ == period))
        pattern = "a drifting level" if period == 1 else f"a season of {period} steps"
        print(f"Followed {pattern} in column {listing(names)}.")
