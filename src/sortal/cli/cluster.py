"""`sortal cluster` and `sortal demo`."""

import time
from pathlib import Path
from typing import Any

import sortal
from sortal._utils.messages import count, printable
from sortal.cli import options, printing
from sortal.cli.models import load_model
from sortal.cli.printing import SHOWN


def cluster(
    input: options.Input,
    /,
    *,
    output: options.Output,
    n_clusters: options.Clusters = None,
    truth: options.Truth = None,
    previous: Path | None = None,
    encoder: options.Encoder = None,
    reading: options.Reading = options.READING,
    fitting: options.Roles = options.ROLES,
) -> None:
    """Sort the items of a file or folder into clusters.

    Parameters
    ----------
    output
        The folder for the report, the labels and the model.
    previous
        An earlier model, or its folder of results: clusters that persist keep their ids.
    """
    earlier = _load_previous(previous, encoder, input, reading) if previous else None
    model = fitting.build("Clusterer", n_clusters=n_clusters, encoder=encoder)
    run, start = sortal.cluster_file, time.perf_counter()
    result = run(model, input, output, truth=truth, previous=earlier, **reading.options())
    _report(result, output, start)


def demo(
    *,
    output: options.Output = Path("sortal-demo"),
    n_clusters: options.Clusters = None,
    fitting: options.Fitting = options.FITTING,
) -> None:
    """Cluster 1,797 handwritten digits that come with the install.

    Parameters
    ----------
    output
        The folder for the results (default: sortal-demo).
    """
    from sortal.workflows.cluster import cluster_digits

    print("Handwritten digits, 8 × 8 pixels (Alpaydin and Kaynak, UCI).")
    model, start = fitting.build("Clusterer", n_clusters=n_clusters), time.perf_counter()
    _report(cluster_digits(model, output), output, start)


def _load_previous(path: Path, encoder: str | None, data: Path, reading: options.Reading) -> Any:
    """A folder as --encoder is the new fit's. It is the earlier model's too, if that has moved."""
    model = load_model(path, sortal.Clusterer, "has no clusters to go on from")
    if encoder and Path(encoder).is_dir() and model.reader_.uses_network:
        try:
            model.read(sortal.read_dataset(data, **reading.options()))  # and caches the embeddings
        except sortal.EncoderError:
            return load_model(path, sortal.Clusterer, "", encoder)
    return model


def _report(result: Any, output: Path, start: float) -> None:
    table = result.clusters
    printing.skipped(result.skipped)
    print(
        f"{count(table['size'].sum(), 'item')} in {count(len(table), 'cluster')}, with "
        f"{count(table['outliers'].sum(), 'outlier')} ({time.perf_counter() - start:.1f} s)\n"
    )
    print("cluster      size   share  stability")
    for id, size, share, stability, _, _, name in table.head(SHOWN).rows():
        bar = printing.bar(size, table["size"][0])
        named = "" if name == f"Cluster {id}" else printable(name, 64)
        print(f"{id:7}{size:10,}{share:8.1%}{stability:11.2f}  {bar:12}  {named}".rstrip())
    printing.rest(len(table), "smaller")
    if len(table) == 1:
        print("No split is clearer than in noise. To divide the items anyway, give -k.")
    if result.scores:
        scores = (
            f"{n} {x:{'.1%' if n == 'accuracy' else '.2f'}}" for n, x in result.scores.items()
        )
        print(f"\nAgainst the known classes: {', '.join(scores)}")
        if max(len(table), len(result.confusion)) <= SHOWN:
            _print_confusion(result.confusion)
    printing.written(result.files, output)


def _print_confusion(table: Any) -> None:
    names, counts = [printable(name, 24) for name in table["class"]], table.drop("class")
    width, cell = max(7, *map(len, names)), max(5, 2 + len(str(counts.to_numpy().max())))
    print()
    for name, row in [("cluster", counts.columns), *zip(names, counts.rows(), strict=True)]:
        print(f"{name:>{width}}" + "".join(f"{n or '.':>{cell}}" for n in row))
