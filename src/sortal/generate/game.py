"""A GAN's two networks and their losses. A variant adds views of the items, and loss terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from sortal._utils.types import Ints
from sortal.generate.codecs import Batch, Codec
from sortal.generate.columns import ColumnCodec
from sortal.generate.latents import Latents
from sortal.nn.generative import Backbone, Decoder
from sortal.nn.losses.adversarial import feature_matching, hinge, historical_distance, logistic
from sortal.nn.networks import Dense
from sortal.nn.stabilisers import MinibatchDiscrimination, add_spectral_norm, remove_spectral_norm
from sortal.nn.training import Adam, Trainer, Update

NamedTensors: TypeAlias = dict[str, Tensor]
#: A constant, or a function of the share of training done.
LossWeight: TypeAlias = float | Callable[[float], float]

SHARES = 2.0  # the weight of matching the shares of categories and gaps


@dataclass(frozen=True)
class GANConfig:
    """The sizes and rates that suit a kind of item."""

    latents: Latents
    decoder_sizes: list[int]
    backbone_sizes: list[int]
    batch_size: int
    steps: tuple[int, int]  # the fewest and the most
    learning_rate: float
    critic_rate: float  # as a factor on that
    betas: tuple[float, float]


IMAGES = GANConfig(
    Latents(n_noise=62),
    decoder_sizes=[256],
    backbone_sizes=[256],
    batch_size=64,
    steps=(2000, 7000),
    learning_rate=0.002,
    critic_rate=1.0,
    betas=(0.0, 0.99),
)
ROWS = GANConfig(
    Latents(n_noise=32, n_anchors=1024, code_scale=0.3),
    decoder_sizes=[128, 128, 128],
    backbone_sizes=[256, 256],
    batch_size=256,
    steps=(800, 2500),
    learning_rate=0.001,
    critic_rate=2.0,
    betas=(0.5, 0.99),
)


@dataclass(frozen=True)
class Techniques:
    """The ways to stabilise a GAN, as `GAN`, `InfoGAN` and `ElasticInfoGAN` describe them."""

    spectral_norm: bool
    feature_matching: bool = False
    minibatch_discrimination: bool = False
    historical_averaging: float = 0.0
    label_smoothing: float | None = None
    virtual_batch_norm: bool = False
    distortion: float = 0.0
    regulariser: int | None = None


def trapezoid(progress: float) -> float:
    """Warm up briefly, keep the full rate until halfway, then fall linearly to zero."""
    return min(progress / 0.05, 1.0, 2 * (1 - progress))


class Game(nn.Module):
    """A decoder generates items, and a critic scores named views of real and fake ones."""

    weights: Mapping[str, LossWeight] = {}
    n_items = 1  # that are generated and scored together, side by side or channel by channel

    def __init__(
        self, codec: Codec, config: GANConfig, techniques: Techniques, trainer: Trainer
    ) -> None:
        super().__init__()
        self.codec, self.config, self.techniques = codec, config, techniques
        self.generator = trainer.generator
        sizes = [config.latents.size, *config.decoder_sizes]
        shape = self.n_items * codec.shape[0], *codec.shape[1:]
        self.decoder = Decoder(sizes, shape, bool(techniques.virtual_batch_norm))
        self.backbone = Backbone(shape, config.backbone_sizes)
        width, self.head = self.backbone.n_features, nn.Sequential()
        if techniques.minibatch_discrimination:
            self.head.append(layer := MinibatchDiscrimination(width))
            width += layer.n_kernels
        self.head.append(Dense(width, 1, gain=1 / 3))
        trainer.start(self)
        if techniques.virtual_batch_norm:
            self.decoder.reference = self.draw_latents(len(self.decoder.reference))
        if techniques.spectral_norm:
            add_spectral_norm(self.backbone)
            add_spectral_norm(self.head[-1])
        self.averages = nn.ModuleList()
        self.fake: NamedTensors = {}

    def updates(self, learning_rate: float) -> list[Update[Batch]]:
        """The critic's step, then the decoder's. Both use the same fake items, to spare a pass."""
        own = self.decoder_side()
        others = [p for p in self.parameters() if not any(p is one for one in own)]
        betas, rate = self.config.betas, self.config.critic_rate * learning_rate
        history = self.techniques.historical_averaging
        weights = {**self.weights, "shares": SHARES, "history": history}
        if history:
            self.averages.extend([ParameterAverage(others), ParameterAverage(own)])
        return [
            Update(others, self.critic_step, Adam(rate, betas, schedule=trapezoid), weights),
            Update(own, self.decoder_step, Adam(learning_rate, betas, schedule=trapezoid), weights),
        ]

    def decoder_side(self) -> list[nn.Parameter]:
        return list(self.decoder.parameters())

    def critic_step(self, batch: Batch) -> NamedTensors:
        rows, real = batch
        self.fake = self.fake_views(len(real))
        fake = {name: view.detach() for name, view in self.fake.items()}
        features = self.features(self.real_views(real) | fake)
        return self.critic_terms(features, rows) | self._history_terms(0)

    def decoder_step(self, batch: Batch) -> NamedTensors:
        real = {"real": batch[1]} if self.techniques.feature_matching else {}
        terms = self.decoder_terms(self.features(real | self.fake)) | self._history_terms(1)
        if isinstance(self.codec, ColumnCodec) and self.n_items == 1:
            terms["shares"] = self.codec.share_error(batch[1], self.fake["fake"])
        return terms

    def features(self, views: NamedTensors) -> NamedTensors:
        """Return the features of each view, all from one pass."""
        features = self.backbone(torch.cat(list(views.values())))
        return dict(zip(views, features.split([len(v) for v in views.values()]), strict=True))

    def draw_latents(self, n: int) -> Tensor:
        return self.config.latents.noise(self.generator, n)

    def real_views(self, real: Tensor) -> NamedTensors:
        return {"real": real}

    def fake_views(self, n: int) -> NamedTensors:
        return {"fake": self.codec.activate(self.decoder(self.draw_latents(n)), self.generator)}

    def critic_terms(self, features: NamedTensors, rows: Ints) -> NamedTensors:
        real, fake = self.head(features["real"]), self.head(features["fake"])
        smoothing = self.techniques.label_smoothing
        loss = hinge(real, fake) if smoothing is None else logistic(real, fake, smoothing)
        return {"critic": loss}

    def decoder_terms(self, features: NamedTensors) -> NamedTensors:
        if self.techniques.feature_matching:
            return {"generator": feature_matching(features["real"], features["fake"])}
        fakeness = -self.head(features["fake"]).float()
        is_hinge = self.techniques.label_smoothing is None
        return {"generator": (fakeness if is_hinge else softplus(fakeness)).mean()}

    def finish(self) -> None:
        """Leave the networks plain, so that they can be saved."""
        remove_spectral_norm(self)

    def _history_terms(self, player: int) -> NamedTensors:
        return {"history": self.averages[player]()} if self.averages else {}


class ParameterAverage(nn.Module):
    """The mean of a player's past parameters, each step back counting `decay` times as much."""

    count: Tensor

    def __init__(self, parameters: list[nn.Parameter], decay: float = 1.0) -> None:
        super().__init__()
        self.tracked, self.decay = parameters, decay
        self.register_buffer("count", parameters[0].new_zeros(()))
        for place, parameter in enumerate(parameters):
            self.register_buffer(f"mean{place}", torch.zeros_like(parameter))

    def forward(self) -> Tensor:
        """Add the present parameters, and say how far they are from the mean."""
        self.add()
        return historical_distance(self.tracked, self._means)

    @torch.no_grad()
    def add(self) -> None:
        self.count.mul_(self.decay).add_(1)  # the sum of the weights, so short runs have no bias
        for mean, parameter in zip(self._means, self.tracked, strict=True):
            mean.lerp_(parameter, 1 / self.count)

    @torch.no_grad()
    def restore(self) -> None:
        """Put the mean in place of the present parameters."""
        for mean, parameter in zip(self._means, self.tracked, strict=True):
            parameter.copy_(mean)

    @property
    def _means(self) -> list[Tensor]:
        return list(self.buffers())[1:]
