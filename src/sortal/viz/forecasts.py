"""Pictures of forecasts: fan charts of measurements, and strips of frames."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.chunks import evenly_spaced
from sortal._utils.messages import drawable
from sortal._utils.types import Bytes, Ints
from sortal.generate.pixels import PixelCodec
from sortal.preprocessing.sequences.data import SequenceData
from sortal.viz.samples import COLOURS, YEARS, as_bytes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 12
HISTORY, MIN_HISTORY = 4, 60  # horizons of the past in a fan chart, and the fewest steps
SHOWN_RUNS, SHOWN_FUTURES, SHOWN_PAST, SHOWN_AHEAD = 3, 3, 4, 10  # in a strip


def draw_fans(figure: "Figure", recordings: SequenceData, table: pl.DataFrame) -> "Figure":
    """Draw a panel for the first series and columns of a table of quantiles at horizons 1, 2, …."""
    n_panels = len(recordings) * len(recordings.columns)
    shown, size = min(n_panels, MAX_PANELS), len(table) // n_panels
    across = 1 + (shown > 3) + (shown > 8)
    down = math.ceil(shown / across)
    figure.set_size_inches(4 + 4.5 * across, max(4.4, 0.8 + 2.4 * down))
    for panel in range(shown):
        ax, rows = figure.add_subplot(down, across, panel + 1), table.slice(panel * size, size)
        _draw_fan(ax, recordings, *divmod(panel, len(recordings.columns)), rows)
    key = figure.axes[0].get_legend_handles_labels()
    figure.legend(*key, loc="outside lower center", ncols=6, frameon=False)
    if shown < n_panels:
        figure.suptitle(f"The first {shown} of {n_panels:,} forecasts", fontsize=11)
    return figure


def draw_strips(
    figure: "Figure",
    recordings: SequenceData,
    intensities: PixelCodec,
    futures: NDArray[Any],
    horizons: Ints,
) -> "Figure":
    """Draw the first runs' last frames, and `futures` `(samples, runs, horizons, ...)`."""
    ahead, n_futures = evenly_spaced(len(horizons), SHOWN_AHEAD), min(len(futures), SHOWN_FUTURES)
    frames = {}
    for run, stop in enumerate(recordings.stops[:SHOWN_RUNS]):
        for step in range(max(stop - SHOWN_PAST, recordings.starts[run]), stop):
            if recordings.seen[step]:
                frames[run * n_futures, SHOWN_PAST + step - stop] = recordings.steps[step]
        for future, column in np.ndindex(n_futures, len(ahead)):
            frame = futures[future, run, ahead[column]]
            frames[run * n_futures + future, SHOWN_PAST + column] = frame
    images = as_bytes(intensities, np.clip([*frames.values()], intensities.low, intensities.high))
    ax = draw_frames(figure, images, list(frames), inches=0.75)
    labels = [*map(str, range(1 - SHOWN_PAST, 0)), "now", *(f"+{one}" for one in horizons[ahead])]
    names = [drawable(name, 16) for name in recordings.names[:SHOWN_RUNS]]
    ax.set_xticks(range(len(labels)), labels)
    ax.set_yticks(n_futures * np.arange(len(names)), names)
    ax.set_title("The last frames of each run, and samples of those ahead")
    return figure


def draw_frames(figure: "Figure", images: Bytes, cells: Any, inches: float) -> "Axes":
    """Fill a figure with a grid of images. Each is centred on its cell: a row and a column."""
    frame = np.array(images.shape[1:3])
    cell = frame + max(1, frame[1] // 16)  # in pixels, with a margin
    corners = (cell * cells).round().astype(int)
    sheet = np.full((*corners.max(axis=0) + frame, 3), 255, np.uint8)
    for image, (top, left) in zip(images, corners, strict=True):
        sheet[top:, left:][: frame[0], : frame[1]] = np.atleast_3d(image)
    (top, left), (bottom, right) = -frame / 2 / cell, (sheet.shape[:2] - frame / 2) / cell
    ax, scale = figure.subplots(), inches / cell.max()
    figure.set_size_inches(1.5 + scale * sheet.shape[1], 0.9 + scale * sheet.shape[0])
    ax.imshow(sheet, interpolation="nearest", extent=(left, right, bottom, top))
    ax.set(xticks=[], yticks=[], frame_on=False, aspect=cell[0] / cell[1])
    ax.tick_params(length=0)
    return ax


def _draw_fan(
    ax: "Axes", recordings: SequenceData, run: int, column: int, rows: pl.DataFrame
) -> None:
    """Draw one column of one run: its last steps, and the quantiles in `rows`."""
    stop, colour = recordings.stops[run], COLOURS["generated"]
    steps = np.arange(recordings.starts[run], stop)[-max(HISTORY * len(rows), MIN_HISTORY) :]
    times = _axis_values(np.append(recordings.times(steps), rows["time"]))
    (past, ahead), seen = np.split(times, [len(steps)]), recordings.steps[steps]
    ax.plot(past, seen.reshape(len(steps), -1)[:, column], ".-", c="#333", lw=1, ms=2, label="seen")

    cuts = {f"{float(cut.name[1:]):g}%": cut for cut in rows.select("^q.*$")}
    names, n_bands = list(cuts), len(cuts) // 2
    for depth, (low, high) in enumerate(zip(names[:n_bands], names[::-1], strict=False)):
        band: dict[str, Any] = {"alpha": min(0.2 + 0.1 * depth, 1), "label": f"{low} to {high}"}
        band["lw"] = 6 if len(ahead) == 1 else 0  # one time has no area
        ax.fill_between(ahead, cuts[low], cuts[high], color=colour, **band)
    if len(cuts) % 2:
        ax.plot(ahead, cuts[names[n_bands]], ".-", color=colour, lw=1.2, ms=2, label=names[n_bands])

    name = recordings.columns[column]
    title = drawable(name) if isinstance(name, str) else f"column {name}"
    owner = f"{drawable(recordings.names[run])}: " if len(recordings) > 1 else ""
    ax.set_title(owner + title, fontsize=10)
    ax.spines[["top", "right"]].set_visible(False)
    if times.dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))


def _axis_values(times: NDArray[Any]) -> NDArray[Any]:
    """Return times as they are, or as fractional years if matplotlib could not draw them."""
    if times.dtype.kind != "M":
        return times
    years = 1970 + (times - np.datetime64(0, "D")) / np.timedelta64(1, "D") / 365.2425
    return times if YEARS[0] < years.min() and years.max() < YEARS[1] else years
