"""The visits of random walks, against powers of the transition matrix."""

import numpy as np
import pytest

from sortal.neighbors.graph import build_graph, membership
from sortal.semi_supervised import propagation


@pytest.mark.parametrize("crossing", [0, 1e9])
def test_visits_equal_sums_of_matrix_powers(crossing, monkeypatch):
    monkeypatch.setattr(propagation, "CROSSING", crossing)
    rng = np.random.default_rng(0)
    points = np.linspace(0, 1, 200, dtype=np.float32)[:, None] ** 2
    graph = build_graph(points, rng)
    plan = propagation.RandomWalks.plan(graph, np.arange(200), 3)
    assert (plan.n_steps > propagation.FAR) == bool(crossing)
    links = graph.adjacency.toarray().astype(np.float64)
    state, total = np.eye(200)[:3], np.zeros((3, 200))
    for _ in range(plan.n_steps):
        total, state = total + state, state @ (links / links.sum(axis=1, keepdims=True))
    slow = total / plan.n_steps / (links.sum(axis=1) / links.sum())
    visits = plan.visits(membership(np.arange(3)))[1]
    np.testing.assert_allclose(visits.T, slow, rtol=0.05, atol=0.05)
