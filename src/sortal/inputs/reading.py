"""Whatever users pass as `X` → numbers, by a reader that is learned in `fit` and saved."""

import math
import os
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from tqdm.auto import tqdm

from sortal.encoders import photos
from sortal.encoders.photos import PhotoEncoder, Pixels
from sortal.encoders.pretrained import Pretrained, Work
from sortal.encoders.sentences import SentenceEncoder
from sortal.inputs.frames import TEXT, as_frame, as_texts, is_flat, is_table
from sortal.inputs.items import ArrayReader, check_array_items, sample_rows
from sortal.inputs.numbers import decimal_mark
from sortal.inputs.parquet import PART_ROWS, PART_VALUES, Parquet, parquet_files
from sortal.inputs.parts import Notes, spans, spill, with_notes
from sortal.inputs.roles import FEATURES, Column, choose_roles, counts_rows, filled, parse
from sortal.inputs.rows import RowReader
from sortal.inputs.schema import Schema
from sortal.inputs.tables import TableReader
from sortal.messages import count, listing, quoted
from sortal.types import File, Ints, Items

FileReader: TypeAlias = PhotoEncoder | Pixels
Reader: TypeAlias = ArrayReader | TableReader | RowReader | FileReader
Result = TypeVar("Result")

PART_TEXTS, PART_PHOTOS = 8192, 1024  # that are encoded as one part: a minute's work at most
READER_ROWS = 2**16  # of a table on disk, from which its reader is learned


@dataclass(frozen=True)
class Reading:
    """Items as numbers. Any method of a model takes one in place of `X`, and spares the work."""

    given: Any = field(repr=False)  # X itself
    reader: Reader = field(repr=False)
    items: Items  # a row for each item that could be read
    table: pl.DataFrame | Parquet | None = field(default=None, repr=False)  # if X is one
    skipped: dict[int, str] = field(default_factory=dict)  # by row, why a file could not be read

    def __len__(self) -> int:
        return self.items.shape[0] + len(self.skipped)

    @property
    def is_scaled(self) -> bool:
        """Whether the reader has already given each column of `items` its due weight."""
        return not isinstance(self.reader, ArrayReader)

    @property
    def kept(self) -> Ints:
        """The rows of `X` that `items` stand for."""
        return np.delete(np.arange(len(self)), list(self.skipped))

    def part(self, span: slice) -> "Reading":
        """Return a span of the rows, with those of any table in memory."""
        start, stop = span.start, span.stop
        skipped = {row - start: why for row, why in self.skipped.items() if start <= row < stop}
        first = start - sum(row < start for row in self.skipped)
        items = self.items[first : first + stop - start - len(skipped)]
        table = None if self.table is None else self.table[span]
        given = self.given[span] if isinstance(self.reader, FileReader) else None
        return Reading(given, self.reader, items, table, skipped)

    def spread(self, answers: NDArray[Any]) -> NDArray[Any]:
        """Give answers a row for each row of `X`. One skipped gets −1, NaN, True or zero bytes."""
        if not self.skipped:
            return answers
        blank = {"f": np.nan, "b": True, "u": 0}.get(answers.dtype.kind, -1)
        spread = np.full((len(self), *answers.shape[1:]), blank, answers.dtype)
        spread[self.kept] = answers
        return spread


