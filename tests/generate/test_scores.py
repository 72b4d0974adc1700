"""The scores of generators, against their definitions."""

import numpy as np
import pytest
from scipy.linalg import sqrtm

from sortal.datasets import gaussian_grid
from sortal.metrics import code_scores, frechet_distance, mode_coverage


@pytest.mark.parametrize("seed", range(3))
def test_the_frechet_distance_is_its_formula(seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(1, 1, (n, 5)) @ rng.normal(size=(5, 5)) for n in (40, 70))
    first, second = np.cov(a.T), np.cov(b.T)
    slow = np.sum((a.mean(0) - b.mean(0)) ** 2) + np.trace(
        first + second - 2 * sqrtm(first @ second)
    )
    assert frechet_distance(a, b) == pytest.approx(slow.real)
    assert frechet_distance(a[:3], a[:3]) == pytest.approx(0, abs=1e-9)  # fewer items than features


def test_ent_is_the_mean_entropy_of_rows_and_columns():
    # The table is [[1, 1], [0, 2]]: one row is even, and one column is a third to two thirds.
    third = -(np.log(1 / 3) + 2 * np.log(2 / 3)) / 3
    assert code_scores([0, 0, 1, 1], [5, 7, 7, 7])["ENT"] == pytest.approx((np.log(2) + third) / 4)


def test_a_stray_sample_does_not_find_a_mode():
    X, modes = gaussian_grid(5000)
    assert mode_coverage(X, modes, 0.2) == (25, pytest.approx(1, abs=0.002))
    assert mode_coverage(np.vstack([X[X[:, 0] < 3], modes]), modes, 0.2)[0] == 20
