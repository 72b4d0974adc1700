"""Wide sparse rows are compared as vectors, but on a sketch: features drop their rare columns."""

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
CHUNK = 1024  # rows that are sketched at once


def fingerprint(prepared: PreparedData) -> Columns:
    """Each row's direction, in a few bytes."""
    chunks = map(sparse.csr_array, in_chunks(prepared.items, CHUNK))
    return {"fingerprints": np.vstack([_sketch(chunk) for chunk in chunks])}


def make_matcher(items: Columns, tolerance: float) -> Matcher:
    return vectors.make_matcher({"features": items["fingerprints"]}, tolerance)


def _sketch(rows: sparse.csr_array) -> NDArray[np.int8]:
    """Add each value, with a random sign, to a few buckets that its column chooses."""
    salted = rows.indices[:, None].astype(np.int64) * HASHES + np.arange(HASHES)
    hashes = murmurhash3_32(salted.ravel().astype(np.int32))
    values = rows.data.repeat(HASHES) * np.sign(hashes).astype(np.float64)
    parts = values, hashes % BUCKETS, rows.indptr.astype(np.int64) * HASHES
    sums = sparse.csr_array(parts, shape=(rows.shape[0], BUCKETS)).toarray()
    return (127 * normalize(sums)).round().astype(np.int8)
