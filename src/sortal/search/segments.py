"""A part of an index that never changes, and how it is searched."""

import math
import uuid
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.chunks import in_chunks
from sortal._utils.types import Ints
from sortal.neighbors.search import Neighbors, find_centres, search
from sortal.persistence.tags import stored
from sortal.preprocessing.arrays import sample_rows
from sortal.search.columns import Blobs, Columns, take
from sortal.search.hasher import Encoding, Hasher
from sortal.search.kernels import pack, scan_cells, shortlist_and_rerank, signs

MAX_FLAT = 2**15  # rows; a larger segment is divided into cells
SHORTLIST = 200
PER_CENTRE, LLOYD_STEPS = 160, 15  # good centres spare a fifth of the rows scanned
PROBES = 18  # cells, of about √n rows each
CELL_SHORTLIST = 8  # cells shortlisted for each one probed
RUN = 8192  # codes that are unpacked at once


@stored("segment")
@dataclass(frozen=True)
class Segment:
    """Columns of items. In a large segment they stand cell by cell.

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
        sample = features[sample_rows(np.arange(len(features)), PER_CENTRE * n_cells, rng)]
        centres = find_centres(sample.astype(np.float32), n_cells, rng, PER_CENTRE, LLOYD_STEPS)
        runs = in_chunks(features)
        cells = np.concatenate([search(run.astype("f4"), centres, 1).rows[:, 0] for run in runs])
        compact = centres.round().astype(np.int8) if features.dtype == np.int8 else centres
        coded = {"codes": hasher.recode(compact).codes, "features": compact}
        sizes = np.bincount(cells, minlength=n_cells)
        return cls._of_cells(take(columns, cells.argsort(kind="stable")), coded, sizes)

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
        return self._of_cells(
            columns, self.centres.columns, np.diff(kept.searchsorted(self.bounds))
        )

    def search(self, queries: Encoding, k: int, shortlist: int | None) -> Neighbors:
        """Return the nearest rows, by their features if it has those and else by their codes."""
        k, n_bits = min(k, len(self)), queries.asks.shape[1]
        if "features" not in self.columns:
            return self._search_codes(signs(queries.codes, n_bits), k)
        features = self.columns["features"]
        stretch = max(1, 64 // n_bits) ** 2  # short codes need a longer shortlist
        if self.centres is None or self.bounds is None:
            usual = max(SHORTLIST, 5 * k, len(self) // 100) * stretch
            size = max(k, shortlist or usual)
            return shortlist_and_rerank(queries, self._signs(n_bits), features, k, size)
        sizes = np.sort(np.diff(self.bounds))
        wanted = math.ceil(shortlist / sizes.mean()) if shortlist else PROBES
        n_probes = max(wanted, int(sizes.cumsum().searchsorted(k)) + 1)
        size = CELL_SHORTLIST * n_probes * stretch
        probes = self.centres.search(queries, n_probes, size).rows
        return scan_cells(queries.features, features.__getitem__, self.bounds, probes, k)

    def _search_codes(self, queries: NDArray[np.int8], k: int) -> Neighbors:
        """Compare with every code. Signs that differ in h bits lie √(4h) apart."""
        codes, n_bits = self.columns["codes"], queries.shape[1]
        bounds = np.append(np.arange(0, len(self), max(k, RUN)), len(self))
        probes = np.tile(np.arange(len(bounds) - 1), (len(queries), 1))
        found = scan_cells(queries, lambda rows: signs(codes[rows], n_bits), bounds, probes, k)
        return Neighbors(found.rows, (np.square(found.distances) / 4).round())

    def _signs(self, n_bits: int) -> Any:
        if "_packed" not in vars(self):
            vars(self)["_packed"] = pack(signs(self.columns["codes"], n_bits))
        return vars(self)["_packed"]
