import itertools
from dataclasses import replace

import numpy as np
import pytest

from sortal.cluster.hierarchy import grow_tree, reassign_leaves
from sortal.cluster.leaves import find_leaves, radius
from sortal.cluster.levels import measure_levels
from sortal.cluster.tree import Tree, background, log_extent, merge, merge_priority, node_totals
from sortal.neighbors.graph import build_graph


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def points(rng):
    return rng.normal(size=(400, 4)).astype(np.float32)


@pytest.fixture
def leaves(points, rng):
    return find_leaves(points, build_graph(points, rng), 20, 2, rng)


def test_a_leaf_knows_its_radius(points, leaves):
    own = points[leaves.labels == 3]
    expected = np.sqrt(own.var(axis=0).sum() / points.var(axis=0).sum())
    assert radius(leaves.totals)[3] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("threshold", [None, -1.5])
def test_merging_matches_a_search_of_all_pairs(leaves, threshold):
    def priority(pair):
        a, b = (groups[node] for node in pair)
        totals = np.stack([leaves.totals[a].sum(axis=0), leaves.totals[b].sum(axis=0)])
        adjacency = edges[np.ix_(a, b)].sum()
        return merge_priority(
            np.log(adjacency) - log_extent(totals).sum(), *totals[:, 0], threshold
        )

    edges = leaves.adjacency + background(leaves.totals)
    groups = {leaf: [leaf] for leaf in range(len(leaves.adjacency))}
    for node, pair in enumerate(merge(leaves, threshold)[0], start=len(groups)):
        assert set(pair) == set(max(itertools.combinations(groups, 2), key=priority))
        groups[node] = groups.pop(pair[0]) + groups.pop(pair[1])


def test_a_misplaced_leaf_is_reassigned_and_a_lone_one_stays(leaves):
    m = len(leaves.adjacency)
    labels = np.r_[2, np.arange(1, m) % 2]
    adjacency = np.where(labels[:, None] == labels, 1.0, 0.1)
    misplaced = labels.copy()
    misplaced[[3, 4]] = labels[[4, 3]]
    totals = np.ones_like(leaves.totals)
    assert (
        reassign_leaves(replace(leaves, adjacency=adjacency, totals=totals), misplaced).tolist()
        == labels.tolist()
    )


def test_levels_match_their_definition(leaves, rng):
    tree = grow_tree(leaves, rng)
    effective, conductance = measure_levels(leaves, tree.merges)
    for k in (2, 5, tree.n_leaves):
        clusters = tree.cut(k, np.ones(tree.n_leaves))[0] == np.arange(k)[:, None]
        totals = clusters @ leaves.totals
        volume = totals[:, 0]
        cut = np.array([leaves.adjacency[c][:, ~c].sum() for c in clusters]) / volume / (1 - volume)
        assert effective[k - 2] == pytest.approx(1 / (volume**2).sum())
        assert conductance[k - 2] == pytest.approx(
            np.mean(cut * radius(totals) ** 0.5) / leaves.edge_length
        )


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
    probabilities = np.array([[0.35, 0.25, 0.4], [0.1, 0.1, 0.8]])
    assert Tree(merges, merges[None]).descend(probabilities, np.ones(3)).tolist() == [0, 2]
    assert node_totals(merges, probabilities.T)[-1] == pytest.approx(1)
