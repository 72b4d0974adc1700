"""Eight classic exercises in search, dynamic programming and greed."""

import heapq
import math
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from sortal.datasets import GridMaze
from sortal.semi_supervised.knapsack import knapsack


def subset_sum(numbers: Sequence[int], total: int) -> bool:
    """Whether some of the numbers, or none, add up to `total`.

    This is a knapsack in which each value is its cost. Leaving a negative number out is like adding
    its size, so negative ones count as taken at first.
    """
    sizes, wanted = np.abs(numbers), total - sum(one for one in numbers if one < 0)
    return wanted >= 0 and bool(sizes[knapsack(sizes, sizes, wanted)].sum() == wanted)


def count_ponds(field: Sequence[str]) -> int:
    """The number of groups of W that touch at a side or a corner."""
    is_water = np.array([list(row) for row in field]) == "W"
    return int(ndimage.label(is_water, structure=np.ones((3, 3)))[1])


def maze_distance(text: str) -> int | None:
    """The fewest moves from S to G, or None if there is no way."""
    maze = GridMaze(text)
    if maze.start is None or maze.goal is None:
        raise ValueError("The maze needs an S and a G.")
    moves = float(maze.distance(maze.start, maze.goal))
    return None if math.isinf(moves) else int(moves)


def unbounded_knapsack(weights: Sequence[int], values: Sequence[int], capacity: int) -> int:
    """The greatest value that fits, with any number of each item. Weights are positive.

    Bundles of 1, 2, 4, … copies make up any number, and each is taken or not.
    """
    copies = 2 ** np.arange(capacity.bit_length())
    worths, costs = (np.outer(one, copies).ravel() for one in (values, weights))
    return int(worths[knapsack(worths, costs, capacity)].sum())


def most_jobs(jobs: Sequence[tuple[float, float]]) -> int:
    """The most (start, end) jobs of which no two share an instant. The earliest end goes first."""
    n_jobs, free_after = 0, -math.inf
    for start, end in sorted(jobs, key=lambda job: job[1]):
        if start > free_after:
            n_jobs, free_after = n_jobs + 1, end
    return n_jobs


def fewest_marks(points: Sequence[float], radius: float) -> int:
    """The fewest points to mark so that each lies within `radius` of a marked one."""
    ordered, n_marks, n_covered = sorted(points), 0, 0
    while n_covered < len(ordered):
        mark = ordered[bisect_right(ordered, ordered[n_covered] + radius) - 1]
        n_marks, n_covered = n_marks + 1, bisect_right(ordered, mark + radius)
    return n_marks


def smallest_string(text: str) -> str:
    """The first string in dictionary order that taking a letter at a time from either end gives."""
    taken = []
    while text:
        text = min(text, text[::-1])
        taken.append(text[0])
        text = text[1:]
    return "".join(taken)


def cutting_cost(lengths: Sequence[int]) -> int:
    """The least cost of cutting a plank into these pieces, if a cut costs the length being cut.

    The two shortest pieces are parted last, as in a Huffman code.
    """
    planks, cost = sorted(lengths), 0
    while len(planks) > 1:
        joined = heapq.heappop(planks) + heapq.heappop(planks)
        heapq.heappush(planks, joined)
        cost += joined
    return cost


if __name__ == "__main__":
    print("Some of 3, 9, -4 and 7 make 12:", subset_sum([3, 9, -4, 7], 12))
    print("Ponds:", count_ponds(["W..W", ".W..", "...W"]))
    print("Moves through the maze:", maze_distance("S.#G .##. ...."))
    print("Most value in 10 kg:", unbounded_knapsack([3, 4], [5, 7], 10))
    print("Most jobs:", most_jobs([(0, 4), (1, 2), (3, 6), (5, 8)]))
    print("Fewest marks:", fewest_marks([0, 3, 5, 12, 14], 3))
    print("Smallest string:", smallest_string("sortal"))
    print("Cheapest cutting:", cutting_cost([2, 3, 4, 9]))
