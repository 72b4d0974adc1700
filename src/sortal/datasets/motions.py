"""Worlds that follow a formula."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import zoom

from sortal._utils.types import Floats, Ints
from sortal.datasets.items import digits
from sortal.exceptions import InputError

FREQUENCIES = 0.1, 0.5  # radians a step
PROCESS_NOISE, NOISE = 0.03, 0.2  # standard deviations: of a step's push, and of a measurement


def oscillator(n: int = 2000, n_steps: int = 200, random_state: int = 0) -> tuple[Floats, Floats]:
    """Simulate noisy measurements of harmonic oscillators.

    Position and velocity start from N(0, 1). Each step turns them by the run's own frequency,
    uniform from 0.1 to 0.5, and pushes each by N(0, 0.03²). A measurement adds N(0, 0.2²).

    Parameters
    ----------
    n : int, default=2000
        The number of sequences.
    n_steps : int, default=200
        The length of each.
    random_state : int, default=0
        The seed.

    Returns
    -------
    observations : ndarray of shape (n, n_steps, 1)
        The measured positions.
    states : ndarray of shape (n, n_steps, 3)
        The true position, velocity and frequency.

    Examples
    --------
    >>> observations, states = oscillator(4, 10)
    >>> observations.shape, states.shape
    ((4, 10, 1), (4, 10, 3))
    """
    rng = np.random.default_rng(random_state)
    frequency = rng.uniform(*FREQUENCIES, (n, 1))
    pushes = rng.normal(size=(n, n_steps, 2)) @ [1, 1j]
    pushes[:, 1:] *= PROCESS_NOISE
    turns = np.exp(-1j * frequency * np.arange(n_steps))
    path = turns * (pushes / turns).cumsum(axis=1)
    states = np.stack(np.broadcast_arrays(path.real, path.imag, frequency), axis=2)
    return rng.normal(states[..., :1], NOISE), states


def logistic_map(
    a: ArrayLike, n_steps: int = 100, noise: float = 0.01, random_state: int = 0
) -> tuple[Floats, Floats]:
    """Simulate an orbit of x → a·x·(1 − x) for each `a`, from a random start.

    Parameters
    ----------
    a : float or array-like of shape (n,)
        The growth rates, from 0 to 4. Most orbits are chaotic above 3.57.
    n_steps : int, default=100
        The length of each orbit.
    noise : float, default=0.01
        The standard deviation of a measurement's error.
    random_state : int, default=0
        The seed.

    Returns
    -------
    observations : ndarray of shape (n, n_steps, 1)
        The measured orbits.
    states : ndarray of shape (n, n_steps, 1)
        The true orbits.

    Raises
    ------
    InputError
        If a rate is not from 0 to 4.

    Examples
    --------
    >>> logistic_map([2.0], n_steps=30)[1][0, -1].round(6)
    array([0.5])
    """
    rng, rates = np.random.default_rng(random_state), np.ravel(a)
    if not ((rates >= 0) & (rates <= 4)).all():
        raise InputError("The logistic map stays between 0 and 1 only for a from 0 to 4.")
    orbits = [rng.uniform(0.05, 0.95, len(rates))]
    for _ in range(n_steps - 1):
        orbits.append(rates * orbits[-1] * (1 - orbits[-1]))
    states = np.stack(orbits, axis=1)[..., None]
    return rng.normal(states, noise), states


def sliding_digits(
    n: int = 5000, n_steps: int = 20, images: ArrayLike | None = None, random_state: int = 0
) -> tuple[NDArray[Any], Ints]:
    """Make frames of one image that slides left or right a pixel a step, and wraps around.

    Parameters
    ----------
    n : int, default=5000
        The number of sequences.
    n_steps : int, default=20
        The length of each.
    images : array-like of shape (n_images, height, width), default=None
        By default those of `digits`, enlarged to 16 × 16 in a frame of 16 × 24.
    random_state : int, default=0
        The seed.

    Returns
    -------
    frames : ndarray of shape (n, n_steps, height, width)
    states : int ndarray of shape (n, n_steps, 3)
        The image's row in `images`, its shift, and its direction, −1 or 1.

    Examples
    --------
    >>> frames, states = sliding_digits(5)
    >>> frames.shape, states.shape
    ((5, 20, 16, 24), (5, 20, 3))
    """
    if images is None:
        large = zoom(digits()[0].reshape(-1, 8, 8) * 255 / 16, (1, 2, 2), np.uint8, order=1)
        images = np.pad(large, [(0, 0), (0, 0), (4, 4)])
    rng, stills = np.random.default_rng(random_state), np.asarray(images)
    width = stills.shape[2]
    rows, directions = rng.integers(len(stills), size=(n, 1)), rng.choice([-1, 1], (n, 1))
    shifts = (rng.integers(width, size=(n, 1)) + directions * np.arange(n_steps)) % width
    columns = (np.arange(width) - shifts[..., None]) % width
    frames = np.ascontiguousarray(stills[rows[..., None], :, columns].swapaxes(2, 3))
    return frames, np.stack(np.broadcast_arrays(rows, shifts, directions), axis=2)
