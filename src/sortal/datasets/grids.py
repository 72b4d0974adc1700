"""Mazes written as text."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, shortest_path

from sortal._utils.messages import quoted
from sortal._utils.types import Floats, Ints
from sortal.datasets.arenas import Arena
from sortal.exceptions import InputError

MOVES = {">": (0, 1), "v": (1, 0), "<": (0, -1), "^": (-1, 0)}
MARKS = ["#", ".", "S", "G", *MOVES]
MAX_CELLS = 1_000_000


class GridMaze(Arena):
    """An `Arena` of square cells, drawn as text.

    An observation is (row, column), and a move goes to one of four neighbours.

    Parameters
    ----------
    text : str
        A line for each row. `#` is a wall, `.` the floor, and `S` and `G` are a start and a
        goal. `>`, `<`, `^` and `v` are one-way doors: nothing enters or leaves one against
        its arrow.

    Attributes
    ----------
    walls : bool ndarray of shape (n_rows, n_columns)
        Which cells are walls.
    cells : int ndarray of shape (n_cells, 2)
        The row and column of every other cell, in reading order.
    start, goal : int ndarray of shape (2,), or None
        The cells marked `S` and `G`.
    stride : int
        The longest feasible step of a plan, 2 moves.

    Raises
    ------
    InputError
        If the rows differ in length or have another mark, or the maze has no floor or over
        a million cells.

    Examples
    --------
    >>> maze = GridMaze("S.>.G")
    >>> maze.distance([maze.start, maze.goal], [maze.goal, maze.start])
    array([ 4., inf])
    >>> maze.regions()
    array([[0, 0, 1, 2, 2]])
    """

    stride = 2

    def __init__(self, text: str) -> None:
        marks = _read(text.removeprefix("\ufeff").split())
        self.walls = marks == "#"
        self.cells = np.argwhere(~self.walls)
        self.start, self.goal = (next(iter(np.argwhere(marks == one)), None) for one in "SG")
        self._numbers = np.full(np.add(marks.shape, 2), -1)  # with a border of wall
        self._numbers[1:-1, 1:-1][~self.walls] = own = np.arange(len(self.cells))
        arrows, outcomes = np.array([MOVES.get(mark, (0, 0)) for mark in marks[~self.walls]]), []
        for move in MOVES.values():
            there = self._number(self.cells + move)
            is_open = (there >= 0) & (arrows @ move >= 0) & (arrows[there] @ move >= 0)
            outcomes.append(np.where(is_open, there, own))
        self._outcomes = np.stack(outcomes, axis=1)
        ends = own.repeat(len(MOVES)), self._outcomes.ravel()
        self._graph = csr_array((np.ones(self._outcomes.size), ends), (len(own), len(own)))

    def walks(self, n: int = 2000, n_steps: int = 50, random_state: int = 0) -> Ints:
        rng = np.random.default_rng(random_state)
        numbers = [rng.integers(len(self.cells), size=n)]
        for moves in rng.integers(len(MOVES), size=(n_steps - 1, n)):
            numbers.append(self._outcomes[numbers[-1], moves])
        return self.cells[np.stack(numbers, axis=1)]

    def distance(self, starts: ArrayLike, goals: ArrayLike) -> Floats:
        a, b = np.broadcast_arrays(self._number(starts), self._number(goals))
        ways, are_floor = np.full(a.shape, np.inf), (a >= 0) & (b >= 0)
        for source in np.unique(a[are_floor]):
            asked = are_floor & (a == source)
            ways[asked] = shortest_path(self._graph, unweighted=True, indices=source)[b[asked]]
        return ways

    def regions(self) -> Ints:
        """Number the strongly connected components: the sets of cells that all reach each other.

        Returns
        -------
        regions : int ndarray of shape (n_rows, n_columns)
            Numbered in reading order. Walls are −1.
        """
        labels = connected_components(self._graph, connection="strong")[1]
        regions = np.full(self.walls.shape, -1)
        regions[~self.walls] = np.unique(labels, return_index=True)[1].argsort().argsort()[labels]
        return regions

    def _number(self, places: ArrayLike) -> Ints:
        """The number of the cell that holds each place, or −1."""
        padded = (np.rint(places).astype(np.int64) + 1).clip(0, np.add(self.walls.shape, 1))
        return self._numbers[padded[..., 0], padded[..., 1]]


def _read(lines: Sequence[str]) -> NDArray[np.str_]:
    if sum(map(len, lines)) > MAX_CELLS:
        raise InputError(f"A maze can have up to {MAX_CELLS:,} cells.")
    for row, line in enumerate(lines, 1):
        if unknown := sorted(set(line) - set(MARKS)):
            raise InputError(
                f"Row {row} of the maze has {quoted(unknown[0])}. Use only {' '.join(MARKS)}"
            )
        if len(line) != len(lines[0]):
            raise InputError(
                f"Row {row} of the maze has {len(line)} cells, and row 1 has {len(lines[0])}. "
                "Write the floor as dots, not spaces."
            )
    if not "".join(lines).strip("#"):
        raise InputError("The maze has no floor. Write it as dots.")
    return np.array([list(line) for line in lines])
