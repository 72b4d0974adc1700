"""Reading a large input a part at a time."""

import re
import tempfile
import warnings
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from sortal.types import Floats

Result = TypeVar("Result")


def spans(n_rows: int, most: int) -> list[slice]:
    """Divide rows into parts of about one size. A tiny last one would tell little of its columns.

    >>> spans(7, 3)
    [slice(0, 2, None), slice(2, 4, None), slice(4, 7, None)]
    """
    n_parts = max(1, -(-n_rows // most))
    return [slice(*ends) for ends in pairwise(n_rows * n // n_parts for n in range(n_parts + 1))]


def with_notes(work: Callable[[], Result], span: slice, n_rows: int) -> tuple[Result, list[str]]:
    """Return the result of work on a span of rows, and its warnings. Messages say which span."""
    is_whole = span.stop - span.start == n_rows
    place = "" if is_whole else f"In the part that skips {span.start:,} rows: "
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        try:
            return work(), [f"{place}{one.message}" for one in caught]
        except ValueError as error:
            if is_whole:
                raise
            raise ValueError(f"{place}{error}") from error


class Notes:
    """Gives each part's warnings, but for those that differ from an earlier one only in figures."""

    def __init__(self) -> None:
        self.seen: set[str] = set()

    def give(self, notes: Iterable[str]) -> None:
        for note in notes:
            if (kind := re.sub(r"\d[\d,]*", "", note)) not in self.seen:
                self.seen.add(kind)
                warnings.warn(note, stacklevel=2)


def spill(parts: Iterable[Any]) -> Floats:
    """Put rows end to end in a temporary file, which lasts as long as the array that maps it."""
    with tempfile.TemporaryFile(buffering=0) as file:
        for part in parts:
            rest = np.ascontiguousarray(part).data.cast("B")
            try:
                while rest:
                    rest = rest[file.write(rest) :]
            except OSError as error:
                advice = f"{error.strerror}. Set TMPDIR to a folder with room for the features."
                raise OSError(error.errno, advice, tempfile.gettempdir()) from error
        return np.asarray(np.memmap(file, part.dtype, "r")).reshape(-1, part.shape[1])
