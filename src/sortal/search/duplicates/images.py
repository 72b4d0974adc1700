"""Photos are the same if their thumbnails match, once a slight crop is allowed for."""

import io
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import torch
from PIL import Image, ImageStat
from torch import Tensor

from sortal._utils.chunks import in_chunks
from sortal._utils.types import Bools, Bytes, Floats, Ints
from sortal.exceptions import InputError
from sortal.io.images import image_size
from sortal.preprocessing.base import PreparedData
from sortal.preprocessing.encoders.thumbnails import make_thumbnails
from sortal.search.columns import Columns
from sortal.search.duplicates.groups import Matcher
from sortal.search.duplicates.vectors import RANK, distances_to_references

SIDE = 24  # pixels across, as stored
KEY_SIDE, SHAPE_SIDE, TEXTURE_SIDE = 6, 14, 18  # and as compared
WHOLE = [(0.0, 0.0)]
CROPS = [(a / 25, b / 25) for a, b in product(range(5), repeat=2) if a + b < 5]
FLATTENING = 0.7  # how much of the broad shading is taken out: any two skies share it
FAINT = 1.5  # grey levels; less contrast than this counts for less
SHAPE_LIMIT, TEXTURE_LIMIT = 0.26, 0.71  # where unrelated pictures differ by about 1
CROWDED = 0.35  # of a picture's distance to others that are near, as with scans of one form
TINT = np.array([40, 8, 8])  # how far the means may differ, in brightness and two colour channels
CHUNK = 32  # pairs

Margins = Sequence[tuple[float, float]]  # the shares cut from the two ends of a side
#: Pictures `(n, SIDE, SIDE)` and margins → `(n, margins², values)`.
View = Callable[[Tensor, Margins], Tensor]


def fingerprint(prepared: PreparedData) -> Columns:
    """Each picture in grey, then its mean colour. Quality is by pixels, then by bytes."""
    files = [prepared.dataset.items[row] for row in prepared.kept]
    small = [_shrink(thumbnail) for thumbnail in make_thumbnails(files, np.arange(len(files)))]
    sizes = np.array([image_size(file) for file in files])
    return {
        "fingerprints": np.stack(small),
        "quality": sizes[:, 0] + sizes[:, 1] / (1 + sizes[:, 1]),
    }


def make_matcher(items: Columns, tolerance: float) -> Matcher:
    """Two pictures must agree in tint, then in shapes, then in texture."""
    greys = torch.tensor(items["fingerprints"][:, :-3]).view(-1, SIDE, SIDE)
    tints = items["fingerprints"][:, -3:].astype(int)

    def whole(side: int) -> Floats:
        return torch.cat([_shapes(chunk, WHOLE, side)[:, 0] for chunk in greys.split(4096)]).numpy()

    limits = np.full(len(greys), SHAPE_LIMIT)
    if len(greys) > 2 * RANK:
        limits = np.minimum(limits, CROWDED * distances_to_references(whole(SHAPE_SIDE))[:, -1])

    def confirm(a: Ints, b: Ints) -> Bools:
        is_same = (np.abs(tints[a] - tints[b]) <= tolerance * TINT).all(axis=1)
        for view, limit in [
            (_shapes, np.minimum(limits[a], limits[b])),
            (_texture, np.full(len(a), TEXTURE_LIMIT)),
        ]:
            for chunk in in_chunks(np.flatnonzero(is_same), CHUNK):
                one, other = greys[a[chunk]], greys[b[chunk]]
                least = _mismatch(one, other, view).minimum(_mismatch(other, one, view))
                is_same[chunk] = least.numpy() <= tolerance * limit[chunk]
        return is_same

    return Matcher([whole(KEY_SIDE), items["features"]], confirm)


def _shrink(thumbnail: bytes | None) -> Bytes:
    if thumbnail is None:
        raise InputError("An image file changed while it was being read. Try again.")
    image = Image.open(io.BytesIO(thumbnail)).convert("YCbCr")
    grey = image.getchannel("Y").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return np.append(np.asarray(grey), ImageStat.Stat(image).mean).round().astype(np.uint8)


def _mismatch(cropped: Tensor, whole: Tensor, view: View) -> Tensor:
    """The least of ‖x − y‖ / √(‖x‖² + ‖y‖²) over all crops x. Two blank views match."""
    x, y = view(cropped, CROPS), view(whole, WHOLE)
    energy = x.square().mean(dim=2) + y.square().mean(dim=2)
    return ((x - y).square().mean(dim=2) / (energy + 6e-5)).amin(dim=1).sqrt()


def _shapes(greys: Tensor, margins: Margins, side: int = SHAPE_SIDE) -> Tensor:
    """Each crop without its mean and most of its shading, at a length of at most 1."""
    crops, places = _crop(greys, margins, side), torch.arange(side)
    blur = (-((places[:, None] - places) / 2.5).square()).softmax(dim=1)
    shapes = (crops - FLATTENING * blur @ crops @ blur.T).flatten(2)
    shapes = shapes - shapes.mean(dim=2, keepdim=True)
    return shapes / shapes.norm(dim=2, keepdim=True).clamp(min=FAINT * side)


def _texture(greys: Tensor, margins: Margins) -> Tensor:
    """What varies both across and down, however faint. It tells apart two pages of print."""
    differences = _crop(greys, margins, TEXTURE_SIDE).diff(dim=2).diff(dim=3)
    return (differences / FAINT).tanh().flatten(2) / TEXTURE_SIDE


def _crop(greys: Tensor, margins: Margins, side: int) -> Tensor:
    """Return `(n, margins², side, side)`: each picture cut in each way, and smoothly resampled."""
    first, last = torch.tensor(margins).T[:, :, None, None]
    step = SIDE * (1 - first - last) / side
    centres = SIDE * first + step * (torch.arange(side)[:, None] + 0.5)
    weights = (-2.5 * ((torch.arange(SIDE) + 0.5 - centres) / step).square()).softmax(dim=2)
    return torch.einsum("aij,njk,blk->nabil", weights, greys.float(), weights).flatten(1, 2)
