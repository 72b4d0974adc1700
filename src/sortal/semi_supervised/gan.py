"""The K+1-class GAN of Salimans et al. (2016), whose critic is the classifier."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from torch import Tensor
from torch.nn.functional import cross_entropy

from sortal._utils.parameters import Weight
from sortal._utils.types import Floats, Ints
from sortal.base import CheckpointLike
from sortal.generate.base import Course
from sortal.generate.codecs import Batch, Codec, batches
from sortal.generate.game import IMAGES, Game, GANConfig, History, Named, Techniques
from sortal.generate.gan import AdversarialModel
from sortal.generate.latents import Latents
from sortal.nn.generative import Recogniser
from sortal.nn.losses.adversarial import feature_matching, logistic
from sortal.nn.losses.information import cosine_disagreement, marginal_divergence
from sortal.nn.networks import Dense
from sortal.nn.noise import NoisePool
from sortal.nn.stabilisers import normalise_weights
from sortal.nn.training import as_tensor
from sortal.persistence.tags import stored
from sortal.preprocessing.pca import SAMPLE, leading_directions
from sortal.semi_supervised.targets import Given, name_classes

DENSE = GANConfig(
    Latents(n_noise=64),
    decoder_sizes=[128, 128],
    trunk_sizes=[512, 256],
    batch_size=100,
    steps=(1000, 60_000),
    learning_rate=0.005,
    critic_rate=1.0,
    betas=(0.5, 0.999),
)
CONVOLUTIONAL = replace(
    DENSE, decoder_sizes=IMAGES.decoder_sizes, trunk_sizes=[256], steps=(1000, 10_000)
)
NARROW = replace(DENSE, steps=(1000, 6000))  # for rows of few values, which gain nothing from more
LABELLED = 32  # more in each batch
INPUT_NOISE, HIDDEN_NOISE = 0.7, 0.5
DISTORTION = 0.7
MEMORY = 0.998  # of the moving average of the critic's weights
CRITIC = 3.0  # the weight of telling real from made
BALANCE = 0.1  # as a factor on the weight of agreement
COMPONENTS = 64


@stored("lens")
@dataclass(frozen=True)
class Lens:
    """What the critic sees: centred images, or the leading principal components of rows."""

    centre: Floats
    directions: Floats | None

    @classmethod
    def fit(cls, values: Floats, rng: np.random.Generator) -> Self:
        centre = values.mean(axis=0)
        if values.ndim > 2:
            return cls(centre, None)
        return cls(centre, leading_directions(values - centre, COMPONENTS, rng))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.centre.shape if self.directions is None else self.directions.shape[1:]

    def __call__(self, values: Tensor) -> Tensor:
        values = values - as_tensor(self.centre).to(values.device)
        if self.directions is None:
            return values
        return values @ as_tensor(self.directions).to(values.device)


class LabelGame(Game):
    """The critic has a logit for each class, and that of "made" is fixed at 0.

    So its score for "real" is the logsumexp of the logits. The decoder matches features, and thus
    makes items that lie near the real ones but between the classes, where they keep the borders.
    """

    def __init__(self, form: Codec, recipe: GANConfig, course: Course, agreement: float) -> None:
        trainer, codes = course.trainer, course.codes
        super().__init__(form, recipe, Techniques(spectral_norm=False), trainer)
        known = codes >= 0
        self.codes, counts = trainer.tensor(codes[known]), np.bincount(codes[known])
        self.shares = trainer.tensor(counts / counts.sum()).float()
        self.labelled = batches(form, course.items[known], LABELLED, trainer)
        self.weights = {
            "critic": CRITIC,
            "balance": BALANCE * agreement,
            "agreement": lambda progress: agreement * min(1, 2 * progress),
        }
        self.lens = Lens.fit(form.encode(course.items[:: 1 + len(codes) // SAMPLE]), trainer.rng)
        self.classifier = Recogniser(self.lens.shape, recipe.trunk_sizes, [len(counts)])
        self.trunk, self.verdict = self.classifier.trunk, self.classifier.head
        trainer.start(self.classifier)
        self.noise = NoisePool(trainer.generator, trainer.rng)
        dense = [layer for layer in self.classifier.modules() if isinstance(layer, Dense)]
        hidden = dense if self.trunk.halvings else dense[1:]  # the input has its own noise
        self.hooks = [
            layer.register_forward_pre_hook(lambda _, x: self.noise.add(x[0], HIDDEN_NOISE))
            for layer in hidden
        ]
        self.average = History(list(self.classifier.parameters()), MEMORY)

    def critic_turn(self, batch: Batch) -> Named:
        normalise_weights(self.trunk)
        self.average.add()
        return super().critic_turn(batch)

    def read(self, views: Named) -> Named:
        return super().read(
            {name: self.noise.add(self.lens(view), INPUT_NOISE) for name, view in views.items()}
        )

    def real_views(self, real: Tensor) -> Named:
        self.rows, labelled = next(self.labelled)
        views = {"labelled": labelled, "again": real}
        if real.ndim > 2:
            views = {k: self.form.disturb(v, self.generator, DISTORTION) for k, v in views.items()}
        return {"real": real} | views

    def critic_terms(self, features: Named, rows: Ints) -> Named:
        self.real_features = features["real"].detach()
        logits = self.verdict(torch.cat(list(features.values()))).float()
        real, labelled, again, made = logits.split([len(one) for one in features.values()])
        return {
            "labels": cross_entropy(labelled, self.codes[self.rows]),
            "critic": logistic(real.logsumexp(dim=1), made.logsumexp(dim=1)),
            "balance": marginal_divergence(real, self.shares),
            "agreement": cosine_disagreement(real, again),
        }

    def decoder_turn(self, batch: Batch) -> Named:
        return {"generator": feature_matching(self.real_features, self.read(self.made)["made"])}

    def finish(self) -> None:
        """Leave the classifier with no noise, and with the average of its weights."""
        for hook in self.hooks:
            hook.remove()
        self.average.restore()
        super().finish()


@dataclass(eq=False, repr=False, kw_only=True)
class SemiSupervisedGAN(ClassifierMixin, AdversarialModel):
    """Learn classes from a few labels, by also learning to tell real items from made ones.

    Parameters
    ----------
    agreement
        The weight of a term that asks two noisy views of an item for one class, with a smaller one
        that keeps the classes' shares near those of the labels. 0 leaves the published loss.
    n_steps, batch_size, learning_rate, image_size, roles, random_state, device, verbose
        As for `GAN`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal([[-5.0]] * 50 + [[5.0]] * 50)
    >>> y = ["low", *[None] * 98, "high"]
    >>> SemiSupervisedGAN(n_steps=50).fit(X, y).predict([[-4], [6]]).tolist()
    ['low', 'high']
    """

    agreement: Weight = 4.0

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        *,
        progress: str | PathLike[str] | None = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Learn from all of `X`, and from the labels in `y`, which has −1 or None elsewhere."""
        prepared = self.read(X, fitting=True)
        given = Given.of(y, prepared)
        self.classes_ = given.classes
        return self._fit(prepared, given.codes, progress, checkpoint)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each item's likeliest class."""
        codes = self._answer(X, lambda block: self._chances(block).argmax(axis=1))
        return name_classes(self.classes_, codes)

    def predict_proba(self, X: Any) -> Floats:
        """Return each item's probability of each of `classes_`, given that it is real."""
        return self._answer(X, self._chances)

    def _chances(self, items: Any) -> Floats:
        return self.classifier_(self.lens_(self._encode(items))).softmax(dim=1).numpy()

    def _set_up(self, course: Course) -> LabelGame:
        shape = self.codec_.shape
        recipe = CONVOLUTIONAL if len(shape) > 1 else DENSE if shape[0] > COMPONENTS else NARROW
        game = LabelGame(self.codec_, recipe, course, self.agreement)
        self.classifier_, self.lens_ = game.classifier, game.lens
        return game
