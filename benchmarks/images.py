"""Clusterer on images given as images, told the number of classes."""

import numpy as np
from common import arguments, print_table, timed
from suite import load

from sortal import Clusterer
from sortal.metrics import clustering_accuracy

SETS = ["mnist", "fashion", "mnist-20", "split-0", "split-1", "split-2"]


def load_images(name, data):
    """As `load`, with split-N the MNIST subset of the Nth class sizes of Ojha et al."""
    if not name.startswith("split-"):
        return load(name, data, flat=False)
    X, y = load("mnist", data, flat=False)
    splits = np.loadtxt(data / "elastic_infogan_splits.csv", int, delimiter=",", skiprows=1)
    sizes = splits[int(name.removeprefix("split-"))]
    rows = np.concatenate([np.flatnonzero(y == digit)[:size] for digit, size in enumerate(sizes)])
    return X[rows], y[rows]


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="SET")
    options = parser.parse_args()
    rows = []
    for name in options.sets:
        X, y = load_images(name, options.data)
        runs = [timed(Clusterer(10, random_state=s).fit_predict, X) for s in range(options.seeds)]
        scores = [100 * clustering_accuracy(y, labels) for labels, _ in runs]
        rows.append([name, f"{np.mean(scores):.2f}", min(scores), np.mean([s for _, s in runs])])
    print_table(["Set", "Accuracy", "Worst seed", "Seconds"], rows)


if __name__ == "__main__":
    main()
