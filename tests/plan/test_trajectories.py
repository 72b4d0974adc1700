"""The steps and pairs that planners learn from."""

import numpy as np

from sortal import Planner
from sortal.plan.trajectories import Trajectories


def test_pairs_stay_within_runs_and_trajectories_skip_repeats_and_gaps():
    runs = [np.array([1, 1, 2, np.nan, 3, 4, 4.0]), np.arange(4.0, 20)]
    recordings = Planner().read(runs, fitting=True)
    trajectories, rng = Trajectories.of(recordings), np.random.default_rng(0)
    assert recordings.steps[trajectories.rows].tolist() == [1, 2, 3, 4, *range(4, 20)]
    assert trajectories.moves.tolist() == [0, 2, *range(4, 19)]
    earlier, later = trajectories.sample_pairs(2000, 8, rng)
    assert (trajectories.runs[earlier] == trajectories.runs[later]).all()
    assert set(later - earlier) == set(range(1, 9))
