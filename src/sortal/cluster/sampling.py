"""The items that a fit learns from, when there are too many to learn from all.

A random sample would miss a kind of one item in 10,000. So one pass over all the items finds those
farthest from the sample, and those of them that are near each other join it.
"""

from functools import partial

import numpy as np

from sortal._utils.chunks import in_chunks
from sortal._utils.types import Floats, Ints, Items
from sortal.base import map_chunks
from sortal.cluster.outliers import OutlierDetector
from sortal.neighbors.search import find_centres, search
from sortal.nn.training import Trainer
from sortal.preprocessing.arrays import sample_rows
from sortal.preprocessing.pca import fit_projection

MAX_POINTS = 100_000  # drawn at random
N_PILOT, N_PROTOTYPES, N_COMPONENTS = 16_384, 256, 64  # for a rough picture of the usual items
N_OUTLIERS = 10_000  # the farthest from those
MIN_GROUP, CLOSER = 10, 0.8  # an outlier needs so many others, this much nearer than the sample is
THINNING = 5  # the 2nd nearest in a fifth of the sample is about as far as the 10th in all of it
PART = 2**18  # rows


def learning_sample(items: Items, rows: Ints, per_column: bool, trainer: Trainer) -> Ints:
    """Return all of these `rows` if they are few, or else a sample that keeps rare kinds."""
    drawn = sample_rows(rows, MAX_POINTS, trainer.rng)
    if len(drawn) == len(rows):
        return drawn
    rng = trainer.rng.spawn(1)[0]
    pilot = _flat(items[sample_rows(drawn, N_PILOT, rng)])
    projection = fit_projection(pilot, N_COMPONENTS, rng, per_column=per_column)
    detector = OutlierDetector(find_centres(projection(pilot)[0], N_PROTOTYPES, rng), np.inf)

    def project(some: Ints) -> tuple[Floats, Floats]:
        return projection(_flat(items[some]))

    def measure(some: Ints) -> Floats:
        return map_chunks(lambda own: detector.distance(*project(own)), some, like=pilot.shape[1:])

    parts = [partial(measure, some) for some in in_chunks(rows, PART)]
    distances = trainer.gather(parts, "Looking for rare kinds")
    n_outliers = min(N_OUTLIERS, len(rows) // 10)
    outliers = np.sort(rows[distances.argpartition(-n_outliers)[-n_outliers:]])
    points, others = (
        map_chunks(project, some, like=pilot.shape[1:])[0]
        for some in (outliers, np.setdiff1d(drawn, outliers)[::THINNING])
    )
    inner = search(points, points, MIN_GROUP + 1).distances[:, -1]
    outer = search(points, others, MIN_GROUP // THINNING).distances[:, -1]
    return np.union1d(drawn, outliers[inner < CLOSER * outer])


def _flat(items: Items) -> Items:
    return items.reshape(len(items), -1) if items.ndim > 2 else items
