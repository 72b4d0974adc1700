"""InfoGAN (Chen et al. 2016): a GAN some of whose inputs come to mean something."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import torch
from sklearn.utils import check_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from sortal._utils.parameters import Range
from sortal._utils.types import Data, Floats, Ints
from sortal.cluster.clusterer import MAX_CLUSTERS
from sortal.exceptions import InputError
from sortal.generate.base import FitContext, Samples
from sortal.generate.codecs import Codec
from sortal.generate.game import ROWS, Game, GANConfig, LossWeight, NamedTensors, Techniques
from sortal.generate.gan import AdversarialModel
from sortal.nn.generative import RecognitionNetwork
from sortal.nn.noise import gumbel, uniform
from sortal.nn.training import Trainer
from sortal.preprocessing.arrays import require_items
from sortal.viz.samples import ACROSS, draw_samples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Q_HIDDEN = 128
MAX_STYLES = 100
INFORMATION = 0.2  # the weight of each code's term
SHOWN_CLUSTERS = 40

#: For rows, a style can tell the modes apart as easily as the cluster code, and whichever does so
#: first keeps them. So the cluster weighs more, and styles count only after a quarter of training.
ROW_WEIGHTS: Mapping[str, LossWeight] = {
    "cluster": 3.0,
    "styles": lambda progress: INFORMATION * min(max(4 * progress - 1, 0), 1),
}


class InfoGame(Game):
    """Adds −E log Q(c | G(z, c)) for both players. Q is a head on the critic's backbone.

    With `distortion`, Q must find the cluster in an augmented item. That still bounds the
    information from below, and a cluster can no longer stand for a slant or a faint mark.
    """

    weights: Mapping[str, LossWeight] = {"cluster": INFORMATION, "styles": INFORMATION}

    def __init__(
        self, codec: Codec, config: GANConfig, techniques: Techniques, trainer: Trainer
    ) -> None:
        super().__init__(codec, config, techniques, trainer)
        self.distortion, self.latents = techniques.distortion, config.latents
        self.sizes = [self.latents.n_clusters, self.latents.n_styles]
        self.q = RecognitionNetwork(codec.shape, config.backbone_sizes, [Q_HIDDEN, sum(self.sizes)])
        self.q.backbone = self.backbone
        trainer.start(self.q.head)

    def draw_clusters(self, n: int) -> Tensor:
        """Return `(n, n_clusters)` one-hot rows."""
        clusters = gumbel(self.generator, n, self.latents.n_clusters).argmax(dim=1)
        return one_hot(clusters, self.latents.n_clusters).float()

    def draw_latents(self, n: int) -> Tensor:
        self.clusters = self.draw_clusters(n)
        self.styles = uniform(self.generator, n, self.latents.n_styles)
        return self.latents.join(super().draw_latents(n), self.clusters, self.styles)

    def fake_views(self, n: int) -> NamedTensors:
        views = super().fake_views(n)
        if self.distortion:
            views["augmented"] = self.codec.augment(views["fake"], self.generator, self.distortion)
        return views

    def critic_terms(self, features: NamedTensors, rows: Ints) -> NamedTensors:
        return super().critic_terms(features, rows) | self._information(features)

    def decoder_terms(self, features: NamedTensors) -> NamedTensors:
        return super().decoder_terms(features) | self._information(features)

    def posterior(self, features: Tensor) -> list[Tensor]:
        """Return Q's logits of the cluster, and its means of the styles."""
        return list(self.q.head(features).float().split(self.sizes, dim=1))

    def _information(self, features: NamedTensors) -> NamedTensors:
        logits, means = self.posterior(features["fake"])
        if self.distortion:
            logits = self.posterior(features["augmented"])[0]
        return {
            "cluster": cross_entropy(logits, self.clusters.detach()),
            "styles": (means - self.styles).square().sum(dim=1).mean() / 2,
        }


