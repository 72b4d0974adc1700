"""Elastic-InfoGAN (Ojha et al. 2019, 2020): InfoGAN for clusters of unequal size."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from sortal._utils.parameters import EncoderName, Range
from sortal._utils.types import Floats, Ints
from sortal.cluster.clusterer import MAX_CLUSTERS, Clusterer
from sortal.exceptions import InputError
from sortal.generate.base import Course
from sortal.generate.codecs import Codec
from sortal.generate.game import GANConfig, Named, Techniques
from sortal.generate.infogan import InfoGame, InfoGAN
from sortal.nn.losses.contrastive import nt_xent
from sortal.nn.losses.information import conditional_entropy, cosine_disagreement
from sortal.nn.noise import gumbel
from sortal.nn.training import Trainer
from sortal.preprocessing.arrays import require_items

GUMBEL_TEMPERATURE = 0.1


class ElasticGame(InfoGame):
    """Adds a learned prior, and terms that make Q answer alike for a real item and its twin."""

    weights: Mapping[str, float | Callable[[float], float]] = {
        **InfoGame.weights,
        "contrast": 2.0,
        "disagreement": 2.0,
        "entropy": 0.2,
        "start": 0.2,
    }
    start: Tensor

    def __init__(
        self,
        form: Codec,
        recipe: GANConfig,
        techniques: Techniques,
        trainer: Trainer,
        distortion: float,
        regulariser: int | None,
        start: Ints,
    ) -> None:
        super().__init__(form, recipe, techniques, trainer, distortion)
        self.regulariser = regulariser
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

    def real_views(self, real: Tensor) -> Named:
        views = super().real_views(real)
        if self.regulariser:
            views["twin"] = self.form.disturb(real, self.generator, 1.0)
        return views

    def critic_terms(self, features: Named, rows: Ints) -> Named:
        terms, real = super().critic_terms(features, rows), features["real"]
        logits = self.guess(real)[0]
        if self.regulariser == 2019:
            terms["disagreement"] = cosine_disagreement(logits, self.guess(features["twin"])[0])
            terms["entropy"] = conditional_entropy(logits)
        elif self.regulariser == 2020:
            hidden = self.q.head[:-1]
            terms["contrast"] = nt_xent(hidden(real), hidden(features["twin"]), temperature=1.0)
        if len(self.start):
            terms["start"] = cross_entropy(logits, self.start[rows])
            self.shares = logits.detach().softmax(dim=1).mean(dim=0)
        return terms

    def decoder_terms(self, features: Named) -> Named:
        terms = super().decoder_terms(features)
        if len(self.start):
            terms["prior"] = cross_entropy(self.log_prior, self.shares)
        return terms


@dataclass(eq=False, repr=False)
class ElasticInfoGAN(InfoGAN):
    """Find clusters of any size, and make new items of any of them, the rare ones included.

    Parameters
    ----------
    n_clusters
        The number of clusters. None finds it, unless `start` is "random".
    start
        "clusterer" takes the first codes and prior from `Clusterer`. "random" is as published.
    regulariser
        2019 draws Q's answers for a real item and its disturbed twin together. 2020 does so
        with Q's hidden layer, against the other items. None does neither. "auto" is 2020 from a
        random start, and None otherwise.
    encoder
        For image files, what `Clusterer` embeds them with.

    The others are as for `InfoGAN`.

    Attributes
    ----------
    n_clusters_, proportions_
        The number of clusters, and the learned prior.
    """

    n_clusters: Annotated[int, Range(1, MAX_CLUSTERS)] | None = None  # type: ignore[assignment]
    _: KW_ONLY
    start: Literal["clusterer", "random"] = "clusterer"
    regulariser: Literal[2019, 2020] | Literal["auto"] | None = "auto"
    encoder: EncoderName = None

    def _learn(self, course: Course) -> ElasticGame:
        game = super()._learn(course)
        self.proportions_ = game.prior()
        return game

    def _set_up(self, course: Course) -> ElasticGame:
        require_items(course.items, self.n_clusters or 1)
        if self.start == "clusterer":
            start = course.trainer.gather([lambda: self._cluster(course)], "Clustering")
            n_clusters = start.max() + 1
        elif self.n_clusters is None:
            raise InputError('With start="random", give n_clusters.')
        else:
            start, n_clusters = np.zeros(0, np.int64), self.n_clusters
        usual = None if len(start) else 2020
        regulariser: Any = usual if self.regulariser == "auto" else self.regulariser
        rules = self._rules(n_clusters, has_start=len(start) > 0)
        game = ElasticGame(*rules, course.trainer, self.distortion, regulariser, start)
        self.q_, self.proportions_ = game.q, game.prior()
        return game

    def _cluster(self, course: Course) -> Ints:
        """Return `Clusterer`'s label for each item, judging by what can be generated."""
        prepared, roles = course.prepared, None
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
