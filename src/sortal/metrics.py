"""Scores that scikit-learn lacks."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.stats import entropy
from sklearn.metrics import (
    adjusted_rand_score,
    normalized_mutual_info_score,
    pairwise_distances_argmin_min,
)
from sklearn.metrics.cluster import contingency_matrix
from sklearn.utils import check_array, check_consistent_length

from sortal._utils.types import Floats
from sortal.exceptions import InputError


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


def calibration_error(confidence: ArrayLike, is_right: ArrayLike, n_bins: int = 15) -> float:
    """The expected gap between confidence and accuracy, over bins of equal width. 0 is perfect.

    >>> calibration_error([0.75, 0.75, 1.0, 1.0], [True, False, True, True])
    0.125
    """
    check_consistent_length(confidence, is_right)
    confidence = np.asarray(confidence, np.float64)
    bins = (n_bins * confidence).astype(np.int64).clip(max=n_bins - 1)
    return float(np.abs(np.bincount(bins, confidence - np.asarray(is_right))).sum() / len(bins))


def code_scores(codes: ArrayLike, classes: ArrayLike) -> dict[str, float]:
    """Ojha et al.'s scores of how a generator's codes match the classes of what they make.

    NMI is best at 1. ENT, the mean entropy of the rows and columns of their table, is best at 0.

    >>> code_scores([0, 0, 1, 1], ["b", "b", "a", "a"])
    {'NMI': 1.0, 'ENT': 0.0}
    """
    table = contingency_matrix(codes, classes)
    entropies = np.concatenate([entropy(table, axis=0), entropy(table, axis=1)])
    return {"NMI": normalized_mutual_info_score(codes, classes), "ENT": float(entropies.mean())}


def mode_coverage(samples: ArrayLike, modes: ArrayLike, radius: float) -> tuple[int, float]:
    """The number of equally likely `modes` found, and the share of samples within `radius` of one.

    A mode is found if at least a tenth of its fair share of the samples lies that near.

    >>> mode_coverage([[0.1], [0.0], [0.5], [2.0]], [[0], [1], [2]], radius=0.2)
    (2, 0.75)
    """
    nearest, distances = pairwise_distances_argmin_min(samples, modes)
    hits = np.bincount(nearest[distances <= radius], minlength=len(np.asarray(modes)))
    return int((hits >= len(nearest) / len(hits) / 10).sum()), float(hits.sum() / len(nearest))


def frechet_distance(a: ArrayLike, b: ArrayLike) -> float:
    """‖μ_a − μ_b‖² + tr(Σ_a + Σ_b − 2·(Σ_a Σ_b)^½), between two sets of features `(n, d)`.

    >>> round(frechet_distance([[0], [2]], [[3], [5]]), 6)
    9.0
    """
    sets = [check_array(one, dtype=np.float64, ensure_min_samples=2) for one in (a, b)]
    means = [one.mean(axis=0) for one in sets]
    # With Σ = RᵀR, the trace of that root is the sum of the singular values of R_a R_bᵀ.
    roots: list[Any] = [
        np.linalg.qr((one - mean) / np.sqrt(len(one) - 1), mode="r")
        for one, mean in zip(sets, means, strict=True)
    ]
    spread = sum(np.square(root).sum() for root in roots)
    shared = np.linalg.norm(roots[0] @ roots[1].T, "nuc")
    return float(np.square(means[0] - means[1]).sum() + max(spread - 2 * shared, 0))


def crps(samples: ArrayLike, outcomes: ArrayLike) -> Floats:
    """The continuous ranked probability score of each forecast: E|X − y| − ½·E|X − X′|. 0 is best.

    `samples` has the shape of `outcomes` behind a first axis. The estimate is unbiased, whatever
    the number of samples, but one alone scores its absolute error.

    >>> crps([[0.0], [1.0], [2.0]], [3.0]).round(3)
    array([1.333])
    """
    draws = np.sort(np.asarray(samples, np.float64), axis=0)
    n = len(draws)
    spread = np.tensordot(2 * np.arange(n) - (n - 1), draws, axes=1) / max(1, n * (n - 1))
    return np.abs(draws - np.asarray(outcomes)).mean(axis=0) - spread


def coverage(samples: ArrayLike, outcomes: ArrayLike, level: float = 0.9) -> float:
    """The share of `outcomes` within the central interval of their `samples`, along the first axis.

    >>> coverage(np.tile(np.arange(1.0, 100)[:, None], 4), [4, 6, 50, 94])
    0.75
    """
    # With the k-th sample at k / (n + 1), a right forecast covers `level` even from few samples.
    ends, draws = [(1 - level) / 2, (1 + level) / 2], np.asarray(samples, np.float64)
    low, high = np.quantile(draws, ends, axis=0, method="weibull")
    return float(np.mean((low <= outcomes) & (outcomes <= high)))


def neighbour_recall(exact: ArrayLike, found: ArrayLike) -> float:
    """The share of the `exact` neighbours `(n, k)` that are among those `found` `(n, m)`.

    >>> neighbour_recall([[1, 2], [0, 2]], [[2, 1], [0, 3]])
    0.75
    """
    matches = np.asarray(exact)[:, :, None] == np.asarray(found)[:, None, :]
    return float(matches.any(axis=2).mean())


def mean_average_precision(
    queries: ArrayLike, query_classes: ArrayLike, gallery: ArrayLike, gallery_classes: ArrayLike
) -> float:
    """How well Hamming distance between packed codes puts each query's own class first.

    Items at one distance are retrieved together. A query whose class is absent scores 0.

    >>> mean_average_precision([[0]], ["cat"], [[1], [2]], ["cat", "dog"])
    0.5
    """
    hits, answers = _count_by_distance(queries, query_classes, gallery, gallery_classes)
    precision = hits.cumsum(axis=1) / answers.cumsum(axis=1).clip(min=1)
    return float(np.mean((hits * precision).sum(axis=1) / hits.sum(axis=1).clip(min=1)))


def precision_at_k(
    queries: ArrayLike,
    query_classes: ArrayLike,
    gallery: ArrayLike,
    gallery_classes: ArrayLike,
    k: int = 500,
) -> float:
    """The share of each query's class among its `k` nearest codes. Ties share the last places."""
    hits, answers = _count_by_distance(queries, query_classes, gallery, gallery_classes)
    taken = (k - answers.cumsum(axis=1) + answers).clip(0, answers)
    return float((hits * taken / answers.clip(min=1)).sum() / taken.sum())