@dataclass(eq=False, repr=False)
class InfoGAN(AdversarialModel):
    """A GAN that finds equally common clusters and smooth styles, and generates any of them.

    Parameters
    ----------
    n_clusters : int, default=10
        The number of values of the categorical code, up to 1,000.
    n_styles : int, default=2
        The number of continuous codes, each from −1 to 1. At most 100.
    distortion : float, default=1.0
        How strongly a generated item is augmented before its cluster is read back, from 0 to 3.
        0 is as published.
    spectral_norm : bool, default=None
        Whether to divide each of the critic's weights by its largest singular value. None does so
        for images only.
    n_steps : int, default=None
        The number of training steps. None makes 500 passes over the items, within these limits:
        2,000 to 7,000 for images, and 800 to 2,500 for rows.
    batch_size : int, default=None
        The items in each step, at least 2. None takes 64 images or 256 rows.
    learning_rate : float, default=None
        Adam's highest learning rate. None takes 0.002 for images and 0.001 for rows.
    image_size : int, default=64
        The longest side, in pixels, at which image files are read. At most 128.
    roles : mapping of str to str, default=None
        For a table, the role of any column that should not be guessed: "number", "category",
        "date", "text", "vector", "caption", "id" or "ignore".
    random_state : int, RandomState or None, default=0
        The seed of the fit. With None, each fit differs.
    device : str, default="auto"
        Where to train: "cpu", "cuda" or "cuda:N". "auto" takes a GPU if there is one.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    n_clusters_ : int
        The number of clusters.
    proportions_ : ndarray of shape (n_clusters_,)
        The share of each cluster among samples of no chosen cluster. All are equal.
    n_steps_ : int
        The number of steps that the fit took.
    n_features_in_ : int
        The number of columns that `fit` was given, where the items have columns.
    feature_names_in_ : ndarray of str, shape (n_features_in_,)
        Their names, if `fit` was given a table.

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

    def sample(self, n: int = 1, *, cluster: Any = None, random_state: Any = None) -> Any:
        """Generate new items, of chosen clusters or of any.

        Parameters
        ----------
        n : int, default=1
            The number of items.
        cluster : int or array-like of shape (n,), default=None
            The cluster of all the items, or of each. None draws them by `proportions_`.
        random_state : int, RandomState or None, default=None
            The seed. With None, each call gives other items.

        Returns
        -------
        items : ndarray of shape (n, ...) or table
            In the shape, type and units of the fit's items. A table gives the same kind of table.

        Raises
        ------
        InputError
            If there is no such cluster, or `cluster` has the wrong length.
        ValueError
            If `n` is below 1, or the items would have over 2³⁰ values in all.
        """
        items, _ = self._sample_with_clusters(n, random_state, cluster)
        return self.reader_.inverse(items)

    def traverse(self, style: int, n: int = 10, random_state: Any = 0) -> Any:
        """Generate items of each cluster that are alike but for one style, going from −1 to 1.

        Parameters
        ----------
        style : int
            The continuous code to vary, counting from 0. The others are held at 0.
        n : int, default=10
            The number of items for each cluster.
        random_state : int, RandomState or None, default=0
            The seed of the noise, which a cluster's items share.

        Returns
        -------
        items : ndarray of shape (n_clusters_ * n, ...) or table
            Those of cluster 0, then those of cluster 1, and so on.

        Raises
        ------
        ValueError
            If there is no such style, or `n` is below 1.
        """
        generator = self._start_sampling(n, random_state)
        check_scalar(style, "style", Integral, min_val=0, max_val=self.latents_.n_styles - 1)
        styles = torch.zeros(self.n_clusters_ * n, self.latents_.n_styles)
        styles[:, style] = torch.linspace(-1, 1, n).repeat(self.n_clusters_)
        noise = self.latents_.noise(generator, self.n_clusters_).repeat_interleave(n, dim=0)
        clusters = torch.eye(self.n_clusters_).repeat_interleave(n, dim=0)
        latents = self.latents_.join(noise, clusters, styles)
        items = self._decode(len(latents), lambda rows: latents[rows], generator)
        return self.reader_.inverse(items)

    def predict(self, X: Data) -> Ints:
        """Find each item's likeliest cluster.

        Parameters
        ----------
        X : array, table, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        clusters : ndarray of int, shape (n,)
            From 0 to `n_clusters_ - 1`, or −1 for a file that could not be read.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """
        return self._answer(X, lambda chunk: self._logits(chunk).argmax(dim=1).numpy())

    def predict_proba(self, X: Data) -> Floats:
        """Estimate each item's probability of each cluster.

        Parameters
        ----------
        X : array, table, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        probabilities : ndarray of shape (n, n_clusters_)
            Each row sums to 1, or is NaN for a file that could not be read.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """
        return self._answer(X, lambda chunk: self._logits(chunk).softmax(dim=1).numpy())

    def _sample_with_clusters(self, n: int, random_state: Any, cluster: Any = None) -> Samples:
        generator = self._start_sampling(n, random_state)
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

    def _preview_samples(self) -> Samples:
        if len(self.codec_.shape) == 1:
            return super()._preview_samples()
        clusters = np.arange(min(self.n_clusters_, SHOWN_CLUSTERS)).repeat(ACROSS)
        return self._sample_with_clusters(len(clusters), 0, clusters)

    def _draw_traversal(self, style: int, figure: "Figure | None" = None) -> "Figure":
        """Draw `traverse` for images."""
        if len(self.codec_.shape) == 1:
            raise InputError("Only images make a picture. For rows, call traverse.")
        images = self.traverse(style, ACROSS)[: ACROSS * SHOWN_CLUSTERS]
        clusters = np.arange(len(images)) // ACROSS
        figure = draw_samples(self.reader_, self.codec_, None, images, clusters, figure=figure)
        figure.suptitle(f"Style {style}, from −1 to 1")
        return figure

    def _make_game(self, context: FitContext) -> InfoGame:
        require_items(context.items, self.n_clusters)
        config = self._add_codes(self.n_clusters)
        game = InfoGame(self.codec_, config, self._techniques(), context.trainer)
        if self._config is ROWS:
            game.weights = ROW_WEIGHTS
        self.q_, self.proportions_ = game.q, np.full(self.n_clusters_, 1 / self.n_clusters_)
        return game

    def _add_codes(self, n_clusters: int, has_start: bool = False) -> GANConfig:
        """Set `n_clusters_`, and return the configuration with the codes among its latents."""
        self.n_clusters_ = n_clusters = int(n_clusters)
        latents = replace(self._config.latents, n_clusters=n_clusters, n_styles=int(self.n_styles))
        if not has_start:  # many anchors would take the modes, which the codes must find
            latents = replace(latents, n_anchors=min(latents.n_anchors, 1), code_scale=1.0)
        return replace(self._config, latents=latents)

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
