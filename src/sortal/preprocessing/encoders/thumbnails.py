"""Image files or arrays → small WebP pictures."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sortal._utils.types import File, Ints
from sortal.io.images import decode, fingerprints, for_each
from sortal.preprocessing.encoders.cache import cached

THUMBNAIL = 96  # pixels


def make_thumbnails(pictures: list[File] | NDArray[Any], rows: Ints) -> list[bytes | None]:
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

    return cached(f"thumbnails {THUMBNAIL}", fingerprints(files, {}), make)


def _webp(image: Image.Image) -> bytes:
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    content, quality = io.BytesIO(), 90 if max(image.size) < 48 else 65
    image.save(content, "WEBP", quality=quality, method=2)
    return content.getvalue()
