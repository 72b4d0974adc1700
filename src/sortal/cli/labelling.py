"""What the commands on labels share: reading the items, and matching the labels to them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from sortal.base import Estimator
from sortal.cli import printing
from sortal.io.dataset import Dataset
from sortal.io.keys import item_keys
from sortal.io.labels import gather_labels
from sortal.io.numbers import decimal_mark
from sortal.preprocessing.base import PreparedData
from sortal.preprocessing.roles import Column, parse


class Labelled(NamedTuple):
    """The items, and for each of them its id, its key and any label."""

    prepared: PreparedData
    ids: pl.Series
    keys: list[str]
    labels: list[str | None]


def as_numbers(cells: pl.Series) -> pl.Series:
    """Read one column as numbers, with null for anything else."""
    return parse(cells, Column(cells.name, "number"), decimal_mark(cells.to_frame()))


def read_labelled(
    model: Estimator,
    dataset: Dataset,
    id_column: str | None,
    label_files: Sequence[Path],
    label_column: str | None,
) -> Labelled:
    """Read the items as `model` would for a fit, and say how."""
    column = dataset.column(label_column) if label_column else None
    prepared = model.read(dataset, fitting=True)
    printing.roles(prepared.reader)
    printing.skipped(prepared.skipped_files)
    ids = prepared.reader.ids(dataset, model.roles)
    keys = item_keys(dataset, [label_column])
    return Labelled(prepared, ids, keys, gather_labels(label_files, column, keys, ids))
