"""The tables that commands write, and the summary that they print."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score

from sortal.inputs.files import Source
from sortal.inputs.tables import escape_formulas
from sortal.kinds.clusterer import Clusterer
from sortal.kinds.imsat import IMSAT
from sortal.metrics import clustering_accuracy
from sortal.storage import replacing

SHOWN = 15  # clusters in the summary


def label_table(model: Clusterer | IMSAT, source: Source) -> pl.DataFrame:
    """A row an item, in input order. IMSAT has no outlier score, so it leaves that column empty."""
    if isinstance(model, Clusterer):
        clusters, confidence, outlier = model.assign(source.items)
    else:
        chances = model.predict_proba(source.items)
        clusters, confidence, outlier = chances.argmax(axis=1), chances.max(axis=1), None
    ids = np.arange(len(clusters)) if source.ids is None else source.ids
    return pl.DataFrame(
        {"id": ids, "cluster": clusters, "confidence": confidence, "outlier": outlier}
    )


def cluster_table(model: Clusterer, labels: pl.DataFrame) -> pl.DataFrame:
    """A row a cluster, largest first."""
    counts = labels.group_by("cluster").agg(
        size=pl.len(), confidence=pl.mean("confidence"), outliers=pl.sum("outlier")
    )
    fitted = pl.DataFrame(
        {"cluster": model.clusters_, "share": model.proportions_, "stability": model.stability_}
    )
    table = fitted.join(counts, on="cluster").sort("size", "cluster", descending=[True, False])
    return table.select("cluster", "size", "share", "stability", "confidence", "outliers")


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """Write a table atomically, in a form that is safe to open in a spreadsheet."""
    with replacing(path) as draft:
        escape_formulas(table).write_csv(draft, float_precision=4)


def summary(
    labels: pl.DataFrame, clusters: pl.DataFrame, truth: NDArray[Any] | None, seconds: float
) -> str:
    """The largest clusters as a table with bars, and their scores if the classes are known."""
    lines = [
        f"{_count(len(labels), 'item')} in {_count(len(clusters), 'cluster')}, with "
        f"{_count(int(labels['outlier'].sum()), 'outlier')} ({seconds:.1f} s)",
        "",
        "cluster      size   share  stability  confidence",
    ]
    for cluster, size, share, stability, confidence, _ in clusters.head(SHOWN).rows():
        bar = "#" * max(1, round(24 * size / clusters["size"][0]))
        lines.append(f"{cluster:7}{size:10,}{share:8.1%}{stability:11.2f}{confidence:12.2f}  {bar}")
    if len(clusters) > SHOWN:
        lines.append(f"and {len(clusters) - SHOWN} smaller")
    if truth is not None:
        found = labels["cluster"].to_numpy()
        lines.append(
            f"\nAgainst the known classes: accuracy {clustering_accuracy(truth, found):.1%}, "
            f"adjusted Rand index {adjusted_rand_score(truth, found):.2f}"
        )
    return "\n".join(lines)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
