"""Any kind of table, or a list of texts, → a polars frame with flat columns."""

from collections import Counter
from collections.abc import Sequence
from os.path import isfile
from typing import Any

import numpy as np
import polars as pl

from sortal._utils.messages import listing, quoted
from sortal.exceptions import InputError

MAX_COLUMNS = 100_000
TEXT = "text"  # the name of the one column that a list of texts becomes


def is_table(X: Any) -> bool:
    """Whether `X` is a pandas, polars or Arrow table. An all-sparse one counts as a matrix."""
    return hasattr(type(X), "columns") and (isinstance(X, pl.LazyFrame) or not _is_sparse(X))


def as_frame(table: Any) -> pl.DataFrame:
    """Convert a table. Each field of a struct becomes a column, and lists of words are joined."""
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    check_names([str(name) for name in getattr(table, "column_names", table.columns)])
    if hasattr(table, "iloc"):
        table = [_from_pandas(str(name), cells) for name, cells in table.items()]
    frame = pl.DataFrame([flat for column in pl.DataFrame(table) for flat in _flatten(column)])
    if frame.is_empty():
        raise InputError("The table has no rows of data.")
    return frame


def as_texts(X: Any) -> pl.DataFrame | None:
    """Return a list or a column of texts as a table, with null for a gap; anything else as None."""
    if not is_flat(X) or not any(isinstance(item, str) for item in X):
        return None
    for row, item in enumerate(X):
        if not isinstance(item, str) and str(item) not in ("None", "nan", "<NA>"):
            raise InputError(f"Item {row} is {quoted(item)}, where the others are texts.")
    texts = [
        item.encode(errors="replace").decode() if isinstance(item, str) else None for item in X
    ]
    first = [text for text in texts[:20] if text]
    if sum(map(isfile, first)) > len(first) / 2:
        raise InputError(
            f"These strings name files, such as {quoted(first[0])}. Pass photos as "
            "[Path(name) for name in names], or texts as the files' contents."
        )
    return pl.DataFrame({TEXT: texts})


def is_flat(X: Any) -> bool:
    """Whether `X` is a list, or an array or column with one dimension."""
    return isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1


def check_width(n_columns: int) -> None:
    """Refuse too many columns."""
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {n_columns:,} columns, and sortal takes {MAX_COLUMNS:,}. Give it as "
            "an array or a sparse matrix."
        )


def check_names(names: Sequence[str]) -> None:
    """Refuse too many columns, two of one name, or a name that polars cannot take literally."""
    check_width(len(names))
    if patterns := [n for n in names if n == "*" or (n.startswith("^") and n.endswith("$"))]:
        raise InputError(f"The column name {quoted(patterns[0])} reads as a pattern. Rename it.")
    if repeated := [quoted(name) for name, times in Counter(names).items() if times > 1]:
        raise InputError(
            f"Several columns are called {listing(repeated)}. Give each column its own name."
        )


def require_columns(table: Any, names: Sequence[str]) -> None:
    """Name any column that is missing."""
    present = set(table.columns)
    if missing := [quoted(name) for name in names if name not in present]:
        raise InputError(
            f"The table has no column {listing(missing)}. "
            f"It has {listing(map(quoted, table.columns), 10)}."
        )


def _is_sparse(table: Any) -> bool:
    return hasattr(getattr(table, "sparse", None), "to_coo")


def _from_pandas(name: str, cells: Any) -> pl.Series:
    """Convert without pyarrow, which may be absent and refuses a column of mixed types."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype != object:
        return pl.Series(name, cells.to_numpy())
    values = cells.astype(object).where(cells.notna(), None).tolist()
    first = next((value for value in values if value is not None), None)
    if isinstance(first, np.ndarray | list | tuple | dict):
        plain = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
        return pl.Series(name, plain, strict=False)
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)


def _flatten(column: pl.Series) -> list[pl.Series]:
    kind = column.dtype
    if isinstance(kind, pl.Struct):
        fields = (field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest())
        return [flat for field in fields for flat in _flatten(field)]
    if isinstance(kind, pl.Array):
        return _flatten(column.arr.to_list())
    if isinstance(kind, pl.List) and kind.inner == pl.String:
        return [column.list.join(", ")]
    if isinstance(kind, pl.Duration):
        return [column.dt.total_microseconds() / 1e6]
    if isinstance(kind, pl.Categorical | pl.Enum | pl.Null):
        return [column.cast(pl.String)]
    return [column]
