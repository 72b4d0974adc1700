"""What an index stores: named columns, each with a row for each item."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl

from sortal._utils.types import Bytes, Ints
from sortal.persistence.tags import stored

#: Each is an array or `Blobs`. docs/models.md lists them.
Columns: TypeAlias = dict[str, Any]


@stored("blobs")
@dataclass(frozen=True)
class Blobs:
    """Byte strings of any lengths, in two arrays that can stay on disk.

    >>> list(Blobs.of([b"one", b"", b"three"])[np.array([2, 0])])
    [b'three', b'one']
    """

    content: Bytes
    bounds: Ints

    @classmethod
    def of(cls, blobs: Iterable[bytes]) -> Self:
        blobs = list(blobs)
        return cls(np.frombuffer(b"".join(blobs), np.uint8), np.cumsum([0, *map(len, blobs)]))

    @classmethod
    def of_texts(cls, texts: pl.Series) -> Self:
        content = np.frombuffer(texts.str.join().cast(pl.Binary).item(), np.uint8)
        return cls(content, np.append(0, texts.str.len_bytes().cast(pl.Int64).cum_sum()))

    @classmethod
    def of_rows(cls, rows: Bytes) -> Self:
        return cls(rows.ravel(), rows.shape[1] * np.arange(len(rows) + 1))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[bytes]:
        return self._between(self.bounds[:-1], self.bounds[1:])

    def __getitem__(self, rows: Ints) -> Self:
        return self.of(self._between(self.bounds[rows], self.bounds[rows + 1]))

    def series(self) -> pl.Series:
        """Return the byte strings, with no Python object for each."""
        starts, lengths = pl.Series(self.bounds[:-1]), pl.Series(np.diff(self.bounds))
        whole = pl.Series([self.content.tobytes()]).new_from_index(0, len(self))
        return whole.to_frame().select(pl.first().bin.slice(starts, lengths)).to_series()

    def texts(self) -> list[str]:
        return [blob.decode() for blob in self]

    def _between(self, starts: Ints, ends: Ints) -> Iterator[bytes]:
        spans = map(slice, starts.tolist(), ends.tolist())
        return map(bytes, map(self.content.data.__getitem__, spans))


def take(columns: Columns, rows: Ints | slice) -> Columns:
    """Return these rows of each column."""
    return {name: column[rows] for name, column in columns.items()}


def join(parts: Sequence[Columns]) -> Columns:
    """Put columns end to end. Blobs that some part lacks are empty there."""
    if len(parts) == 1:
        return parts[0]
    kinds = {name: type(column) for part in parts for name, column in part.items()}

    def joined(name: str) -> Any:
        if kinds[name] is not Blobs:
            return np.concatenate([part[name] for part in parts])
        sizes = (len(next(iter(part.values()))) for part in parts)
        each = [p.get(name) or Blobs.of([b""] * n) for p, n in zip(parts, sizes, strict=True)]
        bounds = np.concatenate([[0], *(np.diff(one.bounds) for one in each)]).cumsum()
        return Blobs(np.concatenate([one.content for one in each]), bounds)

    return {name: joined(name) for name in kinds}
