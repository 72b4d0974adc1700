"""Vectors are the same if they lie far closer than unrelated items do by chance."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import murmurhash3_32

from sortal.codes.columns import Columns, in_runs
from sortal.codes.compact import WHOLE
from sortal.codes.duplicates import Judge
from sortal.graph.neighbours import search
from sortal.inputs.items import sample_rows
from sortal.inputs.reading import Reading
from sortal.inputs.tables import TableReader
from sortal.types import Bools, Floats, Ints

REFERENCES = 2048
RANK = 20  # an item's room is its distance to the reference of this rank
MOST = 0.25  # of that room
CHANCE = 1e-3  # the share of items that may have an unrelated one within the limit
BUCKETS, HASHES = 128, 8


def marks(reading: Reading) -> Columns:
    """What features leave out: last digits, rare categories, and a sparse row's rare columns."""
    reader, items = reading.reader, reading.items
    if isinstance(items, np.ndarray):
        rows = (row for run in in_runs(items) for row in run.astype(np.float32, order="C"))
        found: Columns = {"checksums": _checksums(rows)}
    else:
        found = (
            {"marks": np.vstack([_sketch(run) for run in in_runs(items)])}
            if items.shape[1] > WHOLE
            else {}
        )
    if isinstance(reader, TableReader) and reading.table is not None and reader.categories:
        cells = reader.parse(reading.table)[reader.names("category")].fill_null("")
        joined = cells.select(pl.concat_str(pl.all(), separator="\t").cast(pl.Binary))
        found["categories"] = _checksums(joined.to_series())
    return found


def judge(items: Columns, tolerance: float) -> Judge:
    """In m dimensions, the items within a distance r grow as r^m. Choose r to hold `CHANCE`."""
    features = items["marks" if "marks" in items else "features"]
    categories = items.get("categories", np.zeros((len(features), 1)))[:, 0]
    near = distances_to_references(features)
    n, rank = len(features), near.shape[1] - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        growth = np.median(np.log(near[:, rank] / near[:, rank // 2]))
        dimension = np.fmax(1, np.log(np.divide(rank, rank // 2)) / growth)
    held = max(1, rank) * n / min(n, REFERENCES)
    limits = tolerance * min(MOST, (CHANCE / held) ** (1 / dimension)) * near[:, rank]

    def confirm(a: Ints, b: Ints) -> Bools:
        pairs = zip(in_runs(a), in_runs(b), strict=True)
        distances = [
            np.linalg.norm(features[x].astype("f4") - features[y], axis=1) for x, y in pairs
        ]
        is_near = np.concatenate(distances) < np.minimum(limits[a], limits[b])
        return is_near & (categories[a] == categories[b])

    return Judge([features], confirm)


def distances_to_references(keys: NDArray[Any]) -> Floats:
    """Return each row's distances to the nearest of a sample, of rank 0 to `RANK`."""
    rows = sample_rows(np.arange(len(keys)), REFERENCES, np.random.default_rng(0))
    references, runs = keys[rows].astype(np.float32), in_runs(keys)
    return np.vstack([search(run.astype("f4"), references, RANK + 1).distances for run in runs])


def _checksums(contents: Iterable[Any]) -> Ints:
    return np.fromiter(map(zlib.crc32, contents), np.uint32)[:, None]


def _sketch(rows: sparse.csr_array) -> NDArray[np.int8]:
    """Add each value, with a random sign, to a few buckets that its column chooses."""
    salted = (rows.indices[:, None].astype(np.int64) * HASHES + np.arange(HASHES)).astype("i4")
    hashes = murmurhash3_32(salted.ravel())
    values = rows.data.repeat(HASHES) * np.sign(hashes).astype(np.float64)
    parts = values, hashes % BUCKETS, rows.indptr.astype(np.int64) * HASHES
    sums = sparse.csr_array(parts, shape=(rows.shape[0], BUCKETS)).toarray()
    return (127 * normalize(sums)).round().astype(np.int8)
