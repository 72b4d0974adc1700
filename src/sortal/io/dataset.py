"""The one way in: a file, a folder or a Python object → a `Dataset`."""

import re
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from os.path import exists
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self

import polars as pl
from scipy import sparse

from sortal._utils.messages import option, quoted, readable
from sortal.exceptions import InputError
from sortal.io import tables
from sortal.io.arrays import read_arrays
from sortal.io.delimited import looks_like_table
from sortal.io.folders import IMAGES, TEXTS, holds_table, list_files, read_texts
from sortal.io.frames import as_frame, as_texts, is_flat, is_table, require_columns
from sortal.io.parquet import ParquetTable
from sortal.io.text import check_size, read_text


@dataclass(frozen=True)
class Dataset:
    """Items and what is known of each, such as its id. Any estimator takes one as `X`.

    `read_dataset` makes one.

    Attributes
    ----------
    kind : {"table", "texts", "images", "array"}
        What the items are.
    items : polars.DataFrame, list of files, ndarray or sparse matrix
        Texts are a frame with the one column "text". A large Parquet table stays on disk.
    columns : polars.DataFrame
        A table's own columns, the "id" and "folder" of files, or the other arrays of a .npz file.
    skipped : dict of str to str
        By name, why a file in the folder is not an item.
    files : list of Path
        The files that it was read from.
    id_column : str or None
        The column that names the items, if one was chosen.
    text_columns : list of str
        The columns to take as a fitted model's text columns, whatever those were called.

    Examples
    --------
    >>> _ = Path("pets.csv").write_text("name,legs\\nRex,4\\nTweety,2")
    >>> dataset = read_dataset("pets.csv", id_column="name")
    >>> dataset.kind, len(dataset), dataset.column("legs").to_list()
    ('table', 2, ['4', '2'])
    """

    kind: Literal["table", "texts", "images", "array"]
    items: Any = field(repr=False)
    columns: Any = field(default_factory=pl.DataFrame, repr=False)
    skipped: dict[str, str] = field(default_factory=dict, repr=False)
    files: Sequence[Path] = field(default=(), repr=False)
    id_column: str | None = None
    text_columns: Sequence[str] = ()
    first_row: int = 0  # of a part, within the whole
    library: str = "polars"  # that a table came from
    ends: Any = field(default=None, repr=False)  # of the episodes in a flat array of steps

    def __len__(self) -> int:
        return self.items.shape[0] if hasattr(self.items, "shape") else len(self.items)

    @property
    def is_on_disk(self) -> bool:
        """Whether this is a table that is read a part at a time."""
        return isinstance(self.items, ParquetTable)

    def part(self, span: slice) -> Self:
        """Return a span of the rows, in memory.

        Parameters
        ----------
        span : slice
            The rows, with no step.

        Returns
        -------
        part : Dataset
        """
        columns, first_row = self.columns[span], self.first_row + (span.start or 0)
        items = columns if self.kind == "table" else self.items[span]
        return replace(self, items=items, columns=columns, first_row=first_row)

    def load(self) -> Self:
        """Return the dataset with all of a table in memory.

        Returns
        -------
        dataset : Dataset

        Raises
        ------
        InputError
            If the files are too large to read at once.
        """
        if not self.is_on_disk:
            return self
        check_size(self.files[0], sum(file.stat().st_size for file in self.files))
        return self.part(slice(None))

    def column(self, name: str) -> pl.Series:
        """Return one of the `columns`.

        Parameters
        ----------
        name : str
            The column's name.

        Returns
        -------
        column : polars.Series of shape (n_items,)

        Raises
        ------
        InputError
            If there is no such column.
        """
        if not self.columns.columns:
            raise InputError(f"The input has no column {quoted(name)} with a value for each item.")
        require_columns(self.columns, [name])
        return self.columns.get_column(name)


