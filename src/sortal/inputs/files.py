"""From a user's file to items, their ids and any known classes."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from sortal.inputs.items import listing
from sortal.inputs.tables import read_table, to_numbers


@dataclass(frozen=True)
class Source:
    """Items as the estimators take them, and what the file says about each."""

    items: Any
    ids: pl.Series | None = None
    truth: NDArray[Any] | None = None


def read_source(
    path: Path,
    *,
    id_column: str | None = None,
    truth: str | None = None,
    ignore: Sequence[str] = (),
    columns: Sequence[str] | None = None,
) -> Source:
    """Read a file by its extension. In a .npz file, "column" means an array with a value a row.

    `columns` are those of a fitted model. A table then yields just these, in this order.
    """
    match path.suffix.lower():
        case ".csv":
            return _from_table(path, id_column, truth, ignore, columns)
        case ".npy" | ".npz":
            return _from_arrays(path, id_column, truth, ignore)
    raise ValueError(
        f"{path}: sortal reads .npy, .npz and .csv files. Save the data as one of these."
    )


def _from_table(
    path: Path,
    id_column: str | None,
    truth: str | None,
    ignore: Sequence[str],
    columns: Sequence[str] | None,
) -> Source:
    table = read_table(path)
    wanted = [] if columns is None else list(columns)
    _require(path, "column", [id_column, truth, *ignore, *wanted], table.columns)
    evident_ids = [name for name in table.columns if name.lower() == "id"]
    if table.columns[0] == "":  # where pandas and R write their row names
        evident_ids.append("")
    id_column = id_column or next(iter(evident_ids), None)
    set_aside = {id_column, truth, *ignore, *evident_ids}
    names = wanted or [name for name in table.columns if name not in set_aside]
    if not names:
        raise ValueError(f"{path} has no column left to cluster on.")
    return Source(
        to_numbers(table[names], path),
        None if id_column is None else table[id_column],
        None if truth is None else table[truth].fill_null("").to_numpy(),
    )


def _from_arrays(
    path: Path, id_column: str | None, truth: str | None, ignore: Sequence[str]
) -> Source:
    arrays = _read_arrays(path)
    _require(path, "array", [id_column, truth, *ignore], list(arrays))
    rest = [name for name in arrays if name not in {id_column, truth, *ignore}]
    choices = ["X"] if "X" in rest else [name for name in rest if arrays[name].ndim > 1]
    if len(choices) != 1:
        shapes = listing(f"{name} {array.shape}" for name, array in arrays.items())
        raise ValueError(
            f"{path} holds {shapes}. sortal needs one array of two or more dimensions, a row an "
            "item; among several, call it X."
        )
    items = arrays[choices[0]]
    for name in filter(None, [id_column, truth]):
        if arrays[name].shape != items.shape[:1]:
            raise ValueError(
                f"{path}: {name} must hold one value for each of {items.shape[0]} items."
            )
    return Source(
        items,
        None if id_column is None else pl.Series(arrays[id_column].astype(str)),
        None if truth is None else arrays[truth],
    )


def _read_arrays(path: Path) -> dict[str, Any]:
    try:
        content = np.load(path, mmap_mode="r")
        if isinstance(content, np.ndarray):
            return {"X": content}
        with content:
            is_sparse = {"format", "shape", "data"} <= set(content)
            return {"X": sparse.load_npz(path)} if is_sparse else dict(content)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} is damaged, or holds Python objects. Save plain arrays with numpy.save or "
            "numpy.savez."
        ) from error


def _require(path: Path, kind: str, names: Sequence[str | None], present: Sequence[str]) -> None:
    known = set(present)
    if missing := [repr(name) for name in names if name is not None and name not in known]:
        raise ValueError(
            f"{path} has no {kind} {listing(missing)}. It has {listing(map(repr, present), 10)}."
        )
