"""Two observations as one item, for Causal InfoGAN's networks."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from sortal._utils.types import Floats, Ints
from sortal.generate.codecs import Codec
from sortal.generate.columns import ColumnCodec
from sortal.generate.pixels import PixelCodec
from sortal.nn.generative import Recogniser
from sortal.nn.noise import normal
from sortal.nn.training import as_tensor
from sortal.persistence.tags import stored

# The critic cannot see within a state, so without this noise G would make one point of each.
SCATTER = 0.3  # usual changes
SHARPNESS = 4.0  # a factor on a recogniser's outputs, which would otherwise take long to grow


@stored("pairs")
@dataclass(frozen=True)
class Pairs:
    """The critic sees the first observation, and the change in units of a usual one."""

    form: Codec
    paces: Floats

    @classmethod
    def fit(cls, steps: NDArray[Any], rows: Ints, pairs: Ints) -> Self:
        """Learn the form from these `rows` of the steps, and the paces from `pairs` of rows."""
        items = cls.as_items(steps)
        if items.ndim > 2:
            return cls(PixelCodec.fit(items[np.unique(pairs)]), np.ones((1, 1, 1), np.float32))
        form = ColumnCodec.fit(items[rows], np.zeros(items.shape[1], bool))
        changes = form.encode(items[pairs[1]]) - form.encode(items[pairs[0]])
        paces = np.sqrt(np.square(changes).mean(axis=0)).clip(0.01, 1)
        paces[len(form.numbers) :] = 1  # choices change by leaps
        return cls(form, paces)

    @staticmethod
    def as_items(steps: NDArray[Any]) -> NDArray[Any]:
        return steps[:, None] if steps.ndim == 1 else steps

    def join(self, before: Tensor, after: Tensor) -> Tensor:
        return torch.cat([before, (after - before) / self._paces(before)], dim=1)

    def activate(self, outputs: Tensor, generator: torch.Generator) -> Tensor:
        """A decoder's outputs → both observations, `(2, n, ...)`."""
        first, change = outputs.chunk(2, dim=1)
        if isinstance(self.form, ColumnCodec):
            numbers = normal(generator, len(first), len(self.form.numbers))
            first = first + SCATTER * pad(numbers, (0, len(self.form.options))) * self._paces(first)
        both = torch.cat([first, first + change * self._paces(first)])
        return self.form.activate(both, generator).unflatten(0, (2, -1))

    def _paces(self, like: Tensor) -> Tensor:
        return as_tensor(self.paces).to(like.device)


def latents(noise: Tensor, states: Tensor) -> Tensor:
    """Return the decoder's inputs (z, s, s')."""
    return torch.cat([noise, *states], dim=1)


def read(network: Recogniser, values: Tensor) -> Tensor:
    """Apply Q or the pair critic. bfloat16 would blur a vector across a thin wall."""
    device = values.device.type
    with torch.autocast(device, enabled=values.ndim > 2 and torch.is_autocast_enabled(device)):
        return SHARPNESS * network(values).float()
