"""Checking the arrays that users pass in, and picking rows from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from sortal.messages import listing
from sortal.types import Ints, Items

MAX_CHANNELS = 16


@dataclass(frozen=True)
class ArrayReader:
    """Takes arrays as they are, if each item has the shape that the fit's had."""

    shape: list[int]

    def __str__(self) -> str:
        return f"arrays of {' × '.join(map(str, self.shape))} numbers"

    def __call__(self, X: Any) -> Items:
        items = check_array_items(X)
        shape, known = items.shape[1:], tuple(self.shape)
        if shape == known:
            return items
        if len(shape + known) == 2:  # in the words that scikit-learn's checks look for
            raise ValueError(
                f"X has {shape[0]} features, but sortal is expecting {known[0]} features as input."
            )
        raise ValueError(f"Each item has shape {shape}, but the model was fitted on {known}.")


def check_array_items(X: Any) -> Items:
    """Return `X` as vectors or images, in its own dtype and with no gaps."""
    items = check_array(X, accept_sparse="csr", allow_nd=True, ensure_all_finite=False)
    if items.dtype == object:  # a list that holds None
        items = items.astype(np.float64)
    if items.ndim > 4 or (items.ndim == 4 and items.shape[3] > MAX_CHANNELS) or 0 in items.shape:
        raise ValueError(
            f"Items have shape {items.shape}. Expected vectors (n, d), or images (n, h, w) or "
            f"(n, h, w, c) with at most {MAX_CHANNELS} channels, last."
        )
    if sparse.issparse(items):
        items = sparse.csr_array(items, copy=True)
        items.sum_duplicates()
        items.eliminate_zeros()
    _check_finite(items)
    return items


def _check_finite(items: Items) -> None:
    values = items if isinstance(items, np.ndarray) else items.data
    if np.isfinite(values.min(initial=0)) and np.isfinite(values.max(initial=0)):
        return
    gaps = ~np.isfinite(values)
    rows = items.nonzero()[0][gaps] if sparse.issparse(items) else gaps.nonzero()[0]
    raise ValueError(
        f"Found NaN or infinity in rows {listing(np.unique(rows))} (counting from 0). "
        "Drop those rows or fill them in."
    )


def require_items(items: Items, n_clusters: int) -> None:
    """Refuse to make more clusters than there are items."""
    if items.shape[0] < n_clusters:
        raise ValueError(
            f"Making {n_clusters} clusters needs at least {n_clusters} items; "
            f"got n_samples={items.shape[0]}."
        )


def hash_rows(items: Items) -> Ints:
    """Return a number for each item, the same for equal ones, but only within one process."""
    if isinstance(items, np.ndarray):
        return np.array([hash(row.tobytes()) for row in items])
    spans = map(slice, items.indptr[:-1], items.indptr[1:])
    return np.array([hash((items.indices[s].tobytes(), items.data[s].tobytes())) for s in spans])


def distinct_rows(items: Items) -> tuple[Ints, Ints]:
    """Return the row at which each distinct item first stands, in order, and its number of copies.

    >>> distinct_rows(np.array([[5, 1], [2, 2], [5, 1], [0, 3]]))
    (array([0, 1, 3]), array([2, 1, 1]))
    """
    _, rows, copies = np.unique(hash_rows(items), return_index=True, return_counts=True)
    order = rows.argsort()
    return rows[order], copies[order]


def learning_sample(
    items: Items, distinct: Ints, limit: int, rng: np.random.Generator
) -> tuple[Ints, Items]:
    """Return up to `limit` of the `distinct` rows, and their items."""
    rows = sample_rows(distinct, limit, rng)
    if len(rows) == 1:
        rows = rows.repeat(2)  # a graph needs two points
    is_whole = np.array_equal(rows, np.arange(items.shape[0]))  # then spare the copy
    return rows, items if is_whole else items[rows]


def sample_rows(rows: Ints, limit: int, rng: np.random.Generator) -> Ints:
    """Return at most `limit` of `rows`, drawn at random and kept in order."""
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))
