"""Pictures of a generator's samples: a sheet of images, or rows against real ones."""

import io
import math
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image

from sortal._utils.messages import drawable
from sortal._utils.types import Bytes, Floats, Ints
from sortal.generate.codecs import Codec
from sortal.generate.pixels import PixelCodec
from sortal.preprocessing.base import Reader
from sortal.preprocessing.pca import PCA

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ACROSS = 10  # images
MAX_ROWS = 2000
MAX_PANELS = 12
MAX_BARS = 12
HOUR = 3_600_000  # milliseconds
# Dates beyond these are drawn as years: with its margins, a date axis must stay within 1 to 9999.
YEARS = 1000, 9000
COLOURS = {"real": "#8a94a3", "generated": "#2f6fd0"}
HUES = [f"C{one}" for one in range(10) if one != 7]  # grey is for real rows


def draw_samples(
    reader: Reader,
    codec: Codec,
    real: Any,
    samples: NDArray[Any],
    clusters: Ints | None = None,
    figure: "Figure | None" = None,
    n_panels: int = MAX_PANELS,
) -> "Figure":
    """Draw samples. Images show their row's cluster; rows are set against any `real` ones."""
    figure = figure or new_figure()
    figure.set_layout_engine("constrained")
    if isinstance(codec, PixelCodec) and samples.ndim > 2:
        _draw_sheet(figure, as_bytes(codec, samples), clusters)
    else:
        sets = {"real": real, "generated": samples}
        some = {name: _subsample(rows) for name, rows in sets.items() if rows is not None}
        clusters = None if clusters is None else _subsample(clusters)
        _draw_rows(figure, reader, codec, some, clusters, n_panels)
    return figure


def new_figure(size: tuple[float, float] | None = None) -> "Figure":
    """Return a figure that needs no window."""
    from matplotlib.figure import Figure  # half a second, which most commands can spare

    return Figure(size, layout="constrained")


def principal_components(points: Floats, n: int) -> Floats:
    """Return the points on their first `n` principal axes, with zeros where they have fewer."""
    components = PCA.fit(points, n, np.random.default_rng(0))(points)
    return np.pad(components, [(0, 0), (0, n - components.shape[1])])


def as_bytes(codec: PixelCodec, images: NDArray[Any]) -> Bytes:
    """Return images as grey `(n, h, w)` or colour `(n, h, w, 3)` bytes."""
    if images.dtype != np.uint8 or codec.high == 1:
        images = (
            255 * (images.astype(np.float32) - codec.low) / (codec.high - codec.low or 1)
        ).round()
    channels = images.astype(np.uint8).reshape(*images.shape[:3], -1)
    return channels[..., :3] if channels.shape[3] >= 3 and not codec.is_grey else channels[..., 0]


def to_png(picture: "Figure | Bytes") -> bytes:
    """Return the content of a PNG file."""
    content = io.BytesIO()
    if isinstance(picture, np.ndarray):
        Image.fromarray(picture).save(content, "PNG")
    else:
        picture.savefig(content, format="png", dpi=100)
    return content.getvalue()


def _subsample(rows: NDArray[Any]) -> NDArray[Any]:
    return rows[np.random.default_rng(0).permutation(len(rows))[:MAX_ROWS]]


def _draw_sheet(figure: "Figure", images: Bytes, clusters: Ints | None) -> None:
    n_rows, (height, width) = math.ceil(len(images) / ACROSS), images.shape[1:3]
    sheet = Image.new("RGB", (ACROSS * (width + 1), n_rows * (height + 1)), "white")
    for place, image in enumerate(images):
        down, across = divmod(place, ACROSS)
        sheet.paste(Image.fromarray(image), (across * (width + 1), down * (height + 1)))
    inches = max(0.7, max(height, width) / 100) / max(height, width)  # for each pixel
    figure.set_size_inches(0.7 + inches * sheet.width, 0.5 + inches * sheet.height)
    ax = figure.subplots()
    ax.imshow(sheet, interpolation="nearest")
    ax.set(xticks=[], yticks=[], frame_on=False)
    if clusters is not None:
        ax.set_yticks((np.arange(n_rows) + 0.5) * (height + 1), map(str, clusters[::ACROSS]))
        ax.set_ylabel("Cluster")


