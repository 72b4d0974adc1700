"""The files that the commands write."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal.exceptions import InputError
from sortal.io.outputs import OutputFolder, protect, table_file
from sortal.io.parquet import PART_ROWS
from sortal.io.tables import to_csv
from sortal.persistence.atomic import Content
from sortal.viz.summary import ClusterSummary
from sortal.workflows.predictions import label_table

REPORT, MODEL = "report.html", "model.sortal"
LABELS, CLUSTERS, SKIPPED = "labels.csv", "clusters.csv", "skipped.csv"
NAMES = REPORT, LABELS, CLUSTERS, MODEL, SKIPPED


def keep_apart(
    inputs: Sequence[Path], output: Path, names: Sequence[str], images: str = ""
) -> None:
    """Refuse results that would replace an input, or be taken for a part of it next time."""
    protect(inputs, [output / name for name in names])
    for path in inputs:
        given, folder = path.resolve(), output.resolve()
        if folder.is_relative_to(given) or (images and given.is_relative_to(folder / images)):
            raise InputError(
                f"The results would get among the files of {path}. Give -o another place."
            )


def write_files(
    folder: OutputFolder, files: Mapping[str, bytes], stale: Sequence[str]
) -> list[str]:
    """Return the names for a message, with a subfolder's once."""
    folder.write(files, stale)
    return list(dict.fromkeys(re.sub("/.*", "/", name) for name in files))


def array_bytes(array: NDArray[Any]) -> bytes:
    """Return the content of a .npy file."""
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def write_results(
    folder: OutputFolder,
    findings: ClusterSummary,
    ids: pl.Series,
    page: bytes,
    skipped: Mapping[str, str],
) -> list[str]:
    """Write all of a fit's files or none, and return their names."""
    labels = label_table(ids, *findings.all[:3]).iter_slices(PART_ROWS)
    files: dict[str, Content] = {
        REPORT: page,
        LABELS: table_file(labels, ".csv"),
        CLUSTERS: to_csv(findings.table()),
        MODEL: findings.model.set_params(verbose=False).to_bytes(),
    }
    if skipped or folder.has_written(SKIPPED):
        files[SKIPPED] = to_csv(pl.DataFrame({"id": [*skipped], "reason": [*skipped.values()]}))
    folder.write(files)
    return list(files)
