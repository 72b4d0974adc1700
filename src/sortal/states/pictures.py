"""Pictures of forecasts: fan charts of measurements, and strips of frames."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal.generators.intensities import Intensities
from sortal.generators.pictures import COLOURS, as_bytes
from sortal.messages import drawable
from sortal.sequences.recordings import Recordings
from sortal.types import Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 12
HISTORY, MIN_HISTORY = 4, 60  # horizons of the past in a fan chart, and the fewest steps
SHOWN_RUNS, SHOWN_FUTURES, SHOWN_PAST, SHOWN_AHEAD = 3, 3, 4, 10  # in a strip


def draw_fans(figure: "Figure", recordings: Recordings, table: pl.DataFrame) -> "Figure":
    """Draw a panel for each of the first series and columns of a table of quantiles."""
    n_columns = len(recordings.columns)
    n_panels, size = len(recordings) * n_columns, len(table) // len(recordings) // n_columns
    shown = min(n_panels, MAX_PANELS)
    across = 1 + (shown > 3) + (shown > 8)
    figure.set_size_inches(
        4 + 4.5 * across, 0.8 + (3.6 if shown == 1 else 2.4) * math.ceil(shown / across)
    )
    for panel in range(shown):
        ax, (run, column) = (
            figure.add_subplot(math.ceil(shown / across), across, panel + 1),
            divmod(panel, n_columns),
        )
        _draw_fan(ax, recordings, run, column, table.slice(panel * size, size).sort("horizon"))
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=6,
        frameon=False,
    )
    if shown < n_panels:
        figure.suptitle(f"The first {shown} of {n_panels:,} forecasts", fontsize=11)
    return figure


def draw_strips(
    figure: "Figure",
    recordings: Recordings,
    intensities: Intensities,
    futures: NDArray[Any],
    horizons: Ints,
) -> "Figure":
    """Draw the first runs' last frames, and `futures` `(samples, runs, horizons, ...)`."""
    ahead = np.unique(np.linspace(0, len(horizons) - 1, SHOWN_AHEAD).round().astype(int))
    futures = futures[:SHOWN_FUTURES, :SHOWN_RUNS, ahead]
    (n_futures, n_runs), (height, width) = futures.shape[:2], futures.shape[3:5]
    margin = max(1, width // 16)
    down, across = height + margin, width + margin
    sheet = np.full(
        (n_runs * n_futures * down, (SHOWN_PAST + len(ahead)) * across, 3), 255, np.uint8
    )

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


def _draw_fan(
    ax: "Axes", recordings: Recordings, run: int, column: int, rows: pl.DataFrame
) -> None:
    stop, n_past = recordings.stops[run], max(HISTORY * rows["horizon"][-1], MIN_HISTORY)
    steps = np.arange(max(stop - n_past, recordings.starts[run]), stop)
    past = recordings.steps[steps].reshape(len(steps), -1)[:, column]
    ax.plot(recordings.times(steps).to_numpy(), past, ".-", color="#333", lw=1, ms=2, label="seen")
    times, cuts, colour = (
        rows["time"].to_numpy(),
        rows.drop("series", "column", "time", "horizon").get_columns(),
        COLOURS["generated"],
    )
    for place, (low, high) in enumerate(zip(cuts[: len(cuts) // 2], cuts[::-1], strict=False)):
        style: dict[str, Any] = {"color": colour, "alpha": min(0.2 + 0.1 * place, 1)}
        style["label"] = f"{float(low.name[1:]):g}% to {high.name[1:]}%"
        if len(times) > 1:
            ax.fill_between(times, low, high, lw=0, **style)
        else:
            ax.vlines(times, low, high, lw=6, **style)
    if len(cuts) % 2:
        middle = cuts[len(cuts) // 2]
        ax.plot(
            times,
            middle,
            ".-",
            color=colour,
            lw=1.2,
            ms=2,
            label="median" if middle.name == "q50" else middle.name,
        )
    name = recordings.columns[column]
    title = drawable(name) if isinstance(name, str) else f"column {name}"
    if len(recordings) > 1:
        title = f"{drawable(recordings.names[run])}: {title}"
    ax.set_title(title, fontsize=10)
    ax.spines[["top", "right"]].set_visible(False)
    if rows["time"].dtype.is_temporal():
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
