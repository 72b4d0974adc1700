"""Worlds on a grid of walls. A place is a complex number: column + row·i."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sortal._utils.chunks import slices
from sortal._utils.types import Bools, Bytes, Floats, Ints, Places
from sortal.datasets.grids import GridMaze

MAZE = """
#########
#.....#.#
#.###.#.#
#.#.....#
#.#.###.#
#...#...#
###.#.#.#
#.......#
#########
"""
HEADINGS = np.array([1, 1j, -1, -1j])
TURNING_BACK = 1e-9  # its weight against other ways, so that it happens only in dead ends
STRIDE = 4  # frames to cross a cell, or to make a quarter turn
SWAY = 0.02  # of the viewer, in cells and in radians
SIGHT = 2  # cells to each side, in the game
N_GHOSTS = 2
SIDE = 32  # pixels
HALF_WIDTH = 0.7  # of the picture, at a distance of one cell
FOG = 2.5  # cells; nothing farther can be seen
WALL_COLOURS = np.array([[215, 120, 70], [70, 150, 190]])  # by the axis that they face
SKY, FLOOR = [235, 235, 225], [95, 125, 80]
CHUNK = 1024  # views at once


def first_person_maze(
    n: int = 500, n_steps: int = 120, random_state: int = 0
) -> tuple[Bytes, Ints]:
    """Make colour views of walks through a foggy maze.

    The walker takes a random way at each fork, and turns back only in a dead end.

    Parameters
    ----------
    n : int, default=500
        The number of walks.
    n_steps : int, default=120
        The length of each.
    random_state : int, default=0
        The seed.

    Returns
    -------
    views : uint8 ndarray of shape (n, n_steps, 32, 32, 3)
    cells : int ndarray of shape (n, n_steps)
        The floor cell that the walker is in, numbered in reading order.

    Examples
    --------
    >>> views, cells = first_person_maze(2, 10)
    >>> views.shape, cells.shape
    ((2, 10, 32, 32, 3), (2, 10))
    """
    rng, walls = np.random.default_rng(random_state), GridMaze(MAZE).walls
    walks = _wander(walls, n, n_steps // STRIDE + 3, rng)
    poses = [_follow(walk, rng.integers(STRIDE) + np.arange(n_steps)) for walk in walks]
    places, angles = (np.stack(part) for part in zip(*poses, strict=True))
    across, down, aside = rng.normal(0, SWAY, (3, n, n_steps))
    numbers = (~walls).cumsum().reshape(walls.shape) - 1
    return _render(walls, places + across + 1j * down, angles + aside), numbers[_cells(places)]


def grid_game(n: int = 2000, n_steps: int = 40, random_state: int = 0) -> tuple[Bytes, Ints]:
    """Make views of the 5 × 5 cells around a player who eats pellets in a maze with two ghosts.

    Parameters
    ----------
    n : int, default=2000
        The number of games.
    n_steps : int, default=40
        The length of each.
    random_state : int, default=0
        The seed.

    Returns
    -------
    views : uint8 ndarray of shape (n, n_steps, 5, 5, 3)
        The channels, 0 or 255, are ghosts, pellets and walls.
    places : int ndarray of shape (n, n_steps, 3, 2)
        The row and column of the player and of each ghost.

    Examples
    --------
    >>> views, places = grid_game(2, 10)
    >>> views.shape, places.shape
    ((2, 10, 5, 5, 3), (2, 10, 3, 2))
    """
    rng, walls = np.random.default_rng(random_state), GridMaze(MAZE).walls
    walks = _wander(walls, n * (1 + N_GHOSTS), n_steps, rng).reshape(-1, n, n_steps)
    rows, columns = _cells(walks)
    runs, steps = np.ogrid[:n, :n_steps]
    ghosts, player = np.zeros((2, n, n_steps, *walls.shape), bool)
    ghosts[runs, steps, rows[1:], columns[1:]] = player[runs, steps, rows[0], columns[0]] = True
    pellets = ~walls & ~np.logical_or.accumulate(player, axis=1)
    boards = np.stack(np.broadcast_arrays(ghosts, pellets, walls), axis=-1)
    boards = np.pad(boards, [(0, 0), (0, 0), (SIGHT, SIGHT), (SIGHT, SIGHT), (0, 0)])
    views = sliding_window_view(boards, (2 * SIGHT + 1,) * 2, axis=(2, 3))
    seen = np.moveaxis(views[runs, steps, rows[0], columns[0]], 2, -1)
    return 255 * seen.astype(np.uint8), np.stack([rows, columns], axis=-1).transpose(1, 2, 0, 3)


def _cells(places: Places) -> tuple[Ints, Ints]:
    return places.imag.round().astype(int), places.real.round().astype(int)


def _wander(walls: Bools, n: int, length: int, rng: np.random.Generator) -> Places:
    """Return `n` walks from cell to cell, each from a random start."""
    places, last = [rng.choice(np.argwhere(~walls) @ [1j, 1], n)], np.zeros(n)
    for _ in range(length - 1):
        is_open = ~walls[_cells(places[-1][:, None] + HEADINGS)]
        weights = is_open * np.where(-last[:, None] == HEADINGS, TURNING_BACK, 1)
        last = HEADINGS[(weights * rng.random(weights.shape)).argmax(axis=1)]
        places.append(places[-1] + last)
    return np.stack(places, axis=1)


def _follow(walk: Places, frames: Ints) -> tuple[Places, Floats]:
    """Return the place and angle in each frame of one who stops to turn, then strides on."""
    places, angles = walk.repeat(2)[1:-1], np.unwrap(np.angle(np.diff(walk))).repeat(2)
    efforts = np.abs(np.diff(places)) + np.abs(np.diff(angles)) / (np.pi / 2)
    times = STRIDE * np.append(0, efforts.cumsum())
    return np.interp(frames, times, places), np.interp(frames, times, angles)


def _render(walls: Bools, places: Places, angles: Floats) -> Bytes:
    """Return a `(32, 32, 3)` view for each place and angle, by a ray for each column of pixels."""
    views = np.empty((places.size, SIDE, SIDE, 3), np.uint8)
    screen = HALF_WIDTH * np.linspace(-1, 1, SIDE, dtype=np.float32)
    ground = 0.35 / np.abs(screen[:, None])  # how far off each row meets the floor or the sky
    backdrop = np.where(screen[:, None] < 0, SKY, FLOOR) * _light(ground)
    for span in slices(places.size, CHUNK):
        rays = np.exp(1j * angles.ravel()[span, None]) * (1 + 1j * screen)
        depths, axes = _cast(walls, places.ravel()[span, None], rays)
        faces = (WALL_COLOURS[axes] * _light(depths)[..., None]).astype(np.uint8)
        is_wall = (depths[:, None] < ground)[..., None]
        views[span] = np.where(is_wall, faces[:, None], backdrop[:, None].astype(np.uint8))
    return views.reshape(*places.shape, SIDE, SIDE, 3)


def _light(depths: Floats) -> Floats:
    return (1.2 * (1 - depths / FOG)).clip(0, 1)


def _cast(walls: Bools, places: Places, rays: Places) -> tuple[Floats, Ints]:
    """Return how many lengths of each ray reach a wall, or the fog, and the axis that it faces."""
    starts, ways = (np.stack([part.imag, part.real])[..., None] for part in (places, rays))
    borders = starts.round() + np.sign(ways) * (0.5 + np.arange(2 * FOG))  # between cells
    depths = (borders - starts) / ways
    entered = (starts[:, None] + ways[:, None] * (depths + 1e-9)).round()
    rows, columns = entered.clip(0, np.reshape(walls.shape, (2, 1, 1, 1, 1)) - 1).astype(int)
    nearest = np.where(walls[rows, columns], depths, FOG).min(axis=-1, initial=FOG)
    return nearest.min(axis=0), nearest.argmin(axis=0)
