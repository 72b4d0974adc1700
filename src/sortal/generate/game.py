"""The two players of a GAN. A variant extends the views that the critic reads, and the terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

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
from sortal.nn.stabilisers import MinibatchDiscrimination, normalise_spectra, settle_spectra
from sortal.nn.training import Adam, Trainer, Update

Named = dict[str, Tensor]

SHARES = 2.0  # the weight of matching the shares of categories and gaps


@dataclass(frozen=True)
class GANConfig:
    """The sizes and rates that suit a kind of item."""

    latents: Latents
    decoder_sizes: list[int]
    trunk_sizes: list[int]
    batch_size: int
    steps: tuple[int, int]  # the fewest and the most
    learning_rate: float
    critic_rate: float  # as a factor on that
    betas: tuple[float, float]


IMAGES = GANConfig(
    Latents(n_noise=62),
    decoder_sizes=[256],
    trunk_sizes=[256],
    batch_size=64,
    steps=(2000, 7000),
    learning_rate=0.002,
    critic_rate=1.0,
    betas=(0.0, 0.99),
)
ROWS = GANConfig(
    Latents(n_noise=32, n_anchors=1024, volume=0.3),
    decoder_sizes=[128, 128, 128],
    trunk_sizes=[256, 256],
    batch_size=256,
    steps=(800, 2500),
    learning_rate=0.001,
    critic_rate=2.0,
    betas=(0.5, 0.99),
)


@dataclass(frozen=True)
class Techniques:
    """The ways to steady a GAN, as `GAN` describes them."""

    spectral_norm: bool
    feature_matching: bool = False
    minibatch_discrimination: bool = False
    historical_averaging: float = 0.0
    label_smoothing: float | None = None
    virtual_batch_norm: bool = False


def fade(progress: float) -> float:
    """Warm up briefly, keep the full rate until halfway, then fall linearly to zero."""
    return min(progress / 0.05, 1.0, 2 * (1 - progress))


class Game(nn.Module):
    """A decoder makes items, and a critic's trunk reads named views of real and made ones."""

    weights: Mapping[str, float | Callable[[float], float]] = {}
    n_items = 1  # that are made and judged together, side by side or channel by channel

    def __init__(
        self, form: Codec, recipe: GANConfig, techniques: Techniques, trainer: Trainer
    ) -> None:
        super().__init__()
        self.form, self.recipe, self.techniques = form, recipe, techniques
        self.generator = trainer.generator
        sizes = [recipe.latents.size, *recipe.decoder_sizes]
        shape = self.n_items * form.shape[0], *form.shape[1:]
        self.decoder = Decoder(sizes, shape, techniques.virtual_batch_norm)
        self.trunk = Backbone(shape, recipe.trunk_sizes)
        width, self.verdict = self.trunk.n_features, nn.Sequential()
        if techniques.minibatch_discrimination:
            self.verdict.append(layer := MinibatchDiscrimination(width))
            width += layer.n_kernels
        self.verdict.append(Dense(width, 1, gain=1 / 3))
        trainer.start(self)
        if techniques.virtual_batch_norm:
            self.decoder.reference = self.draw_latents(len(self.decoder.reference))
        if techniques.spectral_norm:
            normalise_spectra(self.trunk)
            normalise_spectra(self.verdict[-1])
        self.histories = nn.ModuleList()
        self.made: Named = {}

    def updates(self, learning_rate: float) -> list[Update[Batch]]:
        """The critic's turn, then the decoder's. Both use the same made items, to spare a pass."""
        own = self.decoder_side()
        others = [p for p in self.parameters() if not any(p is one for one in own)]
        betas, rate = self.recipe.betas, self.recipe.critic_rate * learning_rate
        weights = {
            **self.weights,
            "shares": SHARES,
            "history": self.techniques.historical_averaging,
        }
        if self.techniques.historical_averaging:
            self.histories.extend([History(others), History(own)])
        return [
            Update(others, self.critic_turn, Adam(rate, betas, schedule=fade), weights),
            Update(own, self.decoder_turn, Adam(learning_rate, betas, schedule=fade), weights),
        ]

    def decoder_side(self) -> list[nn.Parameter]:
        return list(self.decoder.parameters())

    def critic_turn(self, batch: Batch) -> Named:
        rows, real = batch
        self.made = self.made_views(len(real))
        made = {name: view.detach() for name, view in self.made.items()}
        features = self.read(self.real_views(real) | made)
        return self.critic_terms(features, rows) | self._history_terms(0)

    def decoder_turn(self, batch: Batch) -> Named:
        real = {"real": batch[1]} if self.techniques.feature_matching else {}
        terms = self.decoder_terms(self.read(real | self.made)) | self._history_terms(1)
        if isinstance(self.form, ColumnCodec) and self.n_items == 1:
            terms["shares"] = self.form.share_error(batch[1], self.made["made"])
        return terms

    def read(self, views: Named) -> Named:
        """Return the features of each view, all from one pass."""
        features = self.trunk(torch.cat(list(views.values())))
        return dict(zip(views, features.split([len(v) for v in views.values()]), strict=True))

    def draw_latents(self, n: int) -> Tensor:
        return self.recipe.latents.noise(self.generator, n)

    def real_views(self, real: Tensor) -> Named:
        return {"real": real}

    def made_views(self, n: int) -> Named:
        return {"made": self.form.activate(self.decoder(self.draw_latents(n)), self.generator)}

    def critic_terms(self, features: Named, rows: Ints) -> Named:
        real, made = self.verdict(features["real"]), self.verdict(features["made"])
        smoothing = self.techniques.label_smoothing
        return {
            "critic": hinge(real, made) if smoothing is None else logistic(real, made, smoothing)
        }

    def decoder_terms(self, features: Named) -> Named:
        if self.techniques.feature_matching:
            return {"generator": feature_matching(features["real"], features["made"])}
        doubt = -self.verdict(features["made"]).float()
        is_hinge = self.techniques.label_smoothing is None
        return {"generator": (doubt if is_hinge else softplus(doubt)).mean()}

    def finish(self) -> None:
        """Leave the networks plain, so that they can be saved."""
        settle_spectra(self)

    def _history_terms(self, player: int) -> Named:
        return {"history": self.histories[player]()} if self.histories else {}


class History(nn.Module):
    """The mean of a player's past parameters, each step back counting `memory` times as much."""

    count: Tensor

    def __init__(self, parameters: list[nn.Parameter], memory: float = 1.0) -> None:
        super().__init__()
        self.watched, self.memory = parameters, memory
        self.register_buffer("count", parameters[0].new_zeros(()))
        for place, parameter in enumerate(parameters):
            self.register_buffer(f"mean{place}", torch.zeros_like(parameter))

    def forward(self) -> Tensor:
        """Add the present parameters, and say how far they are from the mean."""
        self.add()
        return historical_distance(self.watched, self._means)

    @torch.no_grad()
    def add(self) -> None:
        self.count.mul_(self.memory).add_(1)  # the sum of the weights, so short runs have no bias
        for mean, parameter in zip(self._means, self.watched, strict=True):
            mean.lerp_(parameter, 1 / self.count)

    @torch.no_grad()
    def restore(self) -> None:
        """Put the mean in place of the present parameters."""
        for mean, parameter in zip(self._means, self.watched, strict=True):
            parameter.copy_(mean)

    @property
    def _means(self) -> list[Tensor]:
        return list(self.buffers())[1:]
