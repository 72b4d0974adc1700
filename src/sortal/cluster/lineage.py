"""Finding which clusters continue those of an earlier model."""

from collections.abc import Callable

import numpy as np

from sortal._utils.types import Floats, Ints
from sortal.base import map_chunks
from sortal.cluster.outliers import OutlierDetector
from sortal.neighbors.search import search


def find_sources(
    points: Floats,
    residual: Floats,
    labels: Ints,
    old: OutlierDetector,
    old_label: Callable[[Floats], Ints],
) -> Ints:
    """Return, for each new cluster, the old one that it continues, or −1.

    `points` and `residual` are the new items as the old model sees them, and `labels` their new
    clusters. Two clusters are the same if each holds most of the other. Forwards, the old model
    must put most of the new cluster's items in the old one, and not as outliers. That alone is too
    little, as it puts a kind it never saw somewhere too. So backwards, most of the old cluster's
    prototypes must have their nearest item in the new one.
    """
    of_items, of_prototypes = map_chunks(old_label, points), map_chunks(old_label, old.prototypes)
    shape = labels.max() + 1, max(of_items.max(), of_prototypes.max()) + 1
    forwards, backwards = np.zeros(shape), np.zeros(shape)
    np.add.at(forwards, (labels, of_items), old.distance(points, residual) <= old.threshold)
    np.add.at(backwards, (labels[search(old.prototypes, points, 1).rows[:, 0]], of_prototypes), 1)
    same = 2 * forwards > np.bincount(labels, minlength=shape[0])[:, None]
    same &= 2 * backwards > backwards.sum(axis=0)
    return np.where(same.any(axis=1), same.argmax(axis=1), -1)
