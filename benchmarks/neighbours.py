"""Recall and time of the neighbour search, against exact search on the same features."""

import numpy as np
from common import arguments, print_table, timed
from sklearn.neighbors import NearestNeighbors
from suite import load

from sortal.metrics import neighbour_recall
from sortal.neighbors.ivf import find_neighbors
from sortal.preprocessing.pca import fit_projection

K = 15


def measure(X, seed):
    rng = np.random.default_rng(seed)
    points, _ = fit_projection(X, 64, rng)(X)
    found, seconds = timed(find_neighbors, points, K, rng)
    (_, exact), exact_seconds = timed(NearestNeighbors(n_neighbors=K).fit(points).kneighbors)
    return 100 * neighbour_recall(exact, found.rows), seconds, exact_seconds


def main():
    options = arguments(__doc__).parse_args()
    rows = []
    for name in ["banking77", "stackoverflow", "fashion", "mnist"]:
        X, _ = load(name, options.data)
        rows.append([name, *np.mean([measure(X, seed) for seed in range(options.seeds)], axis=0)])
    print_table(["Set", f"Recall of {K}", "Seconds", "Exact search, seconds"], rows)


if __name__ == "__main__":
    main()
