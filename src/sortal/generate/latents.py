"""What a decoder is fed: noise, and for InfoGAN the codes."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from sortal.nn.noise import normal
from sortal.persistence.tags import stored

ANCHOR_SCALE, NOISE_AT_ANCHOR = 3.0, 1.5  # the lengths of the two parts
# The codes are scaled up relative to the noise, so that they take the large differences between
# items first. Much larger ones can make the decoder ignore the noise altogether.
CLUSTER_SCALE, STYLE_SCALE = 3.5, 1.5


@stored("latents")
@dataclass(frozen=True)
class Latents:
    """`n_noise` draws from N(0, 1), then a one-hot anchor, a one-hot cluster and the styles.

    A network maps one blob of noise to one connected set, so it must scatter items between separate
    modes. With anchors, the noise is many small blobs, and each can lie wholly within a mode.
    """

    n_noise: int
    n_anchors: int = 0
    n_clusters: int = 0
    n_styles: int = 0
    code_scale: float = 1.0  # a factor on the cluster and the styles

    @property
    def size(self) -> int:
        return self.n_noise + self.n_anchors + self.n_clusters + self.n_styles

    def noise(self, generator: torch.Generator, n: int) -> Tensor:
        """Draw the part of `n` latent vectors that comes before the codes."""
        noise = normal(generator, n, self.n_noise)
        if not self.n_anchors:
            return noise
        anchors = torch.randint(self.n_anchors, (n,), generator=generator, device=noise.device)
        noise *= NOISE_AT_ANCHOR / math.sqrt(self.n_noise)
        return torch.cat([noise, ANCHOR_SCALE * one_hot(anchors, self.n_anchors)], dim=1)

    def join(self, noise: Tensor, clusters: Tensor, styles: Tensor) -> Tensor:
        """Add codes: each row of `clusters` sums to 1, and `styles` lie between −1 and 1."""
        codes = torch.cat([CLUSTER_SCALE * clusters, STYLE_SCALE * styles], dim=1)
        return torch.cat([noise, self.code_scale * codes], dim=1)
