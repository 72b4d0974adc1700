"""How Clusterer treats items it was not fitted on: of known kinds, and of a withheld kind."""

import numpy as np
from common import arguments, print_table
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from suite import SUITE, load

from sortal import Clusterer
from sortal.metrics import clustering_accuracy


def halves(X, y, seed):
    """Accuracy on the half that was fitted, and on the other."""
    seen, unseen = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
    model = Clusterer(len(set(y)), random_state=seed).fit(X[seen])
    return [clustering_accuracy(y[rows], model.predict(X[rows])) for rows in (seen, unseen)]


def withheld(X, y, seed):
    """AUROC for a random class left out of the fit: ours, and the nearest neighbour's distance."""
    rng = np.random.default_rng(seed)
    known = y != rng.choice(np.unique(y))
    first, second = np.array_split(rng.permutation(len(y)), 2)
    seen, unseen = first[known[first]], second[:10_000]
    ours = Clusterer(random_state=seed).fit(X[seen]).score_samples(X[unseen])
    flat = X.reshape(len(X), -1).astype(np.float32)
    distances, _ = NearestNeighbors(n_neighbors=1).fit(flat[seen]).kneighbors(flat[unseen])
    return [roc_auc_score(known[unseen], scores) for scores in (ours, -distances[:, 0])]


def main():
    options = arguments(__doc__).parse_args()

    def row(measure, name, **form):
        X, y = load(name, options.data, **form)
        return 100 * np.mean([measure(X, y, seed) for seed in range(options.seeds)], axis=0)

    accuracies = np.array([row(halves, name) for name in SUITE])
    gaps = accuracies[:, 0] - accuracies[:, 1]
    print_table(
        ["Accuracy", "Fitted half", "Other half"],
        [
            ["suite mean", *accuracies.mean(axis=0)],
            [SUITE[gaps.argmax()], *accuracies[gaps.argmax()]],
        ],
    )
    print_table(
        ["AUROC", "score_samples", "Nearest-neighbour distance"],
        [[name, *row(withheld, name, flat=False)] for name in ("stackoverflow", "mnist")],
    )


if __name__ == "__main__":
    main()
