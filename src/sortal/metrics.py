"""Scores that scikit-learn lacks."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix


def clustering_accuracy(classes: ArrayLike, clusters: ArrayLike) -> float:
    """The share of items that are right under the best one-to-one match of clusters to classes.

    >>> clustering_accuracy(["cat", "cat", "dog", "dog"], [1, 1, 0, 1])
    0.75
    """
    table = contingency_matrix(classes, clusters)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


def clustering_scores(classes: ArrayLike, clusters: ArrayLike) -> dict[str, float]:
    """The three usual measures of agreement with known classes, by name. 1 is perfect."""
    return {
        "accuracy": clustering_accuracy(classes, clusters),
        "adjusted Rand index": adjusted_rand_score(classes, clusters),
        "normalised mutual information": normalized_mutual_info_score(classes, clusters),
    }


def neighbour_recall(exact: ArrayLike, found: ArrayLike) -> float:
    """The share of the `exact` neighbours `(n, k)` that are among those `found` `(n, m)`.

    >>> neighbour_recall([[1, 2], [0, 2]], [[2, 1], [0, 3]])
    0.75
    """
    matches = np.asarray(exact)[:, :, None] == np.asarray(found)[:, None, :]
    return float(matches.any(axis=2).mean())
