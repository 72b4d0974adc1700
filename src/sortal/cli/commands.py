"""What each command does."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

from sortal.cli.results import cluster_table, label_table, summary, write_csv
from sortal.datasets import digits
from sortal.inputs.files import Source, read_source
from sortal.kinds.clusterer import Clusterer
from sortal.loading import load

LABELS, CLUSTERS, MODEL = "labels.csv", "clusters.csv", "model.sortal"


def cluster(
    path: Path,
    output: Path,
    id_column: str | None,
    ignore: Sequence[str],
    truth: str | None,
    previous: Path | None,
    n_clusters: int | None,
    seed: int,
    device: str,
) -> None:
    _protect([path], [output / LABELS, output / CLUSTERS])
    earlier = load(previous) if previous else None
    columns = getattr(earlier, "feature_names_in_", None)
    source = read_source(path, id_column=id_column, truth=truth, ignore=ignore, columns=columns)
    _fit(source, output, Clusterer(n_clusters, random_state=seed, device=device), earlier)


def demo(output: Path, n_clusters: int | None, seed: int, device: str) -> None:
    pixels, classes = digits()
    print("Handwritten digits, 8 × 8 pixels (Alpaydin and Kaynak, UCI).")
    _fit(
        Source(pixels, truth=classes),
        output,
        Clusterer(n_clusters, random_state=seed, device=device),
    )


def predict(model_path: Path, path: Path, output: Path, id_column: str | None) -> None:
    _protect([path, model_path], [output])
    model = load(model_path).set_params(verbose=sys.stderr.isatty())
    columns = getattr(model, "feature_names_in_", None)
    source = read_source(path, id_column=id_column, columns=columns)
    labels = label_table(model, source)
    write_csv(labels, output)
    print(f"Wrote the clusters of {len(labels):,} items to {output}.")


def _fit(source: Source, output: Path, model: Clusterer, previous: object = None) -> None:
    output.mkdir(parents=True, exist_ok=True)  # so that a bad folder fails before the long part
    start = time.perf_counter()
    model.set_params(verbose=sys.stderr.isatty()).fit(source.items, previous=previous)
    labels = label_table(model, source)
    seconds = time.perf_counter() - start
    clusters = cluster_table(model, labels)
    model.set_params(verbose=False).save(output / MODEL)
    write_csv(labels, output / LABELS)
    write_csv(clusters, output / CLUSTERS)
    print(summary(labels, clusters, source.truth, seconds))
    print(f"Wrote {LABELS}, {CLUSTERS} and {MODEL} to {output}.")


def _protect(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    for output in outputs:
        if output.is_dir():
            raise ValueError(f"{output} is a folder. Give -o another name.")
        if output.exists() and any(output.samefile(path) for path in inputs):
            raise ValueError(
                f"The result would overwrite the input {output}. Give -o another name."
            )
