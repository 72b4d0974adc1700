"""The command that fits or loads a generator, and writes what it makes."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sortal.bulk.columns import fitting_roles, given_roles, new_items
from sortal.checkpoints import CHECKPOINT
from sortal.cli import printing
from sortal.cli.fitting import fit_and_save
from sortal.cli.results import keep_apart, skipped_files, write_files
from sortal.cli.samples import GENERATOR, IMAGES, NAMES, latent_files, sample_files
from sortal.cli.settings import configure
from sortal.files.sources import Source, read_source
from sortal.generators.base import Generative
from sortal.generators.elastic import ElasticInfoGAN
from sortal.generators.gan import GAN
from sortal.generators.infogan import InfoGAN
from sortal.generators.vae import VAE
from sortal.inputs.reading import Reading
from sortal.loading import load_as
from sortal.messages import listing
from sortal.report.judge import score_generator
from sortal.report.truth import Truth

METHODS: dict[str, type[Generative]] = {
    "elastic": ElasticInfoGAN,
    "infogan": InfoGAN,
    "gan": GAN,
    "vae": VAE,
}
PROGRESS = "progress"


def generate(
    path: Path,
    output: Path,
    n: int | None,
    cluster: int | None,
    method: str | None,
    n_clusters: int | None,
    settings: Sequence[tuple[str, Any]],
    real: Path | None,
    truth: str | None,
    id_column: str | None,
    ignore: Sequence[str],
    text: Sequence[str],
    role: Sequence[tuple[str, str]],
    sheet: str | None,
    encoding: str | None,
    encoder: str | None,
    seed: int | None,
    device: str,
) -> None:
    is_saved = path.suffix == ".sortal"
    data = real if is_saved else path
    named = {"n_clusters": n_clusters, "encoder": encoder}
    arguments = {name: value for name, value in named.items() if value is not None} | dict(settings)
    if is_saved and (method or arguments or ignore or text or role):
        raise ValueError(f"{path} is fitted already. To change how, give the data instead.")
    if real and not is_saved:
        raise ValueError("--real goes with a saved model. A fit is compared with its own input.")
    if truth and not data:
        raise ValueError("--truth names a column of the real items. Give those with --real.")
    if is_saved:
        model = load_as(path, Generative, "makes no items. Give the data")
    else:
        model = _build(method or "elastic", arguments, seed or 0, device)
    model.set_params(verbose=sys.stderr.isatty())
    _check_cluster(model, cluster)
    reading = known = None
    if data:
        keep_apart([data], output, NAMES, IMAGES)
        source = read_source(data, [*filter(None, [id_column, truth]), *ignore], sheet, encoding)
        if truth:
            Truth.of(known := source.column(truth))  # a column that cannot be classes fails now
        if is_saved:
            reading = model.read(new_items(source, model.reader_, id_column, ()))
        else:
            roles = fitting_roles(
                source, given_roles(id_column, [truth, *ignore], text, role), None
            )
            reading = _fit(model.set_params(roles=roles), source, output)

    files = sample_files(model, reading, n, cluster, seed if is_saved else seed or 0)
    if isinstance(model, VAE) and reading:
        files |= latent_files(model, reading, known, path.resolve().name)
    names = write_files(output, files, rf"{IMAGES}/sample-\d{{6}}\.png")
    print(f"\nWrote {listing(names, 10)} to {output}.")
    if reading and known is not None:
        printing.figures(score_generator(model, reading, known))


def _build(method: str, arguments: dict[str, Any], seed: int, device: str) -> Generative:
    model = METHODS[method](random_state=seed, device=device)
    return configure(model, arguments, f"--method {method}")


def _check_cluster(model: Generative, cluster: int | None) -> None:
    """Refuse before the fit what could only fail after it."""
    if cluster is None:
        return
    if not isinstance(model, InfoGAN):
        raise ValueError(f"A {type(model).__name__} has no clusters. Use --method elastic.")
    if isinstance(model.n_clusters, int) and cluster >= model.n_clusters:
        raise ValueError(f"There is no cluster {cluster}. Choose from 0 to {model.n_clusters - 1}.")


def _fit(model: Generative, source: Source, output: Path) -> Reading:
    progress = output / PROGRESS
    reading = model.read(source.items, fitting=True)
    printing.roles(reading.reader)
    printing.skipped(skipped_files(source, reading))
    print(
        f"Pictures appear in {progress} as it learns. If stopped, repeat the command.", flush=True
    )
    fit_and_save(model, reading, output / GENERATOR, progress / CHECKPOINT, progress=progress)
    if isinstance(model, InfoGAN):
        printing.shares(model.proportions_)
    return reading
