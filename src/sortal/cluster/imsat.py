"""IMSAT: information-maximising self-augmented training (Hu et al. 2017, arXiv 1702.08720)."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Self

import numpy as np
import torch
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from sortal._utils.chunks import in_chunks
from sortal._utils.messages import warn
from sortal._utils.parameters import Count, EncoderName, Positive, Range, Weight
from sortal._utils.types import Data, Floats, Ints, Items
from sortal.base import CheckpointLike, Estimator, map_chunks
from sortal.cluster.augmentation import (
    Augmenter,
    check_augmentation,
    fit_scaling,
    published_steps,
    scaled,
)
from sortal.exceptions import InputError
from sortal.nn.losses.information import conditional_entropy, consistency, marginal_divergence
from sortal.nn.networks import Perceptron
from sortal.nn.training import Adam, Trainer, Update, as_tensor
from sortal.preprocessing.arrays import distinct_rows, require_items

MAX_DOUBLINGS = 8  # of the penalty


@dataclass(eq=False, repr=False)
class IMSAT(ClusterMixin, Estimator):
    """Cluster by making a network's classes informative, and steady under augmentation.

    With p = softmax f(x), its batch mean p̄, a prior q and augmentations T of weight w, minimise

        Σ_T w·KL(p ‖ p_T(x))  +  λ·( H(Y|X) + μ·KL(p̄ ‖ q) )

    The defaults are the published setting. It assumes that cluster shares follow the prior, and it
    is slow; `Clusterer` does neither.

    Parameters
    ----------
    n_clusters : int, default=8
        The network's number of classes. Any that end up empty are dropped.
    augmentation : str, dict of str to float, or None, default="adversarial"
        "adversarial" (VAT), "random" (RPT), "affine" (images only), a dict of these to weights, or
        None. None with `weight_decay` is RIM.
    prior : array-like of shape (n_clusters,), default=None
        The expected share of each cluster, in any unit. Uniform by default.
    tolerance : float, default=None
        A number between 0 and 1 makes the marginal term a constraint, KL(p̄ ‖ q) ≤ tolerance·H(q).
        Only the excess is penalised, and μ doubles until the whole data set meets it.
    information_weight : float, default=0.1
        λ, the weight of the mutual information against the augmentations.
    marginal_weight : float, default=4.0
        μ, the weight of the cluster shares within that.
    adversarial_radius : float, default=0.25
        The length of an adversarial perturbation, as a multiple of the item's distance to its 10th
        neighbour.
    random_radius : float, default=2.5
        The length of a random perturbation, in the same unit.
    hidden_sizes : sequence of int, default=(1200, 1200)
        The widths of the hidden layers. `()` is a linear model.
    n_steps : int, default=None
        Training steps. The default is 50 passes over the data, and at least 500 steps.
    batch_size : int, default=250
        The items in each step, at least 2.
    learning_rate : float, default=0.002
        Adam's step size.
    weight_decay : float, default=0.0
        Adam's L2 penalty on the weights.
    encoder : str or path, default=None
        For texts and photos, a model's name on the Hugging Face hub or its folder. "tfidf" and
        "pixels" need no download. By default a small pretrained encoder is used.
    roles : dict of str to str, default=None
        For a table, the role of any column that should not be guessed: "number", "category",
        "date", "text", "vector", "caption", "id" or "ignore".
    random_state : int, RandomState or None, default=0
        The seed. With None, each fit differs.
    device : str, default="auto"
        Where networks run: "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.
    verbose : bool, default=False
        Whether to show progress.

    Attributes
    ----------
    labels_ : ndarray of int, of shape (n,)
        Each training item's cluster, equal to `predict(X)`.
    n_clusters_ : int
        The number of clusters in use.
    proportions_ : ndarray of shape (n_clusters_,)
        Each cluster's share of the training items.
    n_features_in_ : int
        The number of input columns, where the items have columns.
    feature_names_in_ : ndarray of str
        Their names, if the items were a table.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(100, centers=[[0, 0], [20, 20]], random_state=0)
    >>> IMSAT(2, hidden_sizes=[16], n_steps=60).fit(X).proportions_
    array([0.5, 0.5])
    """

    n_clusters: Count = 8
    _: KW_ONLY
    augmentation: str | Mapping[str, float] | None = "adversarial"
    prior: Collection[Any] | None = None
    tolerance: Annotated[float, Range(0, 1, "()")] | None = None
    information_weight: Weight = 0.1
    marginal_weight: Weight = 4.0
    adversarial_radius: Weight = 0.25
    random_radius: Weight = 2.5
    hidden_sizes: Collection[int] = (1200, 1200)
    n_steps: Count | None = None
    batch_size: Annotated[int, Range(2)] = 250
    learning_rate: Positive = 0.002
    weight_decay: Weight = 0.0
    encoder: EncoderName = None

    def fit(self, X: Data, y: None = None, *, checkpoint: CheckpointLike = None) -> Self:
        """Train the network. Copies of an item count once.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            The items: vectors `(n, d)`, images `(n, h, w)` or `(n, h, w, c)`, a table, texts or
            photos.
        y : None, default=None
            Ignored. It is there for scikit-learn's pipelines.
        checkpoint : str or path, default=None
            A file, or a folder of such files, in which the fit keeps its state. After a stop, the
            same call goes on from there.

        Returns
        -------
        IMSAT
            This model, fitted.

        Raises
        ------
        InputError
            If the items cannot be read or are too few, or a parameter is not allowed.
        CheckpointError
            If the checkpoint is damaged, or belongs to another fit.
        DivergenceError
            If a loss becomes infinite, as it may when the learning rate is too high.

        Warns
        -----
        sklearn.exceptions.ConvergenceWarning
            If the cluster shares do not come within `tolerance` of the prior.
        """
        prepared = self.read(X, fitting=True)
        items = prepared.items
        require_items(items, self.n_clusters)
        augmentations, prior = check_augmentation(self.augmentation, items), self._prior()
        self._adopt(prepared)
        trainer = self._trainer(checkpoint, items)
        distinct = items[distinct_rows(items)[0]]
        self.features_ = fit_scaling(distinct, not prepared.is_scaled, trainer.rng)
        inputs = map_chunks(self._inputs, distinct)
        sizes = [inputs[0].size, *self.hidden_sizes, self.n_clusters]
        self.network_ = trainer.start(Perceptron(sizes, batch_norm=True, gain=0.1, last_gain=1e-4))
        if len(inputs) > 1:
            self._train(inputs, augmentations, trainer.tensor(prior), trainer)
        self.network_.eval().cpu()

        classes = map_chunks(lambda block: self._logits(block).argmax(dim=1).numpy(), items)
        self.used_, labels, counts = np.unique(classes, return_inverse=True, return_counts=True)
        self.labels_ = prepared.spread(labels)
        self.n_clusters_ = len(self.used_)
        self.proportions_ = counts / counts.sum()
        return self

    def predict_proba(self, X: Data) -> Floats:
        """Return each item's probability of each cluster.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        ndarray of shape (n, n_clusters_)
            Rows that sum to 1.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If the items differ in kind, shape or columns from those of the fit.
        """
        return self._answer(X, self._probabilities)

    def predict(self, X: Data) -> Ints:
        """Return each item's most probable cluster.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        ndarray of int, of shape (n,)
            From 0 to `n_clusters_ - 1`. A file that cannot be read gets −1.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If the items differ in kind, shape or columns from those of the fit.
        """
        return self._answer(X, lambda block: self._probabilities(block).argmax(axis=1))

    def _probabilities(self, items: Items) -> Floats:
        return self._logits(items)[:, self.used_].softmax(dim=1).numpy()

    def _inputs(self, items: Items) -> Floats:
        return scaled(self.features_, items)

    def _logits(self, items: Items) -> Tensor:
        return self.network_(as_tensor(self._inputs(items)).flatten(1))

    def _prior(self) -> Floats:
        shares = np.asarray(np.ones(self.n_clusters) if self.prior is None else self.prior, "f4")
        if shares.shape != (self.n_clusters,) or not np.all((shares > 0) & np.isfinite(shares)):
            raise InputError(f"prior must be {self.n_clusters} positive shares; got {shares}.")
        return shares / shares.sum()

    def _train(
        self, inputs: Floats, augmentations: dict[str, float], prior: Tensor, trainer: Trainer
    ) -> None:
        radii = self.adversarial_radius, self.random_radius
        augment = Augmenter(inputs, augmentations, trainer, *radii)
        network, data = self.network_, augment.data
        allowance = (self.tolerance or 0.0) * torch.special.entr(prior).sum()

        def terms(rows: Tensor) -> dict[str, Tensor]:
            logits, changes = augment(network, rows, consistency)
            excess = (marginal_divergence(logits, prior) - allowance).relu()
            return {**changes, "entropy": conditional_entropy(logits), "marginal": excess}

        n_steps = self.n_steps or published_steps(len(data), self.batch_size)
        batches = trainer.batches(len(data), self.batch_size)
        optimiser = Adam(self.learning_rate, weight_decay=self.weight_decay)
        for doublings in range(MAX_DOUBLINGS + 1):
            penalty = self.information_weight * self.marginal_weight * 2**doublings
            weights = {**augmentations, "entropy": self.information_weight, "marginal": penalty}
            update = Update(list(network.train().parameters()), terms, optimiser, weights)
            trainer.train([update], batches, 1 + n_steps // 5 if doublings else n_steps, "IMSAT")
            if self.tolerance is None or self._divergence(data, prior) <= allowance:
                return
        warn(
            "The cluster shares did not come within the tolerance of the prior. "
            "Raise tolerance or n_steps.",
            ConvergenceWarning,
        )

    @torch.no_grad()
    def _divergence(self, data: Tensor, prior: Tensor) -> Tensor:
        logits = [self.network_.eval()(block.flatten(1)) for block in in_chunks(data, 4096)]
        return marginal_divergence(torch.cat(logits), prior)
