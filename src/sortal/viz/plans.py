"""Pictures of a plan: a path across a map with each column beside it, or a strip of frames."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sortal._utils.chunks import evenly_spaced
from sortal._utils.messages import count, drawable
from sortal._utils.types import Bytes, Floats
from sortal.generate.pixels import PixelCodec
from sortal.plan.base import BasePlanner
from sortal.preprocessing.scaling import Scaler
from sortal.viz.forecasts import draw_frames
from sortal.viz.samples import COLOURS, as_bytes, principal_components

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS, MAX_DOTS = 6, 20_000
MAX_FRAMES, ACROSS = 60, 10
ENDS = {"start": ("o", "#1a9850"), "goal": ("*", "#d73027")}


def draw_plan(figure: "Figure", model: BasePlanner, plan: NDArray[Any]) -> "Figure":
    """Draw `plan`. One of vectors is set among observations that the model knows."""
    figure.suptitle(f"A plan of {count(len(plan) - 1, 'step')}")
    if plan.ndim > 2:
        _draw_strip(figure, plan)
        return figure
    names = model.reader_.column_names
    waypoints, known = plan.reshape(len(plan), -1), model._known_observations(MAX_DOTS)
    shown = min(len(names), MAX_PANELS)
    figure.set_size_inches(11 if shown > 1 else 7, max(5.5, 1.2 * shown))
    layout = figure.add_gridspec(shown, 1 + (shown > 1))
    if shown > 1:
        _draw_map(figure.add_subplot(layout[:, 0]), waypoints, known.reshape(len(known), -1), names)
    for column in range(shown):
        ax = figure.add_subplot(layout[column, -1])
        ax.plot(waypoints[:, column], ".-", color=COLOURS["generated"])
        ax.set(ylabel=drawable(names[column], 16), xlabel="step" * (column == shown - 1))
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_map(ax: "Axes", waypoints: Floats, known: Floats, names: list[str]) -> None:
    """A few columns are mapped by the first two that vary widely, and many by their components."""
    points: Floats = np.vstack([waypoints, known]).astype(np.float64)
    if len(names) > MAX_PANELS:
        points = principal_components(Scaler.standard(points)(points), 2)
        names = ["first principal component", "second principal component"]
    x, y = np.argsort([len(np.unique(column)) < 3 for column in points.T], kind="stable")[:2]
    path, dots = np.split(points[:, [x, y]], [len(waypoints)])
    ax.scatter(dots[:, 0], dots[:, 1], np.clip(20_000 / len(dots), 2, 30), "#c9ced6", linewidths=0)
    ax.plot(*path.T, ".-", color=COLOURS["generated"])
    for (name, (marker, colour)), end in zip(ENDS.items(), path[[0, -1]], strict=True):
        ax.plot(*end, marker, color=colour, ms=12, label=name)
    ax.set(xlabel=drawable(names[x]), ylabel=drawable(names[y]))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)


def _draw_strip(figure: "Figure", plan: NDArray[Any]) -> None:
    steps, titles = evenly_spaced(len(plan), MAX_FRAMES), {len(plan) - 1: "goal", 0: "start"}
    # A row of frames leaves room above it for its titles, however wide the frames are.
    pitch = 1 + 0.25 * max(1, plan.shape[2] / plan.shape[1])
    cells = [(pitch * (n // ACROSS), n % ACROSS) for n in range(len(steps))]
    ax = draw_frames(figure, frame_bytes(plan)[steps], cells, inches=1.1)
    for step, (row, column) in zip(steps, cells, strict=True):
        ax.text(column, row - 0.5, titles.get(step, str(step)), ha="center", va="bottom", size=9)


def frame_bytes(plan: NDArray[Any]) -> Bytes:
    """Return a plan's frames as images."""
    return as_bytes(PixelCodec.fit(plan), plan)
