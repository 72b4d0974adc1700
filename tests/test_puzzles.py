"""The example's exercises, each against brute force on small random cases."""

import runpy
from itertools import combinations, product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

EXAMPLE = str(Path(__file__).parents[1] / "examples" / "search_puzzles.py")
puzzles = SimpleNamespace(**runpy.run_path(EXAMPLE))


@pytest.fixture
def cases():
    """Sixty generators, each with a size from 0 to 5."""
    return [(np.random.default_rng(seed), seed % 6) for seed in range(60)]


def subsets(items):
    return [some for size in range(len(items) + 1) for some in combinations(items, size)]


def spread(reached, cells, moves):
    return reached | {(r + dr, c + dc) for r, c in reached for dr, dc in moves} & cells


def test_subset_sum(cases):
    for rng, n in cases:
        numbers = rng.integers(-6, 12, n).tolist()
        sums = {sum(some) for some in subsets(numbers)}
        assert {total for total in range(-30, 56) if puzzles.subset_sum(numbers, total)} == sums


def test_ponds(cases):
    for rng, n in cases:
        field = rng.choice([*"W.."], (n + 1, 6))
        water, ponds = set(map(tuple, np.argwhere(field == "W"))), set()
        for cell in water:
            pond = {cell}
            for _ in water:
                pond = spread(pond, water, list(product([-1, 0, 1], repeat=2)))
            ponds.add(frozenset(pond))
        assert puzzles.count_ponds(["".join(row) for row in field]) == len(ponds)


def test_maze_distance(cases):
    for rng, n in cases:
        marks = rng.choice([*"#..."], (n + 1, 5))
        marks[0, 0], marks[-1, -1] = "S", "G"
        floor, reached = set(map(tuple, np.argwhere(marks != "#"))), [{(0, 0)}]
        for _ in floor:
            reached.append(spread(reached[-1], floor, [(0, 1), (1, 0), (0, -1), (-1, 0)]))
        expected = next((moves for moves, cells in enumerate(reached) if (n, 4) in cells), None)
        assert puzzles.maze_distance("\n".join(map("".join, marks))) == expected
    with pytest.raises(ValueError, match="an S and a G"):
        puzzles.maze_distance("S..")


def test_unbounded_knapsack(cases):
    for rng, n in cases:
        (weights, values), capacity = rng.integers(1, 9, (2, n % 4)), int(rng.integers(14))
        loads = product(*(range(capacity // weight + 1) for weight in weights))
        best = max(values @ load for load in loads if weights @ load <= capacity)
        assert puzzles.unbounded_knapsack(weights.tolist(), values.tolist(), capacity) == best


def test_most_jobs(cases):
    for rng, n in cases:
        jobs = [tuple(job) for job in np.sort(rng.integers(12, size=(n, 2))).tolist()]
        fitting = (
            some
            for some in subsets(jobs)
            if all(a[1] < b[0] or b[1] < a[0] for a, b in combinations(some, 2))
        )
        assert puzzles.most_jobs(jobs) == max(map(len, fitting))


def test_fewest_marks(cases):
    for rng, n in cases:
        points, radius = rng.integers(20, size=n + n // 2).tolist(), int(rng.integers(5))
        covering = (
            marks
            for marks in subsets(points)
            if all(any(abs(point - mark) <= radius for mark in marks) for point in points)
        )
        assert puzzles.fewest_marks(points, radius) == min(map(len, covering))


def test_smallest_string(cases):
    def drawn(text):
        if not text:
            return [""]
        return [one[0] + rest for one in (text, text[::-1]) for rest in drawn(one[1:])]

    for rng, n in cases:
        text = "".join(rng.choice([*"aabc"], n + n // 2))
        assert puzzles.smallest_string(text) == min(drawn(text))


def test_cutting_cost(cases):
    def cheapest(pieces):
        if len(pieces) < 2:
            return 0
        parts = subsets(range(len(pieces)))[1:-1]
        sides = ((np.take(pieces, part), np.delete(pieces, part)) for part in parts)
        return sum(pieces) + min(cheapest(left) + cheapest(right) for left, right in sides)

    for rng, n in cases[:30]:
        lengths = rng.integers(1, 20, n).tolist()
        assert puzzles.cutting_cost(lengths) == cheapest(lengths)


def test_the_example_runs(capsys):
    runpy.run_path(EXAMPLE, run_name="__main__")
    answers = [line.split(": ")[1] for line in capsys.readouterr().out.splitlines()]
    assert answers == ["True", "3", "7", "17", "2", "2", "lasort", "32"]
