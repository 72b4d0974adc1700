"""The files that `sortal generate` writes."""

from typing import Any

import polars as pl

from sortal.cli.results import array_bytes
from sortal.exceptions import InputError
from sortal.generate.base import SHOWN_IMAGES, Drawn, GenerativeModel
from sortal.generate.infogan import InfoGAN
from sortal.generate.pixels import PixelCodec
from sortal.generate.vae import VAE
from sortal.io.tables import to_csv
from sortal.preprocessing.arrays import ArrayReader
from sortal.preprocessing.base import PreparedData
from sortal.preprocessing.reversible import ReversibleTableReader
from sortal.viz.latent import LatentPlot
from sortal.viz.samples import as_bytes, new_figure, portray, to_png

GENERATOR, IMAGES = "generator.sortal", "images"
TABLE, ARRAY, PICTURE = "samples.csv", "samples.npy", "samples.png"
NAMES = GENERATOR, TABLE, ARRAY, PICTURE
N_IMAGES, N_ROWS = 100, 1000  # by default
MAX_IMAGES = 100_000
SHOWN_STYLES = 4


def sample_files(
    model: GenerativeModel,
    real: PreparedData | None,
    n: int | None,
    cluster: int | None,
    seed: int | None,
) -> dict[str, bytes]:
    """Return the samples and their pictures, by file name."""
    reader, form, is_images = model.reader_, model.codec_, len(model.codec_.shape) > 1
    n = n or (N_IMAGES if is_images else N_ROWS)
    if is_images and n > MAX_IMAGES:
        raise InputError(f"One run writes at most {MAX_IMAGES:,} images. Lower -n.")
    made, clusters = model.draw(n, seed, cluster)
    files, table = (
        {},
        reader.frame(made) if isinstance(reader, ReversibleTableReader) else pl.DataFrame(),
    )
    if isinstance(reader, ArrayReader):
        files[ARRAY] = array_bytes(made)
    if isinstance(form, PixelCodec) and is_images:
        names = [f"{IMAGES}/sample-{number:06}.png" for number in range(n)]
        files |= dict(zip(names, map(to_png, as_bytes(form, made)), strict=True))
        table = pl.DataFrame({"file": names})
    if clusters is not None:
        name = "cluster"
        while name in table.columns:
            name = f"generated_{name}"
        table = table.with_columns(pl.Series(name, clusters))
    if table.width:
        files[TABLE] = to_csv(table, decimals=None)
    return files | _pictures(model, real, (made, clusters), cluster)


def _pictures(
    model: GenerativeModel, real: PreparedData | None, drawn: Drawn, cluster: int | None
) -> dict[str, bytes]:
    items, figures = None if real is None else real.items, {}
    is_images = len(model.codec_.shape) > 1
    if is_images:
        drawn = drawn[0][:SHOWN_IMAGES], None
    if isinstance(model, InfoGAN):
        if is_images:
            styles = range(min(model.latents_.n_styles, SHOWN_STYLES))
            figures = {f"style-{style}.png": model.portray_style(style) for style in styles}
            drawn = model.exhibit() if cluster is None else drawn  # a row for each, not a jumble
        elif real and (is_own := model.predict(real) == cluster).any():
            items = real.items[is_own]
    figures = {PICTURE: portray(model.reader_, model.codec_, items, *drawn), **figures}
    return {name: to_png(figure) for name, figure in figures.items()}


def latent_files(model: VAE, real: PreparedData, classes: Any, title: str) -> dict[str, bytes]:
    """Return the real items' latent vectors in 2-D and in 3-D, by file name."""
    cloud, figure = LatentPlot.of(model, real, classes), new_figure((8, 7))
    cloud.draw(figure.subplots())
    return {"latent.png": to_png(figure), "latent.html": cloud.page(title)}
