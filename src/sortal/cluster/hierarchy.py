"""Agglomerating the leaves into a tree, in three passes.

The first pass finds the affinity at the data's natural number of clusters. The second drafts a
tree, with that affinity as a threshold. The last prefers pairs from one cluster of the draft.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from sortal._utils.types import Ints
from sortal.cluster.leaves import Leaves
from sortal.cluster.levels import level_scores, measure_levels
from sortal.cluster.tree import Tree, cut_merges, merge

SOFTNESS = 0.003  # levels whose scores differ by less are about as natural as each other
MARGIN = 0.8  # in log affinity, from the natural level to where merges start to look wrong
BETWEEN_CLUSTERS = 0.5  # what an edge between two natural clusters counts for in the last pass
REASSIGNMENT_ROUNDS = 3
N_REPLICATES = 6
EDGE_NOISE = 0.7  # the standard deviation of the logarithm of an edge's noise factor


def grow_tree(leaves: Leaves, rng: np.random.Generator) -> Tree:
    """Find the affinity at the natural level, then grow the tree and its replicates."""
    merges, affinities = merge(leaves)
    if len(merges) == 0:
        return Tree(merges, merges[None])
    scores = level_scores(*measure_levels(leaves, merges))[::-1]
    threshold = float(softmax(scores / SOFTNESS) @ affinities) + MARGIN
    replicates = []
    for _ in range(N_REPLICATES):
        noise = np.triu(rng.normal(0, EDGE_NOISE, leaves.adjacency.shape), 1)
        noisy = replace(leaves, adjacency=leaves.adjacency * np.exp(noise + noise.T))
        replicates.append(_grow(noisy, leaves, threshold))
    return Tree(_grow(leaves, leaves, threshold), np.stack(replicates))


def _grow(leaves: Leaves, original: Leaves, threshold: float) -> Ints:
    """Draft a tree, refine the level that scores best on the `original`, and merge again."""
    draft, _ = merge(leaves, threshold)
    n_clusters = int(level_scores(*measure_levels(original, draft)).argmax()) + 2
    labels = reassign_leaves(
        leaves, cut_merges(draft, n_clusters, np.ones(len(leaves.adjacency), bool))
    )
    adjacency = leaves.adjacency * np.where(labels[:, None] == labels, 1, BETWEEN_CLUSTERS)
    return merge(replace(leaves, adjacency=adjacency), threshold)[0]


def reassign_leaves(leaves: Leaves, clusters: Ints) -> Ints:
    """Move each leaf to the cluster that it is most densely connected to, unless it stands alone.

    Greedy merging cannot undo a step, so two leaves that were merged wrongly would stay together.
    """
    labels, volumes = clusters.copy(), leaves.totals[:, 0]
    for leaf in np.tile(volumes.argsort(), REASSIGNMENT_ROUNDS):
        others = np.arange(len(labels)) != leaf
        adjacency = np.bincount(labels, leaves.adjacency[leaf] * others)
        sizes = np.bincount(labels, volumes * others)
        if sizes[labels[leaf]] and adjacency.any():
            labels[leaf] = (adjacency / sizes).argmax()
    return labels
