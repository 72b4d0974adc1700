"""Bayesian linear regression (Bishop, PRML, chapter 3), in float64.

With basis Φ, targets t, noise precision β and the prior N(m₀, S₀), the weights are N(m, S):

    S⁻¹ = S₀⁻¹ + βΦᵀΦ,    m = S(S₀⁻¹m₀ + βΦᵀt)
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from sortal._utils.types import Floats
from sortal.persistence.tags import stored

FIRM = 1e12  # the shape of a Gamma prior that pins a precision


@stored("posterior")
@dataclass(frozen=True)
class Posterior:
    """The weights' mean, a `root` with S = root·rootᵀ, the two precisions, and log p(t)."""

    mean: Floats
    root: Floats
    alpha: float
    beta: float
    log_evidence: float

    @classmethod
    def fit(
        cls,
        design: Floats,
        targets: Floats,
        prior_mean: Floats,
        prior_root: Floats | None,
        alpha: float | None,
        beta: float | None,
    ) -> Self:
        """S₀ is `prior_root`·`prior_root`ᵀ / α, or I / α. The evidence sets a precision of None."""
        n, size = design.shape
        residuals = targets - design @ prior_mean
        whitened = design if prior_root is None else design @ prior_root
        if alpha is None or beta is None:
            alpha, beta = _find_precisions(whitened, residuals, alpha, beta)
        # This is least squares with a row for each target and each weight. ΦᵀΦ is never formed.
        rows = np.block([[whitened, residuals[:, None]], [np.eye(size), np.zeros((size, 1))]])
        (r,) = linalg.qr(rows * np.sqrt(np.repeat([beta, alpha], [n, size]))[:, None], mode="r")
        r = r[: size + 1]
        root = linalg.solve_triangular(r[:-1, :-1], np.eye(size))
        step = linalg.solve_triangular(r[:-1, :-1], r[:-1, -1])
        if prior_root is not None:
            root, step = prior_root @ root, prior_root @ step
        evidence = size * np.log(alpha) + n * np.log(beta / (2 * np.pi)) - r[-1, -1] ** 2
        evidence = evidence / 2 - np.log(np.abs(r.diagonal()[:-1])).sum()
        return cls(prior_mean + step, root, float(alpha), float(beta), float(evidence))

    def predictive_std(self, design: Floats) -> Floats:
        """Return the predictive standard deviation, √(1/β + φᵀSφ), of each row φ."""
        return np.sqrt(1 / self.beta + np.square(design @ self.root).sum(axis=1))


def _find_precisions(
    design: Floats, targets: Floats, alpha: float | None, beta: float | None
) -> tuple[float, float]:
    """Maximise the evidence. scikit-learn's lambda is this α, and its alpha is this β."""
    from sklearn.linear_model import BayesianRidge  # slow, and only a fit needs it

    unit = float(np.square(targets).mean()) or 1.0  # its own priors expect targets of about 1
    pinned: dict[str, float] = {}
    for name, given in [("lambda", alpha), ("alpha", beta)]:
        if given:
            pinned |= {f"{name}_1": FIRM, f"{name}_2": FIRM / (given * unit)}
    ridge = BayesianRidge(fit_intercept=False, tol=1e-6, **pinned).fit(design, targets / unit**0.5)
    return alpha or ridge.lambda_ / unit, beta or ridge.alpha_ / unit
