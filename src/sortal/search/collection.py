"""All the segments of an index, as one. A position is a row number that counts through them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.chunks import chunk_size, slices
from sortal._utils.types import Ints
from sortal.neighbors.search import Neighbors, merge_neighbors
from sortal.search.columns import Blobs, Columns, join, take
from sortal.search.hasher import Encoding, Hasher
from sortal.search.segments import Segment

MAX_ROWS = 2**20  # in a segment. Each row of a larger one would take longer to place in its cell.
ANSWERS = 2**18  # sought at once


@dataclass(frozen=True)
class SegmentList:
    """Segments, oldest first and none empty. A change makes a new list."""

    segments: Sequence[Segment] = ()

    def __len__(self) -> int:
        return sum(map(len, self.segments))

    @property
    def id_type(self) -> pl.DataType | None:
        if not self.segments:
            return None
        return pl.String() if isinstance(self.segments[0].columns["ids"], Blobs) else pl.Int64()

    def next_number(self) -> int:
        """Return a number above every id that is one."""
        if self.id_type != pl.Int64:
            return 0
        return 1 + max(int(segment.columns["ids"].max()) for segment in self.segments)

    def with_items(self, new: Columns, hasher: Hasher) -> Self:
        """Join new items with the last segments, while those are not much larger.

        Segments so stay few, and an item is rewritten only about log n times.
        """
        segments, parts, size = list(self.segments), [new], len(new["codes"])
        while segments and len(segments[-1]) <= min(4 * size, MAX_ROWS - size):
            size += len(segments[-1])
            parts.insert(0, segments.pop().columns)
        return type(self)([*segments, Segment.build(join(parts), hasher)])

    def without(self, ids: pl.Series) -> Self:
        return type(self)([rest for one in self.segments if len(rest := one.without(ids))])

    def find(self, ids: pl.Series) -> Ints:
        """Return the position of each id, or −1."""
        if not self.segments:
            return np.full(len(ids), -1)
        held = pl.concat([segment.ids for segment in self.segments])
        positions = held.is_in(ids.implode()).arg_true().cast(pl.Int64)
        return ids.replace_strict(held[positions], positions, default=-1).to_numpy()

    def whole(self, *names: str) -> Columns:
        """Read those of these columns that there are."""
        return join([_only(segment.columns, names) for segment in self.segments])

    def columns_at(self, positions: Ints, *names: str) -> Columns:
        """Read them at some positions, and nowhere else."""
        starts = self._starts()
        owners = starts.searchsorted(positions, side="right") - 1
        parts = [
            take(_only(segment.columns, names), positions[owners == number] - starts[number])
            for number, segment in enumerate(self.segments)
        ]
        if len(parts) == 1:
            return parts[0]
        return take(join(parts), owners.argsort(kind="stable").argsort())

    def ids_at(self, positions: Ints) -> NDArray[Any]:
        if not self.segments:
            return positions
        ids = self.columns_at(positions.ravel(), "ids")["ids"]
        ids = np.array(ids.texts(), dtype=object) if isinstance(ids, Blobs) else ids
        return ids.reshape(positions.shape)

    def search(self, queries: Encoding, k: int, shortlist: int | None) -> Neighbors:
        """Return the positions of the `k` nearest items, or of all if there are fewer."""
        n, k = len(queries.codes), min(k, len(self))
        positions, distances = np.empty((n, k), np.int64), np.empty((n, k), np.float32)
        for span in slices(n if k else 0, chunk_size(k, ANSWERS, ANSWERS)):
            some = Encoding(**take(queries._asdict(), span))
            found = (segment.search(some, k, shortlist) for segment in self.segments)
            pairs = zip(found, self._starts(), strict=True)
            parts = ((one.rows + start, one.distances) for one, start in pairs)
            positions[span], distances[span] = merge_neighbors(parts, k)
        return Neighbors(positions, distances)

    def _starts(self) -> Ints:
        return np.cumsum([0, *map(len, self.segments)])[:-1]


def _only(columns: Columns, names: Sequence[str]) -> Columns:
    return {name: columns[name] for name in names if name in columns}
