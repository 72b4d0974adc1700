"""Which items to label."""

from collections.abc import Mapping
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from sortal._utils.types import Floats, Ints
from sortal.cluster.clusterer import Clusterer
from sortal.cluster.leaves import LEAVES, find_leaves
from sortal.exceptions import InputError
from sortal.nn.training import Trainer
from sortal.preprocessing.base import PreparedData
from sortal.semi_supervised.coreset import cover
from sortal.semi_supervised.sampling import represent_around
from sortal.semi_supervised.targets import labelled_rows

MAX_SUGGESTIONS = 1000  # at the median cost
LEAVES_PER_LABEL, MAX_LEAVES = 4, 3000


def suggest_labels(
    X: Any,
    budget: float,
    costs: ArrayLike | None = None,
    y: Any = None,
    *,
    scale: bool = True,
    roles: Mapping[str, str] | None = None,
    encoder: str | PathLike[str] | None = None,
    random_state: Any = 0,
    device: str = "auto",
    verbose: bool = False,
) -> Ints:
    """Return the rows of `X` that are most worth labelling, the best first.

    Their `costs`, 1 each by default, sum to at most `budget`. `y` has any earlier labels, as for
    `FewLabelClassifier` or `FewLabelRegressor`. The other arguments are as for `Clusterer`.

    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> X[-10:] += 20  # a rare kind
    >>> np.sort(suggest_labels(X, 3) >= 490)
    array([False, False,  True])
    """
    check_scalar(budget, "budget", Real, min_val=0)
    reader = Clusterer(
        scale=scale,
        roles=roles,
        encoder=encoder,
        random_state=random_state,
        device=device,
        verbose=verbose,
    )
    prepared = reader.read(X, fitting=True)
    prices = _check_costs(costs, prepared)
    labelled = np.empty(0, np.int64) if y is None else labelled_rows(y, prepared)
    n_wanted = _count_wanted(np.delete(prices, labelled), budget)
    if n_wanted == 0:
        return labelled[:0]

    trainer = Trainer(random_state, device, verbose)
    rows, _, (_, points, _, graph) = represent_around(prepared, labelled, scale, trainer)
    n_leaves = np.clip(LEAVES_PER_LABEL * (n_wanted + len(labelled)), LEAVES, MAX_LEAVES)
    n_leaves = min(n_leaves, max(len(points) // 4, 2 * n_wanted))
    leaves = find_leaves(points, graph, n_leaves, min(n_leaves, n_wanted + 1), trainer.rng)
    rows = np.resize(rows, len(points))
    chosen = cover(points, leaves, prices[rows], len(labelled), budget)
    return prepared.kept[rows[chosen]]


def _check_costs(costs: ArrayLike | None, prepared: PreparedData) -> Floats:
    prices = np.ones(len(prepared)) if costs is None else np.asarray(costs, np.float64)
    if prices.shape != (len(prepared),):
        raise InputError(f"There are {len(prepared):,} items, and costs has shape {prices.shape}.")
    prices = prices[prepared.kept]
    if len(wrong := prepared.kept[~(prices >= 0)]):
        raise InputError(f"The cost in row {wrong[0]} (counting from 0) is missing or negative.")
    return prices


def _count_wanted(costs: Floats, budget: float) -> int:
    """About how many items the budget buys."""
    if len(costs := costs[costs <= budget]) == 0:
        return 0
    usual = np.median(costs)
    n_wanted = len(costs) if usual * len(costs) <= budget else int(budget / usual)
    if n_wanted > MAX_SUGGESTIONS:
        raise InputError(
            f"The budget buys about {n_wanted:,} items, and a round takes {MAX_SUGGESTIONS:,}. "
            "Lower it, and ask again with the labels from this round."
        )
    return n_wanted
