"""What there is to show of the items: some columns, or pictures."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Self, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.messages import readable
from sortal._utils.types import File, Ints
from sortal.exceptions import InputError
from sortal.io.dataset import as_dataset
from sortal.io.frames import TEXT
from sortal.preprocessing.base import PreparedData
from sortal.preprocessing.columns import Column
from sortal.preprocessing.roles import choose_roles
from sortal.preprocessing.schema import Schema

SHOWN = ("text", "caption", "category", "number", "date")  # the roles, most telling first
MAX_ARRAY_COLUMNS = 32  # in a wider array, such as an embedding, no column means much alone


@dataclass(frozen=True)
class DisplayData:
    """Has a row for each item that could be read. Ignored columns are never among `columns`."""

    table: pl.DataFrame = field(default_factory=pl.DataFrame)
    columns: Sequence[Column] = ()
    pictures: list[File] | NDArray[Any] | None = None

    @classmethod
    def of(cls, prepared: PreparedData, show: Any = None, rows: Ints | None = None) -> Self:
        """Show the items themselves, or else `show`: texts, files, images or a table.

        `rows` chooses some of those that could be read, in rising order.
        """
        kept = prepared.kept if rows is None else prepared.kept[rows]
        is_whole = len(kept) == len(prepared)
        if show is None and prepared.reader.kind == "table":
            table = prepared.table[slice(None) if is_whole else kept]
            return cls._of_table(table, cast(Schema, prepared.reader).columns)
        if show is None:
            dataset = prepared.dataset if prepared.is_scaled else as_dataset(prepared.items)
        elif len(dataset := as_dataset(show).load()) != len(prepared):
            raise InputError(
                f"show has {len(dataset):,} rows, and there are {len(prepared):,} items."
            )
        items = dataset.items
        if dataset.kind == "images":
            return cls(pictures=[items[row] for row in kept])
        if dataset.kind == "texts":
            return cls(items[kept], [Column(TEXT, "text")])
        if dataset.kind == "table":
            return cls._of_table(table := items[kept], choose_roles(table, {}))
        if np.ndim(items) > 2:
            return cls(pictures=np.asarray(items) if is_whole else np.asarray(items)[kept])
        if (
            isinstance(items, np.ndarray)
            and items.ndim == 2
            and items.shape[1] <= MAX_ARRAY_COLUMNS
        ):
            names = [f"column {place}" for place in range(items.shape[1])]
            table = pl.DataFrame(items[kept].astype(np.float64), names, orient="row")
            return cls(table, [Column(name, "number") for name in names])
        return cls()

    @classmethod
    def _of_table(cls, table: pl.DataFrame, columns: Sequence[Column]) -> Self:
        present = set(table.columns)
        shown = [c for role in SHOWN for c in columns if c.role == role and c.name in present]
        return cls(table[[column.name for column in shown]], shown)

    def file_names(self) -> list[str] | None:
        """Return each picture's path below the folder that they share, if they are files."""
        if not isinstance(self.pictures, list):
            return None
        parts = [PurePath(readable(str(file))).parts for file in self.pictures]
        shared = len(os.path.commonprefix([part[:-1] for part in parts]))  # noqa: RUF071
        return ["/".join(part[shared:]) for part in parts]
