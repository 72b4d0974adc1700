"""A table's columns, as a fit found them."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from sortal.inputs.frames import require_columns
from sortal.inputs.numbers import decimal_mark
from sortal.inputs.roles import FEATURES, ROLES, Column, filled, ordered, parse
from sortal.messages import count, listing, quoted
from sortal.types import Floats


@dataclass(frozen=True)
class Schema:
    """What every reader of tables knows."""

    columns: list[Column]
    mark: str | None  # the decimal mark, for new data that does not show its own

    def names(self, *roles: str) -> list[str]:
        """Return the columns that have one of these roles."""
        return [column.name for column in self.columns if column.role in roles]

    def summary(self) -> list[tuple[str, str]]:
        """Return each role in use with its columns."""
        named: dict[str, list[str]] = {role: [] for role in ROLES}
        for column in self.columns:
            why = f" ({column.why})" if column.why else ""
            named[column.role].append(f"{column.name or '(unnamed)'}{why}")
        return [(role, listing(names, 40)) for role, names in named.items() if names]

    def settled_by(self, table: pl.DataFrame) -> Self:
        """Return this reader with the decimal mark and the date orders that a whole table shows."""
        present = set(table.columns)
        columns = [ordered(c, table[c.name]) if c.name in present else c for c in self.columns]
        return replace(self, columns=columns, mark=decimal_mark(table) or self.mark)

    def parse(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return the features as their roles read them."""
        require_columns(table, self.names(*FEATURES))
        mark = decimal_mark(table) or self.mark
        return pl.DataFrame(
            [
                parse(table[column.name], ordered(column, table[column.name]), mark)
                for column in self.columns
                if column.role in FEATURES
            ]
        )


def as_matrix(lists: pl.Series, width: int | None) -> Floats:
    """Return a column of vectors as a matrix, with a row of NaN for a gap."""
    lengths = lists.list.len()
    width = width or next(iter(lengths.drop_nulls()), 1)
    if (odd := lengths != width).any():
        row = odd.arg_true()[0]
        raise ValueError(
            f"Column {quoted(lists.name)} has {lengths[row]} values in data row {row + 1}, where "
            f"{width} were expected."
        )
    matrix = np.full((len(lists), width), np.nan, np.float32)
    matrix[lists.is_not_null().to_numpy()] = lists.drop_nulls().list.to_array(width).to_numpy()
    return matrix


def check_cells(table: pl.DataFrame, numbers: pl.DataFrame) -> None:
    """Name the cells of `table` that are filled, but could not be read as `numbers`."""
    for column in numbers:
        if not column.has_nulls() or table[column.name].dtype != pl.String:
            continue
        cells = filled(table[column.name])
        if len(rows := (column.is_null() & cells.is_not_null()).arg_true()):
            place = f"{quoted(cells[rows[0]])} in data row {rows[0] + 1}"
            if len(rows) > max(2, cells.count() / 2) or len(rows) == cells.count():
                raise ValueError(
                    f"Column {quoted(column.name)} should hold numbers or dates, but has {place}. "
                    "Correct it, or fit with another role for it."
                )
            warnings.warn(
                f"Column {quoted(column.name)} has {count(len(rows), 'cell')} that cannot be read, "
                f"such as {place}.",
                stacklevel=2,
            )
