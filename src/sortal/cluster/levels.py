"""Scoring the levels of a tree: as many clusters as possible, while their borders stay sharp."""

import numpy as np

from sortal._utils.types import Floats, Ints
from sortal.cluster.leaves import Leaves, radius
from sortal.cluster.tree import node_totals

DETAIL = 0.018  # the squared blur that a factor of e in the number of clusters is worth
TOLL = 0.004  # for cutting links at all, so that clean gaps win a close contest
CLEAN = 0.005  # the blur from which the whole toll is due


def level_scores(effective: Floats, blur: Floats) -> Floats:
    """Return DETAIL·log(effective number of clusters) − blur², for each measured level."""
    return DETAIL * np.log(effective) - blur**2 - TOLL * np.minimum(blur / CLEAN, 1)


def measure_levels(leaves: Leaves, merges: Ints) -> tuple[Floats, Floats]:
    """Return the effective number of clusters, 1 / Σ volume², and the blur, for 2, 3, … clusters.

    A cluster's leak is the share of its links that leave it, over the share that would by chance.
    Short links seldom cross any border, so by leak alone dense, low-dimensional data would seem
    full of sharp ones. Blur is therefore leak times size in link lengths, size being the geometric
    mean of the cluster's radius and the data's. A level's blur is the mean of its clusters'.
    """
    m = len(leaves.links)
    totals = node_totals(merges, leaves.totals)[:-1]  # all nodes but the root
    outside = 1 - node_totals(merges, np.eye(m))[:-1]
    volume = totals[:, 0]
    leak = (node_totals(merges, leaves.links)[:-1] * outside).sum(axis=1) / (volume * (1 - volume))
    blur = leak * np.sqrt(radius(totals)) / leaves.step

    def sum_by_level(values: Floats) -> Floats:
        change_by_split = values[merges].sum(axis=1) - np.append(values, 0)[m:]
        return np.cumsum(change_by_split[::-1])

    return 1 / sum_by_level(volume**2), sum_by_level(blur) / np.arange(2, m + 1)
