"""Layers that stabilise a GAN, from Salimans et al. (2016) and Miyato et al. (2018)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.nn.utils import parametrize

from sortal.nn.networks import Convolution, Dense

FIRST_POWER_STEPS = 15
UNIT_LENGTH = 1.3  # keeps the spread of the units near 1 from layer to layer


class VirtualBatchNorm(nn.Module):
    """Normalises each item by the batch's first `n_reference` rows and that item, weighted N : 1.

    So an item's result does not depend on the others that come with it.
    """

    def __init__(self, n_channels: int, n_reference: int) -> None:
        super().__init__()
        self.n_reference = n_reference
        self.weight = nn.Parameter(torch.ones(n_channels, 1))
        self.bias = nn.Parameter(torch.zeros(n_channels, 1))

    def forward(self, batch: Tensor) -> Tensor:
        x, n = batch.float().reshape(*batch.shape[:2], -1), self.n_reference
        own = torch.stack([x.mean(dim=2, keepdim=True), x.square().mean(dim=2, keepdim=True)])
        reference = own[:, :n].mean(dim=1, keepdim=True)
        others = (n * reference + own[:, n:]) / (n + 1)
        mean, square = torch.cat([reference.expand_as(own[:, :n]), others], dim=1)
        scale = self.weight * ((square - mean.square()).relu() + 1e-5).rsqrt()
        return ((x - mean) * scale + self.bias).reshape(batch.shape)


class MinibatchDiscrimination(nn.Module):
    """Appends o_ib = Σ_{j≠i} exp(−‖M_ib − M_jb‖₁) to the features f_i, where M_i = f_i·T.

    A critic thereby sees whether the items of a batch are too much alike.
    """

    def __init__(self, n_features: int, n_kernels: int = 100, kernel_size: int = 5) -> None:
        super().__init__()
        self.n_kernels = n_kernels
        self.project = Dense(n_features, n_kernels * kernel_size, gain=1.0)

    def forward(self, features: Tensor) -> Tensor:
        rows = self.project(features).float().unflatten(1, (self.n_kernels, -1)).transpose(0, 1)
        closeness = torch.cdist(rows, rows, p=1).neg().exp().sum(dim=2) - 1
        return torch.cat([features, closeness.T], dim=1)


class SpectralNorm(nn.Module):
    """Divides a weight by its largest singular value, tracked by one power step a pass.

    torch's own draws from the global generator, and under autocast finds the value in bfloat16.
    """

    left: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("left", weight.new_ones(len(weight)))
        for _ in range(FIRST_POWER_STEPS):
            self(weight.detach())

    def forward(self, weight: Tensor) -> Tensor:
        matrix = weight.flatten(1)
        with torch.autocast(weight.device.type, enabled=False):
            with torch.no_grad():
                right = normalize(self.left @ matrix, dim=0)
                left = normalize(matrix @ right, dim=0)
                self.left.copy_(left)
            return weight * (left @ (matrix @ right)).reciprocal()


def add_spectral_norm(network: nn.Module) -> None:
    """Put each weight of a network under spectral normalisation."""
    for layer in _weighted_layers(network):
        parametrize.register_parametrization(layer, "weight", SpectralNorm(layer.weight))


@torch.no_grad()
def normalise_weights(network: nn.Module) -> None:
    """Bring each unit's weights back to one length, so that a network cannot outgrow its noise."""
    for weight in (layer.weight for layer in _weighted_layers(network)):
        lengths = torch.linalg.vector_norm(weight, dim=tuple(range(1, weight.ndim)), keepdim=True)
        weight.mul_(UNIT_LENGTH / lengths)


def remove_spectral_norm(network: nn.Module) -> None:
    """Make normalised weights plain ones again, which can be pickled and saved."""
    for layer in list(network.modules()):
        if parametrize.is_parametrized(layer):
            parametrize.remove_parametrizations(layer, "weight")


def _weighted_layers(network: nn.Module) -> list[Dense | Convolution]:
    return [layer for layer in network.modules() if isinstance(layer, Dense | Convolution)]
