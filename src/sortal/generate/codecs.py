"""A codec turns items into the values that the networks see, and back."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sortal._utils.types import Ints
from sortal.generate.columns import ColumnCodec
from sortal.generate.pixels import PixelCodec
from sortal.nn.training import Trainer

Codec: TypeAlias = PixelCodec | ColumnCodec

#: Row numbers, and those items as the networks see them.
Batch: TypeAlias = tuple[Ints, Tensor]


def fit_codec(reader: Any, items: NDArray[Any]) -> Codec:
    """Fit the codec that suits these items, which came from a reversible `reader`."""
    if reader.kind == "table":
        return ColumnCodec.fit(items, reader.is_category)
    if PixelCodec.suits(items):
        return PixelCodec.fit(items)
    return ColumnCodec.fit(items, np.zeros(items.shape[1], bool))


def batches(codec: Codec, items: NDArray[Any], size: int, trainer: Trainer) -> Iterator[Batch]:
    """Yield batches without end. Each is drawn afresh, so a checkpoint need hold no order."""
    while True:
        rows = trainer.rng.integers(len(items), size=size)
        yield rows, torch.from_numpy(codec.encode(items[rows], trainer.rng)).to(trainer.device)