def fit_reader(
    X: Any,
    roles: Mapping[str, str] | None,
    encoder: str | PathLike[str] | None,
    each_column: bool,
    rng: np.random.Generator,
    work: Work,
) -> Reading:
    """Learn how to read items like `X`, and read them."""
    if (parquet := as_parquet(X)) is not None:
        if len(parquet) <= parquet.part_size:
            return fit_reader(parquet[:], roles, encoder, each_column, rng, work)
        size = min(READER_ROWS, parquet.part_size)
        sample = parquet[sample_rows(np.arange(len(parquet)), size, rng)]
        roles = dict.fromkeys(_row_numbers(parquet, sample), "id") | dict(roles or {})
        try:
            with warnings.catch_warnings(
                action="ignore", category=UserWarning
            ):  # parts repeat them
                reader = fit_reader(sample, roles, encoder, each_column, rng, work).reader
        except ValueError as error:
            raise ValueError(f"In a sample of the rows: {error}") from error
        return read(parquet, reader, work)
    if (files := as_files(X)) is not None:
        if encoder == "tfidf":
            raise ValueError("tfidf is for texts. The offline encoder for photos is pixels.")
        if encoder == "pixels":
            return _read_files(files, Pixels(), work)
        source = Pretrained.find(encoder or photos.DEFAULT, "pixels")
        return _read_files(files, PhotoEncoder(source), work)
    if is_table(X):
        table = as_frame(X)
        columns = choose_roles(table, roles or {}, decimal_mark(table))
    elif not roles and (texts := as_texts(X)) is not None:
        table, columns = texts, [Column(TEXT, "text")]
    else:
        return _read_array(X, roles)
    if encoder == "pixels":
        raise ValueError("pixels is for photos. The offline encoder for texts is tfidf.")
    return Reading(X, *TableReader.fit(table, columns, encoder, each_column, rng, work), table)


def fit_reversible_reader(
    X: Any, roles: Mapping[str, str] | None, longest_side: int, work: Work
) -> Reading:
    """As `fit_reader`, but with no encoder, so that numbers can be turned back into items."""
    if (parquet := as_parquet(X)) is not None:
        X = parquet[:]
    if (files := as_files(X)) is not None:
        return _read_files(files, Pixels.like(files, longest_side), work)
    if is_table(X):
        table = as_frame(X)
        reader = RowReader.fit(table, roles or {}, library=type(X).__module__.partition(".")[0])
        return Reading(X, reader, reader(table, work), table)
    if as_texts(X) is not None:
        raise ValueError("sortal generates images, vectors and table rows, but not texts.")
    return _read_array(X, roles)


def read(X: Any, reader: Reader, work: Work) -> Reading:
    """Read new items as the fit's were read."""
    if isinstance(X, Reading):
        return X if X.reader is reader else read(X.given, reader, work)
    if (parquet := as_parquet(X)) is not None:
        if len(parquet) <= parquet.part_size:
            return read(parquet[:], reader, work)
        parts = each_part(
            parquet, reader, lambda part: read(part, reader, work).items, work.verbose
        )
        return Reading(parquet, reader, spill(parts), parquet)
    files = as_files(X)
    if isinstance(reader, FileReader):
        if files is None:
            raise ValueError("The model was fitted on image files. Give it a list of Paths.")
        return _read_files(files, reader, work)
    if files is not None:
        raise ValueError("The model was not fitted on image files.")
    if isinstance(reader, ArrayReader):
        if as_texts(X) is not None:
            raise ValueError("The model was fitted on an array, and cannot take texts.")
        return Reading(X, reader, reader(_all_numbers(as_frame(X)) if is_table(X) else X))
    table = as_frame(X) if is_table(X) else _name_columns(X, reader)
    return Reading(X, reader, reader(table, work), table)


def each_part(
    table: Parquet, reader: Reader, work: Callable[[pl.DataFrame], Result], verbose: bool
) -> Iterator[Result]:
    """Yield the result of work on each part of a table."""
    notes, parts = Notes(), spans(len(table), part_size(reader, table))
    for span in tqdm(parts, "Reading the table", leave=False, disable=not verbose, unit="part"):
        result, said = with_notes(partial(work, table[span]), span, len(table))
        notes.give(said)
        yield result


