"""Sets of independent items."""

import numpy as np
from sklearn.datasets import load_digits

from sortal._utils.types import Floats, Ints


def digits() -> tuple[Floats, Ints]:
    """Load 1,797 handwritten digits.

    They are from Alpaydin and Kaynak's set in the UCI repository, as shipped with scikit-learn.

    Returns
    -------
    X : ndarray of shape (1797, 64)
        Rows of 8 × 8 pixels, from 0 to 16.
    y : int ndarray of shape (1797,)
        The digit in each.

    Examples
    --------
    >>> digits()[0].shape
    (1797, 64)
    """
    return load_digits(return_X_y=True)


def gaussian_grid(n: int = 20_000, random_state: int = 0) -> tuple[Floats, Floats]:
    """Draw points from a 5 × 5 grid of Gaussians, with spacing 2 and σ 0.05.

    Parameters
    ----------
    n : int, default=20_000
        The number of points.
    random_state : int, default=0
        The seed.

    Returns
    -------
    X : ndarray of shape (n, 2)
    modes : ndarray of shape (25, 2)
        The centres of the Gaussians.

    Examples
    --------
    >>> X, modes = gaussian_grid(100)
    >>> X.shape, modes[0].tolist()
    ((100, 2), [-4.0, -4.0])
    """
    rng = np.random.default_rng(random_state)
    modes = np.mgrid[-4.0:5:2, -4.0:5:2].reshape(2, -1).T
    return rng.normal(rng.choice(modes, n), 0.05), modes


def noisy_sine(n: int = 100, noise: float = 0.3, random_state: int = 0) -> tuple[Floats, Floats]:
    """Draw x uniformly from 0 to 1, and y = sin 2πx plus Gaussian noise.

    Parameters
    ----------
    n : int, default=100
        The number of points.
    noise : float, default=0.3
        The standard deviation of the noise.
    random_state : int, default=0
        The seed.

    Returns
    -------
    X : ndarray of shape (n, 1)
    y : ndarray of shape (n,)

    Examples
    --------
    >>> X, y = noisy_sine(5)
    >>> X.shape, y.shape
    ((5, 1), (5,))
    """
    rng = np.random.default_rng(random_state)
    x = rng.uniform(size=(n, 1))
    return x, rng.normal(np.sin(2 * np.pi * x[:, 0]), noise)
