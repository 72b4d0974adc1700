"""Pictures of forecasts: fan charts of measurements, and strips of frames."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.messages import drawable
from sortal._utils.types import Ints
from sortal.generate.pixels import PixelCodec
from sortal.preprocessing.sequences.data import SequenceData
from sortal.viz.samples import COLOURS, as_bytes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 12
HISTORY, MIN_HISTORY = 4, 60  # horizons of the past in a fan chart, and the fewest steps
SHOWN_RUNS, SHOWN_FUTURES, SHOWN_PAST, SHOWN_AHEAD = 3, 3, 4, 10  # in a strip


def draw_fans(figure: "Figure", recordings: SequenceData, table: pl.DataFrame) -> "Figure":
    """Draw a panel for the first series and columns of a table of quantiles at horizons 1, 2, …."""
    n_columns = len(recordings.columns)
    n_panels, size = len(recordings) * n_columns, len(table) // len(recordings) // n_columns
    shown = min(n_panels, MAX_PANELS)
    across = 1 + (shown > 3) + (shown > 8)
    down = math.ceil(shown / across)
    figure.set_size_inches(4 + 4.5 * across, max(4.4, 0.8 + 2.4 * down))
    for panel in range(shown):
        ax, rows = figure.add_subplot(down, across, panel + 1), table.slice(panel * size, size)
        _draw_past(ax, recordings, *divmod(panel, n_columns), HISTORY * size)
        _draw_fan(ax, rows)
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
    ahead = np.unique(np.linspace(0, len(horizons) - 1, SHOWN_AHEAD).round().astype(int))
    futures = futures[:SHOWN_FUTURES, :SHOWN_RUNS, ahead]
    (n_futures, n_runs), (height, width) = futures.shape[:2], futures.shape[3:5]
    margin = max(1, width // 16)
    down, across = height + margin, width + margin
    size = n_runs * n_futures * down, (SHOWN_PAST + len(ahead)) * across
    sheet = np.full((*size, 3), 255, np.uint8)

    def paste(frame: NDArray[Any], row: int, column: int) -> None:
        pixels = as_bytes(intensities, frame[None].clip(intensities.low, intensities.high))[0]
        sheet[row * down :, column * across :][:height, :width] = pixels.reshape(height, width, -1)

    for run, stop in enumerate(recordings.stops[:n_runs]):
        for step in range(max(stop - SHOWN_PAST, recordings.starts[run]), stop):
            if recordings.seen[step]:
                paste(recordings.steps[step], run * n_futures, SHOWN_PAST + step - stop)
        for future, place in np.ndindex(n_futures, len(ahead)):
            paste(futures[future, run, place], run * n_futures + future, SHOWN_PAST + place)

    inches = 0.75 / max(down, across)  # for each pixel
    figure.set_size_inches(1.5 + inches * sheet.shape[1], 0.9 + inches * sheet.shape[0])
    ax = figure.subplots()
    ax.imshow(sheet, interpolation="nearest")
    labels = [*map(str, range(1 - SHOWN_PAST, 0)), "now", *(f"+{one}" for one in horizons[ahead])]
    ax.set_xticks(np.arange(len(labels)) * across + (width - 1) / 2, labels)
    names = [drawable(name, 16) for name in recordings.names[:n_runs]]
    ax.set_yticks(np.arange(n_runs) * n_futures * down + (height - 1) / 2, names)
    ax.set(frame_on=False, title="The last frames of each run, and samples of those ahead")
    ax.tick_params(length=0)
    return figure


def _draw_past(ax: "Axes", recordings: SequenceData, run: int, column: int, n_steps: int) -> None:
    stop = recordings.stops[run]
    steps = np.arange(max(stop - max(n_steps, MIN_HISTORY), recordings.starts[run]), stop)
    times, past = recordings.times(steps), recordings.steps[steps].reshape(len(steps), -1)
    ax.plot(times.to_numpy(), past[:, column], ".-", color="#333", lw=1, ms=2, label="seen")
    name = recordings.columns[column]
    title = drawable(name) if isinstance(name, str) else f"column {name}"
    owner = f"{drawable(recordings.names[run])}: " if len(recordings) > 1 else ""
    ax.set_title(owner + title, fontsize=10)
    ax.spines[["top", "right"]].set_visible(False)
    if times.dtype.is_temporal():
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))


def _draw_fan(ax: "Axes", rows: pl.DataFrame) -> None:
    times, colour = rows["time"].to_numpy(), COLOURS["generated"]
    cuts = {f"{float(cut.name[1:]):g}%": cut for cut in rows.select("^q.*$")}
    names, n_bands = list(cuts), len(cuts) // 2
    for place, (low, high) in enumerate(zip(names[:n_bands], names[::-1], strict=False)):
        band: dict[str, Any] = {"alpha": min(0.2 + 0.1 * place, 1), "label": f"{low} to {high}"}
        band["lw"] = 6 if len(times) == 1 else 0  # one time has no area
        ax.fill_between(times, cuts[low], cuts[high], color=colour, **band)
    if len(cuts) % 2:
        ax.plot(times, cuts[names[n_bands]], ".-", color=colour, lw=1.2, ms=2, label=names[n_bands])
