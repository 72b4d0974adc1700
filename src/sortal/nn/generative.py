"""The two networks that all generators share.

An item's `shape` is `(channels, height, width)` for convolutions, and `(d,)` for dense layers.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, pixel_shuffle

from sortal.distributed.torchrun import divided
from sortal.nn.networks import MOMENTUM, BatchNorm, Convolution, Dense, Upconvolution
from sortal.nn.stabilisers import VirtualBatchNorm
from sortal.persistence.tags import stored

SMALLEST_MAP = 8  # an image is halved until its longer side is at most this
CHANNELS = 32, 64, 128, 256  # after each halving
GAIN = 1 / 3
LEAK = 0.1
N_REFERENCE = 64


@stored("decoder")
class Decoder(nn.Module):
    """`sizes[0]` latent values → an item before any squashing, by dense layers and upsampling.

    If `is_virtual`, batch norm is virtual, against the latent vectors in `reference`.
    """

    reference: Tensor

    def __init__(
        self, sizes: Sequence[int], shape: Sequence[int], is_virtual: bool = False
    ) -> None:
        super().__init__()
        self.settings = {"sizes": list(sizes), "shape": list(shape), "is_virtual": is_virtual}
        self.shape = tuple(shape)
        n_reference = N_REFERENCE * is_virtual
        self.register_buffer("reference", torch.zeros(n_reference, sizes[0]))

        def block(layer: nn.Module, size: int) -> list[nn.Module]:
            normaliser = VirtualBatchNorm(size, n_reference) if n_reference else BatchNorm(size)
            return [layer, normaliser, nn.ReLU(inplace=True)]

        channels, self.grid = _plan(shape)
        self.dense, self.upsampling = nn.Sequential(), nn.Sequential()
        # Normalising each place of the first map, not each channel, keeps the items from all
        # becoming one early in training.
        for a, b in pairwise([*sizes, channels[-1] * math.prod(self.grid)] if channels else sizes):
            self.dense.extend(block(Dense(a, b, GAIN), b))
        for a, b in pairwise(channels[::-1]):
            self.upsampling.extend(block(Upconvolution(a, b), b))
        self.last = (
            Convolution(channels[0], 4 * shape[0], size=3, stride=1, bias=True)
            if channels
            else Dense(sizes[-1], shape[0], GAIN)
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @divided
    def forward(self, latents: Tensor) -> Tensor:
        state = self.dense(torch.cat([self.reference, latents]))
        if not self.grid:
            return self.last(state[len(self.reference) :]).float()
        maps = self.upsampling(state.view(len(state), *self.grid, -1).permute(0, 3, 1, 2))
        images = pixel_shuffle(self.last(maps[len(self.reference) :]), 2)
        return images[..., : self.shape[1], : self.shape[2]].float()

    def debias_statistics(self, n_steps: int) -> None:
        """Take their first values, 0 and 1, out of batch norm's moving averages.

        After a short fit those would outweigh the true variances, and make all items alike.
        """
        initial = (1 - MOMENTUM) ** n_steps
        for layer in self.modules():
            if isinstance(layer, BatchNorm):
                layer.get_buffer("running_mean").div_(1 - initial)
                layer.get_buffer("running_var").sub_(initial).div_(1 - initial).clamp_(min=0)


class Backbone(nn.Module):
    """An item → `sizes[-1]` features, by strided convolutions and dense layers."""

    def __init__(self, shape: Sequence[int], sizes: Sequence[int]) -> None:
        super().__init__()
        self.n_features = sizes[-1]
        channels, grid = _plan(shape)
        self.downsampling = nn.Sequential()
        for a, b in pairwise([shape[0], *channels]):
            self.downsampling.append(Convolution(a, b, size=4, stride=2, bias=True))
            self.downsampling.append(nn.LeakyReLU(LEAK, inplace=True))
        self.dense = _leaky_layers([[shape[0], *channels][-1] * math.prod(grid), *sizes])
        self.multiple = 2 ** len(channels)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @divided
    def forward(self, items: Tensor) -> Tensor:
        if self.downsampling:
            down, across = (-side % self.multiple for side in items.shape[2:])
            items = self.downsampling(pad(items, (0, across, 0, down))).permute(0, 2, 3, 1)
        return self.dense(items.flatten(1))


@stored("recognition-network")
class RecognitionNetwork(nn.Module):
    """A backbone with a head of its own: a VAE's encoder, InfoGAN's Q, or a classifier."""

    def __init__(self, shape: Sequence[int], sizes: Sequence[int], head: Sequence[int]) -> None:
        super().__init__()
        self.settings = {"shape": list(shape), "sizes": list(sizes), "head": list(head)}
        widths = [sizes[-1], *head[:-1]]
        self.backbone = Backbone(shape, sizes)
        self.head = _leaky_layers(widths).append(Dense(widths[-1], head[-1], GAIN))

    @divided
    def forward(self, items: Tensor) -> Tensor:
        return self.head(self.backbone(items))


def _leaky_layers(sizes: Sequence[int]) -> nn.Sequential:
    layers = nn.Sequential()
    for a, b in pairwise(sizes):
        layers.extend([Dense(a, b, GAIN), nn.LeakyReLU(LEAK, inplace=True)])
    return layers


def _plan(shape: Sequence[int]) -> tuple[Sequence[int], list[int]]:
    """Return the channels after each halving, and the size of the last map.

    >>> _plan((3, 30, 20)), _plan((5,))
    (((32, 64), [8, 5]), ((), []))
    """
    if len(shape) == 1:
        return (), []
    n_halvings = max(1, math.ceil(math.log2(max(shape[1:]) / SMALLEST_MAP)))
    return CHANNELS[:n_halvings], [math.ceil(side / 2**n_halvings) for side in shape[1:]]
