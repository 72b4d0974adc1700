"""Gaussians over a state of one or two layers, and the networks that give them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu, softplus

from sortal.nn.losses.densities import gaussian_divergence, gaussian_log_density
from sortal.nn.networks import Dense
from sortal.nn.noise import normal

LINK = 32  # units through which the lower layer depends on the upper
NARROWEST, WIDEST = -6.0, 1.0  # log-scales


class Shortcut(nn.Module):
    """A perceptron beside a linear map, which keeps linear laws simple. It answers in float32."""

    def __init__(self, n_inputs: int, widths: list[int], n_outputs: int, gain: float) -> None:
        super().__init__()
        self.hidden = nn.Sequential()
        for a, b in zip([n_inputs, *widths], widths, strict=False):
            self.hidden.extend([Dense(a, b, gain=1.5), nn.SiLU()])
        self.last = Dense(widths[-1] + n_inputs, n_outputs, gain)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.hidden(inputs)
        return self.last(torch.cat([hidden, inputs.to(hidden.dtype)], dim=-1)).float()


def bounded(log_scale: Tensor) -> Tensor:
    """Keep a log-scale softly within the range that values of about unit size need."""
    return NARROWEST + softplus(WIDEST - NARROWEST - softplus(WIDEST - log_scale))


@dataclass(frozen=True)
class Layered:
    """A diagonal Gaussian for each row. With two layers, the upper half moves the lower's."""

    mean: Tensor
    log_scale: Tensor
    link: Tensor
    head: "GaussianHead"

    def __getitem__(self, rows: Any) -> Self:
        return replace(
            self, mean=self.mean[rows], log_scale=self.log_scale[rows], link=self.link[rows]
        )

    def given(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and log-scale of each value, given the upper layer of `states`."""
        if not self.link.shape[-1]:
            return self.mean, bounded(self.log_scale)
        half = states.shape[-1] // 2
        hidden = silu(self.link + self.head.from_upper(states[..., :half]))
        shift, stretch = pad(self.head.to_lower(hidden).unflatten(-1, (2, half)), (half, 0)).unbind(
            -2
        )
        return self.mean + shift, bounded(self.log_scale + stretch)

    def sample(self, generator: torch.Generator, *shape: int) -> Tensor:
        """Return `(*shape, rows, size)` draws, the upper layer first."""
        noise = normal(generator, *shape, *self.mean.shape)
        mean, log_scale = self.given(self.mean + bounded(self.log_scale).exp() * noise)
        return mean + log_scale.exp() * noise

    def log_density(self, states: Tensor) -> Tensor:
        return gaussian_log_density(states, *self.given(states)).sum(dim=-1)

    def divergence(self, other: Self, states: Tensor) -> Tensor:
        """KL(self ‖ other), summed over layers, the lower given the upper of the draws `states`."""
        return gaussian_divergence(*self.given(states), *other.given(states)).sum(dim=-1)


class GaussianHead(nn.Module):
    """Any inputs → a distribution over states."""

    def __init__(self, n_inputs: int, width: int, size: int, n_layers: int, gain: float) -> None:
        super().__init__()
        self.sizes = [size, size, LINK * (n_layers - 1)]
        self.body = Shortcut(n_inputs, [width, width], sum(self.sizes), gain)
        if n_layers == 2:
            self.from_upper = Dense(size // 2, LINK, gain=1.0)
            self.to_lower = Dense(LINK, size, gain=0.01)

    def forward(self, *inputs: Tensor) -> Layered:
        mean, log_scale, link = self.body(torch.cat(inputs, dim=-1)).split(self.sizes, dim=-1)
        return Layered(mean, log_scale, link, self)
