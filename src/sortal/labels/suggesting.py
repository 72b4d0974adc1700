"""Which items to label: a few typical ones that between them stand near all the rest."""

from collections.abc import Mapping
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import normalize
from sklearn.utils import check_scalar

from sortal.graph.leaves import LEAVES, Leaves, find_leaves
from sortal.graph.links import membership
from sortal.inputs.reading import Reading
from sortal.kinds.clusterer import Clusterer
from sortal.labels.given import labelled_rows
from sortal.labels.knapsack import knapsack
from sortal.labels.sampling import represent_around
from sortal.training import Trainer
from sortal.types import Bools, Floats, Ints

MAX_SUGGESTIONS = 1000  # at the median cost
LEAVES_PER_LABEL, MAX_LEAVES = 4, 3000
NEAR, FAR, WHOLE_KIND = 4, 32, 256  # steps
RARITY = 0.7  # at 0 each item counts alike, and at 1 each kind
SURPLUS = 2  # the candidates cost this many budgets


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
    reading = reader.read(X, fitting=True)
    prices = _check_costs(costs, reading)
    labelled = np.empty(0, np.int64) if y is None else labelled_rows(y, reading)
    n_wanted = _count_wanted(np.delete(prices, labelled), budget)
    if n_wanted == 0:
        return labelled[:0]

    trainer = Trainer(random_state, device, verbose)
    rows, _, (_, points, _, graph) = represent_around(reading, labelled, scale, trainer)
    n_leaves = np.clip(LEAVES_PER_LABEL * (n_wanted + len(labelled)), LEAVES, MAX_LEAVES)
    n_leaves = min(n_leaves, max(len(points) // 4, 2 * n_wanted))
    leaves = find_leaves(points, graph, n_leaves, min(n_leaves, n_wanted + 1), trainer.rng)
    rows = np.resize(rows, len(points))
    chosen = _choose(points, leaves, prices[rows], len(labelled), budget)
    return reading.kept[rows[chosen]]


def _choose(points: Floats, leaves: Leaves, costs: Floats, n_labelled: int, budget: float) -> Ints:
    distances, weights = _survey(leaves)
    is_open = (np.arange(len(points)) >= n_labelled) & (costs <= budget)
    known = np.unique(leaves.labels[:n_labelled])
    pool = _pool(points, leaves.labels, costs, is_open)
    order, gains = _rank(distances, weights, known, leaves.labels[pool], costs[pool], budget)
    chosen = pool[order[knapsack(gains, costs[pool[order]], budget)]]
    if len(chosen) == 0:
        return chosen
    # Each now stands for a cell of leaves, whose most typical item may lie in any of them.
    cells = distances[:, np.append(leaves.labels[chosen], known)].argmin(axis=1)[leaves.labels]
    typicality = _typicality(points, cells)
    is_open[chosen] = False
    for cell, row in enumerate(chosen):
        rivals = np.append(row, np.flatnonzero(is_open & (cells == cell) & (costs <= costs[row])))
        chosen[cell] = rivals[typicality[rivals].argmax()]
    return chosen


def _survey(leaves: Leaves) -> tuple[Floats, Floats]:
    """Return how differently walks from any two leaves end, and how much each leaf matters."""
    volumes, sizes = leaves.totals[:, 0], leaves.totals[:, 1]
    near = np.linalg.matrix_power((leaves.links / volumes[:, None]).astype(np.float32), NEAR)
    far = np.linalg.matrix_power(near, FAR // NEAR)
    ends = np.linalg.matrix_power(far, WHOLE_KIND // FAR)
    kind_sizes = 1 / (np.square(ends) / volumes).sum(axis=1)  # the volume that its walks fill
    distances = euclidean_distances(np.sqrt(np.hstack([near, far])), squared=True)
    return distances, (sizes / kind_sizes**RARITY).astype(np.float32)


def _typicality(points: Floats, groups: Ints) -> Floats:
    """The cosine with the group's mean: high for items that show what sets the group apart."""
    return (normalize(points) * normalize(membership(groups).T @ points)[groups]).sum(axis=1)


def _pool(points: Floats, leaves: Ints, costs: Floats, is_open: Bools) -> Ints:
    """Return the best item of each leaf, then the second best, and so on.

    Best is cheapest among the more typical half.
    """
    rows, typicality = np.flatnonzero(is_open), _typicality(points, leaves)
    is_odd = typicality < (np.bincount(leaves, typicality) / np.bincount(leaves))[leaves]
    rows = rows[np.lexsort((-typicality[rows], costs[rows], is_odd[rows], leaves[rows]))]
    places = np.arange(len(rows)) - leaves[rows].searchsorted(leaves[rows])
    return rows[places.argsort(kind="stable")][:MAX_LEAVES]


def _rank(
    distances: Floats, weights: Floats, known: Ints, homes: Ints, costs: Floats, budget: float
) -> tuple[Ints, Floats]:
    """Return candidates in turn, each bringing the leaves nearest to a label for its cost.

    Also return how much nearer. Leaving a candidate out can only raise the gains of later ones.
    """
    gaps = distances[known].min(axis=0, initial=4)
    gains = np.maximum(gaps - distances, 0) @ weights
    least = 1e-4 * weights[homes] / (1 + np.arange(len(homes)) / len(weights))  # for a second look
    prices = np.maximum(costs, 1e-9 * costs.max(initial=0) or 1)
    order: list[int] = []
    earned = []
    while len(order) < len(homes) and costs[order].sum() <= SURPLUS * budget:
        worth = (gains[homes].clip(min=0) + least) / prices
        worth[order] = -1
        order.append(best := int(worth.argmax()))
        earned.append(worth[best] * prices[best])
        nearer = np.flatnonzero((own := distances[homes[best]]) < gaps)
        gains -= weights[nearer] @ (gaps[nearer, None] - distances[nearer]).clip(
            0, (gaps - own)[nearer, None]
        )
        gaps = np.minimum(gaps, own)
    return np.array(order, np.int64), np.array(earned)


def _check_costs(costs: ArrayLike | None, reading: Reading) -> Floats:
    prices = np.ones(len(reading)) if costs is None else np.asarray(costs, np.float64)
    if prices.shape != (len(reading),):
        raise ValueError(f"There are {len(reading):,} items, and costs has shape {prices.shape}.")
    prices = prices[reading.kept]
    if len(wrong := reading.kept[~(prices >= 0)]):
        raise ValueError(f"The cost in row {wrong[0]} (counting from 0) is missing or negative.")
    return prices


def _count_wanted(costs: Floats, budget: float) -> int:
    """About how many items the budget buys."""
    if len(costs := costs[costs <= budget]) == 0:
        return 0
    usual = np.median(costs)
    n_wanted = len(costs) if usual * len(costs) <= budget else int(budget / usual)
    if n_wanted > MAX_SUGGESTIONS:
        raise ValueError(
            f"The budget buys about {n_wanted:,} items, and a round takes {MAX_SUGGESTIONS:,}. "
            "Lower it, and ask again with the labels from this round."
        )
    return n_wanted
