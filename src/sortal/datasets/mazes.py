"""Worlds on a grid of walls. A place is a complex number: column + row·i."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sortal._utils.types import Bools, Bytes, Ints, Places
from sortal.datasets.grids import GridMaze
from sortal.datasets.views import render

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


def first_person_maze(
    n: int = 500, n_steps: int = 120, random_state: int = 0
) -> tuple[Bytes, Ints]:
    """Return 32 × 32 colour views of a walk through a foggy maze, and the number of each cell.

    The walker takes a random way at each fork, and turns back only in a dead end.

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
    return render(walls, places + across + 1j * down, angles + aside), numbers[_cells(places)]


def grid_game(n: int = 2000, n_steps: int = 40, random_state: int = 0) -> tuple[Bytes, Ints]:
    """Return the 5 × 5 cells around a player who roams a maze eating pellets, among two ghosts.

    The channels, 0 or 255, are ghosts, pellets and walls. A state is the row and column of the
    player and of each ghost, `(3, 2)`.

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


def _follow(walk: Places, frames: Ints) -> tuple[Places, NDArray[np.float64]]:
    """Return the place and angle in each frame of one who stops to turn, then strides on."""
    places, angles = walk.repeat(2)[1:-1], np.unwrap(np.angle(np.diff(walk))).repeat(2)
    efforts = np.abs(np.diff(places)) + np.abs(np.diff(angles)) / (np.pi / 2)
    times = STRIDE * np.append(0, efforts.cumsum())
    return np.interp(frames, times, places), np.interp(frames, times, angles)
