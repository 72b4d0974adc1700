"""Sets of independent items."""

import numpy as np
from sklearn.datasets import load_digits

from sortal._utils.types import Floats, Ints


def digits() -> tuple[Floats, Ints]:
    """Return 1,797 handwritten digits as rows of 8 × 8 pixels, and their classes.

    They are from Alpaydin and Kaynak's set in the UCI repository, as shipped with scikit-learn.

    >>> digits()[0].shape
    (1797, 64)
    """
    return load_digits(return_X_y=True)


def gaussian_grid(n: int = 20_000, random_state: int = 0) -> tuple[Floats, Floats]:
    """Return points from a 5 × 5 grid of Gaussians with spacing 2 and σ 0.05, and its 25 modes."""
    rng = np.random.default_rng(random_state)
    modes = np.mgrid[-4.0:5:2, -4.0:5:2].reshape(2, -1).T
    return rng.normal(rng.choice(modes, n), 0.05), modes


def noisy_sine(n: int = 100, noise: float = 0.3, random_state: int = 0) -> tuple[Floats, Floats]:
    """Return `(n, 1)` uniform draws x from 0 to 1, and sin 2πx plus Gaussian noise."""
    rng = np.random.default_rng(random_state)
    x = rng.uniform(size=(n, 1))
    return x, rng.normal(np.sin(2 * np.pi * x[:, 0]), noise)
