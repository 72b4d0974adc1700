"""CSV files of numbers, and text that must stay text in a spreadsheet."""

from collections import Counter
from pathlib import Path

import polars as pl
import polars.selectors as cs

from sortal.inputs.items import listing

MISSING = ["", "na", "n/a", "null"]
FORMULA = r"'*[=+\-@\t\r]"  # how a formula starts, after any apostrophes


def read_table(path: Path) -> pl.DataFrame:
    """Read a comma-separated UTF-8 file as text, without its blank rows and columns.

    The first row names the columns, unless it is all numbers. Then they are called 0, 1, 2 and so
    on, which is also the one all-number heading that counts as a heading, since pandas writes it.
    """
    try:
        with path.open("rb") as file:
            cells = pl.read_csv(file, has_header=False, infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise ValueError(
            f"{path} cannot be read ({str(error).splitlines()[0]}). Save it as comma-separated "
            "UTF-8, with the column names on the first line and no title above them."
        ) from error
    cells = cells.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    cells = cells[[column.name for column in cells if (column.str.strip_chars() != "").any()]]
    first = [(cell or "").strip() for cell in cells.row(0)] if len(cells) else []
    numbered = [str(number) for number in range(cells.width)]
    is_heading = (
        first in (numbered, ["", *numbered[:-1]])
        or _is_word(pl.Series(first, dtype=pl.String)).any()
    )
    names = first if is_heading else numbered
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"{path} has several columns called {listing(repeated)}. Its first line must give each "
            "column its own name, with no title above."
        )
    cells = cells.slice(int(is_heading)).rename(dict(zip(cells.columns, names, strict=True)))
    if cells.is_empty():
        raise ValueError(f"{path} has no rows of data, or its lines do not end in line feeds.")
    return cells.with_columns(pl.all().str.replace(f"^'({FORMULA})", "$1"))


def to_numbers(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Parse every column, leaving gaps as nulls, or name the first cell that is not a number."""
    numbers = table.select(pl.all().str.strip_chars().cast(pl.Float64, strict=False))
    for name in (column.name for column in numbers if column.has_nulls()):
        if (words := _is_word(table[name])).any():
            row = words.arg_true()[0]
            raise ValueError(
                f"{path}: column {name[:60]!r} holds {table[name][row][:60]!r} in data row "
                f"{row + 1}, which is not a number like 1234.5. Use commas between columns, and "
                "name any that are not measurements with --id or --ignore."
            )
    return numbers


def escape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run. `read_table` takes it off.

    >>> escape_formulas(pl.DataFrame({"id": ["=1+1", "0870", "-5"]}))["id"].to_list()
    ["'=1+1", '0870', '-5']
    """
    text = cs.string()
    is_number = text.str.contains(r"^-\d+$")
    return table.with_columns(
        pl.when(is_number).then(text).otherwise(text.str.replace(f"^({FORMULA})", "'$1"))
    )


def _is_word(cells: pl.Series) -> pl.Series:
    text = cells.fill_null("").str.strip_chars()
    return text.cast(pl.Float64, strict=False).is_null() & ~text.str.to_lowercase().is_in(MISSING)
