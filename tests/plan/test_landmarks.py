"""The pruning that keeps false edges out of a roadmap."""

import numpy as np

from sortal.plan import landmarks
from sortal.plan.trajectories import Trajectories


def test_a_landmark_keeps_only_the_visits_from_one_side_of_a_wall():
    passes = [[1, 0, 2], [2, 0, 3], [3, 0, 1], [7, 0, 8], [1, 2, 3]]
    indices = np.arange(15)
    trajectories = Trajectories(indices, indices // 3, indices[indices % 3 < 2])
    kept = landmarks.prune_visits(
        landmarks.Visits(indices, np.ravel(passes), np.zeros(15)), trajectories
    )
    assert np.setdiff1d(indices, kept.indices).tolist() == [10]
