"""The variational autoencoder of Kingma and Welling (2013)."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_scalar
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from sortal._utils.parameters import Range
from sortal._utils.types import Data, Floats, Items
from sortal.exceptions import InputError
from sortal.generate.base import FitContext, GenerativeModel
from sortal.generate.codecs import Batch
from sortal.generate.columns import ColumnCodec
from sortal.generate.latents import Latents
from sortal.nn.generative import Decoder, RecognitionNetwork
from sortal.nn.losses.densities import gaussian_log_density, standard_divergence
from sortal.nn.noise import normal
from sortal.nn.training import Adam, Update, as_tensor, one_cycle

MAX_COMPONENTS = 1024
MAX_DRAWS = 100_000
LARGEST_DENSE = 1024  # values in an image; dense layers learn small ones sooner than convolutions
HIDDEN = [512, 256]
LEARNING_RATE = 0.004
WARM_UP = 0.3  # as a share of training
# The fewest and the most steps, and the batch size
ROWS, SMALL_IMAGES, LARGE_IMAGES = ((600, 3000), 256), ((600, 1400), 256), ((600, 3000), 64)


def _warm_up(progress: float) -> float:
    """Raise the weight of the KL term by degrees, or the decoder would ignore the latents."""
    return min(1.0, progress / WARM_UP)


@dataclass(eq=False, repr=False)
class VAE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, GenerativeModel):
    """Encode items as short vectors, decode them, generate new ones, and say how likely each is.

        ELBO = E_q log p(x | z) − KL( q(z | x) ‖ N(0, I) )

    Parameters
    ----------
    n_components : int, default=20
        The length of a latent vector, up to 1,024.
    n_steps : int, default=None
        The number of training steps. None makes 500 passes over the items, within these limits:
        600 to 3,000, or to 1,400 for images of up to 1,024 values.
    batch_size : int, default=None
        The items in each step, at least 2. None takes 256, or 64 of larger images.
    learning_rate : float, default=None
        Adam's highest learning rate. None takes 0.004.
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
    >>> X = np.random.default_rng(0).normal([170, 70], [10, 15], (500, 2)).round()
    >>> model = VAE(2, n_steps=50).fit(X)
    >>> model.transform(X).shape, model.sample(3).shape
    ((500, 2), (3, 2))
    """

    n_components: Annotated[int, Range(1, MAX_COMPONENTS)] = 20

    def transform(self, X: Data) -> Floats:
        """Encode items as latent vectors.

        Parameters
        ----------
        X : array, table, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        latents : ndarray of float32, shape (n, n_components)
            The mean of each item's posterior, or NaN for a file that could not be read.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """
        return self._answer(X, lambda chunk: self._posterior(self._encode(chunk))[0].numpy())

    def inverse_transform(self, X: ArrayLike) -> Any:
        """Decode latent vectors as their likeliest items.

        Parameters
        ----------
        X : array-like of shape (n, n_components)
            The latent vectors.

        Returns
        -------
        items : ndarray of shape (n, ...) or table
            In the shape, type and units of the fit's items. A table gives the same kind of table.

        Raises
        ------
        InputError
            If the vectors do not have `n_components` values.
        """
        check_is_fitted(self)
        latents = check_array(X, dtype=np.float32)
        if latents.shape[1] != self._n_features_out:
            raise InputError(f"Expected {self._n_features_out} components; got {latents.shape[1]}.")
        items = self._decode(len(latents), lambda rows: as_tensor(latents[rows]), None)
        return self.reader_.inverse(items)

    def elbo(self, X: Data, n_draws: int = 8) -> Floats:
        """Estimate each item's ELBO, a lower bound on its log-likelihood.

        Parameters
        ----------
        X : array, table, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.
        n_draws : int, default=8
            The number of latent vectors drawn for each item, up to 100,000.

        Returns
        -------
        elbo : ndarray of float32, shape (n,)
            In nats. For numbers it bounds a density in the data's own units.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """
        return self._estimate(X, n_draws, is_weighted=False)

    def score_samples(self, X: Data, n_draws: int = 64) -> Floats:
        """Estimate each item's log-likelihood, by importance sampling. Low is unusual.

        The estimate, log mean_k p(x, z_k) / q(z_k | x), rises toward the truth with `n_draws`.

        Parameters
        ----------
        X : array, table, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.
        n_draws : int, default=64
            The number of latent vectors drawn for each item, up to 100,000.

        Returns
        -------
        log_likelihood : ndarray of float32, shape (n,)
            In nats. For numbers it is a density in the data's own units.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """
        return self._estimate(X, n_draws, is_weighted=True)

    def score(self, X: Data, y: None = None) -> float:
        """Estimate the items' mean log-likelihood.

        Parameters
        ----------
        X : array, table, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.
        y : None, default=None
            Ignored.

        Returns
        -------
        score : float
            The mean of `score_samples`, in nats. Higher is better.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """
        return float(np.nanmean(self.score_samples(X)))

    def _learn(self, context: FitContext) -> None:
        codec, trainer, size = self.codec_, context.trainer, int(self.n_components)
        is_dense = len(codec.shape) == 1 or math.prod(codec.shape) <= LARGEST_DENSE
        inputs, outputs = (
            [math.prod(shape)] if is_dense else shape
            for shape in (codec.shape, codec.likelihood_shape)
        )
        self.encoder_ = RecognitionNetwork(inputs, HIDDEN, [2 * size])
        self.latents_, self.decoder_ = Latents(size), Decoder([size, *HIDDEN[::-1]], outputs)
        networks = trainer.start(nn.ModuleList([self.encoder_, self.decoder_]))

        def terms(batch: Batch) -> dict[str, Tensor]:
            mean, log_scale = self._posterior(values := batch[1])
            latents = mean + log_scale.exp() * normal(trainer.generator, *mean.shape)
            return {
                "reconstruction": -self._log_likelihood(latents, values).mean(),
                "divergence": standard_divergence(mean, log_scale).sum(dim=1).mean(),
            }

        optimiser = Adam(self.learning_rate or LEARNING_RATE, (0.9, 0.99), schedule=one_cycle)
        for_images = SMALL_IMAGES if is_dense else LARGE_IMAGES
        length = ROWS if isinstance(codec, ColumnCodec) else for_images
        update = Update(list(networks.parameters()), terms, optimiser, {"divergence": _warm_up})
        self._train(context, networks, [update], *length)

    def _posterior(self, values: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_scale = self.encoder_(values).float().chunk(2, dim=1)
        return mean, logsigmoid(log_scale)  # never wider than the prior, however odd the item

    def _log_likelihood(self, latents: Tensor, values: Tensor) -> Tensor:
        outputs = self.decoder_(latents).reshape(-1, *self.codec_.likelihood_shape)
        return self.codec_.log_likelihood(outputs, values)

    def _values(self, outputs: Tensor, generator: torch.Generator | None) -> Tensor:
        return self.codec_.sample_values(
            outputs.reshape(-1, *self.codec_.likelihood_shape), generator
        )

    def _estimate(self, X: Data, n_draws: int, is_weighted: bool) -> Floats:
        check_is_fitted(self)
        check_scalar(n_draws, "n_draws", Integral, min_val=1, max_val=MAX_DRAWS)
        # All items share the noise, so that an item's score does not depend on its place. Opposite
        # pairs cancel the part of the error that they would otherwise have in common.
        half = normal(torch.Generator().manual_seed(0), (n_draws + 1) // 2, self._n_features_out)
        noise, zero = torch.cat([half, -half])[:n_draws], torch.zeros(())

        def estimate(chunk: Items) -> Floats:
            mean, log_scale = self._posterior(values := self._encode(chunk))
            latents = mean + log_scale.exp() * noise[:, None]
            fits = torch.stack([self._log_likelihood(one, values) for one in latents])
            if is_weighted:
                prior = gaussian_log_density(latents, zero, zero)
                ratios = (prior - gaussian_log_density(latents, mean, log_scale)).sum(dim=2)
                scores = (fits + ratios).logsumexp(dim=0) - math.log(n_draws)
            else:
                scores = fits.mean(dim=0) - standard_divergence(mean, log_scale).sum(dim=1)
            return (scores.numpy() + self.codec_.log_jacobian(chunk)).astype(np.float32)

        return self._answer(X, estimate)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.latents_.size
