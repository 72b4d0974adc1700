"""A table that stays on disk, in one Parquet file or a folder of them."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import numpy as np
import polars as pl
from polars.exceptions import PanicException, PolarsError

from sortal._utils.messages import first_line, listing, quoted
from sortal._utils.types import Ints
from sortal.exceptions import InputError
from sortal.io.frames import as_frame, from_arrow, is_arrow_category, polars_type

PART_ROWS, PART_VALUES = 2**17, 2**23  # read at once


@dataclass(frozen=True)
class ParquetFile:
    """One file. Polars reads any span of its rows quickly, and pyarrow what polars cannot."""

    path: Path
    keys: pl.DataFrame  # one row, from the names of its folders
    bounds: Ints  # the row at which each row group starts, and the last one ends
    categories: Sequence[str] = ()  # the columns that were saved as such
    needs_pyarrow: bool = False

    @classmethod
    def open(cls, path: Path, keys: pl.DataFrame) -> Self:
        """Read the header."""
        with _explained(path):
            try:
                header = import_module("pyarrow.parquet").read_metadata(path)
            except NotImplementedError:  # 128-bit integers, which only polars has
                return cls(path, keys, np.array([0, _scan(path).select(pl.len()).collect().item()]))
            declared = schema = header.schema.to_arrow_schema()
            if saved := (header.metadata or {}).get(b"ARROW:schema"):  # has categories of numbers
                declared = import_module("pyarrow.ipc").open_stream(base64.b64decode(saved)).schema
        sizes = [header.row_group(place).num_rows for place in range(header.num_row_groups)]
        categories = [field.name for field in declared if is_arrow_category(field.type)]
        is_odd = any(polars_type(kind) != kind for kind in schema.types)
        has_repeats = len(set(schema.names)) < len(schema)
        return cls(path, keys, np.cumsum([0, *sizes]), categories, is_odd or has_repeats)

    def read(self, start: int, stop: int, names: list[str] | None = None) -> pl.DataFrame:
        """Read a span of rows, in some columns or all."""
        with _explained(self.path):
            if self.needs_pyarrow:
                groups = np.flatnonzero((self.bounds[:-1] < stop) & (self.bounds[1:] > start))
                with import_module("pyarrow.parquet").ParquetFile(self.path) as file:
                    table = file.read_row_groups(groups.tolist())
                n_unread = self.bounds[self.bounds <= start][-1]
                scan = from_arrow(table.slice(start - n_unread, stop - start)).lazy()
            else:
                scan = _scan(self.path)[start:stop]
            categories = pl.col(self.categories).cast(pl.String).cast(pl.Categorical)
            own = scan.collect_schema() if self.keys.width else ()
            keys = [pl.lit(k[0], k.dtype).alias(k.name) for k in self.keys if k.name not in own]
            return scan.with_columns(categories, *keys).select(names or pl.all()).collect()


@dataclass(frozen=True)
class ParquetTable:
    """The rows of some files, end to end. Indexed like a frame, it reads only what is asked."""

    sources: list[ParquetFile]
    bounds: Ints  # the row at which each file starts, and the last one ends
    blank: pl.DataFrame  # no rows, in types that hold those of every file
    first: pl.DataFrame  # one row, with flat columns

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the files' headers. Folders such as `year=2026` give a column."""
        if not (files := parquet_files(path) if path.is_dir() else [path]):
            raise InputError(f"{path} holds no .parquet files.")
        keys = _partition_keys([file.relative_to(path) for file in files])
        sources, blanks = [], []
        for place, file in enumerate(files):
            sources.append(ParquetFile.open(file, keys[place : place + 1]))
            blanks.append(sources[-1].read(0, 0))
            if odd := sorted(set(blanks[0].columns) ^ set(blanks[-1].columns)):
                raise InputError(
                    f"{files[0]} and {file} are not parts of one table: only one of them has the "
                    f"column {listing(map(quoted, odd))}. Name one file, or give all the same."
                )
        with _explained(path, "holds columns whose types differ from file to file"):
            blank = pl.concat(blanks, how="diagonal_relaxed")
        bounds = np.cumsum([0, *(source.bounds[-1] for source in sources)])
        return cls(sources, bounds, blank, cls(sources, bounds, blank, blank)[:1])

    @property
    def files(self) -> list[Path]:
        return [source.path for source in self.sources]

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
            offset = self.bounds[place]
            span = int(firsts[place] - offset), int(lasts[place] - offset)
            frames.append(self.sources[place].read(*span, names))
        return pl.concat(frames, how="vertical_relaxed")


def parquet_files(folder: Path) -> list[Path]:
    """Return the files in the order of their paths, but no hidden or unfinished ones."""
    found = folder.rglob("*.[pP][aA][rR][qQ][uU][eE][tT]")
    shown = (one for one in found if all(n[0] not in "._" for n in one.relative_to(folder).parts))
    return sorted(one for one in shown if one.is_file())


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _partition_keys(files: list[Path]) -> pl.DataFrame:
    """Return a row for each file, from its folders such as `zip=0870`.

    A key is a whole number only if that loses nothing, such as a leading zero.
    """
    pairs = (re.findall(r"([^/=]+)=([^/]*)/", file.as_posix()) for file in files)
    rows = [{unquote(key): unquote(value) for key, value in some} for some in pairs]
    keys = []
    for column in pl.DataFrame(rows, infer_schema_length=None):
        text = column.replace("__HIVE_DEFAULT_PARTITION__", None)
        numbers = text.cast(pl.Int64, strict=False)
        keys.append(numbers if numbers.cast(pl.String).equals(text) else text)
    return pl.DataFrame(keys)


@contextmanager
def _explained(path: Path, fault: str = "is damaged, or is not a .parquet file") -> Iterator[None]:
    try:
        yield
    except (PolarsError, PanicException, import_module("pyarrow").ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # the system's own message is the better one
            raise
        raise InputError(f"{path} {fault} ({first_line(error)}). Save it again.") from error
