"""The command that fits or loads a generator, and writes what it makes."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sortal._ground_truth import GroundTruth
from sortal._utils.messages import listing
from sortal.cli import printing
from sortal.cli.fitting import fit_and_save
from sortal.cli.results import keep_apart, write_files
from sortal.cli.samples import GENERATOR, IMAGES, NAMES, latent_files, sample_files
from sortal.cli.settings import configure
from sortal.exceptions import InputError
from sortal.generate.base import GenerativeModel
from sortal.generate.elastic import ElasticInfoGAN
from sortal.generate.gan import GAN
from sortal.generate.infogan import InfoGAN
from sortal.generate.scores import score_generator
from sortal.generate.vae import VAE
from sortal.io.dataset import Dataset, read_dataset
from sortal.io.outputs import OutputFolder
from sortal.loading import load_as
from sortal.persistence.checkpoints import CHECKPOINT
from sortal.preprocessing.base import PreparedData
from sortal.workflows.columns import fitting_roles, given_roles

METHODS: dict[str, type[GenerativeModel]] = {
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
        raise InputError(f"{path} is fitted already. To change how, give the data instead.")
    if real and not is_saved:
        raise InputError("--real goes with a saved model. A fit is compared with its own input.")
    if truth and not data:
        raise InputError("--truth names a column of the real items. Give those with --real.")
    if is_saved:
        model = load_as(path, GenerativeModel, "makes no items. Give the data")
    else:
        model = _build(method or "elastic", arguments, seed or 0, device)
    model.set_params(verbose=sys.stderr.isatty())
    _check_cluster(model, cluster)
    prepared = known = None
    if data:
        keep_apart([data], output, NAMES, IMAGES)
        dataset = read_dataset(
            data, id_column=id_column, aside=[truth, *ignore], sheet=sheet, encoding=encoding
        ).load()
        if truth:
            GroundTruth.of(
                known := dataset.column(truth)
            )  # a column that cannot be classes fails now
        if is_saved:
            prepared = model.read(dataset)
        else:
            roles = fitting_roles(
                dataset, given_roles(id_column, [truth, *ignore], text, role), None
            )
            prepared = _fit(model.set_params(roles=roles), dataset, output)

    files = sample_files(model, prepared, n, cluster, seed if is_saved else seed or 0)
    if isinstance(model, VAE) and prepared:
        files |= latent_files(model, prepared, known, path.resolve().name)
    names = write_files(
        OutputFolder(output, "generate"), files, [f"{IMAGES}/sample-{'[0-9]' * 6}.png"]
    )
    print(f"\nWrote {listing(names, 10)} to {output}.")
    if prepared and known is not None:
        printing.figures(score_generator(model, prepared, known))


def _build(method: str, arguments: dict[str, Any], seed: int, device: str) -> GenerativeModel:
    model = METHODS[method](random_state=seed, device=device)
    return configure(model, arguments, f"--method {method}")


def _check_cluster(model: GenerativeModel, cluster: int | None) -> None:
    """Refuse before the fit what could only fail after it."""
    if cluster is None:
        return
    if not isinstance(model, InfoGAN):
        raise InputError(f"A {type(model).__name__} has no clusters. Use --method elastic.")
    if isinstance(model.n_clusters, int) and cluster >= model.n_clusters:
        raise InputError(f"There is no cluster {cluster}. Choose from 0 to {model.n_clusters - 1}.")


def _fit(model: GenerativeModel, dataset: Dataset, output: Path) -> PreparedData:
    progress = output / PROGRESS
    prepared = model.read(dataset, fitting=True)
    printing.roles(prepared.reader)
    printing.skipped(prepared.skipped_files)
    print(
        f"Pictures appear in {progress} as it learns. If stopped, repeat the command.", flush=True
    )
    with (folder := OutputFolder(output, "generate")).reserve(f"{PROGRESS}/step-{'[0-9]' * 6}.png"):
        fit_and_save(model, prepared, folder, GENERATOR, progress / CHECKPOINT, progress=progress)
    if isinstance(model, InfoGAN):
        printing.shares(model.proportions_)
    return prepared
