"""The knapsack, against brute force."""

from itertools import product

import numpy as np
import pytest

from sortal.semi_supervised.knapsack import knapsack


@pytest.mark.parametrize("kind", ["real", "whole", "subset sum"])
def test_knapsack_equals_brute_force(kind):
    rng = np.random.default_rng(0)
    for n in [*range(11)] * 10:
        values, costs = rng.random((2, n)) if kind == "real" else rng.integers(9, size=(2, n))
        values = costs if kind == "subset sum" else values
        budget, subsets = rng.random() * costs.sum(), np.array([*product([0, 1], repeat=n)])
        chosen = knapsack(values, costs, budget)
        assert costs[chosen].sum() <= budget
        assert values[chosen].sum() == pytest.approx(
            (subsets @ values)[subsets @ costs <= budget].max()
        )


def test_knapsack_takes_thousands_of_items():
    values, costs = np.random.default_rng(0).random((2, 3000))
    order = (costs / values).argsort()
    greedy = order[costs[order].cumsum() <= 300]
    chosen = knapsack(values, costs, 300)
    assert costs[chosen].sum() <= 300
    assert values[chosen].sum() > values[greedy].sum()
