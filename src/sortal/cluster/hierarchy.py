"""Agglomerating the leaves into a tree, in three passes.

The first pass finds the affinity at the data's natural number of clusters. The second drafts a
tree, with that affinity as a threshold. The last prefers pairs from one cluster of the draft.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax
from sklearn.metrics import euclidean_distances

from sortal._utils.types import Floats, Ints
from sortal.cluster.leaves import Leaves, radius
from sortal.cluster.levels import level_scores, measure_levels
from sortal.cluster.tree import Tree, cut_merges

VOLUME_POWER = 0.7
RADIUS_POWER = 0.8
BACKGROUND = 0.0025  # a faint edge between all points, which orders disconnected clusters too
GAIN_POWER = 0.2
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
        noise = np.triu(rng.normal(0, EDGE_NOISE, leaves.links.shape), 1)
        noisy = replace(leaves, links=leaves.links * np.exp(noise + noise.T))
        replicates.append(_grow(noisy, leaves, threshold))
    return Tree(_grow(leaves, leaves, threshold), np.stack(replicates))


def _grow(leaves: Leaves, original: Leaves, threshold: float) -> Ints:
    """Draft a tree, refine the level that scores best on the `original`, and merge again."""
    draft, _ = merge(leaves, threshold)
    n_clusters = int(level_scores(*measure_levels(original, draft)).argmax()) + 2
    labels = reassign_leaves(
        leaves, cut_merges(draft, n_clusters, np.ones(len(leaves.links), bool))
    )
    links = leaves.links * np.where(labels[:, None] == labels, 1, BETWEEN_CLUSTERS)
    return merge(replace(leaves, links=links), threshold)[0]


def reassign_leaves(leaves: Leaves, clusters: Ints) -> Ints:
    """Move each leaf to the cluster that it is most densely connected to, unless it stands alone.

    Greedy merging cannot undo a step, so two leaves that were merged wrongly would stay together.
    """
    labels, volumes = clusters.copy(), leaves.totals[:, 0]
    for leaf in np.tile(volumes.argsort(), REASSIGNMENT_ROUNDS):
        others = np.arange(len(labels)) != leaf
        links = np.bincount(labels, leaves.links[leaf] * others)
        sizes = np.bincount(labels, volumes * others)
        if sizes[labels[leaf]] and links.any():
            labels[leaf] = (links / sizes).argmax()
    return labels


def merge(leaves: Leaves, threshold: float | None = None) -> tuple[Ints, Floats]:
    """Join the pair of highest priority until one cluster is left; return merges and priorities."""
    m = len(leaves.links)
    totals = leaves.totals.copy()
    volumes, extents = totals[:, 0], log_extent(totals)
    links = leaves.links + background(totals)

    def priorities(rows: Ints | np.intp) -> Floats:
        affinity = np.log(links[rows]) - extents - extents[rows, None]
        return priority(affinity, volumes, volumes[rows, None], threshold)

    nodes = np.arange(m)
    table = priorities(nodes)
    np.fill_diagonal(table, -np.inf)
    best, partner = table.max(axis=1), table.argmax(axis=1)
    merges, heights = np.empty((m - 1, 2), dtype=np.int64), np.empty(m - 1)
    for step in range(m - 1):
        a = best.argmax()
        b = partner[a]
        merges[step], heights[step] = (nodes[a], nodes[b]), best[a]
        nodes[a] = m + step
        totals[a] += totals[b]
        links[a] = links[:, a] = links[a] + links[b]
        extents[a], extents[b] = log_extent(totals[a]), np.inf
        table[a] = table[:, a] = priorities(a)
        table[a, a] = table[:, b] = best[b] = -np.inf
        # Other rows may now have a better partner in `a`, but the row of `a` holds those pairs too.
        stale = np.flatnonzero(((partner == a) | (partner == b)) & (extents < np.inf))
        best[stale], partner[stale] = table[stale].max(axis=1), table[stale].argmax(axis=1)
    return merges, heights


def background(totals: Floats) -> Floats:
    """Faint edges between all leaves, so that disconnected ones join their nearest first."""
    volumes, centres = totals[:, 0], totals[:, 3:] / totals[:, 1:2]
    nearness = np.exp(-euclidean_distances(centres, squared=True).clip(max=30))
    links = np.outer(volumes, volumes) * nearness
    return BACKGROUND * links / links.sum()


def log_extent(totals: Floats) -> Floats:
    """The size that a cluster's edges are judged against: affinity = edges / (extent · extent).

    A power under 1 on the volume lets a rare kind stand beside a common one. The radius joins the
    pieces of a narrow kind, which few edges hold together, before two broad kinds that overlap.
    """
    return VOLUME_POWER * np.log(totals[..., 0]) + RADIUS_POWER * np.log(radius(totals))


def priority(log_affinity: Floats, a: Floats, b: Floats, threshold: float | None) -> Floats:
    """Rank merges between clusters of volumes `a` and `b` by what is at stake.

    A merge above the threshold is probably right, so large ones go a little sooner, which spares a
    common kind from being the one left in pieces. One below it is probably wrong, and misplaces
    the smaller side, so small ones go first.
    """
    if threshold is None:
        return log_affinity
    evidence, stake = log_affinity - threshold, a * b / (a + b)
    return evidence * np.where(evidence > 0, stake**GAIN_POWER, stake)