def _draw_rows(
    figure: "Figure",
    reader: Reader,
    codec: Codec,
    sets: dict[str, Any],
    clusters: Ints | None,
    max_panels: int,
) -> None:
    """Draw all columns together in one panel, and the first few each in its own."""
    frames = {name: _frame(reader, rows) for name, rows in sets.items()}
    varying = (c for c in pl.concat(frames.values()) if c.dtype != pl.List and c.n_unique() > 1)
    names = [column.name for column in varying]
    n_panels = min(max_panels, 1 + len(names))
    n_rows, n_across = math.ceil(n_panels / 4), min(n_panels, 4)
    figure.set_size_inches(max(5.5, 3.4 * n_across), max(4.5 * (n_panels == 1), 0.4 + 3 * n_rows))
    first, *others = (figure.add_subplot(n_rows, n_across, 1 + one) for one in range(n_panels))
    title, places = _project(codec, sets)
    colours: dict[str, Any] = dict(COLOURS)
    if clusters is not None:
        title, colours["generated"] = f"{title}, by cluster", np.take(HUES, clusters, mode="wrap")
    for name, points in places.items():
        first.scatter(points[:, 0], points[:, 1], 5, colours[name], alpha=0.6, linewidths=0)
    first.set_title(title, fontsize=10)
    for ax, column in zip(others, names, strict=False):
        _draw_column(ax, {name: frame[column] for name, frame in frames.items()})
        ax.set_title(drawable(column, 32), fontsize=10)
    if others:
        figure.legend(*others[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)


def _frame(reader: Any, rows: NDArray[Any]) -> pl.DataFrame:
    if reader.kind == "table":
        return reader.frame(rows)
    columns = range(0, rows.shape[1], math.ceil(rows.shape[1] / (MAX_PANELS - 1)))
    return pl.DataFrame({f"Column {one}": rows[:, one].astype(np.float64) for one in columns})


def _project(codec: Codec, sets: dict[str, Any]) -> tuple[str, dict[str, Floats]]:
    if sets["generated"].shape[1] == 2 == codec.shape[0]:
        return "Both columns", sets
    values = [codec.encode(rows) for rows in sets.values()]
    places = np.split(principal_components(np.vstack(values), 2), [len(values[0])])
    return "Principal components", dict(zip(sets, places, strict=False))


def _draw_column(ax: "Axes", cells: dict[str, pl.Series]) -> None:
    both = pl.concat(cells.values())
    if both.dtype in (pl.Date, pl.Datetime) and not both.dt.year().is_between(*YEARS).all():
        _draw_column(ax, {name: own.dt.year() for name, own in cells.items()})
    elif both.dtype in (pl.String, pl.Boolean) or both.n_unique() <= MAX_BARS:
        _draw_bars(ax, cells, both)
    else:
        _draw_histogram(ax, cells, both.dtype)


def _draw_bars(ax: "Axes", cells: dict[str, pl.Series], both: pl.Series) -> None:
    counts = both.alias("value").value_counts().sort("count", "value", descending=True)
    levels = counts["value"].head(MAX_BARS).sort(nulls_last=True)
    places = np.arange(len(levels))
    for shift, (name, own) in enumerate(cells.items()):
        shares = np.array([own.eq_missing(level).mean() for level in levels])
        ax.barh(places + 0.4 * shift, shares, 0.4, color=COLOURS[name], label=name)
    labels = ["(gap)" if level is None else drawable(level, 18) for level in levels]
    ax.set_yticks(places + 0.2 * (len(cells) - 1), labels, fontsize=8)
    ax.invert_yaxis()


def _draw_histogram(ax: "Axes", cells: dict[str, pl.Series], dtype: pl.DataType) -> None:
    if dtype in (pl.Time, pl.Duration):
        cells = {name: own.cast(pl.Duration("ms")).cast(int) / HOUR for name, own in cells.items()}
    values = [own.drop_nulls().to_numpy() for own in cells.values()]
    weights = [np.full(len(one), 1 / max(len(one), 1)) for one in values]
    colours, labels = [COLOURS[name] for name in cells], list(cells)
    ax.hist(
        values, 30, weights=weights, histtype="stepfilled", alpha=0.5, color=colours, label=labels
    )
    ax.tick_params("x", labelsize=8, labelrotation=30 * dtype.is_temporal())
