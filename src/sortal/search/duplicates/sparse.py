"""Wide sparse rows are judged as vectors, but on a sketch: features drop their rare columns."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import murmurhash3_32

from sortal._utils.chunks import in_chunks
from sortal.preprocessing.base import PreparedData
from sortal.search.columns import Columns
from sortal.search.duplicates import vectors
from sortal.search.duplicates.groups import Matcher

BUCKETS, HASHES = 128, 8
RUN = 1024  # rows that are sketched at once


def marks(prepared: PreparedData) -> Columns:
    """Each row's direction, in a few bytes."""
    runs = map(sparse.csr_array, in_chunks(prepared.items, RUN))
    return {"marks": np.vstack([_sketch(run) for run in runs])}


def judge(items: Columns, tolerance: float) -> Matcher:
    return vectors.judge({"features": items["marks"]}, tolerance)


def _sketch(rows: sparse.csr_array) -> NDArray[np.int8]:
    """Add each value, with a random sign, to a few buckets that its column chooses."""
    salted = rows.indices[:, None].astype(np.int64) * HASHES + np.arange(HASHES)
    hashes = murmurhash3_32(salted.ravel().astype(np.int32))
    values = rows.data.repeat(HASHES) * np.sign(hashes).astype(np.float64)
    parts = values, hashes % BUCKETS, rows.indptr.astype(np.int64) * HASHES
    sums = sparse.csr_array(parts, shape=(rows.shape[0], BUCKETS)).toarray()
    return (127 * normalize(sums)).round().astype(np.int8)
