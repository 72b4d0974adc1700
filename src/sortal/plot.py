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
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data
from sortal.cluster.clusterer import Clusterer
from sortal.exceptions import InputError
from sortal.forecast.codecs import FrameCodec
from sortal.forecast.tdvae import TDVAE
from sortal.generate.base import GenerativeModel
from sortal.generate.infogan import InfoGAN
from sortal.generate.vae import VAE
from sortal.plan.base import BasePlanner
from sortal.preprocessing.encoders.thumbnails import THUMBNAIL, make_thumbnails
from sortal.viz.forecasts import SHOWN_FUTURES, draw_fans, draw_strips
from sortal.viz.latent import LatentPlot
from sortal.viz.plans import draw_plan
from sortal.viz.samples import draw_samples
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


@standard_settings
def cluster_map(model: Clusterer, X: Data, *, show: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the report's map: similar items lie close, and each cluster has its colour and name.

    Parameters
    ----------
    model : Clusterer
        A fitted model.
    X : array, sparse matrix, table, list of str, list of Path, path or Dataset
        The items, of the kind that the model was fitted on.
    show : table, list of str, list of Path or array of images, default=None
        If `X` is an embedding, what lies behind each item. Names and examples come from it.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes

    Raises
    ------
    InputError
        If the model is not a Clusterer, or `X` or `show` does not suit it.

    Examples
    --------
    >>> import sortal
    >>> X = [[0.0, 0.1], [0.2, 0.0], [0.1, 0.1], [5.0, 5.1], [5.2, 5.0]]
    >>> model = sortal.Clusterer(2).fit(X)
    >>> ax = sortal.plot.cluster_map(model, X)
    """
    summary, ax = ClusterSummary(model, X, show), _axes(ax, 8, 7)
    level, positions = summary.level, summary.positions
    columns = level.columns[summary.scores.leaves]
    size = np.clip(30_000 / len(positions), 0.5, 20)
    colours = to_rgba_array(level.colours)[columns]
    ax.scatter(positions[:, 0], positions[:, 1], size, colours, linewidths=0, rasterized=True)
    taken = np.empty((0, 2))
    for column in np.unique(columns):
        own = positions[columns == column]
        middle = own[np.linalg.norm(own - np.median(own, axis=0), axis=1).argmin()]
        if not (np.abs(taken - middle) < [0.2, 0.04]).all(axis=1).any():
            taken = np.vstack([taken, middle])
            halo = [withStroke(linewidth=3, foreground="white")]
            name = drawable(level.names[column].split(", ")[0])
            ax.annotate(name, middle, ha="center", va="center", fontsize=9, path_effects=halo)
    ax.set(aspect="equal", xticks=[], yticks=[], frame_on=False, ylim=ax.get_ylim()[::-1])
    return ax


@standard_settings
def sizes(model: Clusterer, X: Data, *, show: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a bar for each of the 40 largest clusters, with its name and stability.

    Parameters
    ----------
    model : Clusterer
        A fitted model.
    X : array, sparse matrix, table, list of str, list of Path, path or Dataset
        The items, of the kind that the model was fitted on.
    show : table, list of str, list of Path or array of images, default=None
        If `X` is an embedding, what lies behind each item. Names and examples come from it.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes

    Raises
    ------
    InputError
        If the model is not a Clusterer, or `X` or `show` does not suit it.

    Examples
    --------
    >>> import sortal
    >>> X = [[0.0, 0.1], [0.2, 0.0], [0.1, 0.1], [5.0, 5.1], [5.2, 5.0]]
    >>> model = sortal.Clusterer(2).fit(X)
    >>> [int(bar.get_width()) for bar in sortal.plot.sizes(model, X).patches]
    [3, 2]
    """
    summary = ClusterSummary(model, X, show)
    table = summary.table().head(MAX_ROWS)
    colours = dict(zip(summary.level.ids, summary.level.colours, strict=True))
    ax = _axes(ax, 8, 1 + 0.28 * len(table))
    bars = ax.barh(range(len(table)), table["size"], color=[colours[c] for c in table["cluster"]])
    ax.bar_label(bars, [f"{value:.2f}" for value in table["stability"]], padding=3, fontsize=8)
    ax.set_yticks(range(len(table)), map(drawable, table["name"]))
    ax.set(xlabel="Items, with the stability beside each bar", ylim=(len(table) - 0.5, -0.5))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


@standard_settings
def examples(model: Clusterer, X: Data, *, show: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a row of typical pictures for each of the 40 largest clusters.

    Parameters
    ----------
    model : Clusterer
        A fitted model.
    X : array, sparse matrix, table, list of str, list of Path, path or Dataset
        The items, of the kind that the model was fitted on.
    show : table, list of str, list of Path or array of images, default=None
        If `X` is an embedding, what lies behind each item. Names and examples come from it.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes

    Raises
    ------
    InputError
        If neither `X` nor `show` holds images.

    Examples
    --------
    >>> import sortal
    >>> X = sortal.datasets.digits()[0][:40]
    >>> model = sortal.Clusterer(2).fit(X)
    >>> ax = sortal.plot.examples(model, X, show=X.reshape(-1, 8, 8))
    """
    summary = ClusterSummary(model, X, show)
    if (pictures := summary.display.pictures) is None:
        raise InputError("There are no pictures. Give images or image files as X or as show.")
    nodes, step = summary.level.nodes[:MAX_ROWS], THUMBNAIL + 4
    sheet = Image.new("RGB", (step * TYPICAL, step * len(nodes)), "white")
    for down, node in enumerate(nodes):
        for across, content in enumerate(filter(None, make_thumbnails(pictures, node.typical))):
            square = ImageOps.fit(Image.open(io.BytesIO(content)), (THUMBNAIL, THUMBNAIL))
            sheet.paste(square, (step * across + 2, step * down + 2))
    ax = _axes(ax, 7, 0.3 + 0.7 * len(nodes))
    ax.imshow(sheet, extent=(0, TYPICAL, len(nodes) - 0.5, -0.5))
    ax.set_yticks(range(len(nodes)), map(drawable, summary.level.names[:MAX_ROWS]))
    ax.set(xticks=[], frame_on=False)
    return ax


@standard_settings
def confusion(classes: Any, clusters: Any, *, ax: Axes | None = None) -> Axes:
    """Count items by cluster and known class, ordered so that matches form a diagonal.

    Parameters
    ----------
    classes : array-like of shape (n_items,)
        The known classes. Items with a missing one are left out.
    clusters : array-like of shape (n_items,)
        Each item's cluster.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes

    Raises
    ------
    InputError
        If there are no known classes, or over 2,000.

    Examples
    --------
    >>> import sortal
    >>> sortal.plot.confusion(["cat", "cat", "dog", "dog"], [0, 0, 1, 0]).get_title()
    'Accuracy 75.0%'
    """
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


@standard_settings
def samples(model: GenerativeModel, X: Data = None) -> Figure:
    """Draw a sheet of generated images, or generated rows against real ones.

    Parameters
    ----------
    model : VAE, GAN, InfoGAN, ElasticInfoGAN or SemiSupervisedGAN
        A fitted generator.
    X : array, table, path or Dataset, default=None
        Real rows to compare with.

    Returns
    -------
    figure : matplotlib.figure.Figure
        A new figure.

    Raises
    ------
    InputError
        If `X` is not of the kind that the model was fitted on.

    Examples
    --------
    >>> import sortal
    >>> X = sortal.datasets.digits()[0][:40].reshape(-1, 8, 8)
    >>> figure = sortal.plot.samples(sortal.VAE(n_steps=1).fit(X))
    """
    real = None if X is None else model.read(X).items
    return draw_samples(
        model.reader_, model.codec_, real, *model._preview_samples(), figure=pyplot.figure()
    )


@standard_settings
def traversal(model: InfoGAN, style: int = 0) -> Figure:
    """Draw a row of images for each cluster, along which one style goes from −1 to 1.

    Parameters
    ----------
    model : InfoGAN or ElasticInfoGAN
        A model that was fitted on images.
    style : int, default=0
        Which of the model's `n_styles` continuous codes to vary.

    Returns
    -------
    figure : matplotlib.figure.Figure
        A new figure.

    Raises
    ------
    InputError
        If there is no such style.

    Examples
    --------
    >>> import sortal
    >>> X = sortal.datasets.digits()[0][:40].reshape(-1, 8, 8)
    >>> figure = sortal.plot.traversal(sortal.InfoGAN(2, n_steps=1).fit(X))
    """
    return model._draw_traversal(style, pyplot.figure())


@standard_settings
def latent(model: VAE, X: Data, classes: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw items on the principal components of their latent vectors.

    Parameters
    ----------
    model : VAE
        A fitted model.
    X : array, sparse matrix, table, list of str, list of Path, path or Dataset
        The items, of the kind that the model was fitted on.
    classes : array-like of shape (n_items,), default=None
        Known classes, to colour the points by.
    ax : matplotlib.axes.Axes, default=None
        Where to draw, in 3-D if these axes are. By default, on a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `X` is not of the kind that the model was fitted on.

    Examples
    --------
    >>> import sortal
    >>> X, digits = (part[:40] for part in sortal.datasets.digits())
    >>> ax = sortal.plot.latent(sortal.VAE(n_steps=1).fit(X), X, digits)
    """
    return LatentPlot.of(model, X, classes).draw(_axes(ax, 8, 7))


@standard_settings
def forecast(model: TDVAE, context: Data, horizon: int) -> Figure:
    """Draw fan charts of the next steps of the first runs, or a strip of their frames.

    Parameters
    ----------
    model : TDVAE
        A fitted model.
    context : array of shape (n_runs, n_steps, ...), list of runs, table or path
        The recordings to go on from.
    horizon : int
        The number of steps ahead.

    Returns
    -------
    figure : matplotlib.figure.Figure
        A new figure.

    Raises
    ------
    InputError
        If the context is not of the kind that the model was fitted on.

    Examples
    --------
    >>> import sortal
    >>> runs, _ = sortal.datasets.oscillator(8, 20)
    >>> figure = sortal.plot.forecast(sortal.TDVAE(n_steps=1).fit(runs), runs[:1], horizon=3)
    """
    recordings, horizons = model.read(context), 1 + np.arange(horizon)
    figure = pyplot.figure(layout="constrained")
    if isinstance(codec := model.model_.codec, FrameCodec):
        futures = model.forecast(recordings, horizons, SHOWN_FUTURES)
        return draw_strips(figure, recordings, codec.intensities, futures, horizons)
    return draw_fans(figure, recordings, model.quantiles(recordings, horizons))


@standard_settings
def plan(model: BasePlanner, stops: Any) -> Figure:
    """Draw a plan: a path across a map of the recordings, or a strip of frames.

    Parameters
    ----------
    model : Planner or CausalInfoGAN
        A fitted model.
    stops : ndarray of shape (n_steps + 1, ...)
        What `model.plan` returned.

    Returns
    -------
    figure : matplotlib.figure.Figure
        A new figure.

    Raises
    ------
    InputError
        If `stops` is None, as when no plan was found.

    Examples
    --------
    >>> import sortal
    >>> walk = [[x] for x in [0, 1, 2, 3, 2, 1] * 9]
    >>> planner = sortal.Planner(n_steps=20).fit([walk])
    >>> figure = sortal.plot.plan(planner, planner.plan([0], [3]))
    """
    if stops is None:
        raise InputError("There is no plan to draw.")
    return draw_plan(pyplot.figure(layout="constrained"), model, np.asarray(stops))


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    return ax or pyplot.subplots(figsize=(width, height), layout="constrained")[1]
