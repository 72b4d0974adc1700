import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

from sortal.cluster import merging
from sortal.cluster.hierarchy import grow_tree, rehome
from sortal.cluster.leaves import find_leaves, radius
from sortal.cluster.levels import measure_levels
from sortal.cluster.tree import Tree, node_totals
from sortal.metrics import neighbour_recall
from sortal.neighbors.graph import build_graph, random_walk, take_step
from sortal.neighbors.search import find_neighbors, search


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def points(rng):
    return rng.normal(size=(400, 4)).astype(np.float32)


@pytest.fixture
def leaves(points, rng):
    return find_leaves(points, build_graph(points, rng), 20, 2, rng)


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


def test_search_returns_no_more_than_there_is(points):
    assert search(points[:4], points[:3], 6).rows.shape == (4, 3)


def test_links_are_symmetric_and_ignore_the_unit(points, rng):
    graph, scaled = build_graph(points, rng), build_graph(1024 * points, rng)
    assert abs(graph.links - graph.links.T).max() < 1e-6
    assert abs(graph.links - scaled.links).max() < 1e-6
    assert graph.step == pytest.approx(scaled.step)


def test_a_leaf_knows_its_radius(points, leaves):
    own = points[leaves.labels == 3]
    expected = np.sqrt(own.var(axis=0).sum() / points.var(axis=0).sum())
    assert radius(leaves.totals)[3] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("bar", [None, -1.5])
def test_merging_matches_a_search_of_all_pairs(leaves, bar):
    def priority(pair):
        a, b = (groups[node] for node in pair)
        totals = np.stack([leaves.totals[a].sum(axis=0), leaves.totals[b].sum(axis=0)])
        links = (leaves.links + merging.background(leaves.totals))[np.ix_(a, b)].sum()
        return merging.priority(
            np.log(links) - merging.log_extent(totals).sum(), *totals[:, 0], bar
        )

    groups = {leaf: [leaf] for leaf in range(len(leaves.links))}
    for node, pair in enumerate(merging.merge(leaves, bar)[0], start=len(groups)):
        assert set(pair) == set(max(itertools.combinations(groups, 2), key=priority))
        groups[node] = groups.pop(pair[0]) + groups.pop(pair[1])


def test_a_stray_leaf_goes_home_and_a_lone_one_stays(leaves):
    m = len(leaves.links)
    homes = np.r_[2, np.arange(1, m) % 2]
    links = np.where(homes[:, None] == homes, 1.0, 0.1)
    strayed = homes.copy()
    strayed[[3, 4]] = homes[[4, 3]]
    totals = np.ones_like(leaves.totals)
    assert rehome(replace(leaves, links=links, totals=totals), strayed).tolist() == homes.tolist()


def test_levels_match_their_definition(leaves, rng):
    tree = grow_tree(leaves, rng)
    effective, blur = measure_levels(leaves, tree.merges)
    for k in (2, 5, tree.n_leaves):
        clusters = tree.cut(k, np.ones(tree.n_leaves))[0] == np.arange(k)[:, None]
        totals = clusters @ leaves.totals
        volume = totals[:, 0]
        leak = np.array([leaves.links[c][:, ~c].sum() for c in clusters]) / volume / (1 - volume)
        assert effective[k - 2] == pytest.approx(1 / (volume**2).sum())
        assert blur[k - 2] == pytest.approx(np.mean(leak * radius(totals) ** 0.5) / leaves.step)


def test_empty_leaves_are_neither_counted_nor_reached(leaves, rng):
    tree = grow_tree(leaves, rng)
    sizes = rng.integers(3, size=tree.n_leaves)
    for k in range(1, np.count_nonzero(sizes) + 1):
        clusters, stability = tree.cut(k, sizes)
        assert set(clusters[sizes > 0]) == set(range(k))
        assert ((stability > 0) & (stability <= 1)).all()
    assert sizes[tree.descend(rng.dirichlet(np.ones(tree.n_leaves), 500), sizes)].all()


def test_descent_weighs_whole_branches():
    merges = np.array([[0, 1], [3, 2]])
    chances = np.array([[0.35, 0.25, 0.4], [0.1, 0.1, 0.8]])
    assert Tree(merges, merges[None]).descend(chances, np.ones(3)).tolist() == [0, 2]
    assert node_totals(merges, chances.T)[-1] == pytest.approx(1)


def test_a_step_is_the_sparse_product():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((200, 5), dtype=np.float32)
    walk = random_walk(build_graph(points, rng).links)
    np.testing.assert_allclose(take_step(walk, points), walk @ points, atol=1e-5)
