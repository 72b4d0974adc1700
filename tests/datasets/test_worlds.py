import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sortal import datasets
from sortal.datasets.mazes import FOG, MAZE, _cast

WALLS = np.array([list(line) for line in MAZE.split()]) == "#"
WORLDS = [
    datasets.first_person_maze,
    datasets.grid_game,
    datasets.oscillator,
    datasets.sliding_digits,
]


@pytest.mark.parametrize("world", WORLDS)
def test_a_world_is_seeded_and_has_a_state_for_each_observation(world):
    (seen, states), (again, _), (other, _) = (world(3, 7, random_state=s) for s in (0, 0, 1))
    assert seen.shape[:2] == states.shape[:2] == (3, 7)
    assert np.array_equal(seen, again)
    assert not np.array_equal(seen, other)


def test_the_oscillator_follows_its_stated_law():
    seen, states = datasets.oscillator(200, 50)
    place, speed, frequency = states[:, :-1].transpose(2, 0, 1)
    pushes = states[:, 1:, 0] - place * np.cos(frequency) - speed * np.sin(frequency)
    assert pushes.std() == pytest.approx(0.03, rel=0.03)
    assert (seen[..., 0] - states[..., 0]).std() == pytest.approx(0.2, rel=0.03)


def test_the_logistic_map_has_a_lyapunov_exponent_of_ln_2():
    states = datasets.logistic_map([4] * 20, 500)[1]
    assert np.log(np.abs(4 - 8 * states)).mean() == pytest.approx(np.log(2), abs=0.01)
    with pytest.raises(ValueError, match="from 0 to 4"):
        datasets.logistic_map(4.1)


def test_a_digit_slides_as_its_state_says():
    images = np.random.default_rng(0).random((4, 5, 6))
    frames, states = datasets.sliding_digits(8, 9, images)
    for frame, (row, shift, _) in zip(np.vstack(frames), np.vstack(states), strict=True):
        assert np.array_equal(frame, np.roll(images[row], shift, axis=1))
    assert ((np.diff(states[..., 1]) - states[:, 1:, 2]) % 6 == 0).all()


def test_the_game_shows_what_is_around_the_player():
    views, places = datasets.grid_game(10, 30)
    assert not WALLS[places[..., 0], places[..., 1]].any()
    assert (np.abs(np.diff(places, axis=1)).sum(axis=3) == 1).all()
    assert not views[:, :, 2, 2, 1].any()  # the pellet underfoot is eaten
    for view, ((row, column), *ghosts) in zip(np.vstack(views), np.vstack(places), strict=True):
        assert np.array_equal(view[..., 2] > 0, np.pad(WALLS, 2)[row:, column:][:5, :5])
        near = {(r - row + 2, c - column + 2) for r, c in ghosts} & set(np.ndindex(5, 5))
        assert set(map(tuple, np.argwhere(view[..., 0]))) == near


def test_the_walker_moves_between_neighbouring_cells():
    places = np.argwhere(~WALLS)[datasets.first_person_maze(10, 100)[1]]
    assert set(np.abs(np.diff(places, axis=1)).sum(axis=2).ravel()) == {0, 1}


def test_rays_stop_where_small_steps_do():
    rng = np.random.default_rng(0)
    places = rng.choice(np.argwhere(~WALLS) @ [1j, 1], 50) + rng.uniform(-0.4, 0.4, (50, 2)) @ [
        1,
        1j,
    ]
    rays, along = 1.1 * np.exp(2j * np.pi * rng.random((50, 4))), np.linspace(0, FOG, 5000)
    points = (places[:, None, None] + rays[..., None] * along).round()
    hits = WALLS[points.imag.astype(int).clip(0, 8), points.real.astype(int).clip(0, 8)]
    slow = np.where(hits, along, FOG).min(axis=2)
    assert _cast(WALLS, places[:, None], rays)[0] == pytest.approx(slow, abs=1e-3)


def test_the_logistic_example_widens_its_forecast_with_chaos():
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "logistic_map.py")
    assert len(example["curve"]().axes[0].lines) == 4
    example["road_to_chaos"](2).save("road.gif", "pillow")
    with Image.open("road.gif") as animation:
        assert animation.n_frames == 2
    panels = example["forecasts"](example["fit"](n_steps=150, n_layers=1, belief_size=24)).axes
    calm, cycling, _, chaotic = (float(ax.get_title().split()[-1]) for ax in panels)
    assert chaotic > 2 * max(calm, cycling)
