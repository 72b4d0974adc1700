"""A table that stays on disk, in one Parquet file or a folder of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from sortal._utils.messages import first_line, listing, quoted
from sortal._utils.types import Ints
from sortal.exceptions import InputError
from sortal.io.frames import as_frame

PART_ROWS, PART_VALUES = 2**17, 2**23  # read at once


@dataclass(frozen=True)
class ParquetTable:
    """The rows of some files, end to end. Indexed like a frame, it reads only what is asked."""

    files: list[Path]
    bounds: Ints  # the row at which each file starts, and the last one ends
    blank: pl.DataFrame  # no rows, in types that hold those of every file
    first: pl.DataFrame  # one row, with flat columns

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the files' headers. Folders such as `year=2026` give a column."""
        if not (files := parquet_files(path) if path.is_dir() else [path]):
            raise InputError(f"{path} holds no .parquet files.")
        blanks, sizes = [], [0]
        for file in files:
            with _scanning(file) as scan:
                blanks.append(scan.clear().collect())
                sizes.append(scan.select(pl.len()).collect().item())
            if odd := sorted(set(blanks[0].columns) ^ set(blanks[-1].columns)):
                raise InputError(
                    f"{files[0]} and {file} are not parts of one table: only one of them has the "
                    f"column {listing(map(quoted, odd))}. Name one file, or give all the same."
                )
        with _scanning(path, "holds columns whose types differ from file to file"):
            blank = pl.concat(blanks, how="diagonal_relaxed")
        bounds = np.cumsum(sizes)
        return cls(files, bounds, blank, cls(files, bounds, blank, blank)[:1])

    @property
    def columns(self) -> list[str]:
        return self.first.columns

    @property
    def part_size(self) -> int:
        """The number of rows to read at once. Each value of a list counts."""
        lists = (
            cells.list.len().fill_null(512)[0] for cells in self.first if cells.dtype == pl.List
        )
        return min(PART_ROWS, 1 + PART_VALUES // (self.first.width + sum(lists)))

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def __getitem__(self, rows: slice | Ints) -> pl.DataFrame:
        """Read a span of rows, or some rows in rising order."""
        if isinstance(rows, slice):
            return as_frame(self._read(rows, self.blank.columns))
        parts = np.split(rows, np.flatnonzero(np.diff(rows // self.part_size)) + 1)
        return pl.concat(self[some[0] : some[-1] + 1][some - some[0]] for some in parts)

    def get_column(self, name: str) -> pl.Series:
        """Read one whole column, which may be a field of a struct."""
        holders = [one for one in self.blank.columns if f"{name}.".startswith(f"{one}.")]
        return as_frame(self._read(slice(None), holders))[name]

    def _read(self, rows: slice, names: list[str]) -> pl.DataFrame:
        start, stop, _ = rows.indices(len(self))
        firsts, lasts = self.bounds[:-1].clip(min=start), self.bounds[1:].clip(max=stop)
        frames = [self.blank[names]]
        for place in np.flatnonzero(firsts < lasts):
            offset, length = firsts[place] - self.bounds[place], lasts[place] - firsts[place]
            with _scanning(self.files[place]) as scan:
                frames.append(scan.select(names).slice(offset, length).collect())
        return pl.concat(frames, how="vertical_relaxed")


def parquet_files(folder: Path) -> list[Path]:
    """Return the files in the order of their paths, but no hidden or unfinished ones."""
    found = folder.rglob("*.[pP][aA][rR][qQ][uU][eE][tT]")
    shown = (one for one in found if all(n[0] not in "._" for n in one.relative_to(folder).parts))
    return sorted(one for one in shown if one.is_file())


@contextmanager
def _scanning(
    path: Path, fault: str = "is damaged, or is not a .parquet file"
) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(path, glob=False, hive_partitioning=True)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} {fault} ({first_line(error)}). Save it again.") from error
