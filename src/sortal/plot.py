"""The main figures, for notebooks. Each draws on `ax`, or on a new figure, and returns the axes."""

import io
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from PIL import Image, ImageOps

from sortal._ground_truth import GroundTruth, diagonal_order
from sortal._utils.messages import drawable
from sortal.cluster.clusterer import Clusterer
from sortal.exceptions import InputError
from sortal.forecast.codecs import FrameCodec
from sortal.forecast.tdvae import TDVAE
from sortal.generate.base import GenerativeModel
from sortal.generate.infogan import InfoGAN
from sortal.generate.vae import VAE
from sortal.plan.base import BasePlanner
from sortal.preprocessing.encoders.thumbnails import THUMBNAIL, webps
from sortal.viz.forecasts import SHOWN_FUTURES, draw_fans, draw_strips
from sortal.viz.latent import LatentPlot
from sortal.viz.plans import draw_plan
from sortal.viz.samples import portray
from sortal.viz.summary import TYPICAL, ClusterSummary

__all__ = [
    "cluster_map",
    "confusion",
    "examples",
    "forecast",
    "latent",
    "plan",
    "samples",
    "sizes",
    "traversal",
]

MAX_ROWS = 40  # clusters, largest first


def cluster_map(model: Clusterer, X: Any, *, show: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the report's map: similar items lie close, and each cluster has its colour and name."""
    findings, ax = ClusterSummary(model, X, show), _axes(ax, 8, 7)
    level, places = findings.level, findings.places
    columns = level.columns[findings.scores.leaves]
    size = np.clip(30_000 / len(places), 0.5, 20)
    colours = to_rgba_array(level.colours)[columns]
    ax.scatter(places[:, 0], places[:, 1], size, colours, linewidths=0, rasterized=True)
    taken = np.empty((0, 2))
    for column in np.unique(columns):
        own = places[columns == column]
        middle = own[np.linalg.norm(own - np.median(own, axis=0), axis=1).argmin()]
        if not (np.abs(taken - middle) < [0.2, 0.04]).all(axis=1).any():
            taken = np.vstack([taken, middle])
            halo = [withStroke(linewidth=3, foreground="white")]
            name = drawable(level.names[column].split(", ")[0])
            ax.annotate(name, middle, ha="center", va="center", fontsize=9, path_effects=halo)
    ax.set(aspect="equal", xticks=[], yticks=[], frame_on=False, ylim=ax.get_ylim()[::-1])
    return ax


def sizes(model: Clusterer, X: Any, *, show: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a bar for each of the largest clusters, with its name and stability."""
    findings = ClusterSummary(model, X, show)
    table = findings.table().head(MAX_ROWS)
    colours = dict(zip(findings.level.ids, findings.level.colours, strict=True))
    ax = _axes(ax, 8, 1 + 0.28 * len(table))
    bars = ax.barh(range(len(table)), table["size"], color=[colours[c] for c in table["cluster"]])
    ax.bar_label(bars, [f"{value:.2f}" for value in table["stability"]], padding=3, fontsize=8)
    ax.set_yticks(range(len(table)), map(drawable, table["name"]))
    ax.set(xlabel="Items, with the stability beside each bar", ylim=(len(table) - 0.5, -0.5))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def examples(model: Clusterer, X: Any, *, show: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a row of typical pictures for each of the largest clusters."""
    findings = ClusterSummary(model, X, show)
    if (pictures := findings.display.pictures) is None:
        raise InputError("There are no pictures. Give images or image files as X or as show.")
    branches, step = findings.level.branches[:MAX_ROWS], THUMBNAIL + 4
    sheet = Image.new("RGB", (step * TYPICAL, step * len(branches)), "white")
    for down, branch in enumerate(branches):
        for across, content in enumerate(filter(None, webps(pictures, branch.typical))):
            square = ImageOps.fit(Image.open(io.BytesIO(content)), (THUMBNAIL, THUMBNAIL))
            sheet.paste(square, (step * across + 2, step * down + 2))
    ax = _axes(ax, 7, 0.3 + 0.7 * len(branches))
    ax.imshow(sheet, extent=(0, TYPICAL, len(branches) - 0.5, -0.5))
    ax.set_yticks(range(len(branches)), map(drawable, findings.level.names[:MAX_ROWS]))
    ax.set(xticks=[], frame_on=False)
    return ax


def confusion(classes: Any, clusters: Any, *, ax: Axes | None = None) -> Axes:
    """Count items by cluster and known class, ordered so that matches form a diagonal."""
    truth = GroundTruth.of(classes)
    ids, columns = np.unique(np.asarray(clusters), return_inverse=True)
    counts = truth.confusion(columns, len(ids))
    counts, names = counts[:, order := diagonal_order(counts)], np.array(truth.classes)[order]
    ax = _axes(ax, *np.clip(2.5 + 0.35 * np.array(counts.shape[::-1]), 4, 14))
    ax.imshow(counts, cmap="Blues", vmin=0, aspect="auto")
    is_small = max(counts.shape) <= 30
    for down, across in zip(*counts.nonzero(), strict=True) if is_small else []:
        ink = "white" if counts[down, across] > 0.6 * counts.max() else "black"
        ax.text(across, down, counts[down, across], ha="center", va="center", size=8, color=ink)
    size = 9 if is_small else 6
    ax.set_xticks(
        range(len(names)), map(drawable, names), rotation=90 * (max(map(len, names)) > 2), size=size
    )
    ax.set_yticks(range(len(ids)), map(drawable, ids), size=size)
    accuracy = truth.scores(columns)["accuracy"]
    ax.set(xlabel="Known class", ylabel="Cluster", title=f"Accuracy {accuracy:.1%}")
    return ax


def samples(model: GenerativeModel, X: Any = None) -> Figure:
    """Draw new images, or new rows against those of `X`, on a figure of their own."""
    real = None if X is None else model.read(X).items
    return portray(model.reader_, model.codec_, real, *model.exhibit(), figure=pyplot.figure())


def traversal(model: InfoGAN, style: int = 0) -> Figure:
    """Draw a row of images for each cluster, along which one style goes from −1 to 1."""
    return model.portray_style(style, pyplot.figure())


def latent(model: VAE, X: Any, classes: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw items by their latent vectors, coloured by any `classes`; in 3-D if `ax` is."""
    return LatentPlot.of(model, X, classes).draw(_axes(ax, 8, 7))


def forecast(model: TDVAE, context: Any, horizon: int) -> Figure:
    """Draw fan charts of the next `horizon` steps of the first runs, or a strip of their frames."""
    recordings, horizons = model.read(context), 1 + np.arange(horizon)
    figure = pyplot.figure(layout="constrained")
    if isinstance(form := model.model_.form, FrameCodec):
        futures = model.forecast(recordings, horizons, SHOWN_FUTURES)
        return draw_strips(figure, recordings, form.intensities, futures, horizons)
    return draw_fans(figure, recordings, model.quantiles(recordings, horizons))


def plan(model: BasePlanner, stops: Any) -> Figure:
    """Draw what `model.plan` returned: a way across a map, or a strip of frames."""
    if stops is None:
        raise InputError("There is no plan to draw.")
    return draw_plan(pyplot.figure(layout="constrained"), model, np.asarray(stops))


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    return ax or pyplot.subplots(figsize=(width, height), layout="constrained")[1]
