"""From whatever the user points at to items, and what is known about each."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from sortal.files import tables
from sortal.files.arrays import read_arrays
from sortal.files.delimited import looks_like_table
from sortal.files.folders import TEXTS, list_files, read_texts
from sortal.files.plain import check_size, read_text
from sortal.inputs.frames import require_columns
from sortal.messages import quoted


@dataclass(frozen=True)
class Source:
    """Items as the estimators take them, and columns with a row for each, such as ids."""

    items: Any
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    skipped: dict[str, str] = field(default_factory=dict)  # by name, why a file is no item

    @property
    def is_table(self) -> bool:
        return self.items is self.columns

    def column(self, name: str) -> pl.Series:
        """Return a column, or refuse if there is none of that name."""
        if self.columns.width == 0:
            raise ValueError(f"The input has no column {quoted(name)} with a value for each item.")
        require_columns(self.columns, [name])
        return self.columns[name]


def read_source(
    path: Path, aside: Collection[str] = (), sheet: str | None = None, encoding: str | None = None
) -> Source:
    """Read a folder, or a file by its extension. `aside` names arrays that are not the items."""
    size, suffix = path.stat().st_size, path.suffix.lower()
    if path.is_dir() or suffix == ".zip":
        return _from_folder(path, encoding)
    if suffix in (".npy", ".npz"):
        return Source(*read_arrays(path, aside))
    if suffix in tables.SUFFIXES:
        table = tables.read_table(path, sheet=sheet, encoding=encoding)
        return Source(table, table)
    if suffix != ".txt":
        raise ValueError(
            f"{path}: sortal reads {', '.join(tables.SUFFIXES)}, .txt, .npy and .npz files, and "
            "folders or .zip archives of photos or texts. Save the data as one of these."
        )
    check_size(path, size)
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
    return Source(
        list(items.values()), pl.DataFrame({"id": list(items), "folder": folders}), skipped
    )
