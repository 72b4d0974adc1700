"""Reading table files, and writing CSV whose text stays text in a spreadsheet."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from sortal._utils.messages import first_line, listing, quoted, warn
from sortal.exceptions import InputError
from sortal.io.cleaning import to_table
from sortal.io.delimited import split_rows
from sortal.io.frames import as_frame
from sortal.io.parquet import ParquetTable, parquet_files
from sortal.io.text import check_size, read_text

DELIMITED = (".csv", ".tsv", ".tab")
SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (*DELIMITED, *SHEETS, ".parquet", ".jsonl", ".ndjson", ".json")
FORMULA = r"'*[=+\-@\t\r]"  # how a formula starts, after any apostrophes


def read_table(
    path: str | PathLike[str], *, sheet: str | None = None, encoding: str | None = None
) -> pl.DataFrame:
    """Read a CSV, TSV, spreadsheet, JSON Lines or Parquet file, or a folder of the last, whole.

    Cells of CSV files and sheets stay text, so an id such as 0870 keeps its zero. An estimator
    decides what each column holds.
    """
    path = Path(path)
    suffix = ".parquet" if path.is_dir() else path.suffix.lower()
    files = parquet_files(path) if path.is_dir() else [path]
    check_size(path, sum(file.stat().st_size for file in files))
    if suffix == ".parquet":
        return ParquetTable.open(path)[:]
    text = "" if suffix in SHEETS else read_text(path, encoding)
    try:
        if suffix in SHEETS:
            return to_table(_sheet_rows(path, sheet))
        if suffix in (".jsonl", ".ndjson", ".json"):
            return as_frame(pl.DataFrame(_records(text), infer_schema_length=None, strict=False))
        table = to_table(split_rows(text))
    except (pl.exceptions.PolarsError, CalamineError, zipfile.BadZipFile, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not a {suffix} file ({first_line(error)}). Save it again."
        ) from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    return pl.DataFrame([_unescape(column) for column in table])


def to_csv(table: pl.DataFrame, decimals: int | None = 4, has_heading: bool = True) -> bytes:
    """Write a table with an apostrophe before any text that a spreadsheet would run.

    >>> to_csv(pl.DataFrame({"id": ["=1+1", "0870", "-5.5"]})).decode().split()
    ['id', "'=1+1", '0870', '-5.5']
    """
    text = cs.string()
    is_number = text.str.contains(r"^-\d+([.,]\d+)?$")
    safe = pl.when(is_number).then(text).otherwise(text.str.replace(f"^({FORMULA})", "'$1"))
    lists = cs.list().cast(pl.List(pl.String)).list.join(", ")
    table = table.with_columns(safe, ("[" + lists + "]").name.keep())
    table = table.rename(lambda name: re.sub(f"^({FORMULA})", r"'\1", name))
    return table.write_csv(include_header=has_heading, float_precision=decimals).encode()


def _unescape(column: pl.Series) -> pl.Series:
    column = column.alias(re.sub(f"^'({FORMULA})", r"\1", column.name))
    is_escaped = column.str.starts_with("'").any()
    return column.str.replace(f"^'({FORMULA})", "$1") if is_escaped else column


def _records(text: str) -> list[dict[str, Any]]:
    """Read an object a line, or one array of objects. NaN, which Python writes, is a gap."""
    parts = [text] if text.lstrip().startswith("[") else io.StringIO(text, newline=None)
    decode, records = json.JSONDecoder(parse_constant=lambda _: None).decode, []
    for line, part in enumerate(parts):
        try:
            value = decode(part) if part.strip() else []
        except json.JSONDecodeError as error:
            line += min(error.lineno, 1 + part.rstrip().count("\n"))
            raise InputError(f"Line {line} is not JSON ({error.msg}).") from error
        records += value if isinstance(value, list) else [value]
    if not all(isinstance(record, dict) for record in records):
        raise InputError('Each item must be an object, such as {"text": "…"}.')
    return records


def _sheet_rows(path: Path, name: str | None) -> Iterator[list[str]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size("Unpacked, it", sum(member.file_size for member in archive.infolist()))
    with CalamineWorkbook.from_path(path) as book:
        if name is not None and name not in book.sheet_names:
            present = listing(map(quoted, book.sheet_names), 10)
            raise InputError(f"There is no sheet {quoted(name)}. There are {present}.")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = [name] if name else shown
        sheets = (book.get_sheet_by_name(one, load_merged_cells=False) for one in names)
        used = [sheet for sheet in sheets if sheet.height]
        if len(used) > 1:
            used.sort(key=lambda sheet: -sheet.height * sheet.width)
            warn(
                f"Read the largest sheet, {quoted(used[0].name)}. To read "
                f"{listing(quoted(sheet.name) for sheet in used[1:])} instead, give --sheet."
            )
        for row in used[0].iter_rows() if used else []:
            yield [
                str(cell).removesuffix(".0") if type(cell) is float else str(cell) for cell in row
            ]
