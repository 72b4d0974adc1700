"""From a few numbers to all of them, with error bars."""

from collections.abc import Collection, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from sortal._utils.messages import quoted
from sortal._utils.parameters import EncoderName, Positive, Range
from sortal._utils.types import Floats, Ints, Items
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
from sortal.semi_supervised.sampling import represent_around
from sortal.semi_supervised.targets import given_numbers

MIN_LABELS = 3  # for the evidence to tell noise from signal


@dataclass(eq=False, repr=False)
class FewLabelRegressor(RegressorMixin, Estimator):
    """Bayesian linear regression, on a basis that the unlabelled items help to shape.

    Parameters
    ----------
    basis
        "learned", on `Clusterer`'s representation of any items; or "polynomial" or "gaussian", on
        columns of numbers.
    degree
        Of the polynomial.
    centres, width
        Of the Gaussians: their number or their places, and their standard deviation.
    alpha, beta
        The precision of each weight's prior, and of the noise.
    prior_mean, prior_covariance
        The weights' prior in full. The covariance is divided by any `alpha`.
    scale
        Whether each column gets its own scale. A given prior, width or place of a centre speaks
        of the columns as they are, so a polynomial or Gaussian basis then leaves them so.
    roles, encoder, random_state, device, verbose
        As for `Clusterer`.

    A `width`, `alpha` or `beta` of None is set by the evidence.

    Attributes
    ----------
    coef_, covariance_
        The posterior of the weights, one for each column of `design(X)`.
    alpha_, beta_, log_evidence_
        The precisions, and the log-probability of the given numbers under the prior.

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

    def fit(self, X: Any, y: Any, *, checkpoint: CheckpointLike = None) -> Self:
        """Learn from all of `X`, and from the numbers in `y`, which has NaN elsewhere.

        `checkpoint` is as for `Clusterer`.
        """
        prepared = self.read(X, fitting=True)
        numbers = given_numbers(y, prepared)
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

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Return each item's mean, and with `return_std` its standard deviation, noise included."""

        def answer(block: Items) -> Floats | tuple[Floats, Floats]:
            design = self.basis_(block)
            mean = design @ self.coef_
            return (mean, self.posterior_.spread(design)) if return_std else mean

        return self._answer(X, answer)

    def design(self, X: Any) -> Floats:
        """Return Φ: each basis function at each item. The first is 1."""
        return self._answer(X, lambda block: self.basis_(block))

    @property
    def coef_(self) -> Floats:
        return self.posterior_.mean

    @property
    def covariance_(self) -> Floats:
        return self.posterior_.root @ self.posterior_.root.T

    @property
    def alpha_(self) -> float:
        return self.posterior_.alpha

    @property
    def beta_(self) -> float:
        return self.posterior_.beta

    @property
    def log_evidence_(self) -> float:
        return self.posterior_.log_evidence

    def _fit_reader(
        self, dataset: Dataset, rng: np.random.Generator, runtime: Runtime
    ) -> PreparedData:
        if self.basis == "learned" or dataset.kind != "table":
            return super()._fit_reader(dataset, rng, runtime)
        dataset = dataset.load()  # and read in its own units
        reader = ReversibleTableReader.fit(dataset.items, self.roles or {}, library="polars")
        if words := reader.names("category") + [
            c.name for c in reader.columns if c.why == FREE_TEXT
        ]:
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
            learned = represent_around(prepared, rows, self.scale, trainer)[2]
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
