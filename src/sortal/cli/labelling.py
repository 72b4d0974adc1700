"""What the commands on labels share: reading the items, and matching the labels to them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from sortal.bulk.columns import item_ids
from sortal.cli import printing
from sortal.cli.results import skipped_files
from sortal.estimator import Estimator
from sortal.files.keys import item_keys
from sortal.files.labels import gather_labels
from sortal.files.sources import Source
from sortal.inputs.numbers import decimal_mark
from sortal.inputs.reading import Reading
from sortal.inputs.roles import Column, parse


class Labelled(NamedTuple):
    """The items, and for each of them its id, its key and any label."""

    reading: Reading
    ids: pl.Series
    keys: list[str]
    labels: list[str | None]


def as_numbers(cells: pl.Series) -> pl.Series:
    """Read one column as numbers, with null for anything else."""
    return parse(cells, Column(cells.name, "number"), decimal_mark(cells.to_frame()))


def read_labelled(
    model: Estimator,
    source: Source,
    id_column: str | None,
    label_files: Sequence[Path],
    label_column: str | None,
) -> Labelled:
    """Read the items as `model` would for a fit, and say how."""
    column = source.column(label_column) if label_column else None
    reading = model.read(source.items, fitting=True)
    printing.roles(reading.reader)
    printing.skipped(skipped_files(source, reading))
    ids = item_ids(source, id_column, reading.reader, model.roles)
    keys = item_keys(source, [label_column])
    return Labelled(reading, ids, keys, gather_labels(label_files, column, keys, ids))
