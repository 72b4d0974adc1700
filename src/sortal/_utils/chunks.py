"""Cutting rows into chunks, so that work on them takes bounded memory."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from sortal._utils.types import Ints

MAX_ROWS, MAX_VALUES = 2**14, 2**22  # in a chunk, by default


def chunk_size(width: int, max_values: int = MAX_VALUES, max_rows: int = MAX_ROWS) -> int:
    """Return how many rows of `width` values make a chunk.

    >>> chunk_size(300, max_values=1000), chunk_size(5000, max_values=1000)
    (3, 1)
    """
    return max(1, min(max_rows, max_values // max(1, width)))


def slices(n_rows: int, size: int, *, even: bool = False) -> list[slice]:
    """Cut `n_rows` into slices of at most `size`. With `even`, all are of about one size.

    >>> [(one.start, one.stop) for one in slices(7, 3) + slices(7, 3, even=True)]
    [(0, 3), (3, 6), (6, 7), (0, 2), (2, 4), (4, 7)]
    """
    n_chunks = math.ceil(n_rows / size)
    starts = (n_rows * n // n_chunks if even else n * size for n in range(n_chunks))
    return [slice(*ends) for ends in pairwise([*starts, n_rows])]


def in_chunks(rows: Any, size: int | None = None) -> Iterator[Any]:
    """Yield an array, a sparse matrix or a frame a few rows at a time."""
    width = math.prod(rows.shape[1:]) if isinstance(rows, np.ndarray) else 1
    return (rows[span] for span in slices(rows.shape[0], size or chunk_size(width)))


def evenly_spaced(n: int, most: int) -> Ints:
    """Return at most so many of `n` indices, the first and the last among them."""
    return np.unique(np.linspace(0, n - 1, most).round().astype(int))
