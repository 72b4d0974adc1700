"""A table's columns, as a fit found them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sortal._utils.messages import count, listing, option, quoted, warn
from sortal._utils.types import Floats
from sortal.exceptions import InputError
from sortal.io.dataset import Dataset
from sortal.io.frames import TEXT, require_columns
from sortal.io.missing import filled
from sortal.preprocessing.arrays import check_array_items
from sortal.preprocessing.base import PreparedData, Reader, Runtime
from sortal.preprocessing.columns import Column, example_cell, parse_columns
from sortal.preprocessing.roles import FEATURES, ROLES


@dataclass(frozen=True)
class Schema(Reader):
    """What every reader of tables knows."""

    kind = "table"
    columns: list[Column]

    def read(self, dataset: Dataset, runtime: Runtime) -> PreparedData:
        table = self._align(dataset)
        return PreparedData(dataset, self, self.transform(table, runtime), table)

    def transform(self, table: pl.DataFrame, runtime: Runtime) -> Floats:
        """Return a table's numbers. Columns are found by name."""
        raise NotImplementedError

    @property
    def roles(self) -> dict[str, str]:
        return {c.name: f"date-{c.order}" if c.order else c.role for c in self.columns}

    @property
    def input_attributes(self) -> dict[str, Any]:
        names = np.array([column.name for column in self.columns], dtype=object)
        return {"feature_names_in_": names, "n_features_in_": len(names)}

    def names(self, *roles: str) -> list[str]:
        return [column.name for column in self.columns if column.role in roles]

    def summary(self) -> list[tuple[str, str]]:
        """Return each role in use with its columns."""
        named: dict[str, list[str]] = {role: [] for role in (*ROLES, *self.roles.values())}
        for column in self.columns:
            why = f" ({column.why})" if column.why else ""
            named[column.role].append(f"{column.name or '(unnamed)'}{why}")
        return [(role, listing(names, 40)) for role, names in named.items() if names]

    def parse(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return the features as their roles read them."""
        return parse_columns(table, [c for c in self.columns if c.role in FEATURES])

    def match_names(self, table: pl.DataFrame) -> pl.DataFrame:
        """Where a column is missing, take the only one whose name differs in case or spacing."""
        known, aliases = self.roles, defaultdict(list)
        if missing := known.keys() - table.columns:
            for name in set(table.columns) - known.keys():
                aliases[_plain(name or "column_0")].append(name)  # as format 1 named an unnamed one
        found = {name: aliases[_plain(name)] for name in missing}
        return table.rename({one[0]: name for name, one in found.items() if len(one) == 1})

    def _align(self, dataset: Dataset) -> pl.DataFrame:
        """Give a dataset the fit's column names, where only one match is possible."""
        items, features, texts = dataset.items, self.names(*FEATURES), self.names("text")
        if dataset.kind == "table":
            items = self.match_names(items)
            if not (given := dataset.text_columns):
                return items
            require_columns(items, given)
            if len(given) != len(texts):
                raise InputError(
                    f"The model reads {len(texts)} text columns, and {option('text')} names "
                    f"{len(given)}."
                )
            return items.with_columns(items[a].alias(b) for a, b in zip(given, texts, strict=True))
        if dataset.kind == "texts" and features == self.names("text", "category")[:1]:
            return items.rename({TEXT: features[0]})
        array = check_array_items(items) if dataset.kind == "array" else None
        if isinstance(array, np.ndarray) and array.ndim == 2:
            if features == self.names("vector")[:1]:
                return pl.DataFrame({features[0]: pl.Series(array).arr.to_list()})
            for names in (features, list(self.roles)):
                if len(names) == array.shape[1]:
                    return pl.DataFrame(array, names, orient="row")
        wanted = listing(map(quoted, features), 10)
        raise InputError(f"The model was fitted on a table. Give it one with {wanted}.")


def _plain(name: str) -> str:
    return "".join(name.casefold().split())


def as_matrix(lists: pl.Series, width: int | None) -> Floats:
    """Return a column of vectors as a matrix, with a row of NaN for a gap."""
    lengths = lists.list.len()
    width = width or next(iter(lengths.drop_nulls()), 1)
    if (odd := lengths != width).any():
        row = odd.arg_true()[0]
        raise InputError(
            f"Column {quoted(lists.name)} has {lengths[row]} values in data row {row + 1}, where "
            f"{width} were expected."
        )
    matrix = np.full((len(lists), width), np.nan, np.float32)
    matrix[lists.is_not_null().to_numpy()] = lists.drop_nulls().list.to_array(width).to_numpy()
    return matrix


def check_cells(table: pl.DataFrame, numbers: pl.DataFrame) -> None:
    """Name the cells of `table` that are filled, but could not be read as `numbers`."""
    for column in numbers:
        given = table[column.name]
        if column.null_count() <= given.null_count() or given.dtype.is_numeric():
            continue
        cells = filled(given)
        if n_unread := int((is_unread := column.is_null() & cells.is_not_null()).sum()):
            name, place = quoted(column.name), example_cell(cells, is_unread)
            if n_unread > max(2, cells.count() / 2) or n_unread == cells.count():
                raise InputError(
                    f"Column {name} should hold numbers or dates, but has {place}. Correct it, or "
                    "fit with another role for it."
                )
            warn(
                f"Column {name} has {count(n_unread, 'cell')} that cannot be read, such as {place}."
            )