def part_size(reader: Reader, X: Any) -> int:
    """How many rows of `X` to read at once."""
    size = X.part_size if isinstance(X, Parquet) else PART_ROWS
    if isinstance(X, np.ndarray):
        size = min(size, 1 + PART_VALUES // max(1, math.prod(X.shape[1:])))
    if isinstance(reader, FileReader):
        return PART_PHOTOS
    return min(size, PART_TEXTS) if is_encoded(reader) else size


def is_encoded(reader: Reader) -> bool:
    """Whether a pretrained network reads the items."""
    return isinstance(getattr(reader, "encoder", reader), SentenceEncoder | PhotoEncoder)


def as_parquet(X: Any) -> Parquet | None:
    """Return `X` as a table on disk, if it is the path of a Parquet file or a folder of them."""
    if not isinstance(X, str | PathLike):
        return X if isinstance(X, Parquet) else None
    if (os.path.isdir(X) and parquet_files(Path(X))) or str(X).lower().endswith(".parquet"):  # noqa: PTH112
        return Parquet.open(Path(X))
    return None


def as_files(X: Any) -> list[File] | None:
    """Return `X` as a list of files, if it is one."""
    if isinstance(X, str | PathLike):
        raise ValueError(
            "Give the items themselves, not one text or path: sortal.read_table(path) for a table, "
            "a list of str for texts, or sorted(Path(folder).glob('*.jpg')) for photos."
        )
    if not is_flat(X) or not isinstance(next(iter(X), None), Path | zipfile.Path):
        return None
    return [file if isinstance(file, zipfile.Path) else Path(file) for file in X]


def _row_numbers(table: Parquet, sample: pl.DataFrame) -> list[str]:
    """The columns that count rows, which a sample alone does not show."""
    names = (cells.name for cells in sample if cells.dtype.is_integer() and cells.is_unique().all())
    return [name for name in names if counts_rows(table.get_column(name))]


def _read_array(X: Any, roles: Mapping[str, str] | None) -> Reading:
    if roles:
        raise ValueError("roles name the columns of a table, and these items have none.")
    items = check_array_items(X)
    return Reading(X, ArrayReader(list(items.shape[1:])), items)


def note_skipped(files: Sequence[File], skipped: Mapping[int, str]) -> None:
    """Warn of the files that could not be read."""
    if skipped:
        reasons = (f"{quoted(files[row].name)} ({reason})" for row, reason in skipped.items())
        warnings.warn(f"Skipped {count(len(skipped), 'file')}: {listing(reasons)}.", stacklevel=3)


def _read_files(files: list[File], reader: FileReader, work: Work) -> Reading:
    items, skipped = reader(files, work)
    note_skipped(files, skipped)
    return Reading(files, reader, items, skipped=skipped)


def _all_numbers(table: pl.DataFrame) -> NDArray[Any]:
    """A table as an array, for a model that was fitted on one."""
    mark = decimal_mark(table)
    if len(vectors := [cells for cells in table if cells.dtype == pl.List]) == 1:
        return np.array(vectors[0].to_list())
    numbers = pl.DataFrame([parse(cells, Column(cells.name, "number"), mark) for cells in table])
    if words := [quoted(c.name) for c in numbers if c.count() < filled(table[c.name]).count()]:
        raise ValueError(
            f"The model was fitted on numbers, and {listing(words)} holds other things."
        )
    return numbers.to_numpy()


def _name_columns(X: Any, reader: Schema) -> pl.DataFrame:
    """An array or some texts as a table, where only one match to the fit's columns is possible."""
    features = reader.names(*FEATURES)
    if (texts := as_texts(X)) is not None:
        if len(features) == 1 and not reader.names("number", "date", "vector"):
            return texts.rename({TEXT: features[0]})
    elif isinstance(nameless := check_array_items(X), np.ndarray) and nameless.ndim == 2:
        if len(features) == 1 and reader.names("vector"):
            return pl.DataFrame({features[0]: pl.Series(nameless).arr.to_list()})
        for names in (features, [column.name for column in reader.columns]):
            if len(names) == nameless.shape[1]:
                return pl.DataFrame(nameless, names, orient="row")
    raise ValueError(
        f"The model was fitted on a table. Give it one with {listing(map(quoted, features), 10)}."
    )