def precision_within_radius(
    queries: ArrayLike,
    query_classes: ArrayLike,
    gallery: ArrayLike,
    gallery_classes: ArrayLike,
    radius: int = 2,
) -> float:
    """The share of each query's class among codes at most `radius` bits away, or 0 if none is."""
    counts = _count_by_distance(queries, query_classes, gallery, gallery_classes)
    hits, answers = counts[:, :, : radius + 1].sum(axis=2)
    return float(np.mean(hits / answers.clip(min=1)))


def _count_by_distance(
    queries: ArrayLike, query_classes: ArrayLike, gallery: ArrayLike, gallery_classes: ArrayLike
) -> Floats:
    """Return `(2, queries, bits + 1)`: at each distance, the items of that class, and all items."""
    queries, gallery, classes = (np.asarray(a) for a in (queries, gallery, gallery_classes))
    if not (
        queries.ndim == gallery.ndim == 2
        and queries.shape[1] == gallery.shape[1]
        and all(np.isin(codes, range(256)).all() for codes in (queries, gallery))
    ):
        raise InputError("Codes must be rows of packed bytes, of one length, as Hasher gives them.")
    check_consistent_length(queries, query_classes)
    check_consistent_length(gallery, classes)
    by_byte, size = gallery.T.astype(np.uint8, order="C"), 8 * gallery.shape[1] + 1
    counts = np.empty((2, len(queries), size))
    for row, own in enumerate(np.asarray(query_classes)):
        distances = np.bitwise_count(by_byte ^ queries[row, :, None].astype(np.uint8)).sum(0, "i2")
        counts[0, row] = np.bincount(distances, classes == own, size)
        counts[1, row] = np.bincount(distances, minlength=size)
    return counts
