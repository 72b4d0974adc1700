"""What `Planner` finds in small arenas."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest

import sortal
from sortal import TDVAE, NoWayError, NoWayWarning, Planner
from sortal.datasets import DoorKey, GridMaze, Tunnels
from sortal.plan import builder

MAZE = GridMaze("""
S..#.....
.#.>.###.
.#.#...#G
...###v##
##.#.....
""")

pytestmark = pytest.mark.filterwarnings("ignore::sortal.NoWayWarning")


def share_right(arena, plan, reachable=True, n=50):
    pairs = arena.pairs(n, reachable=reachable, random_state=1)
    return np.mean([arena.is_right(*pair, plan(*pair)) for pair in pairs])


@pytest.fixture(scope="module")
def walks():
    return DoorKey(0.01).walks(1000)


@pytest.fixture(scope="module")
def keys(walks):
    return Planner(n_steps=500).fit(walks)


@pytest.fixture(scope="module")
def grid():
    return Planner(n_steps=30).fit(MAZE.walks(200, 30))


def test_plans_fetch_the_key_and_pass_the_door_by_a_short_path(keys):
    arena = DoorKey(0.01)
    assert not keys.uses_beliefs_
    assert share_right(arena, keys.plan) >= 0.96
    assert share_right(arena, keys.plan, reachable=False) >= 0.96
    start, goal = [-0.8, 0.5, 0], [0.8, -0.5, 0.01]
    length = arena.steps(start, goal, keys.plan(start, goal)).sum()
    assert 1 <= length / arena.distance(start, goal) < 1.15


def test_waypoints_are_real_observations_that_trace_finds(keys, walks):
    ends = [-0.5, 0.5, 0], [0.5, -0.5, 0.01]
    assert np.array_equal(keys.plan(*ends)[1:-1], walks[tuple(keys.trace(*ends).T)])


@pytest.mark.parametrize(
    ("goal", "reason"),
    [
        ([0.5, -0.5, 0], "no recorded moves"),
        ([1.6, 0.5, 0], "the goal is farther"),
        ([0.5, 0.5, 0.005], "the goal is farther"),
        ([0.5, 0.5, 1], "the goal is farther"),
    ],
)
def test_no_way_comes_with_its_reason(keys, goal, reason):
    with pytest.warns(NoWayWarning, match=reason):
        assert keys.plan([0, 0.5, 0], goal) is None
    with pytest.raises(NoWayError, match=reason):
        keys.trace([0, 0.5, 0], goal)


def test_scales_noise_and_constant_columns_and_missing_steps_do_no_harm():
    arena, rng = Tunnels(), np.random.default_rng(0)

    def record(seen):
        extra = rng.normal(size=(*seen.shape[:-1], 3)) * [50, 1, 0] + 14.62
        return np.concatenate([seen * [1e-3, 1e3] + [5, 0], extra], axis=-1)

    X = record(arena.walks(500))
    X[rng.random(X.shape[:2]) < 0.05, 1] = np.nan
    model = Planner(n_steps=500).fit([run[: 40 + place % 11] for place, run in enumerate(X)])

    def plan(start, goal):
        found = model.plan(record(start), record(goal))
        return found if found is None else (found[:, :2] - [5, 0]) / [1e-3, 1e3]

    assert share_right(arena, plan) >= 0.96
    assert share_right(arena, plan, reachable=False) >= 0.96
    assert model.plan([5, 0, 14, 14, 14.62], [5, 100, 14, 14, 14.63]) is None


def test_on_a_grid_every_plan_is_a_shortest_one_and_doors_are_one_way(grid):
    for start in MAZE.cells[::3]:
        for goal, way in zip(MAZE.cells, MAZE.distance(start, MAZE.cells), strict=True):
            plan = grid.plan(start, goal)
            assert (np.inf if plan is None else len(plan) - 1) == way
            assert plan is None or (MAZE.distance(plan[:-1], plan[1:]) == 1).all()


def test_a_goal_in_a_wall_has_no_way_and_one_near_a_cell_has(grid):
    assert grid.plan(MAZE.start, [1, 1]) is None
    assert grid.plan(MAZE.start, [0, 2.1]).tolist() == [[0, 0], [0, 1], [0, 2], [0, 2.1]]


def test_frames_of_a_grid_are_planned_exactly():
    def draw(cells):
        board = np.indices(MAZE.walls.shape).transpose(1, 2, 0)
        is_here = (board == cells[..., None, None, :]).all(axis=-1)
        return (255 * is_here + 90 * MAZE.walls).astype(np.uint8)

    plan = (
        Planner(n_steps=30).fit(draw(MAZE.walks(200, 30))).plan(draw(MAZE.start), draw(MAZE.goal))
    )
    cells = np.argwhere(plan == 255)[:, 1:]
    assert len(plan) - 1 == MAZE.distance(MAZE.start, MAZE.goal)
    assert (MAZE.distance(cells[:-1], cells[1:]) == 1).all()


def test_no_move_is_formed_across_the_end_of_an_episode():
    runs = np.tile(np.arange(24.0), 3).reshape(-1, 1)
    model = Planner(n_steps=5).fit(runs, ends=np.arange(72) % 12 == 11)
    assert model.plan(2, 11).ravel().tolist() == list(range(2, 12))
    assert model.plan(11, 12) is model.plan(5, 4) is None


def test_a_single_smooth_run_is_followed_forward_only():
    turns = np.linspace(0, 5, 400)
    run = np.stack([np.cos(turns), np.sin(turns)], axis=1)
    model = Planner(n_steps=100).fit([run])
    steps = model.trace(run[20], run[380])[:, 1]
    assert set(np.diff([20, *steps, 380])) <= {1, 2}
    assert model.plan(run[380], run[20]) is None


def test_unmarked_ends_are_no_way_through_a_wall():
    arena = Tunnels()
    runs = [run for run in arena.walks(300, 200) if abs(run[0, 1]) > 1 / 3]
    runs.sort(key=lambda run: run[0, 1] > 0)
    joined = [np.concatenate(pair) for pair in zip(runs[:4], runs[-4:], strict=True)]
    with pytest.warns(UserWarning, match="Left out 4 long jumps"):
        model = Planner(n_steps=200).fit(joined + runs[4:-4])
    assert model.plan([0, -0.7], [0, 0.7]) is None
    assert arena.is_right([0.8, -0.7], [-0.8, -0.7], model.plan([0.8, -0.7], [-0.8, -0.7]))


def test_a_roadmap_that_keeps_few_observations_still_plans(walks, monkeypatch):
    monkeypatch.setattr(builder, "MAX_ROWS", 10_000)
    model = Planner(n_steps=200).fit(walks)
    assert len(model.roadmap_.observations) == 10_000
    assert share_right(DoorKey(0.01), model.plan) >= 0.94


@pytest.mark.filterwarnings("ignore:Left out")  # a noisy belief can look like a jump
class TestBeliefs:
    """Two tracks pass through stretches that look the same, and never meet."""

    TRACKS = np.array([[0, 1, 2, 3, 4, 5, 6, 7, 8, 9], [10, 11, 12, 3, 4, 5, 6, 17, 18, 19]])
    LOOKS = np.random.default_rng(0).normal(size=(20, 4))

    def watch(self, tracks, phases, length):
        places = (np.reshape(phases, (-1, 1)) + np.arange(length)) % 10
        seen = self.LOOKS[self.TRACKS[np.reshape(tracks, (-1, 1)), places]]
        return seen + np.random.default_rng(length).normal(0, 0.02, seen.shape)

    @pytest.fixture(scope="class")
    @classmethod
    def runs(cls):
        return cls().watch(np.arange(200) % 2, np.arange(200) // 2, 40)

    @pytest.fixture(scope="class")
    @classmethod
    def model(cls, runs):
        return Planner(beliefs=TDVAE(n_steps=100, season=None), n_steps=200).fit(runs)

    def test_the_need_for_them_is_seen(self, runs, monkeypatch):
        monkeypatch.setattr(
            "sortal.plan.planner.TDVAE.fit",
            lambda self, *a, fit=TDVAE.fit, **k: fit(self.set_params(n_steps=2), *a, **k),
        )
        assert Planner(n_steps=200).fit(runs).uses_beliefs_

    def test_views_alone_jump_the_track_and_beliefs_do_not(self, runs, model):
        start, same, other = self.watch([0, 0, 1], [6, 3, 3], 16)
        assert Planner(beliefs=False, n_steps=50).fit(runs).plan(start, other) is not None
        assert model.plan(start, other) is None
        assert (model.trace(start, same)[:, 0] % 2 == 0).all()

    def test_one_view_gets_a_plan_and_a_note(self, model):
        """A shortcut may skip any one cell, so the steps of all plans are judged together."""
        track, moves = self.TRACKS[1].tolist(), []
        for start, goal in permutations(set(track) - set(self.TRACKS[0]), 2):
            with pytest.warns(UserWarning, match="One view does not tell the place"):
                plan = model.plan(self.LOOKS[start], self.LOOKS[goal])
            seen = np.linalg.norm(plan[:, None] - self.LOOKS, axis=2).argmin(axis=1)
            assert {start, goal} <= set(seen) <= set(track)
            moves.extend(abs((np.diff([track.index(cell) for cell in seen]) + 5) % 10 - 5))
        assert np.mean(np.array(moves) <= 1) > 0.5
        assert np.mean(np.array(moves) <= GridMaze.stride) > 0.8

    def test_they_are_saved_and_a_fitted_model_is_used_as_it_is(self, runs, model):
        model.save("model.sortal")
        ends = self.watch([0, 0], [6, 3], 16)
        assert np.array_equal(sortal.load("model.sortal").plan(*ends), model.plan(*ends))
        fitted = TDVAE(n_steps=1).fit(runs[:6])
        assert Planner(beliefs=fitted, n_steps=1).fit(runs[:6]).model_ is fitted.model_
        with pytest.raises(ValueError, match="The TDVAE reads steps of 4 numbers"):
            Planner(beliefs=fitted).fit(runs[..., :2])


def test_a_table_takes_ends_by_name_in_any_order():
    cells = MAZE.walks(200, 30).reshape(-1, 2)
    rows = np.arange(len(cells))
    table = pl.DataFrame({"run": rows // 30, "t": rows % 30, "y": cells[:, 0], "x": cells[:, 1]})
    model = Planner(n_steps=5).fit(table.sample(fraction=1, shuffle=True, seed=0))
    goal = pl.DataFrame({"x": [1, 2], "note": ["a", "b"], "y": [0, 0]})
    assert model.plan({"x": 0, "y": 0}, goal).tolist() == [[0, 0], [0, 1], [0, 2]]
    with pytest.raises(ValueError, match=r"The start cannot be read.*'y'"):
        model.plan({"x": 0}, goal)


@pytest.mark.parametrize(
    ("name", "no", "yes"), [("key", 0, 1), ("has_key", False, True), ("armed", "No", "Yes")]
)
def test_a_switch_in_a_table_is_part_of_the_observation(name, no, yes):
    rows = np.arange(300)
    switch = [yes if row % 15 >= 8 else no for row in rows]
    table = pl.DataFrame(
        {"run": rows // 15, "t": rows % 15, "x": (rows % 15 - 8) ** 2, name: switch}
    )
    for given in (table, table.drop("t")):
        model = Planner(n_steps=5).fit(given)
        plan = model.plan({"x": 4, name: no}, {"x": 4, name: yes})
        assert plan.tolist() == [[4, 0], [1, 0], [0, 1], [1, 1], [4, 1]]


def test_a_system_that_mostly_rests_with_a_noisy_sensor_is_planned():
    walks = Tunnels().walks(400, 40).repeat(6, axis=1)
    model = Planner(n_steps=300).fit(walks + np.random.default_rng(0).normal(0, 1e-3, walks.shape))
    assert share_right(Tunnels(), model.plan) >= 0.9


def test_single_moves_serve_only_where_observations_recur():
    plan = Planner(n_steps=1).fit(MAZE.walks(3000, 2)).plan(MAZE.start, MAZE.goal)
    assert len(plan) - 1 == MAZE.distance(MAZE.start, MAZE.goal)
    with pytest.raises(ValueError, match="Most runs have up to 2 steps"):
        Planner(n_steps=1).fit(Tunnels().walks(100, 2))
