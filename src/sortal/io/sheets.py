"""A workbook → the cells of one sheet, as text."""

import zipfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from sortal._utils.messages import listing, option, quoted, warn
from sortal.exceptions import InputError
from sortal.io.cleaning import collect
from sortal.io.text import check_size

ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
DURATION = r"^-?PT\d+H\d+M[\d.]+S$"  # ISO 8601, in which .ods files give one
DURATION_OR_TIME = r"^(-?)(?:PT)?(\d+)[H:](\d+)[M:]([\d.]+)S?$"

#: The row and column of a merged range's first cell, and of its last.
Merge = tuple[tuple[int, int], tuple[int, int]]


def read_sheet(path: Path, name: str | None) -> pl.DataFrame:
    """Read the sheet of this name, or else the largest. Durations become seconds."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size("Unpacked, it", sum(member.file_size for member in archive.infolist()))
    is_ods = path.suffix.lower() == ".ods"
    with CalamineWorkbook.from_path(path) as book:
        if name is not None and name not in book.sheet_names:
            present = listing(map(quoted, book.sheet_names), 10)
            raise InputError(f"There is no sheet {quoted(name)}. There are {present}.")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = [name] if name else shown
        sheets = (book.get_sheet_by_name(one, load_merged_cells=not is_ods) for one in names)
        used = sorted((s for s in sheets if s.height), key=lambda s: -s.height * s.width)
    if not used:
        raise InputError("There are no rows of data.")
    sheet, *others = used
    if others:
        warn(
            f"Read the largest sheet, {quoted(sheet.name)}. To read "
            f"{listing(quoted(other.name) for other in others)} instead, give {option('sheet')}."
        )
    merges = list(_ods_merges(path, sheet.name)) if is_ods else sheet.merged_cell_ranges
    rows = _fill(sheet.to_python(skip_empty_area=False), merges) if merges else sheet.iter_rows()
    cells = collect(list(map(_as_text, row)) for row in rows)
    return pl.DataFrame([_in_seconds(column) for column in cells])


def _fill(rows: list[list[Any]], merges: list[Merge]) -> list[list[Any]]:
    """Copy each merged value to all of its cells, unless it is a title or a note."""
    counts = [len(row) - row.count("") for row in rows]
    spanned = {top for (top, left), (_, right) in merges if right > left}
    most = max(counts)
    heading = next(
        (n for n, count in enumerate(counts) if 2 * count > most and n not in spanned), 0
    )
    if not all(isinstance(cell, str) for cell in rows[heading]):  # this is already data
        heading -= 1
    for (top, left), (bottom, right) in sorted(merges):
        if top >= len(rows) or left >= len(rows[top]):
            continue
        value, covered = rows[top][left], rows[top : bottom + 1]
        if top < heading:  # a name that is two rows tall belongs in the lower one
            covered[0][left], covered[-1][left] = "", value
        elif left == right or len(rows[top]) - rows[top].count("") > 1:
            for row in covered:
                row[left : right + 1] = [value] * len(row[left : right + 1])
    return rows


def _ods_merges(path: Path, name: str) -> Iterator[Merge]:
    """Calamine does not report these."""
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    if b"-spanned" not in content:
        return
    sheets = ElementTree.fromstring(content).iter(f"{ODS}table")
    top = 0
    for row in next(s for s in sheets if s.get(f"{ODS}name") == name).iter(f"{ODS}table-row"):
        left = 0
        for cell in row:
            height, width, repeats = (
                int(cell.get(f"{ODS}number-{what}", 1))
                for what in ("rows-spanned", "columns-spanned", "columns-repeated")
            )
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += repeats
        top += int(row.get(f"{ODS}number-rows-repeated", 1))


def _as_text(cell: Any) -> str:
    if type(cell) is timedelta:
        return f"{'-' * (cell.days < 0)}PT0H0M{abs(cell).total_seconds():f}S"
    return str(cell).removesuffix(".0") if type(cell) is float else str(cell)


def _in_seconds(column: pl.Series) -> pl.Series:
    """Among durations a time is one too: spreadsheets take 9:30 for a time, but not 25:30."""
    if not column.str.contains(DURATION).any():
        return column
    sign, *parts = column.str.extract_groups(DURATION_OR_TIME).struct.unnest()
    hours, minutes, seconds = (part.cast(pl.Float64, strict=False) for part in parts)
    total = (3600 * hours + 60 * minutes + seconds).cast(pl.String).str.strip_suffix(".0")
    return (sign + total).fill_null(column).alias(column.name)
