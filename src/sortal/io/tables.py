"""Reading table files, and writing CSV whose text stays text in a spreadsheet."""

import io
import json
import re
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs
from python_calamine import CalamineError

from sortal._utils.messages import first_line
from sortal.exceptions import InputError
from sortal.io.cleaning import to_table
from sortal.io.delimited import read_delimited
from sortal.io.frames import as_frame
from sortal.io.parquet import ParquetTable, parquet_files
from sortal.io.sheets import read_sheet
from sortal.io.text import check_size, read_text

SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".tab", *SHEETS, ".parquet", *JSON)
FORMULA = r"'*[=+\-@\t\r]"  # how a formula starts, after any apostrophes


def read_table(
    path: str | PathLike[str], *, sheet: str | None = None, encoding: str | None = None
) -> pl.DataFrame:
    """Read a whole table from a file, as the command does.

    Cells of CSV files and sheets stay text, so an id such as 0870 keeps its zero. An estimator
    decides what each column holds. A title, units, totals and notes are skipped, with a warning.

    Parameters
    ----------
    path : str or path-like
        A .xlsx, .xlsm, .xls, .ods, .json, .jsonl, .ndjson or .parquet file, or a folder of Parquet
        files. Any other file is read as CSV, with the separator that it is found to have.
    sheet : str, default=None
        A workbook's sheet. By default the largest.
    encoding : str, default=None
        A text file's encoding. By default UTF-8, UTF-16, cp1252 or Shift-JIS is recognised.

    Returns
    -------
    table : polars.DataFrame of shape (n_rows, n_columns)
        Row names are in a column called "". A second column called "a" becomes "a (2)".

    Raises
    ------
    InputError
        If the file is damaged, has no rows, cannot be split into even rows, or exceeds 2 GB.
    FileNotFoundError
        If there is no such file.

    Examples
    --------
    >>> _ = Path("towns.csv").write_text("zip;town\\n0870;Oslo\\n5003;Bergen")
    >>> read_table("towns.csv").rows()
    [('0870', 'Oslo'), ('5003', 'Bergen')]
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
            return to_table(read_sheet(path, sheet))
        if suffix in JSON:
            return as_frame(pl.DataFrame(_records(text), infer_schema_length=None, strict=False))
        table = to_table(read_delimited(text))
    except (pl.exceptions.PolarsError, CalamineError, zipfile.BadZipFile, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not a {suffix} file ({first_line(error)}). Save it again."
        ) from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    return pl.DataFrame({column.name: column for column in map(_unescape, table)})


def to_csv(table: pl.DataFrame, decimals: int | None = 4, has_heading: bool = True) -> bytes:
    """Write a table with an apostrophe before any text that a spreadsheet would run.

    >>> to_csv(pl.DataFrame({"id": ["=1+1", "0870", "-5.5"]})).decode().split()
    ['id', "'=1+1", '0870', '-5.5']
    """
    text = (cs.string() | cs.categorical() | cs.enum()).cast(pl.String)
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
