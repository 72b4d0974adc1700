"""The judges, against searches of a fine lattice and against their own walks."""

from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from sortal.datasets import DoorKey, GridMaze, Tunnels

MAZE = """
S.#..
..>.G
.##^#
....#
"""
ARENAS = {
    "tunnels": Tunnels(),
    "door-key": DoorKey(),
    "rescaled": DoorKey(0.01),
    "maze": GridMaze(MAZE),
}


@pytest.fixture(params=ARENAS)
def arena(request):
    return ARENAS[request.param]


def test_walks_are_seeded_and_every_recorded_step_is_feasible(arena):
    walks = arena.walks(200, 30)
    assert np.array_equal(walks, arena.walks(200, 30))
    assert not np.array_equal(walks, arena.walks(200, 30, random_state=1))
    assert all(arena.is_right(walk[0], walk[-1], walk[1:-1]) for walk in walks)


def test_reachable_pairs_are_three_strides_apart_and_a_leap_between_them_is_wrong(arena):
    pairs = arena.pairs(20)
    ways = arena.distance(pairs[:, 0], pairs[:, 1])
    assert len(pairs) == 20
    assert np.isfinite(ways).all()
    assert (ways >= 3 * arena.stride).all()
    assert not any(arena.is_right(*pair, plan) for pair in pairs for plan in (None, pair))


@pytest.mark.parametrize("arena", [Tunnels(), DoorKey(), GridMaze("..>..")])
def test_no_way_is_the_right_answer_for_unreachable_pairs(arena):
    pairs = arena.pairs(20, reachable=False)
    assert len(pairs) == 20
    assert all(arena.is_right(*pair, None) and not arena.is_right(*pair, pair) for pair in pairs)


def test_a_world_without_unreachable_pairs_gives_none():
    assert GridMaze("....").pairs(5, reachable=False).shape == (0, 2, 2)


def test_the_steps_of_door_key_follow_its_rules():
    walks = DoorKey(0.01).walks()
    has_key, changes = walks[..., 2] == 0.01, np.diff(walks, axis=1)
    is_near = np.hypot(walks[..., 0] - 0.7, walks[..., 1] - 0.7) < 0.2
    assert walks.shape == (2000, 50, 3)
    assert 0.5 <= has_key[:, 0].mean() < 0.53
    assert np.array_equal(has_key, np.logical_or.accumulate(is_near, axis=1) | has_key[:, :1])
    crosses = np.diff(walks[..., 1] > 0, axis=1)
    assert crosses.any()
    assert has_key[:, :-1][crosses].all()
    assert changes[changes[..., 0] != 0][:, :2].std() == pytest.approx(0.05, rel=0.02)


def test_door_key_distances_match_a_search_of_a_lattice():
    side = np.linspace(-0.9875, 0.9875, 80)
    cells = np.array(list(product(range(80), range(80), range(2))))
    seen, number = np.c_[side[cells[:, :2]], cells[:, 2]], np.arange(len(cells)).reshape(80, 80, 2)
    is_near = np.hypot(seen[:, 0] - 0.7, seen[:, 1] - 0.7) < 0.2
    edges = []
    for move in set(product(range(-3, 4), repeat=2)) - {(0, 0)}:
        here = np.flatnonzero(((cells[:, :2] + move) // 80 == 0).all(axis=1))
        x, y = (cells[here, :2] + move).T
        there = number[x, y, cells[here, 2] | is_near[number[x, y, 0]]]
        a, b = seen[here], seen[there]
        crossing = a[:, 0] - a[:, 1] * move[0] / (move[1] or 1)
        is_open = (a[:, 1] * b[:, 1] > 0) | ((a[:, 2] == 1) & (abs(crossing) < 0.2))
        edges.append(np.c_[here, there, np.hypot(*(a - b)[:, :2].T)][is_open])
    here, there, lengths = np.concatenate(edges).T
    graph = csr_array((lengths, (here.astype(np.int32), there.astype(np.int32))))
    states = np.random.default_rng(0).permutation(np.flatnonzero(~is_near | (seen[:, 2] == 1)))
    starts, goals = [*states[:20], number[79, 79, 0]], states[20:400]
    found = DoorKey().distance(seen[starts][:, None], seen[goals])
    searched = dijkstra(graph, indices=starts)[:, goals]
    assert found == pytest.approx(searched, abs=0.07)  # a cell's diagonal, to the key and back
    assert found[np.isfinite(found)].sum() == pytest.approx(searched[searched < 9].sum(), rel=0.01)


@pytest.mark.parametrize("place", [[1.01, 0.5, 1], [0.7, 0.7, 0], [0.5, 0.5, 0.5]])
def test_nothing_leads_to_what_is_no_state(place):
    assert np.isinf(DoorKey().distance([0, 0.5, 0], place))


def test_a_maze_is_read_with_its_doors_and_regions():
    maze = GridMaze(MAZE)
    assert (maze.start.tolist(), maze.goal.tolist()) == ([0, 0], [1, 4])
    assert maze.distance([maze.start, maze.goal], [maze.goal, maze.start]).tolist() == [5, np.inf]
    assert maze.distance([3, 3], [[1, 3], [0, 2], [9, 9], [-3, 0]]).tolist() == [2, *[np.inf] * 3]
    expected = [[0, 0, -1, 1, 1], [0, 0, 2, 1, 1], [0, -1, -1, 3, -1], [0, 0, 0, 0, -1]]
    assert maze.regions().tolist() == expected
    assert np.array_equal(GridMaze("\ufeff" + MAZE.replace("\n", " \r\n")).walls, maze.walls)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#.#\n#x#", "Row 2 of the maze has 'x'"),
        ("###\n# #", "Write the floor as dots"),
        ("##", "no floor"),
        ("", "no floor"),
        ("." * 1_000_001, "up to 1,000,000 cells"),
    ],
    ids=range(5),
)
def test_a_bad_maze_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        GridMaze(text)
