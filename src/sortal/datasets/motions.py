"""Worlds that follow a formula."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import zoom

from sortal._utils.types import Floats, Ints
from sortal.datasets.items import digits
from sortal.exceptions import InputError

FREQUENCIES = 0.1, 0.5  # radians a step
JOLT, NOISE = 0.03, 0.2  # standard deviations: of a step's push, and of a measurement


def oscillator(n: int = 2000, n_steps: int = 200, random_state: int = 0) -> tuple[Floats, Floats]:
    """Return noisy positions `(n, n_steps, 1)`, and the true position, velocity and frequency.

    Position and velocity start from N(0, 1). Each step turns them by the run's own frequency,
    uniform from 0.1 to 0.5, and pushes each by N(0, 0.03²). A measurement adds N(0, 0.2²).
    """
    rng = np.random.default_rng(random_state)
    frequency = rng.uniform(*FREQUENCIES, (n, 1))
    pushes = rng.normal(size=(n, n_steps, 2)) @ [1, 1j]
    pushes[:, 1:] *= JOLT
    turns = np.exp(-1j * frequency * np.arange(n_steps))
    path = turns * (pushes / turns).cumsum(axis=1)
    states = np.stack(np.broadcast_arrays(path.real, path.imag, frequency), axis=2)
    return rng.normal(states[..., :1], NOISE), states


def logistic_map(
    a: ArrayLike, n_steps: int = 100, noise: float = 0.01, random_state: int = 0
) -> tuple[Floats, Floats]:
    """Return a noisy and a true orbit of x → a·x·(1 − x), `(len(a), n_steps, 1)`, for each `a`.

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
    """Return frames of one image sliding left or right a pixel a step, around the frame's edge.

    A state is the image's row in `images`, its shift and its direction. By default the images are
    those of `digits`, enlarged to 16 × 16 in a frame of 16 × 24.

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
