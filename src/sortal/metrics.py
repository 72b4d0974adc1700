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

__all__ = [
    "calibration_error",
    "clustering_accuracy",
    "clustering_scores",
    "code_scores",
    "coverage",
    "crps",
    "frechet_distance",
    "mean_average_precision",
    "mode_coverage",
    "neighbour_recall",
    "precision_at_k",
    "precision_within_radius",
]


def clustering_accuracy(classes: ArrayLike, clusters: ArrayLike) -> float:
    """Return the share of items that are right under the best match of clusters to classes.

    Each cluster is matched to at most one class, and each class to at most one cluster.

    Parameters
    ----------
    classes : array-like of shape (n_items,)
        The known class of each item.
    clusters : array-like of shape (n_items,)
        The cluster of each item.

    Returns
    -------
    accuracy : float
        From 0 to 1, which is best.

    Raises
    ------
    ValueError
        If the arguments differ in length.

    Examples
    --------
    >>> clustering_accuracy(["cat", "cat", "dog", "dog"], [1, 1, 0, 1])
    0.75
    """
    table = contingency_matrix(classes, clusters)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


def clustering_scores(classes: ArrayLike, clusters: ArrayLike) -> dict[str, float]:
    """Return the three usual measures of how clusters agree with known classes.

    Parameters
    ----------
    classes : array-like of shape (n_items,)
        The known class of each item.
    clusters : array-like of shape (n_items,)
        The cluster of each item.

    Returns
    -------
    scores : dict of str to float
        "accuracy", "adjusted Rand index" and "normalised mutual information". 1 is best.

    Raises
    ------
    ValueError
        If the arguments differ in length.

    Examples
    --------
    >>> clustering_scores(["cat", "cat", "dog"], [1, 1, 0])["adjusted Rand index"]
    1.0
    """
    return {
        "accuracy": clustering_accuracy(classes, clusters),
        "adjusted Rand index": adjusted_rand_score(classes, clusters),
        "normalised mutual information": normalized_mutual_info_score(classes, clusters),
    }


def calibration_error(confidence: ArrayLike, is_right: ArrayLike, n_bins: int = 15) -> float:
    """Return the expected calibration error: the mean gap between confidence and accuracy.

    Parameters
    ----------
    confidence : array-like of shape (n_items,)
        The probability, from 0 to 1, given to each prediction.
    is_right : array-like of bool, of shape (n_items,)
        Whether each prediction was right.
    n_bins : int, default=15
        The number of bins of confidence, which are of equal width.

    Returns
    -------
    error : float
        From 0, which is best, to 1.

    Raises
    ------
    ValueError
        If the arguments differ in length.

    Examples
    --------
    >>> calibration_error([0.75, 0.75, 1.0, 1.0], [True, False, True, True])
    0.125
    """
    check_consistent_length(confidence, is_right)
    confidence = np.asarray(confidence, np.float64)
    bins = (n_bins * confidence).astype(np.int64).clip(max=n_bins - 1)
    return float(np.abs(np.bincount(bins, confidence - np.asarray(is_right))).sum() / len(bins))


def code_scores(codes: ArrayLike, classes: ArrayLike) -> dict[str, float]:
    """Return Ojha et al.'s scores of how a generator's codes match the classes of its samples.

    Parameters
    ----------
    codes : array-like of shape (n_samples,)
        The categorical code from which each sample was made.
    classes : array-like of shape (n_samples,)
        The class that a classifier gives each sample.

    Returns
    -------
    scores : dict of str to float
        "NMI", the normalised mutual information, is best at 1. "ENT", the mean entropy of
        the rows and columns of the contingency table, is best at 0.

    Raises
    ------
    ValueError
        If the arguments differ in length.

    Examples
    --------
    >>> code_scores([0, 0, 1, 1], ["b", "b", "a", "a"])
    {'NMI': 1.0, 'ENT': 0.0}
    """
    table = contingency_matrix(codes, classes)
    entropies = np.concatenate([entropy(table, axis=0), entropy(table, axis=1)])
    return {"NMI": normalized_mutual_info_score(codes, classes), "ENT": float(entropies.mean())}


def mode_coverage(samples: ArrayLike, modes: ArrayLike, radius: float) -> tuple[int, float]:
    """Count the modes of a mixture that samples find, and how many samples are near one.

    Parameters
    ----------
    samples : array-like of shape (n_samples, d)
        Generated points.
    modes : array-like of shape (n_modes, d)
        The centres of equally likely components.
    radius : float
        The distance within which a sample is near a mode.

    Returns
    -------
    n_found : int
        The number of modes that have at least a tenth of their fair share of the samples
        near.
    share_near : float
        The share of the samples that are near a mode.

    Raises
    ------
    ValueError
        If `samples` and `modes` differ in width.

    Examples
    --------
    >>> mode_coverage([[0.1], [0.0], [0.5], [2.0]], [[0], [1], [2]], radius=0.2)
    (2, 0.75)
    """
    nearest, distances = pairwise_distances_argmin_min(samples, modes)
    hits = np.bincount(nearest[distances <= radius], minlength=len(np.asarray(modes)))
    return int((hits >= len(nearest) / len(hits) / 10).sum()), float(hits.sum() / len(nearest))


