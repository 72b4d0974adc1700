"""What an index stores: named columns, each with a row for each item."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self, TypeAlias

import numpy as np

from sortal.types import Bytes, Ints

RUN = 2**14  # rows

#: Each is an array or `Blobs`. docs/models.md lists them.
Columns: TypeAlias = dict[str, Any]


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

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[bytes]:
        return self._between(self.bounds[:-1], self.bounds[1:])

    def __getitem__(self, rows: Ints) -> Self:
        return self.of(self._between(self.bounds[rows], self.bounds[rows + 1]))

    def texts(self) -> list[str]:
        return [blob.decode() for blob in self]

    def _between(self, starts: Ints, ends: Ints) -> Iterator[bytes]:
        spans = map(slice, starts.tolist(), ends.tolist())
        return map(bytes, map(self.content.data.__getitem__, spans))


def in_runs(rows: Any, size: int = RUN) -> Iterator[Any]:
    """Yield an array a few rows at a time, so that converting them takes little memory."""
    return (rows[start : start + size] for start in range(0, rows.shape[0], size))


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
        each = (part.get(name) or [b""] * len(next(iter(part.values()))) for part in parts)
        return Blobs.of(chain.from_iterable(each))

    return {name: joined(name) for name in kinds}
