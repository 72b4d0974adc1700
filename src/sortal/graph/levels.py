"""Choosing the number of clusters: as many as possible while their borders stay sharp."""

import numpy as np

from sortal.graph.leaves import Leaves, find_leaves
from sortal.graph.links import Graph, build_graph
from sortal.graph.tree import merge, node_totals
from sortal.types import Floats, Ints

DETAIL = 0.025  # the squared blur that a factor of e in the number of clusters is worth
MAX_BLUR = 0.33  # cuts through one Gaussian blob score above this in any number of dimensions
NULL_DRAWS = 3
NULL_SIZE = 1000
NULL_MARGIN = 0.6


def choose_level(
    points: Floats, graph: Graph, leaves: Leaves, merges: Ints, rng: np.random.Generator
) -> int:
    """Maximise DETAIL·log(effective number of clusters) − blur² over the levels of the tree.

    The answer is 1 unless some level is clearly sharper than any in Gaussian noise of the data's
    own covariance.
    """
    effective, blur = measure_levels(graph, leaves, merges)
    sharpest = blur.min(initial=np.inf)
    if sharpest > MAX_BLUR or sharpest > NULL_MARGIN * _sharpest_in_noise(points, rng):
        return 1
    scores = np.where(blur <= MAX_BLUR, DETAIL * np.log(effective) - blur**2, -np.inf)
    return int(scores.argmax()) + 2


def measure_levels(graph: Graph, leaves: Leaves, merges: Ints) -> tuple[Floats, Floats]:
    """Return the effective number of clusters, 1 / Σ volume², and the blur, for 2, 3, … clusters.

    A cluster's leak is the share of its links that leave it, over the share that would by chance.
    Blur is the clusters' mean leak over the length of a link. Short links seldom cross any border,
    so without that division dense, low-dimensional data would seem full of sharp ones.
    """
    m = len(leaves.links)
    members = node_totals(merges, np.eye(m))[:-1]  # of all nodes but the root
    reach = node_totals(merges, leaves.links)[:-1]
    volume = reach.sum(axis=1)
    leak = (reach * (1 - members)).sum(axis=1) / (volume * (1 - volume))

    def sum_by_level(values: Floats) -> Floats:
        splits = values[merges].sum(axis=1) - np.append(values, 0)[m:]
        return np.cumsum(splits[::-1])

    return 1 / sum_by_level(volume**2), sum_by_level(leak) / np.arange(2, m + 1) / graph.step


def _sharpest_in_noise(points: Floats, rng: np.random.Generator) -> float:
    spreads = np.sqrt(np.linalg.eigvalsh(np.atleast_2d(np.cov(points.T))).clip(min=0))
    n = min(len(points), NULL_SIZE)
    blurs = []
    for _ in range(NULL_DRAWS):
        noise = (spreads * rng.standard_normal((n, len(spreads)))).astype(np.float32)
        graph = build_graph(noise, rng)
        leaves = find_leaves(noise, graph, max(2, int(np.sqrt(4 * n))), 2, rng)
        blurs.append(measure_levels(graph, leaves, merge(leaves))[1].min())
    return min(blurs)
