"""A coreset: a few typical points, chosen so that every leaf is near one of them."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import normalize

from sortal._utils.types import Bools, Floats, Ints
from sortal.cluster.leaves import Leaves
from sortal.neighbors.graph import membership
from sortal.semi_supervised.knapsack import knapsack

MAX_CANDIDATES = 3000
NEAR, FAR, WHOLE_CLUSTER = 4, 32, 256  # steps
RARITY = 0.7  # at 0 each item counts alike, and at 1 each cluster
SURPLUS = 2  # the candidates cost this many budgets


def select_coreset(
    points: Floats, leaves: Leaves, costs: Floats, n_labelled: int, budget: float
) -> Ints:
    """Return points within the budget, the best first. The labelled points come first."""
    distances, weights = _diffusion_distances(leaves)
    is_eligible = (np.arange(len(points)) >= n_labelled) & (costs <= budget)
    known = np.unique(leaves.labels[:n_labelled])
    pool = _candidates(points, leaves.labels, costs, is_eligible)
    order, gains = _rank_greedy(distances, weights, known, leaves.labels[pool], costs[pool], budget)
    chosen = pool[order[knapsack(gains, costs[pool[order]], budget)]]
    if len(chosen) == 0:
        return chosen
    # Each now stands for a cell of leaves, whose most typical item may lie in any of them.
    cells = distances[:, np.append(leaves.labels[chosen], known)].argmin(axis=1)[leaves.labels]
    typicality = _typicality(points, cells)
    is_eligible[chosen] = False
    for cell, row in enumerate(chosen):
        is_rival = is_eligible & (cells == cell) & (costs <= costs[row])
        rivals = np.append(row, np.flatnonzero(is_rival))
        chosen[cell] = rivals[typicality[rivals].argmax()]
    return chosen


def _diffusion_distances(leaves: Leaves) -> tuple[Floats, Floats]:
    """Return how differently walks from any two leaves end, and how much each leaf matters."""
    volumes, sizes = leaves.totals[:, 0], leaves.totals[:, 1]
    near = np.linalg.matrix_power((leaves.adjacency / volumes[:, None]).astype(np.float32), NEAR)
    far = np.linalg.matrix_power(near, FAR // NEAR)
    ends = np.linalg.matrix_power(far, WHOLE_CLUSTER // FAR)
    cluster_sizes = 1 / (np.square(ends) / volumes).sum(axis=1)  # the volume that its walks fill
    distances = euclidean_distances(np.sqrt(np.hstack([near, far])), squared=True)
    return distances, (sizes / cluster_sizes**RARITY).astype(np.float32)


def _typicality(points: Floats, groups: Ints) -> Floats:
    """The cosine with the group's mean: high for items that show what sets the group apart."""
    return (normalize(points) * normalize(membership(groups).T @ points)[groups]).sum(axis=1)


def _candidates(points: Floats, leaves: Ints, costs: Floats, is_eligible: Bools) -> Ints:
    """Return the best item of each leaf, then the second best, and so on.

    Best is cheapest among the more typical half.
    """
    rows, typicality = np.flatnonzero(is_eligible), _typicality(points, leaves)
    is_atypical = typicality < (np.bincount(leaves, typicality) / np.bincount(leaves))[leaves]
    rows = rows[np.lexsort((-typicality[rows], costs[rows], is_atypical[rows], leaves[rows]))]
    places = np.arange(len(rows)) - leaves[rows].searchsorted(leaves[rows])
    return rows[places.argsort(kind="stable")][:MAX_CANDIDATES]


def _rank_greedy(
    distances: Floats, weights: Floats, known: Ints, leaves: Ints, costs: Floats, budget: float
) -> tuple[Ints, Floats]:
    """Return candidates in turn, each bringing the leaves nearest to a label for its cost.

    Also return how much nearer. Leaving a candidate out can only raise the gains of later ones.
    """
    to_label = distances[known].min(axis=0, initial=4)
    gains = np.maximum(to_label - distances, 0) @ weights
    # A small gain for each, so that a second item from a leaf is still taken if the budget allows.
    least = 1e-4 * weights[leaves] / (1 + np.arange(len(leaves)) / len(weights))
    prices = np.maximum(costs, 1e-9 * costs.max(initial=0) or 1)
    order: list[int] = []
    earned = []
    while len(order) < len(leaves) and costs[order].sum() <= SURPLUS * budget:
        worth = (gains[leaves].clip(min=0) + least) / prices
        worth[order] = -1
        order.append(best := int(worth.argmax()))
        earned.append(worth[best] * prices[best])
        nearer = np.flatnonzero((own := distances[leaves[best]]) < to_label)
        lost = (to_label[nearer, None] - distances[nearer]).clip(0, (to_label - own)[nearer, None])
        gains -= weights[nearer] @ lost
        to_label = np.minimum(to_label, own)
    return np.array(order, np.int64), np.array(earned)
