"""The generative adversarial network, and the published ways to stabilise it."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

from sortal._utils.parameters import Range, Weight
from sortal.generate.base import FitContext, GenerativeModel
from sortal.generate.game import IMAGES, ROWS, Game, GANConfig, Techniques


@dataclass(eq=False, repr=False, kw_only=True)
class AdversarialModel(GenerativeModel):
    """A generator that learns by a `Game`."""

    def _make_game(self, context: FitContext) -> Game:
        return Game(self.codec_, self._config, self._techniques(), context.trainer)

    def _learn(self, context: FitContext) -> Any:
        game = self._make_game(context)
        self.decoder_, self.latents_ = game.decoder, game.config.latents
        updates = game.updates(self.learning_rate or game.config.learning_rate)
        self._train(context, game, updates, game.config.steps, game.config.batch_size)
        game.finish()
        return game

    @property
    def _config(self) -> GANConfig:
        return IMAGES if len(self.codec_.shape) > 1 else ROWS

    def _techniques(self, **chosen: Any) -> Techniques:
        """Collect the parameters that are techniques, with `chosen` values in place of some."""
        names = {field.name for field in fields(Techniques)}
        settings = {name: value for name, value in self.get_params().items() if name in names}
        if self.spectral_norm is None:
            settings["spectral_norm"] = self._config is IMAGES
        return Techniques(**settings | chosen)


@dataclass(eq=False, repr=False, kw_only=True)
class GAN(AdversarialModel):
    """Generate items with a decoder that has learned to fool a critic, by the hinge loss.

    The techniques after `spectral_norm` are those of Salimans et al. (2016).

    Parameters
    ----------
    spectral_norm : bool, default=None
        Whether to divide each of the critic's weights by its largest singular value. None does so
        for images only.
    feature_matching : bool, default=False
        Whether the decoder matches the mean of the critic's last features, instead of fooling it.
    minibatch_discrimination : bool, default=False
        Whether the critic also sees how alike the items of a batch are.
    historical_averaging : float, default=0.0
        The weight of each network's squared distance from the mean of its past parameters.
    label_smoothing : float, default=None
        Use the logistic loss, with a target of 1 minus this for real items. It is from 0 to below
        0.5. None keeps the hinge loss.
    virtual_batch_norm : bool, default=False
        Whether the decoder normalises each item against a fixed reference batch, not its own.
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
    n_steps_ : int
        The number of steps that the fit took.
    n_features_in_ : int
        The number of columns that `fit` was given, where the items have columns.
    feature_names_in_ : ndarray of str, shape (n_features_in_,)
        Their names, if `fit` was given a table.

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
