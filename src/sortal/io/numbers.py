"""Numbers as people write them: 1,234.5 or 1.234,5, with a currency, a percent sign or brackets."""

import polars as pl
import polars.selectors as cs

from sortal._utils.messages import quoted, warn

DECORATION = r"[\s'’\p{Sc}%]|^(USD|EUR|GBP|CHF|JPY)|(USD|EUR|GBP|CHF|JPY)$"
NEGATIVE = r"^[−–](.+)$|^\((.+)\)$|^(.+)-$"
EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1.234 is a little over one, or over a thousand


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
    """Read a column of text, leaving null what is no number. `mark` settles only a tie.

    >>> parse_numbers(pl.Series(["1.234,5 €", "(7)", "−0,25", "many"]), ".").to_list()
    [1234.5, -7.0, -0.25, None]
    """
    plain = cells.cast(pl.Float64, strict=False)
    if plain.null_count() == cells.null_count() and (
        mark == "." or not cells.str.contains(EITHER_WAY).any()
    ):
        return plain
    bare = cells.str.replace_all(DECORATION, "").str.replace(NEGATIVE, "-$1$2$3")
    point, comma = _read(bare, ".", ","), _read(bare, ",", ".")
    if point.null_count() != comma.null_count():
        return min(point, comma, key=pl.Series.null_count)
    if mark is not None or point.equals(comma):
        return comma if mark == "," else point
    return _nearer_in_size(bare, point, comma)


def _read(bare: pl.Series, mark: str, grouping: str) -> pl.Series:
    cell = pl.first()
    grouped = rf"^[+-]?[1-9]\d{{0,2}}(\{grouping}\d{{2,3}})*\{grouping}\d{{3}}(\{mark}\d*)?$"
    digits = pl.when(cell.str.contains(grouped) | ~cell.str.contains(grouping, literal=True)).then(
        cell.str.replace_all(grouping, "", literal=True).str.replace(mark, ".", literal=True)
    )
    return bare.to_frame().select(digits.cast(pl.Float64, strict=False)).to_series()


def _nearer_in_size(bare: pl.Series, point: pl.Series, comma: pl.Series) -> pl.Series:
    """Take the reading that puts cells like 1.234 nearer to the column's other values."""
    unsure = point != comma
    others = point.filter(~unsure & (point != 0)).abs().log().mean()
    if others is None:
        return point  # either reading scales the whole column alike
    chosen = min(
        point, comma, key=lambda n: abs(float((n.filter(unsure).abs().log() - others).sum()))
    )
    row = unsure.arg_true()[0]
    warn(
        f"In column {quoted(bare.name)}, {quoted(bare[row])} could be either side of a thousand. "
        f"By the size of the other values, it was read as {chosen[row]:g}."
    )
    return chosen
