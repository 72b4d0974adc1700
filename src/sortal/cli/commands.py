"""The commands that fit and apply a model."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from sortal._ground_truth import GroundTruth
from sortal._utils.messages import count
from sortal.base import Estimator, Model
from sortal.cli import printing
from sortal.cli.fitting import fit
from sortal.cli.recordings import read_sequences, state_table
from sortal.cli.results import NAMES, REPORT, write_results
from sortal.cluster.clusterer import Clusterer
from sortal.cluster.imsat import IMSAT
from sortal.datasets import digits
from sortal.exceptions import InputError
from sortal.forecast.tdvae import TDVAE
from sortal.generate.gan import GAN
from sortal.io.dataset import Dataset, read_dataset
from sortal.io.names import read_names
from sortal.io.outputs import OutputFolder, protect, table_file
from sortal.loading import load
from sortal.sequence_model import SequenceModel
from sortal.viz.report import render
from sortal.viz.summary import ClusterSummary
from sortal.workflows.columns import fitting_roles, given_roles
from sortal.workflows.predict import predict_file


def cluster(
    path: Path,
    output: Path,
    id_column: str | None,
    ignore: Sequence[str],
    text: Sequence[str],
    role: Sequence[tuple[str, str]],
    truth: str | None,
    sheet: str | None,
    encoding: str | None,
    encoder: str | None,
    previous: Path | None,
    n_clusters: int | None,
    seed: int,
    device: str,
) -> None:
    protect([path], [output / name for name in NAMES])
    earlier = _load_model(previous) if previous else None
    dataset = read_dataset(
        path, id_column=id_column, aside=[truth, *ignore], sheet=sheet, encoding=encoding
    )
    roles = fitting_roles(dataset, given_roles(id_column, [truth, *ignore], text, role), earlier)
    if encoder is None and earlier and earlier.encoder:
        encoder = str(earlier.encoder)
    model = Clusterer(n_clusters, roles=roles, encoder=encoder, random_state=seed, device=device)
    _fit(
        model,
        dataset,
        path.resolve().name,
        OutputFolder(output, "cluster"),
        id_column,
        truth,
        earlier,
    )


def demo(output: Path, n_clusters: int | None, seed: int, device: str) -> None:
    pixels, classes = digits()
    print("Handwritten digits, 8 × 8 pixels (Alpaydin and Kaynak, UCI).")
    model = Clusterer(n_clusters, random_state=seed, device=device)
    dataset = Dataset("array", pixels, pl.DataFrame({"digit": classes}))
    _fit(
        model,
        dataset,
        "Handwritten digits",
        OutputFolder(output, "demo"),
        truth="digit",
        show=-pixels.reshape(-1, 8, 8),
    )


def predict(
    model_path: Path,
    path: Path,
    output: Path,
    id_column: str | None,
    text: Sequence[str],
    sheet: str | None,
    encoding: str | None,
    encoder: str | None,
    names: Path | None,
    ray: str | None,
) -> None:
    protect([path, model_path, *filter(None, [names])], [output])
    model = _load_model(model_path, encoder).set_params(verbose=sys.stderr.isatty())
    if isinstance(model, GAN):
        raise InputError(f"{model_path} is a GAN, which only makes items. Use sortal generate.")
    model, by_cluster = _named(model, names) if names else (model, None)
    if isinstance(model, SequenceModel):
        if ray:
            raise InputError("--ray is for models of separate items, and this one reads sequences.")
        name = "belief" if isinstance(model, TDVAE) else "state"
        states = state_table(model, *read_sequences(path, sheet, encoding), name)
        OutputFolder(output.parent, "predict").write(
            {output.name: table_file([states], output.suffix, decimals=None)}
        )
        print(f"Wrote the {name}s after {count(len(states), 'step')} to {output}.")
        return
    options: dict[str, Any] = {"id_column": id_column, "sheet": sheet, "encoding": encoding}
    written = predict_file(model, path, output, ray=ray, text=text, names=by_cluster, **options)
    printing.skipped(written.skipped)
    print(f"Wrote the {written.columns[1]}s of {count(written.n_rows, 'item')} to {output}.")


def _load_model(path: Path, encoder: str | None = None) -> Any:
    if not isinstance(model := load(path, encoder=encoder), Model):
        raise InputError(f"{path} is an index, not a model. Use it with sortal search.")
    return model


def _fit(
    model: Clusterer,
    dataset: Dataset,
    title: str,
    output: OutputFolder,
    id_column: str | None = None,
    truth: str | None = None,
    previous: object = None,
    show: Any = None,
) -> None:
    known = None if truth is None else GroundTruth.of(dataset.column(truth))
    output.path.mkdir(parents=True, exist_ok=True)
    start = time.perf_counter()
    prepared = model.set_params(verbose=sys.stderr.isatty()).read(dataset, fitting=True)
    printing.roles(prepared.reader)
    with output.unfinished() as checkpoints:
        fit(model, prepared, previous=previous, checkpoint=checkpoints)
        findings = ClusterSummary(model, prepared, show)
        seconds = time.perf_counter() - start
        ids = model.reader_.ids(dataset, model.roles)[prepared.kept]
        known = known and known[prepared.kept]
        skipped = prepared.skipped_files
        page = render(findings, ids, known, skipped, title)
        written = write_results(output, findings, ids, page, skipped)

    printing.skipped(skipped)
    printing.clusters(findings.table(), seconds)
    if known:
        printing.scores(known, findings)
    print(f"\nWrote {', '.join(written)} to {output.path}. Open {output.path / REPORT} to look.")


def _named(model: Estimator, path: Path) -> tuple[Clusterer | IMSAT, dict[int, str]]:
    """Return the model at the level that the names are for, once they are seen to be its own."""
    if not isinstance(model, Clusterer | IMSAT):
        raise InputError(f"--names is for a report's clusters, not for a {type(model).__name__}.")
    names = read_names(path)
    if isinstance(model, Clusterer) and names.level not in (None, model.n_clusters_):
        model = model.cut(names.level or 0)
    sizes = dict(pl.Series(model.labels_).value_counts().rows())
    fits = (one in sizes and names.sizes.get(one) in (None, sizes[one]) for one in names.names)
    if not all(fits):
        raise InputError(
            f"{path} does not match this model's clusters. Take the names from the report or the "
            "clusters.csv that was written with it."
        )
    return model, names.names
