"""Pictures of a plan: a way across a map with each column beside it, or a strip of frames."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sortal._utils.messages import count, drawable
from sortal._utils.types import Floats
from sortal.generate.pixels import PixelCodec
from sortal.preprocessing.sequences.reading import column_names
from sortal.viz.samples import COLOURS, as_bytes, principal_components

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from sortal.plan.base import BasePlanner


MAX_PANELS, MAX_DOTS = 6, 20_000
MAX_FRAMES, ACROSS = 60, 10
ENDS = {"start": ("o", "#1a9850"), "goal": ("*", "#d73027")}


def draw_plan(figure: "Figure", model: "BasePlanner", plan: NDArray[Any]) -> "Figure":
    """Draw `plan`. One of vectors is set among observations that the model knows."""
    figure.suptitle(f"A plan of {count(len(plan) - 1, 'step')}")
    if plan.ndim > 2:
        _draw_frames(figure, plan)
        return figure
    stops, known = (one.reshape(len(one), -1) for one in (plan, model._known_observations(MAX_DOTS)))
    names = column_names(model.reader_)
    shown = min(len(names), MAX_PANELS)
    figure.set_size_inches(11 if shown > 1 else 7, max(5.5, 1.2 * shown))
    layout = figure.add_gridspec(shown, 1 + (shown > 1))
    if shown > 1:
        _draw_map(figure.add_subplot(layout[:, 0]), stops, known, names)
    for column in range(shown):
        ax = figure.add_subplot(layout[column, -1])
        ax.plot(stops[:, column], ".-", color=COLOURS["generated"])
        ax.set(ylabel=drawable(names[column], 16), xlabel="step" * (column == shown - 1))
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_map(ax: "Axes", stops: Floats, known: Floats, names: list[str]) -> None:
    """A few columns are mapped by the first two that vary widely, and many by their components."""
    points: Floats = np.vstack([stops, known]).astype(np.float64)
    if len(names) > MAX_PANELS:
        points = principal_components(
            points / np.where(spreads := points.std(axis=0), spreads, 1), 2
        )
        names = ["first principal component", "second principal component"]
    x, y = np.argsort([len(np.unique(column)) < 3 for column in points.T], kind="stable")[:2]
    way, dots = np.split(points[:, [x, y]], [len(stops)])
    ax.scatter(dots[:, 0], dots[:, 1], np.clip(20_000 / len(dots), 2, 30), "#c9ced6", linewidths=0)
    ax.plot(*way.T, ".-", color=COLOURS["generated"])
    for (name, (marker, colour)), end in zip(ENDS.items(), way[[0, -1]], strict=True):
        ax.plot(*end, marker, color=colour, ms=12, label=name)
    ax.set(xlabel=drawable(names[x]), ylabel=drawable(names[y]))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)


def _draw_frames(figure: "Figure", plan: NDArray[Any]) -> None:
    steps = np.unique(np.linspace(0, len(plan) - 1, MAX_FRAMES).round().astype(int))
    across, down = min(len(steps), ACROSS), math.ceil(len(steps) / ACROSS)
    figure.set_size_inches(max(3, 1.2 * across), 0.5 + 1.45 * down)
    titles = {len(plan) - 1: "goal", 0: "start"}
    for place, (step, frame) in enumerate(zip(steps, frame_bytes(plan)[steps], strict=True)):
        ax = figure.add_subplot(down, across, place + 1)
        ax.imshow(frame, cmap="grey", vmin=0, vmax=255, interpolation="nearest")
        ax.set_title(titles.get(step, str(step)), fontsize=9)
        ax.set(xticks=[], yticks=[])


def frame_bytes(plan: NDArray[Any]) -> NDArray[np.uint8]:
    """Return a plan's frames as images."""
    return as_bytes(PixelCodec.fit(plan), plan)
