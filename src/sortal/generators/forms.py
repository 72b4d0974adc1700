"""A form turns items into what the networks see, and back."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sortal.generators.fields import Fields
from sortal.generators.intensities import Intensities
from sortal.inputs.reading import Reader
from sortal.inputs.rows import RowReader
from sortal.training import Trainer
from sortal.types import Ints

Form: TypeAlias = Intensities | Fields

#: Row numbers, and those items as the networks see them.
Batch: TypeAlias = tuple[Ints, Tensor]


def fit_form(reader: Reader, items: NDArray[Any]) -> Form:
    """Learn the form that suits these items."""
    if isinstance(reader, RowReader):
        return Fields.fit(items, reader.is_category)
    if Intensities.suits(items):
        return Intensities.fit(items)
    return Fields.fit(items, np.zeros(items.shape[1], bool))


def batches(form: Form, items: NDArray[Any], size: int, trainer: Trainer) -> Iterator[Batch]:
    """Yield batches without end. Each is drawn afresh, so a checkpoint need hold no order."""
    while True:
        rows = trainer.rng.integers(len(items), size=size)
        yield rows, torch.from_numpy(form.encode(items[rows], trainer.rng)).to(trainer.device)
