"""The cluster tree: agglomeration, cuts and their stability, and the way down to a leaf.

Merges are an array `(leaves − 1, 2)` as in SciPy: nodes 0 to m − 1 are the m leaves, and row i
joins two nodes into node m + i.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.metrics import euclidean_distances

from sortal._utils.types import Bools, Floats, Ints
from sortal.cluster.leaves import Leaves, radius
from sortal.exceptions import InputError
from sortal.neighbors.graph import number_by_size
from sortal.persistence.tags import stored

VOLUME_POWER = 0.7
RADIUS_POWER = 0.8
BACKGROUND = 0.0025  # a faint edge between all points, which orders disconnected clusters too
GAIN_POWER = 0.2


@stored("tree")
@dataclass(frozen=True)
class Tree:
    """The merges, and those of replicates: trees grown from the same leaves with noisy edges."""

    merges: Ints
    replicates: Ints  # (replicates, leaves − 1, 2)

    def __post_init__(self) -> None:
        """A loop in the merges of a damaged file would keep `descend` going for ever."""
        if not (self.merges < self.n_leaves + np.arange(len(self.merges))[:, None]).all():
            raise InputError("A merge joins a node that comes after it.")

    @property
    def n_leaves(self) -> int:
        return len(self.merges) + 1

    def cut(self, n_clusters: int, sizes: Ints) -> tuple[Ints, Floats]:
        """Return each leaf's cluster, numbered from the largest, and each cluster's stability.

        Leaves of size 0 do not count towards `n_clusters`, and their cluster is −1. Stability is
        the mean Jaccard index of a cluster with its best match in each replicate's cut.
        """
        used = sizes > 0
        ours = number_by_size(cut_merges(self.merges, n_clusters, used), sizes[used])
        matches = []
        for replicate in self.replicates:
            pairs = ours, cut_merges(replicate, n_clusters, used)
            shared = sparse.coo_array((sizes[used], pairs)).toarray()
            either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
            matches.append((shared / either).max(axis=1))
        clusters = np.full(self.n_leaves, -1)
        clusters[used] = ours
        return clusters, np.mean(matches, axis=0)

    def descend(self, probabilities: Floats, sizes: Ints) -> Ints:
        """Return the leaf that each item reaches from the root by taking the likelier branch.

        `probabilities` is `(items, leaves)`. A branch whose leaves all have size 0 is never taken.
        """
        mass = node_totals(self.merges, probabilities.T)
        mass[node_totals(self.merges, sizes) == 0] = -1
        nodes = np.full(len(probabilities), len(mass) - 1)
        while len(items := np.flatnonzero(nodes >= self.n_leaves)):
            left, right = self.merges[nodes[items] - self.n_leaves].T
            nodes[items] = np.where(mass[left, items] >= mass[right, items], left, right)
        return nodes

    def decision_matrices(self, clusters: Ints) -> tuple[Floats, Floats]:
        """Return the way down to each leaf's cluster as two matrices, for a program with no loops.

        For each merge that divides clusters, the first has 1 at the leaves of its left branch and
        −1 at those of its right, and the second likewise at the clusters.
        """
        leaves = node_totals(self.merges, np.eye(self.n_leaves, dtype=np.float32))
        held = (leaves @ (clusters[:, None] == np.arange(clusters.max() + 1)) > 0).astype("f4")
        left, right = self.merges.T
        is_mixed = (held[left] * held[right]).any(axis=1)
        divides = held[left].any(axis=1) & held[right].any(axis=1) & ~is_mixed
        return (leaves[left] - leaves[right])[divides], (held[left] - held[right])[divides]


def node_totals(merges: Ints, values: NDArray[Any]) -> NDArray[Any]:
    """Extend the leaves' `values` (on the first axis) to all nodes, by summing.

    >>> node_totals(np.array([[0, 2], [1, 3]]), np.array([1, 10, 100]))
    array([  1,  10, 100, 101, 111])
    """
    totals = np.empty((2 * len(values) - 1, *values.shape[1:]), values.dtype)
    totals[: len(values)] = values
    for node, (a, b) in enumerate(merges.tolist(), start=len(values)):
        totals[node] = totals[a] + totals[b]
    return totals


def cut_merges(merges: Ints, n_clusters: int, used: Bools) -> Ints:
    """Undo merges from the root until the used leaves form `n_clusters`; return their clusters."""
    m = len(used)
    divides = node_totals(merges, used)[merges].min(axis=1)  # both sides hold used leaves
    top = np.zeros(2 * m - 1, dtype=np.int64)
    count = 1
    for step in reversed(range(m - 1)):
        top[merges[step]] = top[m + step]
        if divides[step] and count < n_clusters:
            top[merges[step, 1]] = count
            count += 1
    return top[:m][used]


def merge(leaves: Leaves, threshold: float | None = None) -> tuple[Ints, Floats]:
    """Join the pair of highest priority until one cluster is left; return merges and priorities."""
    m = len(leaves.adjacency)
    totals = leaves.totals.copy()
    volumes, extents = totals[:, 0], log_extent(totals)
    adjacency = leaves.adjacency + background(totals)

    def priorities(rows: Ints | np.intp) -> Floats:
        affinity = np.log(adjacency[rows]) - extents - extents[rows, None]
        return merge_priority(affinity, volumes, volumes[rows, None], threshold)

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
        adjacency[a] = adjacency[:, a] = adjacency[a] + adjacency[b]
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
    adjacency = np.outer(volumes, volumes) * nearness
    return BACKGROUND * adjacency / adjacency.sum()


def log_extent(totals: Floats) -> Floats:
    """The size that a cluster's edges are judged against: affinity = edges / (extent · extent).

    A power under 1 on the volume lets a rare kind stand beside a common one. The radius joins the
    pieces of a narrow kind, which few edges hold together, before two broad kinds that overlap.
    """
    return VOLUME_POWER * np.log(totals[..., 0]) + RADIUS_POWER * np.log(radius(totals))


def merge_priority(log_affinity: Floats, a: Floats, b: Floats, threshold: float | None) -> Floats:
    """Rank merges between clusters of volumes `a` and `b` by what is at stake.

    A merge above the threshold is probably right, so large ones go a little sooner, which spares a
    common kind from being the one left in pieces. One below it is probably wrong, and misplaces
    the smaller side, so small ones go first.
    """
    if threshold is None:
        return log_affinity
    evidence, stake = log_affinity - threshold, a * b / (a + b)
    return evidence * np.where(evidence > 0, stake**GAIN_POWER, stake)
