"""Which items are suggested for labelling."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from sortal import suggest_labels


def test_rare_kinds_are_found():
    sizes = [3000, 1000, 300, 30, 12]
    X, y = make_blobs(sizes, centers=15 * np.eye(5, 8), random_state=0)
    assert set(y[suggest_labels(X, 12)]) == set(range(5))


def test_the_next_round_goes_where_there_are_no_labels(blobs):
    X, y = blobs
    given = [f"kind {kind}" if row < 30 and kind else None for row, kind in enumerate(y)]
    assert y[suggest_labels(X, 1, y=given)].tolist() == [0]
    numbers = np.where([label is None for label in given], np.nan, X[:, 0])
    assert y[suggest_labels(X, 1, y=numbers)].tolist() == [0]


@pytest.mark.parametrize("seed", range(12))
def test_budgets_are_kept_and_used(seed):
    rng = np.random.default_rng(seed)
    n = [1, 2, 5, 40, 300, 300][seed % 6]
    X, given = rng.normal(size=(n, 3)), np.where(rng.random(n) < 0.2, 1, -1)
    costs = rng.exponential(size=n).round(1) if seed % 2 else np.ones(n)
    budget = rng.random() * costs.sum()
    rows = suggest_labels(X, budget, costs, given)
    assert len(set(rows)) == len(rows)
    assert (given[rows] == -1).all()
    assert costs[rows].sum() <= budget
    left = np.setdiff1d(np.flatnonzero(given == -1), rows)
    assert (costs[left] + costs[rows].sum() > budget - 1e-9).all()


def test_cheap_items_are_preferred_but_not_at_the_loss_of_a_kind(blobs):
    X, y = blobs
    costs = np.where(y == 2, 5, 1) * np.resize([1, 1, 10], len(y))
    rows = suggest_labels(X, 12, costs)
    assert set(y[rows]) == {0, 1, 2}
    assert costs[rows].max() == 5


def test_copies_are_not_suggested():
    X = np.tile(np.arange(7.0)[:, None], (1000, 2))
    given = np.where(np.arange(len(X)) == 700, 5, -1)
    assert sorted(X[suggest_labels(X, 20, y=given), 0]) == [1, 2, 3, 4, 5, 6]


def test_a_seed_gives_the_same_rows(blobs):
    first, second = (suggest_labels(blobs[0], 9, random_state=4) for _ in range(2))
    assert first.tolist() == second.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"budget": -1}, "budget"),
        ({"budget": 1001}, "a round takes 1,000"),
        ({"budget": 5, "costs": [1, 2]}, "2,000 items, and costs has shape"),
        ({"budget": 5, "costs": [1, np.nan] * 1000}, "row 1 .* missing or negative"),
        ({"budget": 5, "y": [1, 2]}, "2,000 items and 2 values in y"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        suggest_labels(np.arange(2000.0)[:, None], **arguments)