def frechet_distance(a: ArrayLike, b: ArrayLike) -> float:
    """Return the squared Fréchet distance between Gaussians fitted to two sets of features.

    It is ‖μ_a − μ_b‖² + tr(Σ_a + Σ_b − 2·(Σ_a Σ_b)^½), for means μ and covariances Σ.

    Parameters
    ----------
    a : array-like of shape (n_a, d)
        One set, such as the features of real items.
    b : array-like of shape (n_b, d)
        The other.

    Returns
    -------
    distance : float
        0 is best.

    Raises
    ------
    ValueError
        If a set has fewer than two rows, or a value that is not finite.

    Examples
    --------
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
    """Return the continuous ranked probability score of each forecast: E|X − y| − ½·E|X − X′|.

    The estimate is unbiased, whatever the number of samples, but one alone scores its absolute
    error.

    Parameters
    ----------
    samples : array-like of shape (n_samples, ...)
        Draws from each forecast, along the first axis.
    outcomes : array-like of shape (...)
        What happened.

    Returns
    -------
    scores : ndarray of shape (...)
        In the units of the outcomes. 0 is best.

    Examples
    --------
    >>> crps([[0.0], [1.0], [2.0]], [3.0]).round(3)
    array([1.333])
    """
    draws = np.sort(np.asarray(samples, np.float64), axis=0)
    n = len(draws)
    spread = np.tensordot(2 * np.arange(n) - (n - 1), draws, axes=1) / max(1, n * (n - 1))
    return np.abs(draws - np.asarray(outcomes)).mean(axis=0) - spread


def coverage(samples: ArrayLike, outcomes: ArrayLike, level: float = 0.9) -> float:
    """Return the share of outcomes that lie within the central interval of their forecasts.

    Parameters
    ----------
    samples : array-like of shape (n_samples, ...)
        Draws from each forecast, along the first axis.
    outcomes : array-like of shape (...)
        What happened.
    level : float, default=0.9
        The probability that the interval holds.

    Returns
    -------
    share : float
        Best when it equals `level`.

    Examples
    --------
    >>> coverage(np.tile(np.arange(1.0, 100)[:, None], 4), [4, 6, 50, 94])
    0.75
    """
    # With the k-th sample at k / (n + 1), a right forecast covers `level` even from few samples.
    ends, draws = [(1 - level) / 2, (1 + level) / 2], np.asarray(samples, np.float64)
    low, high = np.quantile(draws, ends, axis=0, method="weibull")
    return float(np.mean((low <= outcomes) & (outcomes <= high)))


def neighbour_recall(exact: ArrayLike, found: ArrayLike) -> float:
    """Return the share of the true nearest neighbours that a search has found.

    Parameters
    ----------
    exact : array-like of shape (n_queries, k)
        The ids of each query's true neighbours.
    found : array-like of shape (n_queries, m)
        The ids that were found, in any order.

    Returns
    -------
    recall : float
        From 0 to 1, which is best.

    Examples
    --------
    >>> neighbour_recall([[1, 2], [0, 2]], [[2, 1], [0, 3]])
    0.75
    """
    matches = np.asarray(exact)[:, :, None] == np.asarray(found)[:, None, :]
    return float(matches.any(axis=2).mean())


def mean_average_precision(
    queries: ArrayLike, query_classes: ArrayLike, gallery: ArrayLike, gallery_classes: ArrayLike
) -> float:
    """Return how well Hamming distance between codes ranks each query's own class first.

    Items at one distance are retrieved together. A query whose class is absent scores 0.

    Parameters
    ----------
    queries : array-like of shape (n_queries, n_bytes)
        Packed binary codes, as `Hasher.transform` gives them.
    query_classes : array-like of shape (n_queries,)
        The class of each query.
    gallery : array-like of shape (n_items, n_bytes)
        The packed codes that are searched.
    gallery_classes : array-like of shape (n_items,)
        The class of each of those.

    Returns
    -------
    score : float
        From 0 to 1, which is best.

    Raises
    ------
    InputError
        If the codes are not rows of bytes, all of one length.

    Examples
    --------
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
    """Return the mean share of a query's own class among its `k` nearest codes.

    Items that tie for the last places share them.

    Parameters
    ----------
    queries : array-like of shape (n_queries, n_bytes)
        Packed binary codes, as `Hasher.transform` gives them.
    query_classes : array-like of shape (n_queries,)
        The class of each query.
    gallery : array-like of shape (n_items, n_bytes)
        The packed codes that are searched.
    gallery_classes : array-like of shape (n_items,)
        The class of each of those.
    k : int, default=500
        The number of items retrieved.

    Returns
    -------
    precision : float
        From 0 to 1, which is best.

    Raises
    ------
    InputError
        If the codes are not rows of bytes, all of one length.

    Examples
    --------
    >>> precision_at_k([[0]], ["cat"], [[0], [1], [7]], ["cat", "dog", "cat"], k=2)
    0.5
    """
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
    """Return the mean share of a query's own class among the codes within a Hamming radius.

    A query with no code that near scores 0.

    Parameters
    ----------
    queries : array-like of shape (n_queries, n_bytes)
        Packed binary codes, as `Hasher.transform` gives them.
    query_classes : array-like of shape (n_queries,)
        The class of each query.
    gallery : array-like of shape (n_items, n_bytes)
        The packed codes that are searched.
    gallery_classes : array-like of shape (n_items,)
        The class of each of those.
    radius : int, default=2
        The most bits in which a retrieved code differs from the query.

    Returns
    -------
    precision : float
        From 0 to 1, which is best.

    Raises
    ------
    InputError
        If the codes are not rows of bytes, all of one length.

    Examples
    --------
    >>> precision_within_radius([[0]], ["cat"], [[3], [7]], ["cat", "dog"])
    1.0
    """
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
