"""Choosing the number of clusters: as many as possible, while their borders stay sharp."""

import numpy as np

from sortal._utils.types import Floats, Ints
from sortal.cluster.leaves import Leaves, find_leaves, radius
from sortal.cluster.tree import merge, node_totals
from sortal.neighbors.graph import build_graph

COUNT_WEIGHT = 0.018  # the squared conductance that e times as many clusters are worth
CUT_COST = 0.004  # for cutting edges at all, so that clean gaps win a close contest
CLEAN = 0.005  # the conductance from which the whole cost is due
NOISE_DRAWS = 3, 12  # the fewest and the most; small sets vary more, and cost less to draw
NOISE_SIZE = 1000
NOISE_MARGIN = 0.6  # real clusters' conductance must be under this share of any in noise


def count_clusters(points: Floats, leaves: Leaves, merges: Ints, rng: np.random.Generator) -> int:
    """Return the best-scoring level, or 1 if Gaussian noise has borders nearly as sharp."""
    if len(merges) == 0:
        return 1
    effective, conductance = measure_levels(leaves, merges)
    best = int(level_scores(effective, conductance).argmax())
    sharpest = conductance[: best + 1].min()
    n_draws = np.clip(NOISE_SIZE // len(points), *NOISE_DRAWS)
    if sharpest >= NOISE_MARGIN * min(_conductance_of_noise(points, rng) for _ in range(n_draws)):
        return 1
    return best + 2


def _conductance_of_noise(points: Floats, rng: np.random.Generator) -> float:
    """The least conductance of any level in one Gaussian blob with the covariance of `points`."""
    spreads = np.sqrt(np.linalg.eigvalsh(np.atleast_2d(np.cov(points.T))).clip(min=0))
    n = min(len(points), NOISE_SIZE)
    noise = (spreads * rng.standard_normal((n, len(spreads)))).astype(np.float32)
    leaves = find_leaves(noise, build_graph(noise, rng), int(np.sqrt(4 * n)), 2, rng)
    return measure_levels(leaves, merge(leaves)[0])[1].min()


def level_scores(effective: Floats, conductance: Floats) -> Floats:
    """Return COUNT_WEIGHT·log(effective number of clusters) − conductance², for each level."""
    return (
        COUNT_WEIGHT * np.log(effective)
        - conductance**2
        - CUT_COST * np.minimum(conductance / CLEAN, 1)
    )


def measure_levels(leaves: Leaves, merges: Ints) -> tuple[Floats, Floats]:
    """Return the effective number of clusters, 1 / Σ volume², and the scaled conductance.

    Both are for 2, 3, … clusters. A cluster's conductance is the share of its edges that leave it,
    over the share that would by chance. Short edges seldom cross any border, so dense,
    low-dimensional data would seem full of sharp ones. Conductance is therefore scaled by size in
    edge lengths, size being the geometric mean of the cluster's radius and the data's. A level has
    the mean over its clusters.
    """
    m = len(leaves.adjacency)
    totals = node_totals(merges, leaves.totals)[:-1]  # all nodes but the root
    outside = 1 - node_totals(merges, np.eye(m))[:-1]
    volume = totals[:, 0]
    cut = (node_totals(merges, leaves.adjacency)[:-1] * outside).sum(axis=1)
    conductance = cut / (volume * (1 - volume)) * np.sqrt(radius(totals)) / leaves.edge_length

    def sum_by_level(values: Floats) -> Floats:
        change_by_split = values[merges].sum(axis=1) - np.append(values, 0)[m:]
        return np.cumsum(change_by_split[::-1])

    return 1 / sum_by_level(volume**2), sum_by_level(conductance) / np.arange(2, m + 1)
