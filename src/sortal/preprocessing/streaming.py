"""Reading a large input a part at a time."""

import re
import tempfile
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from sortal._utils.messages import warn
from sortal._utils.types import Floats
from sortal.exceptions import InputError

Result = TypeVar("Result")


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
            raise InputError(f"{place}{error}") from error


class Notes:
    """Gives each part's warnings, but for those that differ from an earlier one only in figures."""

    def __init__(self) -> None:
        self.seen: set[str] = set()

    def give(self, notes: Iterable[str]) -> None:
        for note in notes:
            if (kind := re.sub(r"\d[\d,]*", "", note)) not in self.seen:
                self.seen.add(kind)
                warn(note)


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
