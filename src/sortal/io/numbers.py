"""Numbers as people write them: 1,234.5 or 1.234,5, with a currency, brackets or a bound."""

from typing import Any

import polars as pl
import polars.selectors as cs

from sortal._utils.messages import quoted, warn

DECORATION = r"[\s'’\p{Sc}%]|^(USD|EUR|GBP|CHF|JPY)|(USD|EUR|GBP|CHF|JPY)$"
NEGATIVE = r"^[−–](.+)$|^\((.+)\)$|^(.+)-$"
EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1.234 is a little over one, or over a thousand
DURATION = r"^(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$"  # as in 25:30 or 100:00:05
FULL_WIDTH = {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,+-%/:()"}
BOUND = r"^(?:[<>]=?|[≤≥＜＞])"  # as in <0.5, for a value past what an instrument can measure
UNDETECTED = r"(?i)^(<(l?lo[dq]|m?dl|rl)|b[dq]l|blq|blod)$"  # below a limit that is not given


def decimal_mark(table: pl.DataFrame) -> str | None:
    """Return the mark that a table's numbers show to be decimal, if any do.

    >>> decimal_mark(pl.DataFrame({"a": ["1.234", "950"], "b": ["0,5", "2"]}))
    ','
    """
    texts = table.select(cs.string()).head(1 + 200_000 // max(table.width, 1))
    if not texts.width:
        return None
    cells = pl.concat(texts.get_columns()).str.replace_all(DECORATION, "")
    marks = cells.filter(~cells.str.contains(EITHER_WAY)).str.extract(r"^[+-]?\d*([.,])\d+$")
    points, commas = (marks == ".").sum(), (marks == ",").sum()
    return None if points == commas else "." if points > commas else ","


def parse_numbers(cells: pl.Series, mark: str | None) -> pl.Series:
    """Read a column of text by the decimal mark that suits it. `mark` settles only a tie.

    >>> parse_numbers(pl.Series(["1.234,5 €", "(7)", "−0,25", "many"]), ".").to_list()
    [1234.5, -7.0, -0.25, None]
    """
    return read_numbers(cells, find_mark(cells, mark))


def find_mark(cells: pl.Series, default: str | None) -> str:
    """Return the decimal mark under which more cells are numbers, or else the `default`."""
    if not cells.str.contains("[,，]" if default == "." else "[.,．，]").any():
        return default or "."
    point, comma = read_numbers(cells, "."), read_numbers(cells, ",")
    if point.count() != comma.count():
        return "." if point.count() > comma.count() else ","
    return default or ("." if point.equals(comma) else _nearer_in_size(cells, point, comma))


def read_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Read each cell by itself with this decimal mark, leaving null what is no number.

    A value below a limit is taken as half of that limit, and one above a limit as the limit.

    >>> read_numbers(pl.Series(["1.250", "1,5", "< 0.5", ">100", "<LOD"]), ".").to_list()
    [1.25, None, 0.25, 100.0, 0.0]
    """
    plain = cells.cast(pl.Float64, strict=False)
    if plain.count() == cells.count() and (mark == "." or not cells.str.contains(r"\.").any()):
        return plain
    bare = half_width(cells).str.replace_all(DECORATION, "").str.replace(UNDETECTED, "0")
    digits = bare.str.replace(BOUND, "").str.replace(NEGATIVE, "-$1$2$3")
    numbers = _read(digits, mark, "," if mark == "." else ".")
    return numbers.zip_with(~bare.str.contains("^[<≤＜]"), numbers - numbers.abs() / 2)


def half_width(cells: pl.Series) -> pl.Series:
    """Turn full-width digits and signs into plain ones. NFKC would also turn 10² into 102."""
    return cells.str.replace_many(FULL_WIDTH) if cells.str.contains("[０-９]").any() else cells


def read_durations(cells: pl.Series) -> pl.Series:
    """Read hours, minutes and any seconds as seconds, leaving null what is no duration.

    >>> read_durations(pl.Series(["25:00", "-0:01:30", "soon"])).to_list()
    [90000.0, -90.0, None]
    """
    sign, *parts = cells.str.extract_groups(DURATION).struct.unnest()
    hours, minutes, seconds = (part.cast(pl.Float64) for part in parts)
    size = 3600 * hours + 60 * minutes + seconds.fill_null(0)
    return size.zip_with(sign == "", -size).alias(cells.name)


def _read(bare: pl.Series, mark: str, grouping: str) -> pl.Series:
    cell = pl.first()
    grouped = rf"^[+-]?[1-9]\d{{0,2}}(\{grouping}\d{{2,3}})*\{grouping}\d{{3}}(\{mark}\d*)?$"
    digits = pl.when(cell.str.contains(grouped) | ~cell.str.contains(grouping, literal=True)).then(
        cell.str.replace_all(grouping, "", literal=True).str.replace(mark, ".", literal=True)
    )
    return bare.to_frame().select(digits.cast(pl.Float64, strict=False)).to_series()


def _nearer_in_size(cells: pl.Series, point: pl.Series, comma: pl.Series) -> str:
    """Return the mark that puts cells like 1.234 nearer to the column's other values."""
    unsure, readings = point != comma, {".": point, ",": comma}
    others = point.filter(~unsure & (point != 0)).abs().log().mean()
    if others is None:
        return "."  # either reading scales the whole column alike
    misses: dict[str, Any] = {
        m: abs((one.filter(unsure).abs().log() - others).sum()) for m, one in readings.items()
    }
    mark, row = min(misses, key=misses.__getitem__), unsure.arg_true()[0]
    warn(
        f"In column {quoted(cells.name)}, {quoted(cells[row])} could be either side of a thousand. "
        f"By the size of the other values, it was read as {readings[mark][row]:g}."
    )
    return mark
