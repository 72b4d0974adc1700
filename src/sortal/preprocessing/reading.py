"""Choosing and fitting the reader for a dataset, and applying one to a dataset of any size."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from os import PathLike
from typing import Any, TypeVar

import numpy as np
import polars as pl
from tqdm.auto import tqdm

from sortal.exceptions import DataWarning, InputError
from sortal.io.dataset import Dataset, as_dataset
from sortal.io.frames import TEXT
from sortal.io.parquet import ParquetTable
from sortal.preprocessing.arrays import ArrayReader, sample_rows
from sortal.preprocessing.base import PreparedData, Reader, Runtime
from sortal.preprocessing.encoders.images import ImageReader, PixelReader
from sortal.preprocessing.reversible import ReversibleTableReader
from sortal.preprocessing.roles import counts_rows
from sortal.preprocessing.streaming import Notes, spill, with_notes
from sortal.preprocessing.tables import TableReader

Result = TypeVar("Result")

READER_ROWS = 2**16  # of a table on disk, from which its reader is learned


def fit_reader(
    dataset: Dataset,
    roles: Mapping[str, str] | None,
    encoder: str | PathLike[str] | None,
    per_column: bool,
    rng: np.random.Generator,
    runtime: Runtime,
) -> PreparedData:
    """Learn how to read items like these, and read them."""
    roles = _given_roles(dataset, roles)
    if dataset.kind == "array":
        return ArrayReader.fit_read(dataset)
    if dataset.kind == "images":
        return ImageReader.named(encoder).read(dataset, runtime)
    if not dataset.is_on_disk:
        return TableReader.fit_read(dataset, roles, encoder, per_column, rng, runtime)
    table = dataset.items
    sample = table[sample_rows(np.arange(len(table)), min(READER_ROWS, table.part_size), rng)]
    roles = dict.fromkeys(_row_numbers(table, sample), "id") | roles
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # parts repeat them
            fitted = fit_reader(as_dataset(sample), roles, encoder, per_column, rng, runtime)
    except ValueError as error:
        raise InputError(f"In a sample of the rows: {error}") from error
    return read(dataset, fitted.reader, runtime)


def fit_reversible_reader(
    dataset: Dataset, roles: Mapping[str, str] | None, longest_side: int, runtime: Runtime
) -> PreparedData:
    """As `fit_reader`, but with no encoder, so that numbers can be turned back into items."""
    roles = _given_roles(dataset, roles)
    if dataset.kind == "array":
        return ArrayReader.fit_read(dataset)
    if dataset.kind == "images":
        return PixelReader.like(dataset.items, longest_side).read(dataset, runtime)
    if dataset.kind == "texts":
        raise InputError("sortal generates images, vectors and table rows, but not texts.")
    dataset = dataset.load()
    return ReversibleTableReader.fit(dataset.items, roles, dataset.library).read(dataset, runtime)


def read(X: Any, reader: Reader, runtime: Runtime) -> PreparedData:
    """Read new items as the fit's were read. A table on disk is read to a temporary file."""
    if isinstance(X, PreparedData) and X.reader is reader:
        return X
    dataset = X.dataset if isinstance(X, PreparedData) else as_dataset(X)
    if not dataset.is_on_disk:
        return reader.read(dataset, runtime)
    parts = each_part(dataset, reader, lambda one: reader.read(one, runtime).items, runtime.verbose)
    return PreparedData(dataset, reader, spill(parts), dataset.items)


def each_part(
    dataset: Dataset, reader: Reader, work: Callable[[Dataset], Result], verbose: bool
) -> Iterator[Result]:
    """Yield the result of work on each part of a dataset."""
    notes, parts = Notes(), reader.parts(dataset)
    for span in tqdm(parts, "Reading the table", leave=False, disable=not verbose, unit="part"):
        result, said = with_notes(partial(work, dataset.part(span)), span, len(dataset))
        notes.give(said)
        yield result


def _given_roles(dataset: Dataset, roles: Mapping[str, str] | None) -> dict[str, str]:
    """Return the user's roles, with those that the dataset itself implies."""
    if dataset.kind != "table":
        if roles:
            raise InputError("roles name the columns of a table, and these items have none.")
        return {TEXT: "text"}
    implied = dict.fromkeys(dataset.text_columns, "text")
    if dataset.id_column is not None:
        implied[dataset.id_column] = "id"
    return implied | {str(name): role for name, role in (roles or {}).items()}


def _row_numbers(table: ParquetTable, sample: pl.DataFrame) -> list[str]:
    """The columns that count rows, which a sample alone does not show."""
    names = (cells.name for cells in sample if cells.dtype.is_integer() and cells.is_unique().all())
    return [name for name in names if counts_rows(table.get_column(name))]
