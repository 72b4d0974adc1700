"""Image files → upright RGB pictures, many at a time."""

import hashlib
import io
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

from sortal._utils.chunks import slices
from sortal._utils.messages import first_line
from sortal._utils.types import File
from sortal.exceptions import InputError
from sortal.io.text import file_size, read_bytes

FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM"]
MAX_BYTES = 512 * 2**20
MAX_PIXELS = 150_000_000
BATCH = 64
WHITES = 1, 2**8 - 1, 2**12 - 1, 2**16 - 1  # the usual ranges of a deep image
LIGHT = 200  # of 255: a drawing this light goes on black, and any other on white

Result = TypeVar("Result")


def for_each(
    task: Callable[[File], Result],
    files: Sequence[File],
    rows: Sequence[int],
    skipped: dict[int, str],
) -> Iterator[dict[int, Result]]:
    """Run `task` on these rows on all cores, and yield batches of results.

    The reason why a file failed goes into `skipped`.
    """

    def attempt(row: int) -> Result | None:
        try:
            return task(files[row])
        except UnidentifiedImageError:
            skipped[row] = "not an image in a format that sortal reads"
        except Image.DecompressionBombError:
            skipped[row] = f"larger than {MAX_PIXELS // 10**6} megapixels"
        except (OSError, ValueError, SyntaxError, EOFError) as error:
            skipped[row] = getattr(error, "strerror", None) or first_line(error)
        return None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for batch in (rows[span] for span in slices(len(rows), BATCH)):
            with warnings.catch_warnings(action="ignore"):  # of large images and damaged EXIF
                results = zip(batch, list(pool.map(attempt, batch)), strict=True)
            if done := {row: result for row, result in results if result is not None}:
                yield done


def fingerprints(files: Sequence[File], skipped: dict[int, str]) -> list[bytes]:
    """Hash each file's content. One that cannot be read gets an empty hash."""
    rows = range(len(files))
    batches = for_each(lambda file: hashlib.sha256(_read(file)).digest(), files, rows, skipped)
    hashes = {row: digest for batch in batches for row, digest in batch.items()}
    return [hashes.get(row, b"") for row in rows]


def decode(file: File, side: int) -> Image.Image:
    """Read a picture, sparing the work of detail that `side` pixels across would not show."""
    image: Image.Image = Image.open(io.BytesIO(_read(file)), formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    image.draft(None, (side, side))
    image.load()
    with suppress(Exception):  # damaged EXIF fails in many ways, and the picture is still good
        ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = _to_bytes(image)
    if image.has_transparency_data:
        return _flatten(image.convert("RGBA"))
    return image.convert("RGB")


def image_size(file: File) -> tuple[int, int]:
    """Return a picture's numbers of pixels and of bytes."""
    with file.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        width, height = Image.open(stream, formats=FORMATS).size
    return width * height, file_size(file)


def _read(file: File) -> bytes:
    if file.exists() and not file.is_file():
        raise InputError("not a plain file")
    if file_size(file) > MAX_BYTES:
        raise InputError(f"larger than {MAX_BYTES // 2**20} MB")
    content = read_bytes(file)
    if not content:
        raise InputError("an empty file")
    return content


def _to_bytes(image: Image.Image) -> Image.Image:
    """Scale a 16-bit or float image, so that a small change in it is a small change in the result.

    One that fills half of a usual range keeps its brightness, and any other is stretched to fill
    half or more. A few dead or hot pixels do not count.
    """
    values = np.asarray(image, np.float32)
    is_valid = np.abs(values) < 1e30  # beyond that lie marks for missing data
    step = 1 + int(values.size**0.5) // 512
    sample = values[::step, ::step][is_valid[::step, ::step]]
    darkest, brightest = np.quantile(sample, [0.001, 0.999]) if sample.size else (0, 0)
    black = min(float(darkest), 0)
    span = max(float(brightest) - black, 1e-30)
    knots = np.log(np.outer(WHITES, [1 / 15, 1 / 2, 1])).ravel()
    white = span * np.exp(np.interp(np.log(span), knots, np.log([1, 2, 1] * len(WHITES))))
    levels = (np.where(is_valid, values, black) - black).clip(0, white) * np.float32(255 / white)
    return Image.fromarray(levels.round().astype(np.uint8))


def _flatten(image: Image.Image) -> Image.Image:
    alpha = image.getchannel("A")
    is_light = alpha.getbbox() and ImageStat.Stat(image.convert("L"), alpha).mean[0] > LIGHT
    background = Image.new("RGB", image.size, "black" if is_light else "white")
    background.paste(image, mask=alpha)
    return background
