"""The commands that fit and apply a model."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from sortal.atomic import replace_files
from sortal.bulk.columns import fitting_roles, given_roles, item_ids
from sortal.bulk.predicting import predict_file
from sortal.cli import printing
from sortal.cli.fitting import fit, unfinished
from sortal.cli.recordings import read_sequences, state_table
from sortal.cli.results import NAMES, REPORT, skipped_files, write_results
from sortal.datasets import digits
from sortal.estimator import Estimator, Model
from sortal.files.names import read_names
from sortal.files.outputs import protect, table_file
from sortal.files.sources import Source, read_source
from sortal.generators.gan import GAN
from sortal.kinds.clusterer import Clusterer
from sortal.kinds.imsat import IMSAT
from sortal.loading import load
from sortal.messages import count
from sortal.report.findings import Findings
from sortal.report.page import render
from sortal.report.truth import Truth
from sortal.sequences.base import SequenceModel
from sortal.states.tdvae import TDVAE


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
    aside = [*filter(None, [id_column, truth]), *ignore]
    source = read_source(path, aside, sheet, encoding, streams=True)
    roles = fitting_roles(source, given_roles(id_column, [truth, *ignore], text, role), earlier)
    if encoder is None and earlier and earlier.encoder:
        encoder = str(earlier.encoder)
    model = Clusterer(n_clusters, roles=roles, encoder=encoder, random_state=seed, device=device)
    _fit(model, source, path.resolve().name, output, id_column, truth, earlier)


def demo(output: Path, n_clusters: int | None, seed: int, device: str) -> None:
    pixels, classes = digits()
    print("Handwritten digits, 8 × 8 pixels (Alpaydin and Kaynak, UCI).")
    model = Clusterer(n_clusters, random_state=seed, device=device)
    source = Source(pixels, pl.DataFrame({"digit": classes}))
    _fit(model, source, "Handwritten digits", output, truth="digit", show=-pixels.reshape(-1, 8, 8))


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
        raise ValueError(f"{model_path} is a GAN, which only makes items. Use sortal generate.")
    model, by_cluster = _named(model, names) if names else (model, None)
    if isinstance(model, SequenceModel):
        if ray:
            raise ValueError("--ray is for models of separate items, and this one reads sequences.")
        name = "belief" if isinstance(model, TDVAE) else "state"
        states = state_table(model, *read_sequences(path, sheet, encoding), name)
        replace_files({output: table_file([states], output.suffix, decimals=None)})
        print(f"Wrote the {name}s after {count(len(states), 'step')} to {output}.")
        return
    options: dict[str, Any] = {"id_column": id_column, "sheet": sheet, "encoding": encoding}
    written = predict_file(model, path, output, ray=ray, text=text, names=by_cluster, **options)
    printing.skipped(written.skipped)
    print(f"Wrote the {written.columns[1]}s of {count(written.n_rows, 'item')} to {output}.")


def _load_model(path: Path, encoder: str | None = None) -> Any:
    if not isinstance(model := load(path, encoder=encoder), Model):
        raise ValueError(f"{path} is an index, not a model. Use it with sortal search.")
    return model


def _fit(
    model: Clusterer,
    source: Source,
    title: str,
    output: Path,
    id_column: str | None = None,
    truth: str | None = None,
    previous: object = None,
    show: Any = None,
) -> None:
    known = None if truth is None else Truth.of(source.column(truth))
    if id_column is not None:
        source.column(id_column)  # a wrong name, like a bad folder, fails before the long part
    output.mkdir(parents=True, exist_ok=True)
    start = time.perf_counter()
    reading = model.set_params(verbose=sys.stderr.isatty()).read(source.items, fitting=True)
    printing.roles(reading.reader)
    with unfinished(output) as checkpoints:
        fit(model, reading, previous=previous, checkpoint=checkpoints)
        findings = Findings(model, reading, show)
        seconds = time.perf_counter() - start
        ids = item_ids(source, id_column, model.reader_, model.roles)[reading.kept]
        known = known and known[reading.kept]
        skipped = skipped_files(source, reading)
        page = render(findings, ids, known, skipped, title)
        written = write_results(output, findings, ids, page, skipped)

    printing.skipped(skipped)
    printing.clusters(findings.table(), seconds)
    if known:
        printing.scores(known, findings)
    print(f"\nWrote {', '.join(written)} to {output}. Open {output / REPORT} to look around.")


def _named(model: Estimator, path: Path) -> tuple[Clusterer | IMSAT, dict[int, str]]:
    """Return the model at the level that the names are for, once they are seen to be its own."""
    if not isinstance(model, Clusterer | IMSAT):
        raise ValueError(f"--names is for a report's clusters, not for a {type(model).__name__}.")
    names = read_names(path)
    if isinstance(model, Clusterer) and names.level not in (None, model.n_clusters_):
        model = model.cut(names.level or 0)
    sizes = dict(pl.Series(model.labels_).value_counts().rows())
    fits = (one in sizes and names.sizes.get(one) in (None, sizes[one]) for one in names.names)
    if not all(fits):
        raise ValueError(
            f"{path} does not match this model's clusters. Take the names from the report or the "
            "clusters.csv that was written with it."
        )
    return model, names.names
