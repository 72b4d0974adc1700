"""Elastic-InfoGAN (Ojha et al. 2019, 2020): InfoGAN for clusters of unequal size."""

import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from sortal._utils.parameters import EncoderName, Range
from sortal._utils.types import Floats, Ints
from sortal.cluster.clusterer import MAX_CLUSTERS, Clusterer
from sortal.exceptions import InputError
from sortal.generate.base import FitContext
from sortal.generate.codecs import Codec
from sortal.generate.game import GANConfig, LossWeight, NamedTensors, Techniques
from sortal.generate.infogan import InfoGame, InfoGAN
from sortal.nn.losses.contrastive import nt_xent
from sortal.nn.losses.information import conditional_entropy, cosine_disagreement
from sortal.nn.noise import gumbel
from sortal.nn.training import Trainer
from sortal.preprocessing.arrays import require_items

GUMBEL_TEMPERATURE = 0.1


class ElasticGame(InfoGame):
    """Adds a learned prior, and terms that make Q agree on a real item and its augmentation."""

    weights: Mapping[str, LossWeight] = {
        **InfoGame.weights,
        "contrast": 2.0,
        "disagreement": 2.0,
        "entropy": 0.2,
        "start": 0.2,
    }
    start: Tensor

    def __init__(
        self, codec: Codec, config: GANConfig, techniques: Techniques, trainer: Trainer, start: Ints
    ) -> None:
        super().__init__(codec, config, techniques, trainer)
        self.register_buffer("start", trainer.tensor(start))
        sizes = self.start.bincount(minlength=self.latents.n_clusters).clamp(min=1)
        self.log_prior = nn.Parameter(sizes.log())

    def prior(self) -> Floats:
        return self.log_prior.detach().double().softmax(dim=0).cpu().numpy()

    def decoder_side(self) -> list[nn.Parameter]:
        return [*super().decoder_side(), self.log_prior]

    def draw_clusters(self, n: int) -> Tensor:
        """Return rows that are nearly one-hot, through which the prior has a gradient."""
        # That gradient is rough, and would spoil a good start.
        log_prior = self.log_prior.detach() if len(self.start) else self.log_prior
        noisy = log_prior + gumbel(self.generator, n, self.latents.n_clusters)
        return (noisy / GUMBEL_TEMPERATURE).softmax(dim=1)

    def real_views(self, real: Tensor) -> NamedTensors:
        views = super().real_views(real)
        if self.techniques.regulariser:
            views["positive"] = self.codec.augment(real, self.generator, 1.0)
        return views

    def critic_terms(self, features: NamedTensors, rows: Ints) -> NamedTensors:
        terms, real = super().critic_terms(features, rows), features["real"]
        logits = self.posterior(real)[0]
        if self.techniques.regulariser == 2019:
            positive = self.posterior(features["positive"])[0]
            terms["disagreement"] = cosine_disagreement(logits, positive)
            terms["entropy"] = conditional_entropy(logits)
        elif self.techniques.regulariser == 2020:
            hidden = self.q.head[:-1]
            terms["contrast"] = nt_xent(hidden(real), hidden(features["positive"]), temperature=1.0)
        if len(self.start):
            terms["start"] = cross_entropy(logits, self.start[rows])
            self.shares = logits.detach().softmax(dim=1).mean(dim=0)
        return terms

    def decoder_terms(self, features: NamedTensors) -> NamedTensors:
        terms = super().decoder_terms(features)
        if len(self.start):
            terms["prior"] = cross_entropy(self.log_prior, self.shares)
        return terms


@dataclass(eq=False, repr=False)
class ElasticInfoGAN(InfoGAN):
    """Find clusters of any size, and generate items of any of them, the rare ones included.

    Parameters
    ----------
    n_clusters : int, default=None
        The number of clusters, up to 1,000. None finds it, unless `start` is "random".
    start : {"clusterer", "random"}, default="clusterer"
        "clusterer" takes the first codes and prior from `Clusterer`. "random" is as published.
    regulariser : {"auto", 2019, 2020} or None, default="auto"
        Which paper's loss to add. 2019 makes the recognition network Q give a real item and its
        augmentation the same cluster. 2020 is a contrastive loss on Q's hidden layer. None adds
        neither. "auto" is 2020 from a random start, and None otherwise.
    encoder : str or path-like, default=None
        For image files, the pretrained model that `Clusterer` embeds them with: a name on the
        Hugging Face hub, a folder, or "pixels", which needs no download.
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
        The learned prior: the share of each cluster among samples of no chosen cluster.
    n_steps_ : int
        The number of steps that the fit took.
    n_features_in_ : int
        The number of columns that `fit` was given, where the items have columns.
    feature_names_in_ : ndarray of str, shape (n_features_in_,)
        Their names, if `fit` was given a table.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal([[0.0, 0.0]] * 80 + [[20.0, 20.0]] * 20)
    >>> model = ElasticInfoGAN(2, n_steps=2).fit(X)
    >>> model.proportions_.round(1), model.sample(5, cluster=1).shape
    (array([0.8, 0.2]), (5, 2))
    """

    n_clusters: Annotated[int, Range(1, MAX_CLUSTERS)] | None = None  # type: ignore[assignment]
    _: KW_ONLY
    start: Literal["clusterer", "random"] = "clusterer"
    regulariser: Literal[2019, 2020] | Literal["auto"] | None = "auto"
    encoder: EncoderName = None

    def _learn(self, context: FitContext) -> ElasticGame:
        game = super()._learn(context)
        self.proportions_ = game.prior()
        return game

    def _make_game(self, context: FitContext) -> ElasticGame:
        require_items(context.items, self.n_clusters or 1)
        if self.start == "clusterer":
            start = context.trainer.gather([lambda: self._cluster(context)], "Clustering")
            n_clusters = start.max() + 1
        elif self.n_clusters is None:
            raise InputError('With start="random", give n_clusters.')
        else:
            start, n_clusters = np.zeros(0, np.int64), self.n_clusters
        usual = None if len(start) else 2020
        regulariser = usual if self.regulariser == "auto" else self.regulariser
        techniques = self._techniques(regulariser=regulariser)
        config = self._add_codes(n_clusters, has_start=len(start) > 0)
        game = ElasticGame(self.codec_, config, techniques, context.trainer, start)
        self.q_, self.proportions_ = game.q, game.prior()
        return game

    def _cluster(self, context: FitContext) -> Ints:
        """Return `Clusterer`'s label for each item, from the columns that can be generated."""
        prepared, roles = context.prepared, None
        if prepared.reader.kind == "table":
            roles = dict.fromkeys(prepared.reader.names("ignore", "id"), "ignore")
            roles = {**(self.roles or {}), **roles}
        clusterer = Clusterer(
            self.n_clusters,
            roles=roles,
            encoder=self.encoder,
            random_state=self.random_state,
            device=self.device,
            verbose=self.verbose,
        )
        with warnings.catch_warnings():  # gaps are generated, and skipped files are named already
            warnings.filterwarnings("ignore", "Filled|Skipped")
            return clusterer.fit(prepared.dataset).labels_[prepared.kept].astype(np.int64)
