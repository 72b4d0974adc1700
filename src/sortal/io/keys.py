"""Keys that name items in a way that no spreadsheet alters."""

import hashlib
from collections.abc import Collection, Iterator

import numpy as np
import polars.selectors as cs
from scipy import sparse

from sortal.io.dataset import Dataset

CHUNK_ROWS = 4096


def item_keys(dataset: Dataset, aside: Collection[str | None] = ()) -> list[str]:
    """Return a digest of each item: a row but for the columns `aside`, a text, or a file's name.

    So a key still finds its item after rows are added or sorted, and never finds another. The first
    letter keeps it from reading as a number or a date.

    >>> from sortal.io.dataset import as_dataset
    >>> item_keys(as_dataset(["some text"]))
    ['kb94f6f125c79']
    """
    return [f"k{hashlib.sha256(one).hexdigest()[:12]}" for one in _contents(dataset, aside)]


def _contents(dataset: Dataset, aside: Collection[str | None]) -> Iterator[bytes]:
    if dataset.kind == "table":
        table = dataset.columns.select(
            ~(cs.nested() | cs.binary() | cs.object()) | cs.list(cs.numeric())
        )
        for chunk in table[sorted(set(table.columns) - set(aside))].iter_slices(CHUNK_ROWS):
            yield from chunk.write_ndjson().encode().splitlines()
    elif dataset.kind != "array":
        names = dataset.items["text"] if dataset.columns.is_empty() else dataset.column("id")
        yield from (name.encode(errors="replace") for name in names)
    elif sparse.issparse(dataset.items):
        rows = sparse.csr_array(dataset.items)
        for span in map(slice, rows.indptr[:-1], rows.indptr[1:]):
            yield np.append(rows.indices[span], rows.data[span]).astype("<f8").tobytes()
    else:
        yield from (row.tobytes() for row in dataset.items)
