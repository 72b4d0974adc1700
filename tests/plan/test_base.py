"""The contract of both planners, and `sortal plan`."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sklearn
import torch
from matplotlib import pyplot
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

import sortal
from sortal import CausalInfoGAN, Planner
from sortal.cli import main
from sortal.datasets import GridMaze, Tunnels
from tests.helpers import refusal, run

MAZE = GridMaze("S..>..G")
DATA = {
    "vectors": lambda: Tunnels().walks(8, 20).astype(np.float32),
    "numbers": lambda: Tunnels().walks(8, 20)[..., 0],
    "cells": lambda: MAZE.walks(8, 20),
    "grey": lambda: np.random.default_rng(0).random((8, 20, 6, 6)),
    "colour": lambda: sortal.datasets.grid_game(8, 20)[0],
}
MODELS = {
    "planner": Planner(beliefs=False),
    "one-hot": CausalInfoGAN(state_size=6),
    "binary": CausalInfoGAN(states="binary", state_size=2, encoding="search"),
    "continuous": CausalInfoGAN(states="continuous", state_size=2, encoding="search"),
}
CASES = [(model, "vectors") for model in MODELS] + [
    (model, data) for model in list(MODELS)[:2] for data in list(DATA)[1:]
]

pytestmark = pytest.mark.filterwarnings("ignore::sortal.NoWayWarning", "ignore:Left out")


@pytest.fixture(scope="module", params=CASES, ids=" of ".join)
def case(request):
    model, X = clone(MODELS[request.param[0]]), DATA[request.param[1]]()
    X.flags.writeable = False
    return model.set_params(n_steps=2).fit(X), X


def plans(model, X):
    found = (model.plan(run[2], run[9]) for run in X[:3])
    return [None if plan is None else plan.tolist() for plan in found]


@pytest.mark.parametrize("kind", [Planner, CausalInfoGAN])
def test_scikit_learn_conventions(kind):
    for check in ("no_attributes_set_in_init", "get_params_invariance", "set_params"):
        getattr(estimator_checks, f"check_{check}")(kind.__name__, kind())
    with pytest.raises(NotFittedError):
        kind().plan([0], [1])
    with pytest.raises(ValueError, match="at least 10 moves"):
        kind().fit(np.ones((5, 20, 2)))


def test_a_plan_runs_from_the_start_to_the_goal_in_the_type_of_the_data(case):
    model, X = case
    found = [(walk, model.plan(walk[2], walk[9])) for walk in X]
    assert any(plan is not None for _, plan in found)
    for walk, plan in found:
        if plan is not None:
            assert np.array_equal(plan[[0, -1]], walk[[2, 9]])
            assert plan.dtype == X.dtype
    assert np.array_equal(model.plan(X[0, 3], X[0, 3]), X[0, 3:4])
    assert np.array_equal(model.plan(X[0, :3], X[0, :10]), found[0][1])
    assert model.plan(X[0, 0], X[0, 1] + 1e4) is None


def test_seeds_files_and_pickles_give_the_same_plans(case):
    model, X = case
    states = np.random.get_state()[1].copy(), torch.get_rng_state()  # noqa: NPY002
    model.save("model.sortal")
    expected = plans(model, X), model.transform(X[:2])
    twins = sortal.load("model.sortal"), pickle.loads(pickle.dumps(model))
    with sklearn.config_context(transform_output="pandas"):  # which must change nothing
        for twin in (clone(model).fit(X), *twins):
            assert plans(twin, X) == expected[0]
            assert np.array_equal(twin.transform(X[:2]), expected[1])
    assert np.array_equal(np.random.get_state()[1], states[0])  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), states[1])


def test_states_are_laid_out_as_the_steps_and_missing_ones_are_nan(case):
    model, X = case
    run = X[0].astype(np.float64)
    run[4] = np.nan
    short, long = model.transform([X[1, :5], run])
    assert (len(short), len(long)) == (5, 20)
    assert np.isnan(long).any(axis=1).tolist() == [step == 4 for step in range(20)]


def test_bad_ends_are_named(case):
    model, X = case
    with pytest.raises(ValueError, match=r"The goal cannot be read. It has shape \(7, 7, 7\)"):
        model.plan(X[0, 0], np.zeros((7, 7, 7)))
    with pytest.raises(ValueError, match="The start lacks a value"):
        model.plan(X[0, 0] * np.nan, X[0, 1])


def test_a_plan_is_drawn(case):
    model, X = case
    figure = sortal.plot.plan(model, X[0, :4])
    assert figure.get_suptitle() == "A plan of 3 steps"
    panels = figure.axes[0].texts if X.ndim > 3 else figure.axes
    assert len(panels) == {2: 1, 3: 3}.get(X.ndim, 4)
    pyplot.close(figure)


def write_log():
    across = MAZE.walks(40, 20)[..., 1].ravel()
    rows = np.arange(len(across))
    columns = {"episode": rows // 20, "t": rows % 20, "x": across / 2 - 1, "=y": across**2}
    pl.DataFrame(columns).write_csv("log.csv")


@pytest.fixture
def fitted_log():
    write_log()
    run("plan log.csv -o out --set n_steps=5")


@pytest.mark.filterwarnings("ignore:Column 'x' has 1 cell not written as in the fit")
@pytest.mark.parametrize(
    "start",
    ["-1,0", "-1.0, 0", "[-1 0]", "-1,0;0", "x=-1,=y=0", "=y=0; x=-1,0", "start.csv", "start.npy"],
)
def test_the_command_writes_the_waypoints_however_the_start_is_given(fitted_log, start, capsys):
    Path("start.csv").write_text("=y;x\n1;-0,5\n0;-1\n")
    np.save("start.npy", [-1, 0])
    assert main(["plan", "out/model.sortal", "-o", "out", "--start", start, "--goal", "2,36"]) == 0
    table = pl.read_csv("out/plan.csv")
    assert table.columns == ["step", "x", "'=y"]
    assert table["x"].to_list() == [-1, -0.5, 0, 0.5, 1, 1.5, 2]
    assert pyplot.imread("out/plan.png").shape[1] > 500
    assert "Found a way of 6 steps" in capsys.readouterr().out


def test_no_way_is_a_refusal_that_leaves_no_earlier_plan(fitted_log, capsys):
    run("plan out/model.sortal -o out --start -1,0 --goal 2,36")
    line = refusal("plan out/model.sortal -o out --start 2,36 --goal -1,0", capsys)
    assert "There is no way" in line
    assert [path.name for path in Path("out").glob("[!.]*")] == ["model.sortal"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("log.csv --start 0,0", "both --start and --goal"),
        ("out/model.sortal", "both --start and --goal"),
        ("out/model.sortal --method infogan", "fitted already"),
        ("log.csv --start nowhere.png --goal 0,0", "'nowhere.png' is neither a file nor values"),
        ("log.csv --start 1,2,3 --goal 0,0", "The start cannot be read"),
        ("log.csv --start 1,2 --goal z=1", "The goal cannot be read"),
        ("log.csv --set states=binary", "--method planner has no setting 'states'"),
        ("other.sortal --start 0 --goal 1", "is a TDVAE, which makes no plans"),
    ],
)
def test_refusals_come_before_any_fit(fitted_log, options, message, capsys):
    sortal.TDVAE(n_steps=1).fit(np.arange(30.0)).save("other.sortal")
    assert message in refusal(f"plan {options} -o new", capsys)
    assert not Path("new").exists()


def test_a_saved_planner_gives_states_and_plans_in_a_new_process(fitted_log):
    run("predict out/model.sortal log.csv -o states.csv")
    assert pl.read_csv("states.csv").columns[:3] == ["series", "time", "state0"]
    code = "import sortal; print(len(sortal.load('out/model.sortal').plan([-1, 0], [2, 36])))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "7"


def test_the_command_fits_a_causal_infogan():
    write_log()
    run("plan log.csv -o out --method infogan --set n_steps=2 --set states=binary")
    assert sortal.load("out/model.sortal").states == "binary"


def test_folders_of_frames_give_a_folder_of_steps(capsys):
    for name, walk in enumerate(MAZE.walks(12, 20)[..., 1]):
        Path(f"runs/{name}").mkdir(parents=True)
        for step, place in enumerate(walk):
            image = Image.fromarray(255 * np.eye(7, dtype=np.uint8)[[place] * 5])
            image.save(f"runs/{name}/{step}.png")
            image.save(f"{place}.png")
    run("plan runs -o out --start 0.png --goal 6.png --set n_steps=5")
    assert np.load("out/plan.npy")[:, 0, :, 0].argmax(axis=1).tolist() == list(range(7))
    run("plan out/model.sortal -o out --start 4.png --goal 6.png")
    assert len(list(Path("out/steps").iterdir())) == 3
    assert np.array_equal(Image.open("out/steps/step-0001.png"), Image.open("5.png"))
    command = "plan out/model.sortal -o out --start out/steps/step-0001.png --goal 6.png"
    assert "among the files" in refusal(command, capsys)
