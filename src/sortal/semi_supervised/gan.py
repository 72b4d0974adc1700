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
from sortal._utils.types import Data, Floats, Ints
from sortal.base import CheckpointLike
from sortal.generate.base import FitContext
from sortal.generate.codecs import Batch, Codec, batches
from sortal.generate.game import IMAGES, Game, GANConfig, NamedTensors, ParameterAverage, Techniques
from sortal.generate.gan import AdversarialModel
from sortal.generate.latents import Latents
from sortal.nn.generative import RecognitionNetwork
from sortal.nn.losses.adversarial import feature_matching, logistic
from sortal.nn.losses.information import cosine_disagreement, marginal_divergence
from sortal.nn.networks import Dense
from sortal.nn.noise import NoisePool
from sortal.nn.stabilisers import normalise_weights
from sortal.preprocessing.pca import PCA, SAMPLE
from sortal.preprocessing.scaling import Scaler
from sortal.semi_supervised.targets import EncodedLabels, decode_labels

DENSE = GANConfig(
    Latents(n_noise=64),
    decoder_sizes=[128, 128],
    backbone_sizes=[512, 256],
    batch_size=100,
    steps=(1000, 60_000),
    learning_rate=0.005,
    critic_rate=1.0,
    betas=(0.5, 0.999),
)
CONVOLUTIONAL = replace(
    DENSE, decoder_sizes=IMAGES.decoder_sizes, backbone_sizes=[256], steps=(1000, 10_000)
)
NARROW = replace(DENSE, steps=(1000, 6000))  # for rows of few values, which gain nothing from more
LABELLED = 32  # more in each batch
INPUT_NOISE, HIDDEN_NOISE = 0.7, 0.5
DISTORTION = 0.7
DECAY = 0.998  # of the moving average of the critic's weights
CRITIC = 3.0  # the weight of telling real from fake
BALANCE = 0.1  # as a factor on the weight of agreement
COMPONENTS = 64


