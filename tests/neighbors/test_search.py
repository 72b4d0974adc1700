import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sortal.neighbors.search import search


def test_search_returns_no_more_than_there_is(points):
    assert search(points[:4], points[:3], 6).rows.shape == (4, 3)


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
@pytest.mark.parametrize("k", [1, 5, 30])
def test_search_matches_a_sort_of_all_distances(dtype, k):
    rows = np.random.default_rng(0).integers(-127, 128, (1900, 16)).astype(dtype)
    true = cdist(rows[:701], rows[701:])
    found = search(rows[:701], rows[701:], k)
    np.testing.assert_allclose(found.distances, np.sort(true)[:, :k], rtol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(true, found.rows, 1), found.distances, rtol=1e-4)
