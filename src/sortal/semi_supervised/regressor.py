"""From a few numbers to all of them, with error bars."""

from collections.abc import Collection, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from sortal._utils.messages import quoted
from sortal._utils.parameters import EncoderName, Positive, Range
from sortal._utils.types import Data, Floats, Ints, Items
from sortal.base import CheckpointLike, Estimator
from sortal.exceptions import InputError
from sortal.io.dataset import Dataset
from sortal.nn.training import Trainer
from sortal.preprocessing.base import PreparedData, Runtime
from sortal.preprocessing.reversible import FREE_TEXT, ReversibleTableReader
from sortal.semi_supervised.bases import (
    MAX_TERMS,
    Basis,
    gaussian_bases,
    learned_bases,
    polynomial_basis,
)
from sortal.semi_supervised.posterior import Posterior
from sortal.semi_supervised.targets import numeric_targets, represent_with_labelled

MIN_LABELS = 3  # for the evidence to tell noise from signal


@dataclass(eq=False, repr=False)
class FewLabelRegressor(RegressorMixin, Estimator):
    """Bayesian linear regression, on a basis that the unlabelled items help to shape.

    Parameters
    ----------
    basis : {"learned", "polynomial", "gaussian"}, default="learned"
        The functions whose weighted sum is the prediction. "learned" builds them on `Clusterer`'s
        representation of any items. The other two take columns of numbers.
    degree : int, default=3
        The highest total power of the columns in the polynomial basis.
    centres : int or array-like of shape (n_centres, n_features), default=50
        The centres of the Gaussian basis: a number to be placed by k-means, or their places.
    width : float, default=None
        The standard deviation of each Gaussian. None chooses the one with the most evidence.
    alpha : float, default=None
        The precision, or inverse variance, of each weight's prior. None maximises the evidence.
    beta : float, default=None
        The precision of the noise in `y`. None maximises the evidence.
    prior_mean : array-like of shape (n_functions,), default=None
        The weights' prior mean. None is 0, but with no other prior the constant's is that of `y`.
    prior_covariance : array-like of shape (n_functions, n_functions), default=None
        The weights' prior covariance, which is divided by any `alpha`. None is the identity.
    scale : bool, default=True
        Whether each column gets its own scale. A given prior, width or place of a centre refers
        to the columns as they are, so a polynomial or Gaussian basis then leaves them unscaled.
    encoder : str or path-like, default=None
        For texts and photos, a pretrained model's name on the Hugging Face hub, or its folder.
        "tfidf" and "pixels" need no download. None takes the default for the kind of item.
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
    coef_ : ndarray of shape (n_functions,)
        The posterior mean of the weights, one for each column of `design(X)`.
    covariance_ : ndarray of shape (n_functions, n_functions)
        Their posterior covariance.
    alpha_ : float
        The precision of the weights' prior.
    beta_ : float
        The precision of the noise.
    log_evidence_ : float
        The log-probability of the given numbers under the prior.
    n_features_in_ : int
        The number of columns that `fit` was given, where the items have columns.
    feature_names_in_ : ndarray of str, shape (n_features_in_,)
        Their names, if `fit` was given a table.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], [1, 3, np.nan, 7]
    >>> model = FewLabelRegressor("polynomial", degree=1, alpha=1e-6, beta=100).fit(X, y)
    >>> np.round(model.predict([[2]], return_std=True), 2).ravel()
    array([5.  , 0.12])
    """

    basis: Literal["learned", "polynomial", "gaussian"] = "learned"
    _: KW_ONLY
    degree: Annotated[int, Range(0, 100)] = 3
    centres: Annotated[int, Range(1, MAX_TERMS)] | Collection[Any] = 50
    width: Positive | None = None
    alpha: Positive | None = None
    beta: Positive | None = None
    prior_mean: Collection[Any] | None = None
    prior_covariance: Collection[Any] | None = None
    scale: bool = True
    encoder: EncoderName = None

    def fit(self, X: Data, y: Any, *, checkpoint: CheckpointLike = None) -> Self:
        """Learn from all of the items, and from the few numbers.

        Parameters
        ----------
        X : array, sparse matrix, table, list of str, list of Path, path or Dataset
            All `n` items, labelled or not.
        y : array-like of shape (n,)
            Numbers, with NaN or None for an item that has none.
        checkpoint : str or path-like, default=None
            A file or folder for the fit's state. After a stop, the same call goes on from it.

        Returns
        -------
        self : FewLabelRegressor
            The fitted model.

        Raises
        ------
        InputError
            If the items do not suit the basis, the prior has the wrong shape, or `y` has words,
            the wrong length, or under 3 numbers with no `beta`.
        CheckpointError
            If the checkpoint is damaged, or belongs to a fit with other items or settings.
        DivergenceError
            If a loss becomes infinite or NaN.
        """
        prepared = self.read(X, fitting=True)
        numbers = numeric_targets(y, prepared)
        rows = np.flatnonzero(~np.isnan(numbers))
        if len(rows) < MIN_LABELS and self.beta is None:
            raise InputError(
                f"Finding the noise needs {MIN_LABELS} numbers; got n_samples={len(rows)}. "
                "Give more, or give beta."
            )
        trainer = self._trainer(checkpoint, prepared.items, numbers)
        fits = (
            (self._solve(design, numbers[rows]), basis)
            for basis, design in self._bases(prepared, rows, trainer)
        )
        self.posterior_, self.basis_ = max(fits, key=lambda fit: fit[0].log_evidence)
        self._adopt(prepared)
        return self

    def predict(self, X: Data, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Predict each item's number.

        Parameters
        ----------
        X : array, sparse matrix, table, list of str, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.
        return_std : bool, default=False
            Whether to return standard deviations too.

        Returns
        -------
        mean : ndarray of shape (n,)
            The predictive mean, or NaN for a file that could not be read.
        std : ndarray of shape (n,)
            The predictive standard deviation, noise included. Only with `return_std`.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """

        def answer(chunk: Items) -> Floats | tuple[Floats, Floats]:
            design = self.basis_(chunk)
            mean = design @ self.coef_
            return (mean, self.posterior_.predictive_std(design)) if return_std else mean

        return self._answer(X, answer)

    def design(self, X: Data) -> Floats:
        """Evaluate each basis function at each item.

        Parameters
        ----------
        X : array, sparse matrix, table, list of str, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        design : ndarray of shape (n, n_functions)
            The design matrix Φ. Its first column is 1.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """
        return self._answer(X, lambda chunk: self.basis_(chunk))

    @property
    def coef_(self) -> Floats:
        """The posterior mean of the weights, `(n_functions,)`."""
        return self.posterior_.mean

    @property
    def covariance_(self) -> Floats:
        """The posterior covariance of the weights, `(n_functions, n_functions)`."""
        return self.posterior_.root @ self.posterior_.root.T

    @property
    def alpha_(self) -> float:
        """The precision of the weights' prior."""
        return self.posterior_.alpha

    @property
    def beta_(self) -> float:
        """The precision of the noise."""
        return self.posterior_.beta

    @property
    def log_evidence_(self) -> float:
        """The log-probability of the given numbers under the prior."""
        return self.posterior_.log_evidence

    def _fit_reader(
        self, dataset: Dataset, rng: np.random.Generator, runtime: Runtime
    ) -> PreparedData:
        if self.basis == "learned" or dataset.kind != "table":
            return super()._fit_reader(dataset, rng, runtime)
        dataset = dataset.load()  # and read in its own units
        reader = ReversibleTableReader.fit(dataset.items, self.roles or {}, library="polars")
        texts = [column.name for column in reader.columns if column.why == FREE_TEXT]
        if words := reader.names("category") + texts:
            raise InputError(
                f"A {self.basis} basis takes numbers, and column {quoted(words[0])} holds words. "
                "Give it the role ignore, or use the learned basis."
            )
        return reader.read(dataset, runtime)

    def _bases(
        self, prepared: PreparedData, rows: Ints, trainer: Trainer
    ) -> Iterable[tuple[Basis, Floats]]:
        """Return the bases to choose from, each with its values at `rows`."""
        items = prepared.items
        if self.basis == "learned":
            learned = represent_with_labelled(prepared, rows, self.scale, trainer)[2]
            points = learned.points[: len(rows)]
            return ((basis, basis.of_points(points)) for basis in learned_bases(learned, trainer))
        stated = self.alpha, self.prior_mean, self.prior_covariance, self.width
        scale = self.scale and all(one is None for one in stated) and np.isscalar(self.centres)
        bases = (
            [polynomial_basis(items, self.degree, scale)]
            if self.basis == "polynomial"
            else gaussian_bases(items, self.centres, self.width, scale, trainer.rng)
        )
        return ((basis, basis(items[rows])) for basis in bases)

    def _solve(self, design: Floats, targets: Floats) -> Posterior:
        size, alpha, root = design.shape[1], self.alpha, None
        if self.prior_covariance is not None:
            covariance = _check_prior("prior_covariance", self.prior_covariance, size, size)
            if not np.allclose(covariance, covariance.T) or np.linalg.eigvalsh(covariance)[0] <= 0:
                raise InputError("prior_covariance must be symmetric and positive definite.")
            alpha, root = alpha or 1.0, np.linalg.cholesky(covariance)
        mean: Floats = np.zeros(size)
        if self.prior_mean is not None:
            mean = _check_prior("prior_mean", self.prior_mean, size)
        elif alpha is None:
            mean[0] = targets.mean()  # so that the answers do not depend on where y has its 0
        return Posterior.fit(design, targets, mean, root, alpha, self.beta)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = self.basis == "learned"
        return tags


def _check_prior(name: str, given: Any, *shape: int) -> Floats:
    values = np.asarray(given, np.float64)
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(
            f"The basis has {shape[0]} functions, so {name} must be finite and of shape {shape}; "
            f"got {values.shape}."
        )
    return values
