"""Checking the arrays that users pass in, and picking rows from them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_array

from sortal._utils.chunks import in_chunks
from sortal._utils.messages import listing, quoted
from sortal._utils.types import Ints, Items
from sortal.exceptions import InputError
from sortal.io.dataset import Dataset
from sortal.io.missing import filled
from sortal.persistence.tags import stored
from sortal.preprocessing.base import PreparedData, Reader, Runtime
from sortal.preprocessing.columns import Column, parse_columns
from sortal.preprocessing.roles import ROW_NAME

MAX_CHANNELS = 16


@stored("array-reader")
@dataclass(frozen=True)
class ArrayReader(Reader):
    """Takes arrays as they are, if each item has the shape that the fit's had."""

    kind = "array"
    shape: list[int]

    @classmethod
    def fit_read(cls, dataset: Dataset) -> PreparedData:
        items = check_array_items(dataset.items)
        checked = replace(dataset, items=items)  # a list, say, is now an array
        return PreparedData(checked, cls(list(items.shape[1:])), items)

    def __str__(self) -> str:
        return f"arrays of {' × '.join(map(str, self.shape))} numbers"

    @property
    def input_attributes(self) -> dict[str, Any]:
        return {"n_features_in_": self.shape[0]}

    def read(self, dataset: Dataset, runtime: Runtime) -> PreparedData:
        if dataset.kind not in ("array", "table"):
            raise InputError(f"The model was fitted on an array, and cannot take {dataset.kind}.")
        if dataset.kind == "table":
            items = check_array_items(self._numbers(dataset))
        else:
            dataset = replace(dataset, items=(items := check_array_items(dataset.items)))
        shape, known = items.shape[1:], tuple(self.shape)
        if shape == known:
            return PreparedData(dataset, self, items)
        if len(shape + known) == 2:  # in the words that scikit-learn's checks look for
            raise InputError(
                f"X has {shape[0]} features, but sortal is expecting {known[0]} features as input."
            )
        raise InputError(f"Each item has shape {shape}, but the model was fitted on {known}.")

    def _numbers(self, dataset: Dataset) -> NDArray[Any]:
        """A table as an array, without the columns that name its rows."""
        table = dataset.items.drop(dataset.id_column or [])
        if dataset.files or table.width != self.shape[0]:
            table = table[[name for name in table.columns if not ROW_NAME.fullmatch(name)]]
        if len(vectors := [cells for cells in table if cells.dtype == pl.List]) == 1:
            return np.array(vectors[0].to_list())
        numbers = parse_columns(table, [Column(name, "number") for name in table.columns])
        if words := [quoted(c.name) for c in numbers if c.count() < filled(table[c.name]).count()]:
            raise InputError(
                f"The model was fitted on numbers, and {listing(words)} holds other things."
            )
        return numbers.to_numpy()


def check_array_items(X: Any) -> Items:
    """Return `X` as vectors or images, in its own dtype and with no gaps."""
    items = check_array(X, accept_sparse="csr", allow_nd=True, ensure_all_finite=False)
    if items.dtype == object:  # a list that holds None
        items = items.astype(np.float64)
    if items.ndim > 4 or (items.ndim == 4 and items.shape[3] > MAX_CHANNELS) or 0 in items.shape:
        raise InputError(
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
    if items.dtype.kind != "f":
        return
    if isinstance(items, np.ndarray):
        runs = (np.isfinite(run).reshape(len(run), -1).all(axis=1) for run in in_chunks(items))
        rows = np.flatnonzero(~np.concatenate(list(runs)))
    else:
        rows = items.indptr.searchsorted(np.flatnonzero(~np.isfinite(items.data)), "right") - 1
    if len(rows) == 0:
        return
    raise InputError(
        f"Found NaN or infinity in rows {listing(np.unique(rows))} (counting from 0). "
        "Drop those rows or fill them in."
    )


def require_items(items: Items, n_clusters: int) -> None:
    """Refuse to make more clusters than there are items."""
    if items.shape[0] < n_clusters:
        raise InputError(
            f"Making {n_clusters} clusters needs at least {n_clusters} items; "
            f"got n_samples={items.shape[0]}."
        )


def hash_rows(items: Items) -> Ints:
    """Return 64 bits for each item, the same for equal ones. Another polars may give others."""
    if isinstance(items, np.ndarray):
        flat = (np.ascontiguousarray(run).reshape(len(run), -1) for run in in_chunks(items))
        blobs = (pl.Series(run.view(f"S{run[0].nbytes}")[:, 0]) for run in flat)
        return np.concatenate([one.hash().to_numpy() for one in blobs])
    spans = map(slice, items.indptr[:-1], items.indptr[1:])
    contents = [items.indices[s].tobytes() + items.data[s].tobytes() for s in spans]
    return pl.Series(contents).hash().to_numpy()


def distinct_rows(items: Items) -> tuple[Ints, Ints]:
    """Return the row at which each distinct item first stands, in order, and its number of copies.

    >>> distinct_rows(np.array([[5, 1], [2, 2], [5, 1], [0, 3]]))
    (array([0, 1, 3]), array([2, 1, 1]))
    """
    hashes = hash_rows(items)
    if (np.diff(np.sort(hashes)) != 0).all():  # far quicker than finding out where
        return np.arange(len(hashes)), np.broadcast_to(1, len(hashes))
    _, rows, copies = np.unique(hashes, return_index=True, return_counts=True)
    order = rows.argsort()
    return rows[order], copies[order]


def items_at(items: Items, rows: Ints) -> Items:
    """Return some items to learn from. A lone one is doubled, as a graph needs two points."""
    if len(rows) == 1:
        return items[rows.repeat(2)]
    is_whole = len(rows) == items.shape[0] and (np.diff(rows) == 1).all()  # then spare the copy
    return items if is_whole else items[rows]


def sample_rows(rows: Ints, limit: int, rng: np.random.Generator) -> Ints:
    """Return at most `limit` of `rows`, drawn at random and kept in order."""
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))
