import numpy as np
import pytest

from sortal.neighbors.graph import build_graph, random_walk, take_step


def test_edges_are_symmetric_and_ignore_the_unit(points, rng):
    graph, scaled = build_graph(points, rng), build_graph(1024 * points, rng)
    assert abs(graph.adjacency - graph.adjacency.T).max() < 1e-6
    assert abs(graph.adjacency - scaled.adjacency).max() < 1e-6
    assert graph.edge_length == pytest.approx(scaled.edge_length)


def test_a_step_is_the_sparse_product():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((200, 5), dtype=np.float32)
    transitions = random_walk(build_graph(points, rng).adjacency)
    np.testing.assert_allclose(take_step(transitions, points), transitions @ points, atol=1e-5)
