"""Plans in arenas with an exact judge. MiniGrid and PointMaze need the extra `bench-worlds`."""

import warnings
from functools import partial

import numpy as np
from common import arguments, print_table, timed
from counted import Counted

import sortal
from sortal import datasets
from sortal.datasets.mazes import MAZE

N_PAIRS, HISTORIES = 200, (8, 16, 32)
METHODS = {
    "Planner": sortal.Planner,
    "CausalInfoGAN": sortal.CausalInfoGAN,
    "binary": partial(sortal.CausalInfoGAN, states="binary"),
    "continuous": partial(sortal.CausalInfoGAN, states="continuous"),
    **{name: partial(Counted, name) for name in ("k-means", "standardised k-means", "spectral")},
}


def random_maze(seed, side=10):
    """A spanning tree of `side`² rooms with a few more passages, and eight of them one-way."""
    rng, marks = np.random.default_rng(seed), np.full((2 * side + 1,) * 2, "#")
    marks[1::2, 1::2] = "."
    groups = np.arange(marks.size).reshape(marks.shape)
    inner = range(1, 2 * side)
    passages = []
    for row, column in rng.permutation([(r, c) for r in inner for c in inner if (r + c) % 2]):
        down, across = 1 - row % 2, 1 - column % 2
        a, b = groups[row - down, column - across], groups[row + down, column + across]
        if a != b or rng.random() < 0.08:
            groups[groups == a], marks[row, column] = b, "."
            passages.append((row, column))
    for row, column in rng.permutation(passages)[:8]:
        marks[row, column] = rng.choice([*"<>"] if row % 2 else [*"^v"])
    return datasets.GridMaze("\n".join(map("".join, marks)))


def borrowed(name, seed):
    import borrowed_worlds

    return borrowed_worlds.MiniGrid(seed) if name == "MiniGrid" else borrowed_worlds.PointMaze()


ARENAS = {
    "tunnels": lambda seed: datasets.Tunnels(),
    "door-key": lambda seed: datasets.DoorKey(),
    "rescaled": lambda seed: datasets.DoorKey(0.01),
    "mazes": random_maze,
    **{name: partial(borrowed, name) for name in ("MiniGrid", "PointMaze")},
}


def judge(method, arena, seed):
    """Return the shares right with and without a way, the length ratio, and the two times."""
    model, seconds = timed(method(random_state=seed).fit, arena.walks(random_state=seed))
    shares, ratios, times = [], [], []
    for reachable in (True, False):
        rights = []
        for start, goal in arena.pairs(N_PAIRS, reachable=reachable, random_state=1000 + seed):
            plan, time = timed(model.plan, start, goal)
            rights.append(arena.is_right(start, goal, plan))
            if reachable and rights[-1]:
                ratios.append(arena.steps(start, goal, plan).sum() / arena.distance(start, goal))
                times.append(time)
        shares.append(100 * np.mean(rights or np.nan))
    return *shares, np.mean(ratios or np.nan), seconds, 1000 * np.mean(times or np.nan)


def rows(arenas, methods, seeds):
    for arena in arenas:
        for name in methods:
            scores = np.array([judge(METHODS[name], ARENAS[arena](seed), seed) for seed in seeds])
            way, no_way, ratio, seconds, time = scores.mean(axis=0)
            worst = np.nanmin(scores[:, :2])
            yield arena, name, way, no_way, worst, f"{ratio:.3f}", seconds, time


def first_person(seed):
    """Judge each waypoint by the cell in which it was recorded, as many views look alike."""
    maze, (views, cells) = datasets.GridMaze(MAZE), datasets.first_person_maze(random_state=seed)
    for beliefs in ("auto", False):
        model, seconds = timed(sortal.Planner(beliefs=beliefs, random_state=seed).fit, views)
        for length in HISTORIES if model.uses_beliefs_ else [1]:
            histories, own = datasets.first_person_maze(10 * N_PAIRS, length, 1000 + seed)
            places = maze.cells[own[:, -1]].reshape(-1, 2, 2)
            are_far = maze.distance(places[:, 0], places[:, 1]) >= 3 * maze.stride
            rights, times = [], []
            for pair in np.flatnonzero(are_far)[:N_PAIRS]:
                ends = histories[2 * pair : 2 * pair + 2]
                plan, time = timed(model.plan, *ends)
                path = None if plan is None else maze.cells[cells[tuple(model.trace(*ends).T)]]
                rights.append(maze.is_right(*places[pair], path))
                times.append(time)
            yield model.uses_beliefs_, length, 100 * np.mean(rights), seconds, 1000 * np.mean(times)


if __name__ == "__main__":
    parser = arguments(__doc__, needs_data=False)
    parser.add_argument("--worlds", nargs="*", choices=ARENAS, default=list(ARENAS)[:4])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--first-person", action="store_true", help="plan through beliefs too")
    options = parser.parse_args()
    warnings.simplefilter("ignore", sortal.NoWayWarning)
    header = "World", "Method", "Way", "No way", "Worst", "Length", "Fit, s", "Plan, ms"
    print_table(header, rows(options.worlds, options.methods, range(options.seeds)))
    if options.first_person:
        print_table(["Beliefs", "History", "Right", "Fit, s", "Plan, ms"], first_person(0))
