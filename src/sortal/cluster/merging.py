"""Which two clusters to merge next."""

import numpy as np
from sklearn.metrics import euclidean_distances

from sortal._utils.types import Floats, Ints
from sortal.cluster.leaves import Leaves, radius

VOLUME_POWER = 0.7
RADIUS_POWER = 0.8
BACKGROUND = 0.0025  # a faint link between all points, which puts islands in order too
GAIN_POWER = 0.2


def merge(leaves: Leaves, bar: float | None = None) -> tuple[Ints, Floats]:
    """Join the pair of highest priority until one cluster is left; return merges and priorities."""
    m = len(leaves.links)
    totals = leaves.totals.copy()
    volumes, extents = totals[:, 0], log_extent(totals)
    links = leaves.links + background(totals)

    def priorities(rows: Ints | np.intp) -> Floats:
        affinity = np.log(links[rows]) - extents - extents[rows, None]
        return priority(affinity, volumes, volumes[rows, None], bar)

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
    """Faint links between all leaves, so that unlinked ones join their nearest first."""
    volumes, centres = totals[:, 0], totals[:, 3:] / totals[:, 1:2]
    nearness = np.exp(-euclidean_distances(centres, squared=True).clip(max=30))
    links = np.outer(volumes, volumes) * nearness
    return BACKGROUND * links / links.sum()


def log_extent(totals: Floats) -> Floats:
    """The size that a cluster's links are judged against: affinity = links / (extent · extent).

    A power under 1 on the volume lets a rare kind stand beside a common one. The radius joins the
    pieces of a narrow kind, which few links hold together, before two broad kinds that overlap.
    """
    return VOLUME_POWER * np.log(totals[..., 0]) + RADIUS_POWER * np.log(radius(totals))


def priority(log_affinity: Floats, a: Floats, b: Floats, bar: float | None) -> Floats:
    """Rank merges between clusters of volumes `a` and `b` by what is at stake.

    A merge above the bar is probably right, so large ones go a little sooner, which spares a common
    kind from being the one left in pieces. One below it is probably wrong, and misplaces the
    smaller side, so small ones go first.
    """
    if bar is None:
        return log_affinity
    evidence, stake = log_affinity - bar, a * b / (a + b)
    return evidence * np.where(evidence > 0, stake**GAIN_POWER, stake)
