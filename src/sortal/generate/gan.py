"""The generative adversarial network, and the published ways to steady it."""

from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import Tensor

from sortal._utils.parameters import Range, Weight
from sortal.generate.base import Course, GenerativeModel
from sortal.generate.game import IMAGES, ROWS, Game, GANConfig, Techniques


@dataclass(eq=False, repr=False, kw_only=True)
class AdversarialModel(GenerativeModel):
    """A generator that learns by a `Game`."""

    def _set_up(self, course: Course) -> Game:
        raise NotImplementedError

    def _learn(self, course: Course) -> Any:
        game = self._set_up(course)
        recipe = game.recipe
        self.decoder_, self.latents_ = game.decoder, recipe.latents
        updates = game.updates(self.learning_rate or recipe.learning_rate)
        self._train(course, game, updates, recipe.steps, recipe.batch_size)
        game.finish()
        return game

    def _values(self, outputs: Tensor, generator: torch.Generator) -> Tensor:
        return self.codec_.activate(outputs, generator)

    @property
    def _recipe(self) -> GANConfig:
        return IMAGES if len(self.codec_.shape) > 1 else ROWS

    @property
    def _is_spectral(self) -> bool:
        return self._recipe is IMAGES if self.spectral_norm is None else bool(self.spectral_norm)


@dataclass(eq=False, repr=False, kw_only=True)
class GAN(AdversarialModel):
    """Draw new items from a decoder that has learned to fool a critic, by the hinge loss.

    Parameters
    ----------
    spectral_norm
        Divide each of the critic's weights by its largest singular value. None does so for images.
    feature_matching
        The decoder matches the mean of the critic's last features, instead of fooling it.
    minibatch_discrimination
        The critic also sees how alike the items of a batch are.
    historical_averaging
        The weight of each player's squared distance from the mean of its past parameters.
    label_smoothing
        Use the logistic loss, with a target of 1 minus this for real items. None keeps the hinge.
    virtual_batch_norm
        The decoder normalises each item against a fixed reference batch, not against its own.
    n_steps, batch_size, learning_rate, image_size, roles, random_state, device, verbose
        As for `VAE`.

    Examples
    --------
    >>> import polars as pl
    >>> pets = pl.DataFrame({"kind": ["cat", "dog"] * 20, "grams": range(3000, 7000, 100)})
    >>> GAN(n_steps=5).fit(pets).sample(3).dtypes
    [String, Int64]
    """

    spectral_norm: bool | None = None
    feature_matching: bool = False
    minibatch_discrimination: bool = False
    historical_averaging: Weight = 0.0
    label_smoothing: Annotated[float, Range(0, 0.5, "[)")] | None = None
    virtual_batch_norm: bool = False

    def _set_up(self, course: Course) -> Game:
        techniques = Techniques(
            self._is_spectral,
            self.feature_matching,
            self.minibatch_discrimination,
            self.historical_averaging,
            self.label_smoothing,
            bool(self.virtual_batch_norm),
        )
        return Game(self.codec_, self._recipe, techniques, course.trainer)
