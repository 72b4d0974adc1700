import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

from sortal.metrics import neighbour_recall
from sortal.neighbors import ivf
from sortal.neighbors.ivf import find_close, find_neighbors
from sortal.neighbors.search import search


@pytest.mark.parametrize("n", [2, 9, 1003])
def test_small_sets_are_searched_exactly_even_far_from_the_origin(rng, n):
    points = (rng.normal(size=(n, 5)) + 1000).astype(np.float32)
    distances, rows = NearestNeighbors(n_neighbors=min(10, n - 1)).fit(points).kneighbors()
    found = find_neighbors(points, 10, rng)
    assert neighbour_recall(rows, found.rows) > 0.999
    np.testing.assert_allclose(found.distances, distances, atol=1e-3)


def test_large_sets_keep_their_recall(rng):
    points = (rng.normal(size=(20_000, 6)) @ rng.normal(size=(6, 32))).astype(np.float32)
    exact = cdist(points[:300], points).argsort(axis=1)[:, 1:16]
    assert neighbour_recall(exact, find_neighbors(points, 15, rng).rows[:300]) > 0.93


def test_a_point_is_never_its_own_neighbour_even_among_equals(rng):
    points = np.repeat(np.eye(2, dtype=np.float32), 30, axis=0)
    rows, distances = find_neighbors(points, 5, rng)
    assert (rows != np.arange(60)[:, None]).all()
    assert distances.max() < 1e-3


@pytest.fixture
def comparisons(monkeypatch):
    """Use small cells for any set, and count the comparisons in each call of the exact search."""
    counts = []

    def counted(queries, references, k):
        counts.append(len(queries) * len(references))
        return search(queries, references, k)

    small = {"EXACT": 0, "CELL": 64, "PER_CENTRE": 12, "FEW_CENTRES": 64, "search": counted}
    for name, value in small.items():
        monkeypatch.setattr(ivf, name, value)
    return counts


def planted_pairs(n, rng):
    """Rows i and n + i lie close."""
    rows = np.tile(rng.normal(size=(n, 30)), (2, 1)) + rng.normal(0, 0.05, (2 * n, 30))
    return rows.astype(np.float32)


def test_close_pairs_are_found_with_few_comparisons(comparisons):
    found = find_close(*np.split(planted_pairs(12_000, np.random.default_rng(0)), 2), 3)
    assert np.mean(found.rows[:, 0] == np.arange(12_000)) > 0.99
    assert (np.diff(np.sort(found.rows)) > 0).all()
    assert sum(comparisons) < 12_000**2 / 5


def test_comparisons_grow_about_as_the_rows_do(comparisons):
    totals = []
    for n in (2500, 10_000):
        rows = planted_pairs(n, np.random.default_rng(0))
        found = find_close(rows, rows, 2).rows
        assert np.mean((found % n == np.arange(2 * n)[:, None] % n).all(axis=1)) > 0.99
        totals.append(sum(comparisons) - sum(totals))
    assert totals[1] < 6 * totals[0]  # one level of √n cells would give 8


def test_equal_rows_are_not_all_compared(comparisons, monkeypatch):
    monkeypatch.setattr(ivf, "MAX_CELL", 50)
    rows = np.ones((3000, 4), np.int8)
    assert not find_close(rows, rows, 3).distances.any()
    assert max(comparisons) < 3000**2 / 10


def test_few_queries_are_answered_exactly_and_a_gap_is_infinite(rng):
    rows = rng.normal(size=(20_000, 3)).astype(np.float32)
    expected = np.sort(cdist(rows[:5] + 1, rows))[:, :4]
    np.testing.assert_allclose(find_close(rows[:5] + 1, rows, 4).distances, expected, atol=1e-3)
    assert np.isinf(find_close(rows[:5], rows[:3], 4).distances).sum(axis=0).tolist() == [
        0,
        0,
        0,
        5,
    ]
