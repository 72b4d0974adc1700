"""InfoGAN (Chen et al. 2016): a GAN some of whose inputs come to mean something."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import torch
from sklearn.utils import check_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from sortal._utils.parameters import Range
from sortal._utils.types import Floats, Ints
from sortal.cluster.clusterer import MAX_CLUSTERS
from sortal.exceptions import InputError
from sortal.generate.base import Course, Drawn
from sortal.generate.codecs import Codec
from sortal.generate.game import ROWS, Game, GANConfig, Named, Techniques
from sortal.generate.gan import AdversarialModel
from sortal.nn.generative import Recogniser
from sortal.nn.noise import gumbel, uniform
from sortal.nn.training import Trainer
from sortal.preprocessing.arrays import require_items
from sortal.viz.samples import ACROSS, portray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Q_HIDDEN = 128
MAX_STYLES = 100
INFORMATION = 0.2  # the weight of each code's term
SHOWN_CLUSTERS = 40

#: For rows, a style can tell the modes apart as easily as the cluster code, and whichever does so
#: first keeps them. So the cluster weighs more, and styles count only after a quarter of training.
ROW_WEIGHTS: Mapping[str, float | Callable[[float], float]] = {
    "cluster": 3.0,
    "styles": lambda progress: INFORMATION * min(max(4 * progress - 1, 0), 1),
}


class InfoGame(Game):
    """Adds −E log Q(c | G(z, c)) for both players. Q is a head on the critic's trunk.

    With `distortion`, Q must find the cluster in a disturbed item. That still bounds the
    information from below, and a cluster can no longer stand for a slant or a faint mark.
    """

    weights: Mapping[str, float | Callable[[float], float]] = {
        "cluster": INFORMATION,
        "styles": INFORMATION,
    }

    def __init__(
        self,
        form: Codec,
        recipe: GANConfig,
        techniques: Techniques,
        trainer: Trainer,
        distortion: float,
    ) -> None:
        super().__init__(form, recipe, techniques, trainer)
        self.distortion, self.latents = distortion, recipe.latents
        self.sizes = [self.latents.n_clusters, self.latents.n_styles]
        self.q = Recogniser(form.shape, recipe.trunk_sizes, [Q_HIDDEN, sum(self.sizes)])
        self.q.trunk = self.trunk
        trainer.start(self.q.head)

    def draw_clusters(self, n: int) -> Tensor:
        """Return `(n, n_clusters)` one-hot rows."""
        clusters = gumbel(self.generator, n, self.latents.n_clusters).argmax(dim=1)
        return one_hot(clusters, self.latents.n_clusters).float()

    def draw_latents(self, n: int) -> Tensor:
        self.clusters = self.draw_clusters(n)
        self.styles = uniform(self.generator, n, self.latents.n_styles)
        return self.latents.join(super().draw_latents(n), self.clusters, self.styles)

    def made_views(self, n: int) -> Named:
        views = super().made_views(n)
        if self.distortion:
            views["disturbed"] = self.form.disturb(views["made"], self.generator, self.distortion)
        return views

    def critic_terms(self, features: Named, rows: Ints) -> Named:
        return super().critic_terms(features, rows) | self._information(features)

    def decoder_terms(self, features: Named) -> Named:
        return super().decoder_terms(features) | self._information(features)

    def guess(self, features: Tensor) -> list[Tensor]:
        """Return Q's logits of the cluster, and its means of the styles."""
        return list(self.q.head(features).float().split(self.sizes, dim=1))

    def _information(self, features: Named) -> Named:
        logits, means = self.guess(features["made"])
        if self.distortion:
            logits = self.guess(features["disturbed"])[0]
        return {
            "cluster": cross_entropy(logits, self.clusters.detach()),
            "styles": (means - self.styles).square().sum(dim=1).mean() / 2,
        }


