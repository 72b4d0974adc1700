"""What there is to show of the items: some columns, or pictures."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal.inputs.frames import TEXT, as_frame, as_texts, is_table
from sortal.inputs.numbers import decimal_mark
from sortal.inputs.reading import Reading, as_files
from sortal.inputs.roles import Column, choose_roles
from sortal.inputs.tables import TableReader
from sortal.messages import readable
from sortal.types import File, Ints

SHOWN = ("text", "caption", "category", "number", "date")  # the roles, most telling first
MAX_ARRAY_COLUMNS = 32  # in a wider array, such as an embedding, no column means much alone


@dataclass(frozen=True)
class Exhibits:
    """Has a row for each item that could be read. Ignored columns are never among `columns`."""

    table: pl.DataFrame = field(default_factory=pl.DataFrame)
    columns: Sequence[Column] = ()
    pictures: list[File] | NDArray[Any] | None = None

    @classmethod
    def of(cls, reading: Reading, show: Any = None, rows: Ints | None = None) -> Self:
        """Show the items themselves, or else `show`: texts, files, images or a table.

        `rows` chooses some of those that could be read, in rising order.
        """
        kept = reading.kept if rows is None else reading.kept[rows]
        is_whole = len(kept) == len(reading)
        if show is None and isinstance(reading.reader, TableReader) and reading.table is not None:
            return cls._of_table(
                reading.table[slice(None) if is_whole else kept], reading.reader.columns
            )
        if show is None:
            show = reading.given if reading.is_scaled else reading.items
        elif len(show) != len(reading):
            raise ValueError(f"show has {len(show):,} rows, and there are {len(reading):,} items.")
        if (files := as_files(show)) is not None:
            return cls(pictures=[files[row] for row in kept])
        if (texts := as_texts(show)) is not None:
            return cls(texts[kept], [Column(TEXT, "text")])
        if is_table(show):
            table = as_frame(show)[kept]
            return cls._of_table(table, choose_roles(table, {}, decimal_mark(table)))
        if np.ndim(show) > 2:
            return cls(pictures=np.asarray(show) if is_whole else np.asarray(show)[kept])
        if isinstance(show, np.ndarray) and show.ndim == 2 and show.shape[1] <= MAX_ARRAY_COLUMNS:
            names = [f"column {place}" for place in range(show.shape[1])]
            table = pl.DataFrame(show[kept].astype(np.float64), names, orient="row")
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
