import numpy as np
import pytest

from sortal.neighbors.graph import build_graph, random_walk, take_step


def test_edges_are_symmetric_and_ignore_the_unit(points, rng):
    graph, scaled = build_graph(points, rng), build_graph(1024 * points, rng)
    assert abs(graph.links - graph.links.T).max() < 1e-6
    assert abs(graph.links - scaled.links).max() < 1e-6
    assert graph.step == pytest.approx(scaled.step)


def test_a_step_is_the_sparse_product():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((200, 5), dtype=np.float32)
    transitions = random_walk(build_graph(points, rng).links)
    np.testing.assert_allclose(take_step(transitions, points), transitions @ points, atol=1e-5)
