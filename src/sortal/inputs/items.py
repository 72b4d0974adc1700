"""Checking what users pass in, and picking rows from it."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from sortal.types import Ints, Items

MAX_CHANNELS = 16


def check_items(estimator: BaseEstimator, X: Any, *, fitting: bool) -> Items:
    """Return `X` as vectors or images, in its own dtype. Only a table may have gaps."""
    if isinstance(X, str) or (isinstance(X, list) and X and isinstance(X[0], str)):
        raise ValueError("Items must be numbers. Pass texts or files as their embeddings.")
    items = check_array(
        X, accept_sparse="csr", allow_nd=True, ensure_all_finite=False, estimator=estimator
    )
    if items.dtype == object:  # a table whose columns differ in type, or a list that holds None
        items = items.astype(np.float64)
    if items.ndim > 4 or (items.ndim == 4 and items.shape[3] > MAX_CHANNELS) or 0 in items.shape:
        raise ValueError(
            f"Items have shape {items.shape}. Expected vectors (n, d), or images (n, h, w) or "
            f"(n, h, w, c) with at most {MAX_CHANNELS} channels, last."
        )
    shape = items.shape[1:]
    if fitting:
        estimator.item_shape_ = shape
    elif shape != (known := estimator.item_shape_) and len(shape + known) > 2:
        raise ValueError(f"Each item has shape {shape}, but the model was fitted on {known}.")
    validate_data(estimator, X, reset=fitting, skip_check_array=True)
    if sparse.issparse(items):
        items = sparse.csr_array(items, copy=True)
        items.sum_duplicates()
        items.eliminate_zeros()
    _check_finite(items, getattr(X, "columns", None))
    return items


def _check_finite(items: Items, columns: Any) -> None:
    values = items if isinstance(items, np.ndarray) else items.data
    if np.isfinite(values.min(initial=0)) and np.isfinite(values.max(initial=0)):
        return
    gaps = ~np.isfinite(values)
    places = [axis[gaps] for axis in items.nonzero()] if sparse.issparse(items) else gaps.nonzero()
    if columns is None:
        raise ValueError(
            f"Found NaN or infinity in rows {listing(np.unique(places[0]))} (counting from 0). "
            "Drop those rows or fill them in."
        )
    names = listing([repr(str(columns[int(column)])) for column in np.unique(places[1])])
    warnings.warn(
        f"Filled {gaps.sum()} missing or infinite values with their column's median, in {names}.",
        stacklevel=2,
    )


def listing(values: Iterable[object], limit: int = 5) -> str:
    """Join values for a message, cutting a long list short.

    >>> listing(range(8))
    '0, 1, 2, 3, 4 and 3 more'
    """
    texts = [str(value) for value in values]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def require_items(items: Items, n_clusters: int) -> None:
    """Refuse to make more clusters than there are items."""
    if items.shape[0] < n_clusters:
        raise ValueError(
            f"Making {n_clusters} clusters needs at least {n_clusters} items; "
            f"got n_samples={items.shape[0]}."
        )


def distinct_rows(items: Items) -> tuple[Ints, Ints]:
    """Return the row at which each distinct item first stands, in order, and its number of copies.

    >>> distinct_rows(np.array([[5, 1], [2, 2], [5, 1], [0, 3]]))
    (array([0, 1, 3]), array([2, 1, 1]))
    """
    if isinstance(items, np.ndarray):
        hashes = [hash(row.tobytes()) for row in items]
    else:
        spans = map(slice, items.indptr[:-1], items.indptr[1:])
        hashes = [hash((items.indices[s].tobytes(), items.data[s].tobytes())) for s in spans]
    _, rows, copies = np.unique(hashes, return_index=True, return_counts=True)
    order = rows.argsort()
    return rows[order], copies[order]


def sample_rows(rows: Ints, limit: int, rng: np.random.Generator) -> Ints:
    """Return at most `limit` of `rows`, drawn at random and kept in order."""
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))
