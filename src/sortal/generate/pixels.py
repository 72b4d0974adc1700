"""The codec of pixels: values in one range, which networks see as −1 to 1."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from sortal._utils.types import Floats
from sortal.nn.distortions import distort, thicken
from sortal.nn.noise import normal
from sortal.persistence.tags import stored
from sortal.preprocessing.scaling import Scaler

OVERSHOOT = 1.15  # lets tanh reach black and white while it still has a slope
DISTORTION = {"rotation": 18.0, "zoom": 0.18, "shear": 0.22, "shift": 0.09}  # at strength 1
THICKENING, NOISE = 1.2, 0.2
MIN_FLAT, MIN_SHADES = 64, 32  # columns and distinct values of rows that may be flat images


@stored("pixel-codec")
@dataclass(frozen=True)
class PixelCodec:
    """Images, or rows that are flattened ones."""

    item_shape: list[int]
    dtype: str
    low: float
    high: float
    is_whole: bool
    is_grey: bool  # three equal channels, of which the networks see one

    @classmethod
    def fit(cls, items: NDArray[Any]) -> Self:
        some = items[:: 1 + len(items) // 4096]
        is_grey = items.shape[3:] == (3,) and all((one == one[..., :1]).all() for one in items)
        is_whole = items.dtype.kind != "f" or bool((some == some.round()).all())
        low, high = float(items.min()), float(items.max())
        return cls(list(items.shape[1:]), items.dtype.name, low, high, is_whole, is_grey)

    @staticmethod
    def suits(items: NDArray[Any]) -> bool:
        """Whether these are images, or long rows of bytes or shares that are often 0."""
        if items.ndim > 2 or items.shape[1] < MIN_FLAT:
            return items.ndim > 2
        some = items[:: 1 + len(items) // 256]
        has_range = items.min() == 0 and (items.dtype == np.uint8 or items.max() <= 1)
        return bool(has_range and (some == 0).mean() > 1 / 3 and len(np.unique(some)) > MIN_SHADES)

    @property
    def shape(self) -> tuple[int, ...]:
        """An item's shape for the networks: channels first."""
        if len(self.item_shape) == 1:
            return tuple(self.item_shape)
        height, width, *channels = self.item_shape
        return 1 if self.is_grey or not channels else channels[0], height, width

    @property
    def likelihood_shape(self) -> tuple[int, ...]:
        """The shape of an item's distribution: a logit for each value."""
        return self.shape

    @property
    def scaler(self) -> Scaler:
        return Scaler.min_max(self.low, self.high if self.high > self.low else self.low + 1)

    def encode(self, items: NDArray[Any], rng: np.random.Generator | None = None) -> Floats:
        """Items → what the networks see."""
        values = items.astype(np.float32)
        if items.ndim > 2:
            values = values.reshape(*items.shape[:3], -1)
            values = values.mean(axis=3, keepdims=True) if self.is_grey else values
            values = values.transpose(0, 3, 1, 2)
        values = self.scaler(values)
        return values.clip(-1, 1, out=values)

    def decode(self, values: Floats) -> NDArray[Any]:
        """The reverse of `encode`."""
        items = self.scaler.inverse(values.astype(np.float64))
        items = (items.round() if self.is_whole else items).clip(self.low, self.high)
        if values.ndim > 2:
            items = items.transpose(0, 2, 3, 1).repeat(3 if self.is_grey else 1, axis=3)
        return items.astype(self.dtype).reshape(len(items), *self.item_shape)

    def activate(self, outputs: Tensor, generator: torch.Generator) -> Tensor:
        """A GAN's outputs → values."""
        return OVERSHOOT * outputs.tanh()

    def augment(self, values: Tensor, generator: torch.Generator, strength: float) -> Tensor:
        """Change the pose and the thickness of lines, and add noise, keeping an item's cluster."""
        if values.ndim > 2:
            values = distort(values, generator, **{k: strength * v for k, v in DISTORTION.items()})
            values = thicken(values, generator, strength * THICKENING)
        return values + strength * NOISE * normal(generator, *values.shape)

    def log_likelihood(self, outputs: Tensor, values: Tensor) -> Tensor:
        """log p(x | z) of each item, with each value as the probability of a Bernoulli variable."""
        losses = binary_cross_entropy_with_logits(outputs, (values + 1) / 2, reduction="none")
        return -losses.flatten(1).sum(dim=1)

    def log_jacobian(self, items: NDArray[Any]) -> Floats:
        """What turns a likelihood of values into one of items."""
        return np.zeros(len(items), np.float32)

    def sample_values(self, outputs: Tensor, generator: torch.Generator | None) -> Tensor:
        """Values from their distribution: the mean, as drawn pixels would be speckled."""
        return (outputs / 2).tanh()
