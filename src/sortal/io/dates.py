"""Dates and times as people write them."""

from typing import Literal, TypeAlias

import polars as pl

from sortal._utils.messages import quoted
from sortal.exceptions import InputError
from sortal.io.numbers import half_width

Order: TypeAlias = Literal["dmy", "mdy"]

LOOKS_LIKE = (
    r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|^\d{4}-\d\d$|^\d{1,2}:\d\d|\d.*\pL{3}.*\d\d|^\pL{3}.*\d{4}"
)
SURE = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%y", "%d.%m.%Y"),
    *("%d %B %Y", "%d-%B-%y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y", "%A, %d %B %Y"),
]
FORMATS = {
    "dmy": [*SURE, "%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"],
    "mdy": [*SURE, "%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"],
}
TIMES = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: [AaPp][Mm])?"
TIME = rf"(?:^|[T ,]+)({CLOCK}) ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)?$"
SECONDS_A_DAY = 86_400


def parse_dates(cells: pl.Series, order: Order | None) -> pl.Series:
    """Read a column as days since 1970 began in UTC, leaving null what is no date or time.

    >>> cells = pl.Series(["1970-01-02T14:00+02:00", "3 Jan 1970", "04/01/1970"])
    >>> parse_dates(cells, "dmy").to_list()
    [1.5, 2.0, 3.0]
    """
    if cells.dtype.is_temporal():
        unit = pl.Duration("ms") if cells.dtype == pl.Time else pl.Datetime("ms")
        return cells.cast(unit).to_physical() / (1000 * SECONDS_A_DAY)
    day = (cells := half_width(cells)).str.replace(TIME, "").str.replace(r"^(\d{4}-\d\d)$", "$1-01")
    days = _first_fit(day.replace("", "1970-01-01"), FORMATS[order or "dmy"], pl.Date)
    clock, hours, minutes = cells.str.extract_groups(TIME).struct.unnest()
    is_end_of_day = clock.str.contains(r"^24:00(:00)?$").fill_null(False)
    seconds = _first_fit(clock.fill_null("0:00"), TIMES, pl.Time).to_physical() / 1e9
    seconds = seconds.set(is_end_of_day, SECONDS_A_DAY)
    sign = 1 - 2 * hours.str.starts_with("-").cast(pl.Int64)
    offset = 3600 * hours.cast(pl.Int64) + 60 * sign * minutes.cast(pl.Int64).fill_null(0)
    return days.to_physical() + (seconds - offset.fill_null(0)) / SECONDS_A_DAY


def find_order(cells: pl.Series) -> Order | None:
    """Return whether day or month comes first. It is None if that makes no difference."""
    dmy, mdy = parse_dates(cells, "dmy"), parse_dates(cells, "mdy")
    if dmy.null_count() != mdy.null_count():
        return "dmy" if dmy.null_count() < mdy.null_count() else "mdy"
    if (differ := dmy != mdy).any():
        raise InputError(
            f"Column {quoted(cells.name)} holds dates such as {quoted(cells.filter(differ)[0])}, "
            "and none shows whether the day or the month comes first. Give it the role date-dmy or "
            "date-mdy, or write them like 2024-01-31."
        )
    return None


def _first_fit(cells: pl.Series, formats: list[str], kind: type[pl.Date | pl.Time]) -> pl.Series:
    """Parse each distinct cell by the first format that takes it."""
    distinct = cells.unique().to_frame("cell")
    attempts = [pl.col("cell").str.strptime(kind, form, strict=False) for form in formats]
    if kind is pl.Date:  # %Y also takes two digits, as a year in antiquity
        attempts = [pl.when(attempt.dt.year() > 999).then(attempt) for attempt in attempts]
    parsed = distinct.with_columns(value=pl.coalesce(attempts))
    joined = cells.to_frame("cell").join(parsed, "cell", "left", maintain_order="left")
    return joined["value"].alias(cells.name)
