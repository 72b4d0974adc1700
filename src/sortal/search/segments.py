"""A part of an index that never changes, and how it is searched."""

import math
import uuid
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numkong
import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.chunks import chunk_size, slices
from sortal._utils.types import Bytes, Ints
from sortal.neighbors.ivf import BLOCK, map_threads, pack, partition, scan_cells
from sortal.neighbors.search import Neighbors, find_centres, merge_neighbors
from sortal.persistence.tags import stored
from sortal.search.columns import Blobs, Columns, take
from sortal.search.hasher import Encoding, Hasher

MAX_FLAT = 2**15  # rows; a larger segment is divided into cells
SHORTLIST = 200
PER_CENTRE, LLOYD_STEPS = 160, 15  # good centres spare a fifth of the rows scanned
PROBES = 18  # cells, of about √n rows each
CELL_SHORTLIST = 8  # cells shortlisted for each one probed
CODES_AT_ONCE = 8192  # that are unpacked


@stored("segment")
@dataclass(frozen=True)
class Segment:
    """Columns of items. A large segment is an inverted file: its rows stand cell by cell.

    The centres of the cells then form a segment of their own, and a query first searches that.
    """

    columns: Columns
    centres: "Segment | None" = None
    bounds: Ints | None = None  # the row at which each cell starts, and the last one ends
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def build(cls, columns: Columns, hasher: Hasher) -> Self:
        """Divide the items into cells, if they are many."""
        features = columns.get("features", ())
        if len(features) <= MAX_FLAT:
            return cls(columns)
        rng, n_cells = np.random.default_rng(0), math.isqrt(len(features))
        centres = find_centres(features, n_cells, rng, PER_CENTRE, LLOYD_STEPS)
        lists, _ = partition(features, centres)
        compact = centres.round().astype(np.int8) if features.dtype == np.int8 else centres
        coded = {"codes": hasher._encode_features(compact).codes, "features": compact}
        return cls._of_cells(take(columns, lists.rows), coded, lists.sizes)

    @classmethod
    def _of_cells(cls, columns: Columns, centres: Columns, sizes: Ints) -> Self:
        used = np.flatnonzero(sizes)
        return cls(columns, cls(take(centres, used)), np.append(0, sizes[used].cumsum()))

    def __len__(self) -> int:
        return len(self.columns["codes"])

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}  # not what is cached

    @cached_property
    def ids(self) -> pl.Series:
        ids = self.columns["ids"]
        return ids.series().cast(pl.String) if isinstance(ids, Blobs) else pl.Series(ids)

    def without(self, ids: pl.Series) -> Self:
        """Return a segment of the other items."""
        kept = (~self.ids.is_in(ids.implode())).arg_true().to_numpy().astype(np.int64)
        if len(kept) == len(self):
            return self
        columns = take(self.columns, kept)
        if self.centres is None or self.bounds is None or len(kept) <= MAX_FLAT // 2:
            return type(self)(columns)
        sizes = np.diff(kept.searchsorted(self.bounds))
        return self._of_cells(columns, self.centres.columns, sizes)

    def search(self, queries: Encoding, k: int, shortlist: int | None) -> Neighbors:
        """Return the nearest rows, by their features if it has those and else by their codes."""
        k, n_bits = min(k, len(self)), queries.query_weights.shape[1]
        if "features" not in self.columns:
            return self._search_codes(signs(queries.codes, n_bits), k)
        features = self.columns["features"]
        factor = max(1, 64 // n_bits) ** 2  # short codes need a longer shortlist
        if self.centres is None or self.bounds is None:
            usual = max(SHORTLIST, 5 * k, len(self) // 100) * factor
            return self._rerank(queries, k, min(len(self), max(k, shortlist or usual)))
        sizes = np.sort(np.diff(self.bounds))
        wanted = math.ceil(shortlist / sizes.mean()) if shortlist else PROBES
        n_probes = max(wanted, int(sizes.cumsum().searchsorted(k)) + 1)
        size = CELL_SHORTLIST * n_probes * factor
        probes = self.centres.search(queries, n_probes, size).rows
        return scan_cells(queries.features, features.__getitem__, self.bounds, probes, k)

    def _search_codes(self, queries: NDArray[np.int8], k: int) -> Neighbors:
        """Compare with every code. Signs that differ in h bits lie √(4h) apart."""
        codes, n_bits = self.columns["codes"], queries.shape[1]
        bounds = np.append(np.arange(0, len(self), max(k, CODES_AT_ONCE)), len(self))
        probes = np.tile(np.arange(len(bounds) - 1), (len(queries), 1))
        found = scan_cells(queries, lambda rows: signs(codes[rows], n_bits), bounds, probes, k)
        return Neighbors(found.rows, (np.square(found.distances) / 4).round())

    def _rerank(self, queries: Encoding, k: int, size: int) -> Neighbors:
        """Shortlist `size` rows by their codes, and return the `k` with the nearest features.

        Each differing bit counts by the query's weight for it. That weighted Hamming distance
        falls as the dot product of the weights and the signs rises.
        """
        n, features, weights = len(self), self.columns["features"], queries.query_weights
        if "_packed" not in vars(self):
            vars(self)["_packed"] = pack(signs(self.columns["codes"], weights.shape[1]))

        def answer(span: slice) -> Neighbors:
            agreement = np.asarray(numkong.dots_packed(weights[span], vars(self)["_packed"]))
            rows = agreement.argpartition(n - size, axis=1)[:, n - size :]
            repeated = queries.features[span].repeat(size, axis=0)
            squares = np.asarray(numkong.sqeuclidean(repeated, features.take(rows.ravel(), axis=0)))
            return merge_neighbors([(rows, np.sqrt(squares.reshape(rows.shape), dtype="f4"))], k)

        spans = slices(len(weights), chunk_size(max(n, size * features.shape[1] // 4), BLOCK))
        found = map_threads(answer, spans, BLOCK * len(spans))
        return Neighbors(*map(np.concatenate, zip(*found, strict=True)))


def signs(codes: Bytes, n_bits: int) -> NDArray[np.int8]:
    """Unpack codes to −1 and 1.

    >>> signs(np.array([[0b10100000]], np.uint8), 4)
    array([[ 1, -1,  1, -1]], dtype=int8)
    """
    return 2 * np.unpackbits(codes, axis=1, count=n_bits).view(np.int8) - 1
