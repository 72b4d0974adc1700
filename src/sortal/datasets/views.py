"""A maze as seen from inside, by casting a ray for each column of pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortal._utils.types import Bools, Bytes, Floats

SIDE = 32  # pixels
LENS = 0.7  # half the picture's width, at a distance of one cell
FOG = 2.5  # cells; nothing farther can be seen
WALLS = np.array([[215, 120, 70], [70, 150, 190]])  # by the axis that they face
SKY, FLOOR = [235, 235, 225], [95, 125, 80]
BLOCK = 1024  # views at once


def render(walls: Bools, places: NDArray[Any], angles: Floats) -> Bytes:
    """Return a `(32, 32, 3)` view for each place, column + row·i, and each angle."""
    views = np.empty((places.size, SIDE, SIDE, 3), np.uint8)
    screen = LENS * np.linspace(-1, 1, SIDE, dtype=np.float32)
    ground = 0.35 / np.abs(screen[:, None])  # how far off each row meets the floor or the sky
    backdrop = np.where(screen[:, None] < 0, SKY, FLOOR) * _light(ground)
    for start in range(0, places.size, BLOCK):
        block = slice(start, start + BLOCK)
        rays = np.exp(1j * angles.ravel()[block, None]) * (1 + 1j * screen)
        depths, axes = _cast(walls, places.ravel()[block, None], rays)
        faces = (WALLS[axes] * _light(depths)[..., None]).astype(np.uint8)
        is_wall = (depths[:, None] < ground)[..., None]
        views[block] = np.where(is_wall, faces[:, None], backdrop[:, None].astype(np.uint8))
    return views.reshape(*places.shape, SIDE, SIDE, 3)


def _light(depths: Floats) -> Floats:
    return (1.2 * (1 - depths / FOG)).clip(0, 1)


def _cast(walls: Bools, places: NDArray[Any], rays: NDArray[Any]) -> tuple[Floats, NDArray[Any]]:
    """Return how many lengths of each ray reach a wall, or the fog, and the axis that it faces."""
    starts, ways = (np.stack([part.imag, part.real])[..., None] for part in (places, rays))
    borders = starts.round() + np.sign(ways) * (0.5 + np.arange(2 * FOG))  # between cells
    depths = (borders - starts) / ways
    entered = (starts[:, None] + ways[:, None] * (depths + 1e-9)).round()
    rows, columns = entered.clip(0, np.reshape(walls.shape, (2, 1, 1, 1, 1)) - 1).astype(int)
    nearest = np.where(walls[rows, columns], depths, FOG).min(axis=-1, initial=FOG)
    return nearest.min(axis=0), nearest.argmin(axis=0)
