"""Any kind of table, or a list of texts, → a polars frame with flat columns."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from itertools import count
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
    if hasattr(table, "iloc"):
        columns = [_from_pandas(str(name), cells) for name, cells in table.items()]
    elif type(table).__module__.startswith("pyarrow"):
        columns = from_arrow(table).get_columns()
    else:
        columns = pl.DataFrame(table).get_columns()
    columns = [flat for column in columns for flat in _flatten(column)]
    names = distinct_names([column.name for column in columns])
    frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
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


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number repeated names. Refuse too many, or one that polars cannot take literally.

    >>> distinct_names(["a", "b", "a"])
    ['a', 'b', 'a (2)']
    """
    check_width(len(names))
    if patterns := [n for n in names if n == "*" or (n.startswith("^") and n.endswith("$"))]:
        raise InputError(f"The column name {quoted(patterns[0])} reads as a pattern. Rename it.")
    given, distinct = set(names), []
    numbers: dict[str, Iterator[int]] = {}
    for name in names:
        if name in numbers:
            numbered = (f"{name} ({number})" for number in numbers[name])
            distinct.append(next(one for one in numbered if one not in given))
        else:
            numbers[name] = count(2)
            distinct.append(name)
    return distinct


def require_columns(table: Any, names: Sequence[str]) -> None:
    """Name any column that is missing."""
    present = set(table.columns)
    if missing := [quoted(name) for name in names if name not in present]:
        raise InputError(
            f"The table has no column {listing(missing)}. "
            f"It has {listing(map(quoted, table.columns), 10)}."
        )


def from_arrow(table: Any) -> pl.DataFrame:
    """Convert a pyarrow table, whatever its types and names."""
    columns = zip(distinct_names(table.column_names), table.columns, strict=True)
    return pl.DataFrame({name: cells.cast(polars_type(cells.type)) for name, cells in columns})


def polars_type(kind: Any) -> Any:
    """Return the nearest Arrow type that polars takes, and keeps the meaning of."""
    pa = import_module("pyarrow")  # not at start-up
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(polars_type(field.type)) for field in kind])
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        inner = polars_type(kind.value_type)
        return kind if inner == kind.value_type else pa.large_list(inner)
    if is_arrow_category(kind):
        return pa.dictionary(kind.index_type, pa.string(), kind.ordered)
    if pa.types.is_timestamp(kind) and re.fullmatch(r"[+-]\d\d:?(?!00)\d\d", kind.tz or ""):
        return pa.timestamp(kind.unit, "UTC")
    return pa.float64() if pa.types.is_decimal256(kind) else kind


def is_arrow_category(kind: Any) -> bool:
    """Whether an Arrow type is a dictionary of values that can be written as text."""
    return hasattr(kind, "index_type") and "binary" not in str(kind.value_type)


def _is_sparse(table: Any) -> bool:
    return hasattr(getattr(table, "sparse", None), "to_coo")


def _from_pandas(name: str, cells: Any) -> pl.Series:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":  # the quickest way
        return pl.Series(name, cells.to_numpy())
    cells, is_category = cells.infer_objects(), cells.dtype.name == "category"
    if cells.dtype != object and not is_category:
        pa = import_module("pyarrow")
        with suppress(pa.ArrowException):  # a type that it lacks is written out, as objects are
            return pl.Series(name, (array := pa.array(cells)).cast(polars_type(array.type)))
    values = cells.astype(object).where(cells.notna(), None).tolist()
    first = next((value for value in values if value is not None), None)
    if isinstance(first, np.ndarray | list | tuple | dict):
        plain = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
        return pl.Series(name, plain, strict=False)
    texts = [None if value is None else str(value) for value in values]
    return pl.Series(name, texts, pl.Categorical if is_category else pl.String)


def _flatten(column: pl.Series) -> list[pl.Series]:
    kind = column.dtype
    if isinstance(kind, pl.BaseExtension):
        if kind.ext_name() == "pandas.period" and find_spec("pandas"):
            return [_period_starts(column.ext.storage(), **json.loads(kind.ext_metadata() or ""))]
        return _flatten(column.ext.storage())
    if isinstance(kind, pl.Struct):
        fields = (field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest())
        return [flat for field in fields for flat in _flatten(field)]
    if isinstance(kind, pl.Array):
        return _flatten(column.arr.to_list())
    if isinstance(kind, pl.List) and kind.inner in (pl.String, pl.Categorical, pl.Enum):
        return [column.cast(pl.List(pl.String)).list.join(", ")]
    if isinstance(kind, pl.Duration):
        return [column.dt.total_microseconds() / 1e6]
    if isinstance(kind, pl.Categorical | pl.Enum) and kind != pl.Categorical():
        return [column.cast(pl.String).cast(pl.Categorical)]
    return [column.cast(pl.String) if kind == pl.Null else column]


def _period_starts(ordinals: pl.Series, freq: str) -> pl.Series:
    with_gaps = ordinals.fill_null(np.iinfo(np.int64).min).to_numpy()  # that is NaT
    periods = import_module("pandas").PeriodIndex.from_ordinals(with_gaps, freq=freq)
    return pl.Series(ordinals.name, periods.to_timestamp().to_numpy("datetime64[us]"))
