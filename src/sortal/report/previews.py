"""Small likenesses of the items, as many and as full as the page has room for."""

import base64
import io
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray
from PIL import Image

from sortal.encoders.cache import remembered
from sortal.encoders.decoding import decode, fingerprints, for_each
from sortal.types import File, Ints

MAX_FIELDS = 12
MAX_CHARACTERS = 600  # an item
SEPARATOR = "\x1f"
THUMBNAIL = 96  # pixels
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
        for row, content in zip(batch.tolist(), webps(pictures, batch), strict=True):
            budget -= len(content or b"")
            if budget < 0:
                return made
            if content:
                made[row] = base64.b64encode(content).decode()
    return made


def webps(pictures: list[File] | NDArray[Any], rows: Ints) -> list[bytes | None]:
    """Return a thumbnail of each of these rows, or None where a file cannot be read."""
    if isinstance(pictures, np.ndarray):
        sample = pictures[:: 1 + len(pictures) // 100]
        low, high = float(sample.min()), float(sample.max())
        levels = (255 * (pictures[rows].astype(np.float32) - low) / (high - low or 1)).clip(0, 255)
        channels = levels.astype(np.uint8).reshape(*levels.shape[:3], levels[:1, 0, 0].size)
        grey_or_colour = (
            channels[..., :3] if channels.shape[3] >= 3 else channels[..., :1].sum(3, "u1")
        )
        return [_webp(Image.fromarray(picture)) for picture in grey_or_colour]
    files = [pictures[row] for row in rows]

    def make(missing: list[int]) -> Iterator[dict[int, bytes]]:
        return for_each(lambda file: _webp(decode(file, THUMBNAIL)), files, missing, {})

    return remembered(f"thumbnails {THUMBNAIL}", fingerprints(files, {}), make)


def _webp(image: Image.Image) -> bytes:
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    image.save(
        content := io.BytesIO(), "WEBP", quality=90 if max(image.size) < 48 else 65, method=2
    )
    return content.getvalue()


def _cut(texts: pl.Series, limit: int) -> pl.Series:
    return texts.zip_with(texts.str.len_chars() <= limit, texts.str.slice(0, limit) + "…")


def _compressed(texts: pl.Series) -> int:
    return len(zlib.compress(texts.to_frame().write_csv().encode(), 3))
