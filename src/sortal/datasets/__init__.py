"""Small data sets and worlds that need no download.

A world returns its observations `(n, n_steps, ...)`, and the hidden states behind them. An
`Arena` is a world that also judges plans.
"""

from sortal.datasets.arenas import Arena
from sortal.datasets.boxes import DoorKey, Tunnels
from sortal.datasets.grids import GridMaze
from sortal.datasets.items import digits, gaussian_grid, noisy_sine
from sortal.datasets.mazes import first_person_maze, grid_game
from sortal.datasets.motions import logistic_map, oscillator, sliding_digits

__all__ = [
    "Arena",
    "DoorKey",
    "GridMaze",
    "Tunnels",
    "digits",
    "first_person_maze",
    "gaussian_grid",
    "grid_game",
    "logistic_map",
    "noisy_sine",
    "oscillator",
    "sliding_digits",
]
