"""Users' ids: whole numbers or texts, and in one index all of one type."""

from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from sortal._utils.messages import listing, quoted
from sortal.exceptions import InputError


def check_ids(ids: Any, kind: pl.DataType | None) -> pl.Series:
    """Return one id or several as a series, of the type that the index has if it has one."""
    if isinstance(ids, np.ndarray) and ids.ndim == 1 and ids.dtype == np.int64:
        ids = pl.Series(ids)
    is_plain = isinstance(ids, pl.Series) and ids.dtype in (pl.Int64, pl.String)
    if is_plain and kind in (None, ids.dtype) and not ids.has_nulls():
        return ids  # millions of them should not become Python objects
    given = ids.tolist() if isinstance(ids, np.ndarray) else ids
    values = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
    kinds = set(map(type, values))
    if all(issubclass(one, Integral) for one in kinds):
        series = pl.Series(values, dtype=pl.Int64, strict=False)
    else:
        for row, value in enumerate(values):
            if value is None or isinstance(value, float | np.floating | list | tuple):
                raise InputError(
                    f"An id is a whole number or a text, but item {row} has {quoted(value)}."
                )
        series = pl.Series([str(value).encode(errors="replace").decode() for value in values])
    typed = series.cast(kind or series.dtype, strict=False)
    if (is_lost := (typed.cast(series.dtype) != series).fill_null(True)).any():
        raise InputError(
            f"The ids of this index are whole numbers of 64 bits, and "
            f"{quoted(values[is_lost.arg_true()[0]])} is not one. An index takes texts if its "
            "first ids are texts."
        )
    return typed


def require_unique(ids: pl.Series, n_items: int) -> None:
    """Refuse unless each item has an id of its own."""
    if len(ids) != n_items:
        raise InputError(f"There are {len(ids):,} ids for {n_items:,} items.")
    if ids.n_unique() < n_items:
        repeated = ids.filter(ids.is_duplicated()).unique(maintain_order=True)
        raise InputError(f"Several items have the id {named(repeated)}. Give each its own.")


def named(ids: pl.Series) -> str:
    """Put ids in a message."""
    return listing(map(quoted, ids))
