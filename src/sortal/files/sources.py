"""From whatever the user points at to items, and what is known about each."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl
from scipy import sparse

from sortal.files import tables
from sortal.files.arrays import read_arrays
from sortal.files.delimited import looks_like_table
from sortal.files.folders import IMAGES, TEXTS, holds_table, list_files, read_texts
from sortal.files.plain import check_size, read_text
from sortal.inputs.frames import require_columns
from sortal.inputs.parquet import Parquet, parquet_files
from sortal.messages import quoted, readable


@dataclass(frozen=True)
class Source:
    """Items as the estimators take them, and columns with a row for each, such as ids."""

    items: Any
    columns: Any = field(default_factory=pl.DataFrame)  # or a table on disk
    skipped: dict[str, str] = field(default_factory=dict)  # by name, why a file is no item
    files: Sequence[Path] = ()  # that it is read from

    def __len__(self) -> int:
        return self.items.shape[0] if hasattr(self.items, "shape") else len(self.items)

    def part(self, span: slice) -> "Source":
        """Return a span of the rows, in memory."""
        columns = self.columns[span]
        return Source(columns if self.is_table else self.items[span], columns)

    @property
    def is_table(self) -> bool:
        return self.items is self.columns

    def column(self, name: str) -> pl.Series:
        """Return a column, or refuse if there is none of that name."""
        if not self.columns.columns:
            raise ValueError(f"The input has no column {quoted(name)} with a value for each item.")
        require_columns(self.columns, [name])
        return self.columns.get_column(name)


def read_source(
    path: Path,
    aside: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    streams: bool = False,
) -> Source:
    """Read a folder, or a file by its extension. `aside` names arrays that are not the items.

    With `streams`, a large Parquet table stays on disk.
    """
    path.stat()  # says if it is missing
    if holds_table(path) if path.is_dir() else path.suffix.lower() == ".parquet":
        if not streams or len(table := Parquet.open(path)) <= table.part_size:
            frame = tables.read_table(path)
            return Source(frame, frame, files=parquet_files(path) or [path])
        return Source(table, table, files=table.files)
    if path.is_dir() or path.suffix.lower() == ".zip":
        return _from_folder(path, encoding)
    return replace(_from_file(path, aside, sheet, encoding), files=[path])


def _from_file(
    path: Path, aside: Collection[str], sheet: str | None, encoding: str | None
) -> Source:
    suffix = path.suffix.lower()
    if suffix in IMAGES:
        return Source([path], pl.DataFrame({"id": [readable(path.name)]}))
    if suffix in (".npy", ".npz"):
        items, columns = read_arrays(path, aside)
        return Source(sparse.csr_array(items) if sparse.issparse(items) else items, columns)
    if suffix in tables.SUFFIXES:
        table = tables.read_table(path, sheet=sheet, encoding=encoding)
        return Source(table, table)
    if suffix != ".txt":
        raise ValueError(
            f"{path}: sortal reads {', '.join(tables.SUFFIXES)}, .txt, .npy and .npz files, and "
            "folders or .zip archives of photos or texts. Save the data as one of these."
        )
    check_size(path, path.stat().st_size)
    lines = re.split(r"\r\n?|\n", read_text(path, encoding).rstrip())
    if lines == [""]:
        raise ValueError(f"{path} is empty.")
    if looks_like_table(lines):
        table = tables.read_table(path, encoding=encoding)
        return Source(table, table)
    return Source(lines)


def _from_folder(path: Path, encoding: str | None) -> Source:
    files, skipped = list_files(path)
    items: dict[str, Any] = files
    if PurePosixPath(next(iter(files))).suffix.lower() in TEXTS:
        items, unread = read_texts(files, encoding)
        skipped |= unread
    if not items:
        raise ValueError(f"No text file in {path} can be read. Name the encoding with --encoding.")
    folders = [str(PurePosixPath(name).parent) for name in items]
    columns = pl.DataFrame({"id": list(items), "folder": folders})
    on_disk = [file for file in files.values() if isinstance(file, Path)] or [path]
    return Source(list(items.values()), columns, skipped, on_disk)
