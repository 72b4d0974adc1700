"""Finding the number of clusters, which may be one."""

import numpy as np

from sortal._utils.types import Floats, Ints
from sortal.cluster.hierarchy import merge
from sortal.cluster.leaves import Leaves, find_leaves
from sortal.cluster.levels import level_scores, measure_levels
from sortal.neighbors.graph import build_graph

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
