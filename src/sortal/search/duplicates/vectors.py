"""Vectors are the same if they lie far closer than unrelated items do by chance."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.chunks import in_chunks
from sortal._utils.types import Bools, Floats, Ints
from sortal.neighbors.search import search
from sortal.preprocessing.arrays import sample_rows
from sortal.preprocessing.base import PreparedData
from sortal.search.columns import Columns
from sortal.search.duplicates.groups import Matcher

REFERENCES = 2048
RANK = 20  # an item's local scale is its distance to the reference of this rank
MAX_SHARE = 0.25  # of that scale
CHANCE = 1e-3  # the share of items that may have an unrelated one within the limit
CHUNK = 1024  # rows that are converted at once


def fingerprint(prepared: PreparedData) -> Columns:
    """Checksums of what features leave out: the last digits, and a table's rare categories."""
    reader: Any = prepared.reader
    chunks = in_chunks(prepared.items, CHUNK)
    dense = (chunk if isinstance(chunk, np.ndarray) else chunk.toarray() for chunk in chunks)
    rows = (row for chunk in dense for row in chunk.astype(np.float32, order="C"))
    found = {"checksums": _checksums(rows)}
    if reader.names("category"):
        cells = reader.parse(prepared.table)[reader.names("category")].fill_null("")
        joined = cells.select(pl.concat_str(pl.all(), separator="\t").cast(pl.Binary))
        found["categories"] = _checksums(joined.to_series())
    return found


def make_matcher(items: Columns, tolerance: float) -> Matcher:
    """In m dimensions, the items within a distance r grow as r^m. Choose r to hold `CHANCE`."""
    features = items["features"]
    categories = items.get("categories", np.zeros((len(features), 1)))[:, 0]
    near = distances_to_references(features)
    n, rank = len(features), _rank(features)
    with np.errstate(divide="ignore", invalid="ignore"):
        growth = np.median(np.log(near[:, 1] / near[:, 0]))
        dimension = np.fmax(1, np.log(np.divide(rank, rank // 2)) / growth)
    n_within = max(1, rank) * n / min(n, REFERENCES)
    limits = tolerance * min(MAX_SHARE, (CHANCE / n_within) ** (1 / dimension)) * near[:, 1]

    def confirm(a: Ints, b: Ints) -> Bools:
        pairs = zip(in_chunks(a), in_chunks(b), strict=True)
        gaps = (features.take(x, 0).astype("f4") - features.take(y, 0) for x, y in pairs)
        distances = [np.linalg.norm(gap, axis=1) for gap in gaps]
        is_near = np.concatenate(distances) < np.minimum(limits[a], limits[b])
        return is_near & (categories[a] == categories[b])

    return Matcher([features], confirm)


def distances_to_references(keys: NDArray[Any]) -> Floats:
    """Return each row's distances to two of a sample: at half of `RANK`, and at that rank."""
    references = keys[sample_rows(np.arange(len(keys)), REFERENCES, np.random.default_rng(0))]
    rank = _rank(keys)
    found = (search(chunk, references, rank + 1) for chunk in in_chunks(keys))
    return np.vstack([one.distances[:, [rank // 2, rank]] for one in found])


def _rank(keys: NDArray[Any]) -> int:
    return min(RANK, len(keys) - 1)


def _checksums(contents: Iterable[Any]) -> Ints:
    return np.fromiter(map(zlib.crc32, contents), np.uint32)[:, None]
