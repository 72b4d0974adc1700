"""The command that fits or loads a planner, and writes a plan."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.messages import count, listing, quoted
from sortal.cli import recordings as inputs
from sortal.cli.fitting import fit_and_save
from sortal.cli.results import MODEL, array_bytes, keep_apart, write_files
from sortal.cli.settings import configure
from sortal.exceptions import InputError, NoWayError
from sortal.io.folders import IMAGES
from sortal.io.outputs import OutputFolder
from sortal.io.tables import to_csv
from sortal.loading import load_as
from sortal.persistence.checkpoints import CHECKPOINT
from sortal.plan.base import BasePlanner
from sortal.plan.causal import CausalInfoGAN
from sortal.plan.endpoints import read_end
from sortal.plan.planner import Planner
from sortal.preprocessing.sequences.frames import holds_frames
from sortal.preprocessing.sequences.reading import column_names
from sortal.viz.plans import draw_plan, frame_bytes
from sortal.viz.samples import new_figure, to_png

METHODS: dict[str, type[BasePlanner]] = {"planner": Planner, "infogan": CausalInfoGAN}
TABLE, ARRAY, PICTURE, FRAMES = "plan.csv", "plan.npy", "plan.png", "steps"
OWN = TABLE, ARRAY, PICTURE, f"{FRAMES}/step-{'[0-9]' * 4}.png"


def plan(
    path: Path,
    output: Path,
    start: str | None,
    goal: str | None,
    method: str | None,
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
    roles = inputs.given_roles(series, time_column, value, ignore, role)
    is_saved = path.suffix == ".sortal"
    if is_saved and (method or roles or settings):
        raise InputError(f"{path} is fitted already. To change how, give the recordings instead.")
    if (start is None) != (goal is None) or (is_saved and start is None):
        raise InputError("Give both --start and --goal.")
    texts = [] if start is None or goal is None else [start, goal]
    given = [path, *filter(_is_path, map(Path, texts))]
    keep_apart(given, output, [TABLE, ARRAY, PICTURE, *[MODEL] * (not is_saved)], FRAMES)
    ends = [_parse(text, encoding) for text in texts]

    folder = OutputFolder(output, "plan")
    if is_saved:
        model = load_as(path, BasePlanner, "makes no plans")
    else:
        method = method or "planner"
        fresh = METHODS[method](roles=roles or None, random_state=seed, device=device)
        model = configure(fresh, dict(settings), f"--method {method}")
        recordings = inputs.read_for(model, path, sheet, encoding, fitting=True)
        for name, end in zip(["start", "goal"], ends, strict=False):  # before the long part
            read_end(end, name, recordings.reader)
        fit_and_save(model, recordings, folder, MODEL, output / CHECKPOINT)
        if isinstance(model, Planner) and model.uses_beliefs_:
            print("One view does not tell the place, so it plans on beliefs. Give it histories.")
    if not ends:
        return
    try:
        stops = model.plan_or_raise(*ends)
    except NoWayError:
        folder.write({}, OWN)  # an earlier plan must not pass for this one
        raise
    files = _files(model, stops) | {PICTURE: to_png(draw_plan(new_figure(), model, stops))}
    names = write_files(folder, files, OWN)
    print(f"Found a way of {count(len(stops) - 1, 'step')}. Wrote {listing(names)} to {output}.")


def _is_path(path: Path) -> bool:
    return len(path.name) < 200 and path.name != "" and path.exists()


def _parse(text: str, encoding: str | None) -> Any:
    """Return a start or a goal from its file, or from values such as 0.5,1 or x=0.5,y=1."""
    if _is_path(path := Path(text)):
        if holds_frames(path) or path.suffix.lower() in IMAGES:
            return path
        return inputs.read_sequences(path, None, encoding)[0]
    values = text.strip("()[] ")
    parts = values.replace(",", ".").split(";") if ";" in values else values.split(",")
    if "=" in values:
        return {name.strip(): value for name, _, value in (one.rpartition("=") for one in parts)}
    try:
        return np.array(" ".join(parts).split(), float)
    except ValueError:
        raise InputError(
            f"{quoted(text)} is neither a file nor values, such as 0.5,-1 or x=0.5,y=-1."
        ) from None


def _files(model: BasePlanner, stops: NDArray[Any]) -> dict[str, bytes]:
    if stops.ndim > 2:
        frames = enumerate(frame_bytes(stops))
        images = {f"{FRAMES}/step-{step:04}.png": to_png(frame) for step, frame in frames}
        return images | {ARRAY: array_bytes(stops)}
    names = column_names(model.reader_)
    table = pl.DataFrame(stops.reshape(len(stops), -1), names, orient="row")
    numbered = table if "step" in names else table.with_row_index("step")
    return {TABLE: to_csv(numbered, decimals=None)}
