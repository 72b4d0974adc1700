"""Image files → unit vectors by a pretrained network, or → small arrays of pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from tqdm.auto import tqdm

from sortal._utils.messages import count, listing, quoted, warn
from sortal._utils.types import File, Floats
from sortal.exceptions import InputError
from sortal.io.dataset import Dataset
from sortal.io.images import decode, fingerprints, for_each
from sortal.nn.networks import ImageEncoder
from sortal.persistence.tags import stored
from sortal.preprocessing.base import PreparedData, Reader, Runtime
from sortal.preprocessing.encoders.cache import cached
from sortal.preprocessing.encoders.pretrained import (
    Pretrained,
    load_network,
    pack,
    read_settings,
    unpack,
)

DEFAULT = "facebook/dinov2-small"
SIDE = 224  # unless the network's settings say otherwise
BATCH = {"cpu": 4, "cuda": 64}
PART_PHOTOS = 1024  # that are encoded as one part: a minute's work at most
MEASURED = 64  # files, to find a typical size


class UnreadableError(InputError):
    """No file is an image. `skipped` has each one's reason."""

    def __init__(self, message: str, skipped: dict[int, str] | None = None) -> None:
        super().__init__(message)
        self.skipped = skipped or {}


class ImageReader(Reader):
    """Reads image files, and skips those that it cannot."""

    kind = "images"

    @staticmethod
    def named(encoder: str | PathLike[str] | None) -> "ImageReader":
        """Return the reader that an estimator's `encoder` asks for."""
        if encoder == "tfidf":
            raise InputError("tfidf is for texts. The offline encoder for photos is pixels.")
        if encoder == "pixels":
            return PixelReader()
        return EmbeddingReader(Pretrained.find(encoder or DEFAULT, "pixels"))

    def decode(
        self, files: Sequence[File], runtime: Runtime
    ) -> tuple[NDArray[Any], dict[int, str]]:
        """Return the numbers of the files that can be read, and by row why others cannot."""
        raise NotImplementedError

    def read(self, dataset: Dataset, runtime: Runtime) -> PreparedData:
        if dataset.kind != "images":
            raise InputError("The model holds photos. Give it image files, or a folder of them.")
        items, skipped = self.decode(files := dataset.items, runtime)
        if skipped:
            reasons = (f"{quoted(files[row].name)} ({reason})" for row, reason in skipped.items())
            warn(f"Skipped {count(len(skipped), 'file')}: {listing(reasons)}.")
        return PreparedData(dataset, self, items, skipped=skipped)

    @property
    def max_part_rows(self) -> int:
        return PART_PHOTOS


@stored("embedding-reader")
@dataclass(frozen=True)
class EmbeddingReader(ImageReader):
    """Embeds the central square of each picture."""

    source: Pretrained

    def __str__(self) -> str:
        return f"embeddings from {self.source}"

    def decode(self, files: Sequence[File], runtime: Runtime) -> tuple[Floats, dict[int, str]]:
        skipped: dict[int, str] = {}
        hashes = fingerprints(files, skipped)
        packed = cached(
            f"photos {self.source.digest}",
            hashes,
            lambda rows: self._embed(files, rows, skipped, runtime),
        )
        reasons = {hashes[row]: reason for row, reason in skipped.items()}  # copies fail alike
        lost = [row for row, entry in enumerate(packed) if entry is None]
        skipped = {row: skipped.get(row) or reasons[hashes[row]] for row in lost}
        _require_some(files, skipped)
        return unpack(packed), skipped

    @property
    def uses_network(self) -> bool:
        return True

    def _embed(
        self, files: Sequence[File], rows: list[int], skipped: dict[int, str], runtime: Runtime
    ) -> Iterator[dict[int, bytes]]:
        with self.source.opened() as folder:
            settings = read_settings(folder / "preprocessor_config.json")
        side, network = _side(settings), None
        mean, std = (
            255 * torch.tensor(settings.get(key, [0.5]), device=runtime.device)[:, None, None]
            for key in ("image_mean", "image_std")
        )

        def square(file: File) -> NDArray[np.uint8]:
            return np.asarray(ImageOps.fit(decode(file, side), (side, side)))

        with tqdm(None, "Encoding photos", len(rows), False, disable=not runtime.verbose) as bar:
            for pictures in for_each(square, files, rows, skipped):
                if network is None:  # not before: all that the cache lacks may be unreadable
                    with self.source.opened() as folder:
                        network = load_network(folder, runtime.device, "pixel_values")
                pixels = torch.from_numpy(np.stack(list(pictures.values()))).to(runtime.device)
                scaled = (pixels.permute(0, 3, 1, 2) - mean) / std
                batches = scaled.split(BATCH[pixels.device.type])
                yield pack(list(pictures), torch.cat([_run(network, batch) for batch in batches]))
                bar.update(len(pictures))


@stored("pixel-reader")
@dataclass(frozen=True)
class PixelReader(ImageReader):
    """Brings each picture to one size: by default, that at which a model learns its own features.

    With `crops`, a picture of another shape loses its margins instead of being squeezed.
    """

    width: int = ImageEncoder.SIDE
    height: int = ImageEncoder.SIDE
    crops: bool = False

    @classmethod
    def like(cls, files: Sequence[File], longest: int) -> Self:
        """Take the size of a typical picture, shrunk so that no side exceeds `longest`."""
        some = range(0, len(files), 1 + len(files) // MEASURED)
        batches = for_each(lambda file: decode(file, longest).size, files, some, {})
        sizes = [size for batch in batches for size in batch.values()] or [(longest, longest)]
        typical = np.array(
            sorted(sizes, key=lambda size: (size[0] / size[1], size))[len(sizes) // 2]
        )
        width, height = (typical * min(1, longest / typical.max())).round().clip(min=1)
        return cls(int(width), int(height), crops=True)

    def __str__(self) -> str:
        return f"{self.width} × {self.height} raw pixels"

    def decode(
        self, files: Sequence[File], runtime: Runtime
    ) -> tuple[NDArray[Any], dict[int, str]]:
        """Return `(n, height, width, 3)` bytes of the readable files, and why others are not."""
        size, method = (self.width, self.height), Image.Resampling.BILINEAR

        def shrink(file: File) -> NDArray[np.uint8]:
            image = decode(file, max(size))
            resize = ImageOps.fit if self.crops else Image.Image.resize
            return np.asarray(resize(image, size, method))

        skipped: dict[int, str] = {}
        batches = for_each(shrink, files, range(len(files)), skipped)
        each = (picture for batch in batches for picture in batch.values())
        bar = tqdm(each, "Reading photos", len(files), False, disable=not runtime.verbose)
        pictures = list(bar)
        _require_some(files, skipped)
        return np.stack(pictures), dict(sorted(skipped.items()))


@torch.inference_mode()
def _run(network: Any, pixels: torch.Tensor) -> torch.Tensor:
    """A transformer's class token, or the mean over a convolutional network's last map."""
    states = network(pixel_values=pixels.to(network.dtype)).last_hidden_state.float()
    return states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3))


def _side(settings: dict[str, Any]) -> int:
    size = settings.get("crop_size") or settings.get("size") or SIDE
    return min(filter(None, size.values())) if isinstance(size, dict) else size


def _require_some(files: Sequence[File], skipped: dict[int, str]) -> None:
    if len(skipped) == len(files):
        first = f"{quoted(files[0].name)}: {skipped[0]}"
        raise UnreadableError(f"No file can be read as an image. {first}.", skipped)