@dataclass(eq=False, repr=False)
class InfoGAN(AdversarialModel):
    """A GAN that finds equally common clusters and smooth styles, and makes items of any of them.

    Parameters
    ----------
    n_clusters
        The number of values of the categorical code.
    n_styles
        The number of continuous codes, each from −1 to 1.
    distortion
        How strongly a made item is disturbed before its cluster is read back. 0 is as published.

    The others are as for `GAN`.

    Attributes
    ----------
    n_clusters_, proportions_
        The number of clusters, and the share of each among unchosen samples.

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(256, size=(50, 12, 12), dtype=np.uint8)
    >>> InfoGAN(3, n_steps=2).fit(images).sample(5, cluster=1).shape
    (5, 12, 12)
    """

    n_clusters: Annotated[int, Range(1, MAX_CLUSTERS)] = 10
    _: KW_ONLY
    n_styles: Annotated[int, Range(0, MAX_STYLES)] = 2
    distortion: Annotated[float, Range(0, 3)] = 1.0
    spectral_norm: bool | None = None
    proportions_: Floats = field(init=False)

    def sample(self, n: int = 1, cluster: Any = None, random_state: Any = None) -> Any:  # type: ignore[override]
        """Return `n` new items of one `cluster`, or of `n` given ones, or by `proportions_`."""
        return self._present(self.draw(n, random_state, cluster)[0])

    def traverse(self, style: int, n: int = 10, random_state: Any = 0) -> Any:
        """Return `n` items for each cluster in turn, alike but for one style going from −1 to 1."""
        generator = self._start_drawing(n, random_state)
        check_scalar(style, "style", Integral, min_val=0, max_val=self.latents_.n_styles - 1)
        styles = torch.zeros(self.n_clusters_ * n, self.latents_.n_styles)
        styles[:, style] = torch.linspace(-1, 1, n).repeat(self.n_clusters_)
        noise = self.latents_.noise(generator, self.n_clusters_).repeat_interleave(n, dim=0)
        clusters = torch.eye(self.n_clusters_).repeat_interleave(n, dim=0)
        latents = self.latents_.join(noise, clusters, styles)
        return self._present(self._decode(len(latents), lambda rows: latents[rows], generator))

    def predict(self, X: Any) -> Ints:
        """Return each item's likeliest cluster."""
        return self._answer(X, lambda block: self._logits(block).argmax(dim=1).numpy())

    def predict_proba(self, X: Any) -> Floats:
        """Return each item's probability of each cluster, `(n, n_clusters_)`."""
        return self._answer(X, lambda block: self._logits(block).softmax(dim=1).numpy())

    def draw(self, n: int, random_state: Any, cluster: Any = None) -> Drawn:
        generator = self._start_drawing(n, random_state)
        if cluster is None:
            shares = torch.tensor(self.proportions_)
            clusters = torch.multinomial(shares, n, replacement=True, generator=generator)
        else:
            clusters = torch.tensor(self._check_clusters(cluster, n))

        def latents(rows: Ints) -> Tensor:
            noise = self.latents_.noise(generator, len(rows))
            styles = uniform(generator, len(rows), self.latents_.n_styles)
            return self.latents_.join(noise, one_hot(clusters[rows], self.n_clusters_), styles)

        return self._decode(n, latents, generator), clusters.numpy()

    def exhibit(self) -> Drawn:
        if len(self.codec_.shape) == 1:
            return super().exhibit()
        clusters = np.arange(min(self.n_clusters_, SHOWN_CLUSTERS)).repeat(ACROSS)
        return self.draw(len(clusters), 0, clusters)

    def portray_style(self, style: int, figure: "Figure | None" = None) -> "Figure":
        """Draw `traverse` for images."""
        if len(self.codec_.shape) == 1:
            raise InputError("Only images make a picture. For rows, call traverse.")
        images = self.traverse(style, ACROSS)[: ACROSS * SHOWN_CLUSTERS]
        clusters = np.arange(len(images)) // ACROSS
        figure = portray(self.reader_, self.codec_, None, images, clusters, figure=figure)
        figure.suptitle(f"Style {style}, from −1 to 1")
        return figure

    def _set_up(self, course: Course) -> InfoGame:
        require_items(course.items, self.n_clusters)
        game = InfoGame(*self._rules(self.n_clusters), course.trainer, self.distortion)
        if self._recipe is ROWS:
            game.weights = ROW_WEIGHTS
        self.q_ = game.q
        return game

    def _rules(
        self, n_clusters: int, has_start: bool = False
    ) -> tuple[Codec, GANConfig, Techniques]:
        self.n_clusters_ = n_clusters = int(n_clusters)
        self.proportions_ = np.full(n_clusters, 1 / n_clusters)
        latents = replace(self._recipe.latents, n_clusters=n_clusters, n_styles=int(self.n_styles))
        if not has_start:  # many anchors would take the modes, which the codes must find
            latents = replace(latents, n_anchors=min(latents.n_anchors, 1), volume=1.0)
        return self.codec_, replace(self._recipe, latents=latents), Techniques(self._is_spectral)

    def _logits(self, items: Any) -> Tensor:
        return self.q_(self._encode(items))[:, : self.n_clusters_]

    def _check_clusters(self, cluster: Any, n: int) -> Ints:
        given = np.asarray(cluster)
        if given.shape not in [(), (n,)]:
            raise InputError(f"cluster must be one number or {n}; got shape {given.shape}.")
        if len(unknown := given[~np.isin(given, range(self.n_clusters_))]):
            raise InputError(
                f"There is no cluster {unknown[0]}. Choose from 0 to {self.n_clusters_ - 1}."
            )
        return np.broadcast_to(given, n).astype(np.int64)
