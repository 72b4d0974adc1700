"""A form turns items into what the networks see, and back."""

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
from sortal.preprocessing.base import Reader
from sortal.preprocessing.reversible import ReversibleTableReader

Codec: TypeAlias = PixelCodec | ColumnCodec

#: Row numbers, and those items as the networks see them.
Batch: TypeAlias = tuple[Ints, Tensor]


def fit_form(reader: Reader, items: NDArray[Any]) -> Codec:
    """Learn the form that suits these items."""
    if isinstance(reader, ReversibleTableReader):
        return ColumnCodec.fit(items, reader.is_category)
    if PixelCodec.suits(items):
        return PixelCodec.fit(items)
    return ColumnCodec.fit(items, np.zeros(items.shape[1], bool))


def batches(form: Codec, items: NDArray[Any], size: int, trainer: Trainer) -> Iterator[Batch]:
    """Yield batches without end. Each is drawn afresh, so a checkpoint need hold no order."""
    while True:
        rows = trainer.rng.integers(len(items), size=size)
        yield rows, torch.from_numpy(form.encode(items[rows], trainer.rng)).to(trainer.device)
