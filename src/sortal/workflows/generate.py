"""From a file of items, or a fitted generator, to a folder of new items and pictures of them."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Unpack, cast

import polars as pl

from sortal._ground_truth import GroundTruth
from sortal._utils.messages import in_command, option
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data
from sortal.exceptions import InputError
from sortal.generate.base import SHOWN_IMAGES, GenerativeModel, Samples
from sortal.generate.infogan import InfoGAN
from sortal.generate.pixels import PixelCodec
from sortal.generate.scores import score_generator
from sortal.generate.vae import VAE
from sortal.io.outputs import array_file
from sortal.io.tables import to_csv
from sortal.preprocessing.base import PreparedData
from sortal.viz.latent import LatentPlot
from sortal.viz.samples import as_bytes, draw_samples, new_figure, to_png
from sortal.workflows import inputs
from sortal.workflows.fitting import (
    fit_and_save,
    fit_folder,
    is_fitted,
    log,
    read_for_fit,
    require_kind,
)

GENERATOR, TABLE, ARRAY, PICTURE = "generator.sortal", "samples.csv", "samples.npy", "samples.png"
IMAGES, PROGRESS, NUMBERED = "images", "progress", f"{'[0-9]' * 6}.png"
N_IMAGES, N_ROWS = 100, 1000  # by default
MAX_IMAGES = 100_000
SHOWN_STYLES = 4


class GenerateResult(NamedTuple):
    """What `generate_file` made and wrote."""

    model: GenerativeModel
    scores: dict[str, float]
    files: list[Path]
    skipped: dict[str, str]


@standard_settings
def generate_file(
    model: GenerativeModel,
    data: Data,
    output: inputs.AnyPath,
    *,
    n: int | None = None,
    cluster: int | None = None,
    truth: str | None = None,
    random_state: int | None = None,
    **options: Unpack[inputs.ReadOptions],
) -> GenerateResult:
    """Write new rows or images, with pictures of them, as `sortal generate` does.

    The samples go to samples.csv, samples.npy or images/, as suits the items. A fit is saved as
    generator.sortal before anything is sampled, and draws pictures in progress/ as it learns. After
    a stop, the same call goes on from a checkpoint.

    Parameters
    ----------
    model : ElasticInfoGAN, InfoGAN, GAN or VAE
        A fitted generator is used as it is. Of any other, a copy is fitted to `data`.
    data : str, path-like, Dataset, table, array, list or None
        The real items: any file or folder that `read_dataset` reads, or the items themselves. A
        fitted generator is only compared with them, and needs none.
    output : str or path-like
        The folder for the results. Any file in their way is first moved aside, with an
        `OutputWarning`, unless it is an untouched output of this same function.
    n : int, default=None
        How many to make: by default 100 images or 1,000 rows. At most 100,000 images.
    cluster : int, default=None
        The one cluster of an InfoGAN to make items of.
    truth : str, default=None
        A column of known classes. It stays out of the fit, and scores the generator.
    random_state : int, default=None
        The seed of the samples. With None, each call makes fresh ones.
    id_column : str, default=None
        The column that names each item. By default an evident one, or else row numbers.
    text : list of str, default=()
        The columns of free text. For a fitted model, its text columns, if their names have changed.
    sheet : str, default=None
        A workbook's sheet. By default the largest.
    encoding : str, default=None
        A text file's encoding. By default it is recognised.

    Returns
    -------
    model : generator
        The fitted generator.
    scores : dict of str to float
        With `truth`, those of `score_generator`; or else nothing.
    files : list of Path
        The files written.
    skipped : dict of str to str
        By name, why any files of the input were left out.

    Raises
    ------
    InputError
        If the data cannot be used, there is no such cluster, or results would get among the inputs.

    Examples
    --------
    >>> _ = Path("sizes.csv").write_text("size\\n1.0\\n1.2\\n8.0\\n8.3")
    >>> from sortal import GAN
    >>> result = generate_file(GAN(n_steps=1).fit("sizes.csv"), None, "new", n=5)
    >>> [file.name for file in result.files]
    ['samples.csv', 'samples.png']
    """
    require_kind(model, GenerativeModel, "a generator")
    _check_cluster(model, cluster)
    fits = not is_fitted(model)
    if data is None and (fits or truth):
        need = "A fit" if fits else f"{option('truth')} names a column, and so"
        raise InputError(f"{need} needs the real items. Give {option('data', '--real')}.")
    folder, files, real, known = fit_folder(output, "generate", fits), [], None, None
    if data is not None:
        names = GENERATOR, TABLE, ARRAY, PICTURE
        inputs.keep_apart(inputs.input_paths(data), folder.path, names, IMAGES)
        dataset = inputs.open_input(data, [truth, *(model.roles or ())], **options).load()
        if truth:
            GroundTruth.of(known := dataset.column(truth))  # refuses now what cannot be classes
        real = None if fits else model.read(dataset)
    if fits:
        model, real = read_for_fit(model, dataset, [truth])
        progress = folder.path / PROGRESS
        log.info(f"Pictures appear in {progress} as it learns. If stopped, run it again.")
        with folder.reserve(f"{PROGRESS}/step-{NUMBERED}"):
            files = fit_and_save(model, real, folder, GENERATOR, progress=progress)

    n = n or (N_IMAGES if _makes_images(model) else N_ROWS)
    if _makes_images(model) and n > MAX_IMAGES:
        raise InputError(f"A run writes at most {MAX_IMAGES:,} images. Lower {option('n', '-n')}.")
    drawn = model._sample_with_clusters(n, random_state, cluster)
    pictures = {PICTURE: partial(_draw_samples, model, real, drawn, cluster)} | _draw_styles(model)
    if isinstance(model, VAE) and real:
        pictures |= _draw_latents(model, real, known, inputs.input_name(data))
    files += folder.write(_sample_files(model, *drawn), pictures, [f"{IMAGES}/sample-{NUMBERED}"])
    scores = score_generator(model, real, known) if real and known is not None else {}
    return GenerateResult(model, scores, files, real.skipped_files if real else {})


def _makes_images(model: GenerativeModel) -> bool:
    return len(model.codec_.shape) > 1


def _check_cluster(model: GenerativeModel, cluster: int | None) -> None:
    """Refuse before the fit what could only fail after it."""
    if cluster is None:
        return
    if not isinstance(model, InfoGAN):
        advice = in_command("--method elastic", "an ElasticInfoGAN")
        raise InputError(f"A {type(model).__name__} has no clusters. Use {advice}.")
    if isinstance(model.n_clusters, int) and cluster >= model.n_clusters:
        raise InputError(f"There is no cluster {cluster}. Choose from 0 to {model.n_clusters - 1}.")


def _sample_files(model: GenerativeModel, items: Any, clusters: Any) -> dict[str, bytes]:
    reader, codec = model.reader_, model.codec_
    files = {ARRAY: array_file(items)} if reader.kind == "array" else {}
    table = cast(Any, reader).frame(items) if reader.kind == "table" else pl.DataFrame()
    if isinstance(codec, PixelCodec) and _makes_images(model):
        names = [f"{IMAGES}/sample-{number:06}.png" for number in range(len(items))]
        files |= dict(zip(names, map(to_png, as_bytes(codec, items)), strict=True))
        table = pl.DataFrame({"file": names})
    if clusters is not None:
        name = "cluster"
        while name in table.columns:
            name = f"generated_{name}"
        table = table.with_columns(pl.Series(name, clusters))
    return files | ({TABLE: to_csv(table, decimals=None)} if table.width else {})


def _draw_samples(
    model: GenerativeModel, real: PreparedData | None, drawn: Samples, cluster: int | None
) -> bytes:
    items = None if real is None else real.items
    if _makes_images(model):
        by_cluster = isinstance(model, InfoGAN) and cluster is None  # a row for each
        drawn = model._preview_samples() if by_cluster else (drawn[0][:SHOWN_IMAGES], None)
    elif isinstance(model, InfoGAN) and real and (is_own := model.predict(real) == cluster).any():
        items = real.items[is_own]
    return to_png(draw_samples(model.reader_, model.codec_, items, *drawn))


def _draw_styles(model: GenerativeModel) -> dict[str, Callable[[], bytes]]:
    if not (isinstance(model, InfoGAN) and _makes_images(model)):
        return {}

    def draw(style: int) -> bytes:
        return to_png(model._draw_traversal(style))

    styles = range(min(model.latents_.n_styles, SHOWN_STYLES))
    return {f"style-{style}.png": partial(draw, style) for style in styles}


def _draw_latents(
    model: VAE, real: PreparedData, classes: Any, title: str
) -> dict[str, Callable[[], bytes]]:
    """The real items' latent vectors, in 2-D and in 3-D."""
    plot = cache(lambda: LatentPlot.of(model, real, classes))

    def draw() -> bytes:
        plot().draw((figure := new_figure((8, 7))).subplots())
        return to_png(figure)

    return {"latent.png": draw, "latent.html": lambda: plot().page(title)}
