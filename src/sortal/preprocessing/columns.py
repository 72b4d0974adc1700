"""A column as a fit found it, and its cells in the form that its role needs.

Notation is fixed at fit, so that a row's numbers never depend on the rows beside it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from sortal._utils.messages import count, quoted, warn
from sortal.exceptions import InputError
from sortal.io.dates import Order, find_order, parse_dates
from sortal.io.frames import require_columns
from sortal.io.missing import filled
from sortal.io.numbers import read_durations, read_numbers
from sortal.persistence.tags import stored

ANSWERS = {"true": "yes", "y": "yes", "false": "no", "n": "no"}
STRAY_CELLS = 2  # so few cannot show that a whole table is written another way


@stored("column")
@dataclass(frozen=True)
class Column:
    """A column's name, role and notation. `why` explains a guess that leaves it out."""

    name: str
    role: str
    why: str = ""
    order: Order | None = None  # of day and month, unless the fit's dates showed none
    mark: str = "."  # the decimal mark, or ":" for durations such as 25:30:00

    def parse(self, cells: pl.Series) -> pl.Series:
        """Return numbers, days, lists of numbers or plain text, with null for a gap."""
        kind = cells.dtype
        if self.role == "vector":
            return _vectors(cells)
        if kind.is_nested() or kind in (pl.Binary, pl.Object):
            raise InputError(f"Column {quoted(cells.name)} holds {kind}, not a {self.role}.")
        if self.role == "date":
            if kind.is_temporal():
                return parse_dates(cells, None)
            return parse_dates(text := filled(cells), self.order or find_order(text))
        if self.role == "number" and self.mark == ":" and is_text(cells):
            return read_durations(filled(cells))
        if self.role == "number":
            numbers = (
                read_numbers(filled(cells), self.mark) if is_text(cells) else cells.cast(float)
            )
            return numbers.set(~numbers.is_finite().fill_null(True), None)
        if self.role == "category":
            plain = filled(cells).str.normalize().str.to_lowercase().str.replace_all(r"\s+", " ")
            return plain.str.replace(r"^(-?\d+)\.0+$", "$1").replace(ANSWERS)
        return cells.cast(pl.String).str.normalize().str.strip_chars().replace("", None)

    @property
    def other_notation(self) -> Self:
        """The same column with the other decimal mark, and the other order of day and month."""
        order: Order | None = self.order and ("mdy" if self.order == "dmy" else "dmy")
        return replace(self, order=order, mark="," if self.mark == "." else ".")


def parse_columns(table: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    """Parse these columns. A cell that only the other notation can read is read so, and named."""
    require_columns(table, [column.name for column in columns])
    parsed = {column.name: column.parse(table[column.name]) for column in columns}
    for role in ("number", "date"):
        written = [c for c in columns if c.role == role and is_text(table[c.name])]
        gappy = [c for c in written if parsed[c.name].null_count() > table[c.name].null_count()]
        if all(parsed[c.name].count() == filled(table[c.name]).count() for c in gappy):
            continue
        others = {c.name: c.other_notation.parse(table[c.name]) for c in written}
        _check_notation(table, parsed, others)
        parsed |= {name: parsed[name].fill_null(other) for name, other in others.items()}
    return pl.DataFrame(parsed)


def _check_notation(
    table: pl.DataFrame, parsed: dict[str, pl.Series], others: dict[str, pl.Series]
) -> None:
    """Refuse a table in the other notation, if some of its cells can be read both ways."""
    foreign = {n: parsed[n].is_null() & other.is_not_null() for n, other in others.items()}
    n_native = sum((parsed[n].is_not_null() & other.is_null()).sum() for n, other in others.items())
    is_foreign = sum(one.sum() for one in foreign.values()) > max(STRAY_CELLS, n_native)
    ambiguous = [(n, differs) for n in others if (differs := parsed[n] != others[n]).any()]
    for name in filter(lambda name: foreign[name].any(), foreign):
        found = (
            f"Column {quoted(name)} has {count(int(foreign[name].sum()), 'cell')} not written as "
            f"in the fit, such as {example_cell(table[name], foreign[name])}."
        )
        if is_foreign and ambiguous:
            doubtful, rows = ambiguous[0]
            raise InputError(
                f"{found} So {example_cell(table[doubtful], rows)} of {quoted(doubtful)} could be "
                "read either way. Write numbers and dates as the fit had them, or fit again."
            )
        warn(f"{found} Each was read in the only way possible.")


def example_cell(cells: pl.Series, chosen: pl.Series) -> str:
    """Name the first of the `chosen` cells, for a message."""
    row = chosen.arg_true()[0]
    return f"{quoted(cells[row] or '')} in data row {row + 1}"


def is_text(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum)


def _vectors(cells: pl.Series) -> pl.Series:
    if is_text(cells):
        cells = filled(cells).str.extract_all(r"[^\[\],\s]+")
    try:
        return cells.cast(pl.List(pl.Float32))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Column {quoted(cells.name)} does not hold lists of numbers.") from error