class LabelGame(Game):
    """The critic has a logit for each class, and that of "fake" is fixed at 0.

    So its score for "real" is the logsumexp of the logits. The decoder matches features, and thus
    generates items near the real ones but between the classes, which keeps the boundaries there.
    """

    def __init__(
        self, codec: Codec, config: GANConfig, context: FitContext, agreement: float
    ) -> None:
        trainer, codes = context.trainer, context.labels
        super().__init__(codec, config, Techniques(spectral_norm=False), trainer)
        known = codes >= 0
        self.codes, counts = trainer.tensor(codes[known]), np.bincount(codes[known])
        self.shares = trainer.tensor(counts / counts.sum()).float()
        self.labelled = batches(codec, context.items[known], LABELLED, trainer)
        self.weights = {
            "critic": CRITIC,
            "balance": BALANCE * agreement,
            "agreement": lambda progress: agreement * min(1, 2 * progress),
        }
        # The critic sees centred images, or the leading principal components of rows.
        sample = codec.encode(context.items[:: 1 + len(codes) // SAMPLE])
        self.projection: PCA | Scaler = Scaler(sample.mean(axis=0), 1.0)
        if sample.ndim == 2:
            self.projection = PCA.fit(sample, COMPONENTS, trainer.rng)
        shape = self.projection(sample[:1]).shape[1:]
        self.classifier = RecognitionNetwork(shape, config.backbone_sizes, [len(counts)])
        self.backbone, self.head = self.classifier.backbone, self.classifier.head
        trainer.start(self.classifier)
        self.noise = NoisePool(trainer.generator, trainer.rng)
        dense = [layer for layer in self.classifier.modules() if isinstance(layer, Dense)]
        hidden = dense if self.backbone.downsampling else dense[1:]  # the input has its own noise
        self.hooks = [
            layer.register_forward_pre_hook(lambda _, x: self.noise.add(x[0], HIDDEN_NOISE))
            for layer in hidden
        ]
        self.average = ParameterAverage(list(self.classifier.parameters()), DECAY)

    def critic_step(self, batch: Batch) -> NamedTensors:
        normalise_weights(self.backbone)
        self.average.add()
        return super().critic_step(batch)

    def features(self, views: NamedTensors) -> NamedTensors:
        noisy = {k: self.noise.add(self.projection.apply(v), INPUT_NOISE) for k, v in views.items()}
        return super().features(noisy)

    def real_views(self, real: Tensor) -> NamedTensors:
        self.rows, labelled = next(self.labelled)
        views = {"labelled": labelled, "again": real}
        if real.ndim > 2:
            views = {k: self.codec.augment(v, self.generator, DISTORTION) for k, v in views.items()}
        return {"real": real} | views

    def critic_terms(self, features: NamedTensors, rows: Ints) -> NamedTensors:
        self.real_features = features["real"].detach()
        logits = self.head(torch.cat(list(features.values()))).float()
        real, labelled, again, fake = logits.split([len(one) for one in features.values()])
        return {
            "labels": cross_entropy(labelled, self.codes[self.rows]),
            "critic": logistic(real.logsumexp(dim=1), fake.logsumexp(dim=1)),
            "balance": marginal_divergence(real, self.shares),
            "agreement": cosine_disagreement(real, again),
        }

    def decoder_step(self, batch: Batch) -> NamedTensors:
        return {"generator": feature_matching(self.real_features, self.features(self.fake)["fake"])}

    def finish(self) -> None:
        """Leave the classifier with no noise, and with the average of its weights."""
        for hook in self.hooks:
            hook.remove()
        self.average.restore()
        super().finish()


@dataclass(eq=False, repr=False, kw_only=True)
class SemiSupervisedGAN(ClassifierMixin, AdversarialModel):
    """Learn classes from a few labels, by also learning to tell real items from generated ones.

    Parameters
    ----------
    agreement : float, default=4.0
        The weight of a term that asks two noisy views of an item for one class, with a smaller one
        that keeps the classes' shares near those of the labels. 0 leaves the published loss.
    n_steps : int, default=None
        The number of training steps. None makes 500 passes over the items, within these limits:
        1,000 to 10,000 for images, to 6,000 for rows of up to 64 values, and else to 60,000.
    batch_size : int, default=None
        The items in each step, at least 2. None takes 100.
    learning_rate : float, default=None
        Adam's highest learning rate. None takes 0.005.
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
    classes_ : ndarray of shape (n_classes,)
        The labels that were given, sorted, in the order of `predict_proba`'s columns.
    n_steps_ : int
        The number of steps that the fit took.
    n_features_in_ : int
        The number of columns that `fit` was given, where the items have columns.
    feature_names_in_ : ndarray of str, shape (n_features_in_,)
        Their names, if `fit` was given a table.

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
        X: Data,
        y: Any,
        *,
        progress: str | PathLike[str] | None = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Learn from all of the items, and from the few labels.

        Parameters
        ----------
        X : array, table, list of Path, path or Dataset
            Vectors `(n, d)`, images `(n, h, w)` or `(n, h, w, c)`, table rows, or image files.
        y : array-like of shape (n,)
            Class names or whole numbers, with −1, None, NaN or "" for an item that has no label.
        progress : str or path-like, default=None
            A folder for ten pictures of samples from fixed latent vectors, and for a checkpoint.
        checkpoint : str or path-like, default=None
            A file or folder for the fit's state. After a stop, the same call goes on from it.

        Returns
        -------
        self : SemiSupervisedGAN
            The fitted model.

        Raises
        ------
        InputError
            If the items are texts, sparse or too large, or `y` has no labels, fractions or the
            wrong length.
        CheckpointError
            If the checkpoint is damaged, or belongs to a fit with other items or settings.
        DivergenceError
            If a loss becomes infinite or NaN.
        """
        prepared = self.read(X, fitting=True)
        targets = EncodedLabels.of(y, prepared)
        self.classes_ = targets.classes
        return self._fit(prepared, targets.codes, progress, checkpoint)

    def predict(self, X: Data) -> NDArray[Any]:
        """Find each item's likeliest class, which may differ from a label that it was given.

        Parameters
        ----------
        X : array, table, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        labels : ndarray of shape (n,)
            Each one of `classes_`. A file that could not be read gets −1 or None.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """
        codes = self._answer(X, lambda chunk: self._probabilities(chunk).argmax(axis=1))
        return decode_labels(self.classes_, codes)

    def predict_proba(self, X: Data) -> Floats:
        """Estimate each item's probability of each class, given that it is real.

        Parameters
        ----------
        X : array, table, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        probabilities : ndarray of shape (n, n_classes)
            In the order of `classes_`. A file that could not be read gets NaN.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """
        return self._answer(X, self._probabilities)

    def _probabilities(self, items: Any) -> Floats:
        return self.classifier_(self.projection_.apply(self._encode(items))).softmax(dim=1).numpy()

    def _make_game(self, context: FitContext) -> LabelGame:
        shape = self.codec_.shape
        config = CONVOLUTIONAL if len(shape) > 1 else DENSE if shape[0] > COMPONENTS else NARROW
        game = LabelGame(self.codec_, config, context, self.agreement)
        self.classifier_, self.projection_ = game.classifier, game.projection
        return game
