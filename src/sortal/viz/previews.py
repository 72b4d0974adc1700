"""Captions and thumbnails of the items, as many and as full as the page has room for."""

import base64
import zlib
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from sortal._utils.types import File, Ints
from sortal.preprocessing.encoders.thumbnails import make_thumbnails

MAX_FIELDS = 12
MAX_CHARACTERS = 600  # an item
SEPARATOR = "\x1f"
MAX_THUMBNAILS = 4000


def captions(table: pl.DataFrame, favoured: Ints, budget: int) -> pl.Series:
    """Join each row's cells. All but the `favoured` are cut short until they compress to fit."""
    rounded = table[:, :MAX_FIELDS].with_columns(cs.float().round_sig_figs(5).fill_nan(None))
    cells = pl.all().cast(pl.String).str.replace_all(SEPARATOR, " ").fill_null("")
    whole = rounded.select(pl.concat_str(cells, separator=SEPARATOR)).to_series()
    whole = _cut(whole, MAX_CHARACTERS)
    sample, limit = whole.gather_every(1 + len(whole) // 2000), MAX_CHARACTERS
    while limit and _compressed(_cut(sample, limit)) * len(whole) > budget * len(sample):
        limit = int(limit * 0.8)
    return _cut(whole, limit).scatter(favoured, whole[favoured])


def thumbnails(pictures: list[File] | NDArray[Any], rows: Ints, budget: int) -> dict[int, str]:
    """Return WebP files in base64 by row, taking `rows` in order until the budget is spent."""
    made: dict[int, str] = {}
    for batch in np.array_split(rows[:MAX_THUMBNAILS], 16):
        for row, content in zip(batch.tolist(), make_thumbnails(pictures, batch), strict=True):
            budget -= len(content or b"")
            if budget < 0:
                return made
            if content:
                made[row] = base64.b64encode(content).decode()
    return made


def _cut(texts: pl.Series, limit: int) -> pl.Series:
    return texts.zip_with(texts.str.len_chars() <= limit, texts.str.slice(0, limit) + "…")


def _compressed(texts: pl.Series) -> int:
    return len(zlib.compress(texts.to_frame().write_csv().encode(), 3))