def read_dataset(
    path: str | PathLike[str],
    *,
    id_column: str | None = None,
    text: Sequence[str] = (),
    aside: Collection[str | None] = (),
    sheet: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read any file or folder that the command takes.

    Parameters
    ----------
    path : str or path-like
        A table, a .txt file of lines, a .npy or .npz file, an image, a folder of Parquet files, or
        a folder or .zip archive of photos or texts.
    id_column : str, default=None
        The column that names each item. By default an evident one, or else row numbers.
    text : list of str, default=()
        The columns to take as a fitted model's text columns, if their names have changed.
    aside : list of str, default=()
        Arrays of a .npz file that are not the items, such as known classes.
    sheet : str, default=None
        A workbook's sheet. By default the largest.
    encoding : str, default=None
        A text file's encoding. By default it is recognised.

    Returns
    -------
    dataset : Dataset

    Raises
    ------
    InputError
        If the content cannot be read, or is ambiguous.
    FileNotFoundError
        If there is no such file.

    Examples
    --------
    >>> _ = Path("lines.txt").write_text("Where is my card?\\nHow do I top up?")
    >>> read_dataset("lines.txt").kind
    'texts'
    """
    (path := Path(path)).stat()  # says if it is missing
    if holds_table(path) if path.is_dir() else path.suffix.lower() == ".parquet":
        table = ParquetTable.open(path)
        dataset = Dataset("table", table, table, files=table.files)
        dataset = dataset.load() if len(table) <= table.part_size else dataset
    elif path.is_dir() or path.suffix.lower() == ".zip":
        dataset = _read_folder(path, encoding)
    else:
        names = [name for name in (id_column, *aside) if name]
        dataset = replace(_read_file(path, names, sheet, encoding), files=[path])
    if id_column is not None:
        dataset.part(slice(1)).column(id_column)  # a wrong name fails before the long part
    return replace(dataset, id_column=id_column, text_columns=text)


def as_dataset(X: Any) -> Dataset:
    """Say, once, what kind of thing a user has passed as `X`."""
    if isinstance(X, Dataset):
        return X
    if isinstance(X, str) and not exists(X) and not re.search(r"\S\.\w{2,7}$", X):  # noqa: PTH110
        raise InputError(
            "Give the items themselves, such as a list of str for texts, or the path of a file. "
            f"There is no file {quoted(X)}."
        )
    if isinstance(X, str | PathLike):
        return read_dataset(X)
    if is_table(X):
        table = as_frame(X)
        return Dataset("table", table, table, library=type(X).__module__.partition(".")[0])
    if is_flat(X) and isinstance(next(iter(X), None), Path | zipfile.Path):
        return Dataset("images", [f if isinstance(f, zipfile.Path) else Path(f) for f in X])
    texts = as_texts(X)
    return Dataset("array", X) if texts is None else Dataset("texts", texts)


def _read_file(
    path: Path, aside: Collection[str], sheet: str | None, encoding: str | None
) -> Dataset:
    suffix = path.suffix.lower()
    if suffix in IMAGES:
        return Dataset("images", [path], pl.DataFrame({"id": [readable(path.name)]}))
    if suffix in (".npy", ".npz"):
        items, columns = read_arrays(path, aside)
        return Dataset(
            "array", sparse.csr_array(items) if sparse.issparse(items) else items, columns
        )
    if suffix == ".txt":
        check_size(path, path.stat().st_size)
        lines = re.split(r"\r\n?|\n", read_text(path, encoding).rstrip())
        if lines == [""]:
            raise InputError(f"{path} is empty.")
        if not looks_like_table(lines):
            return as_dataset(lines)
    elif suffix not in tables.SUFFIXES:
        raise InputError(
            f"{path}: sortal reads {', '.join(tables.SUFFIXES)}, .txt, .npy and .npz files, and "
            "folders or .zip archives of photos or texts. Save the data as one of these."
        )
    table = tables.read_table(path, sheet=sheet, encoding=encoding)
    return Dataset("table", table, table)


def _read_folder(path: Path, encoding: str | None) -> Dataset:
    files, skipped = list_files(path)
    items: dict[str, Any] = files
    if PurePosixPath(next(iter(files))).suffix.lower() in TEXTS:
        items, unread = read_texts(files, encoding)
        skipped |= unread
    if not items:
        raise InputError(f"No text file in {path} can be read. Give {option('encoding')}.")
    folders = [str(PurePosixPath(name).parent) for name in items]
    return replace(
        as_dataset(list(items.values())),
        columns=pl.DataFrame({"id": list(items), "folder": folders}),
        skipped=skipped,
        files=[file for file in files.values() if isinstance(file, Path)] or [path],
    )
