"""Which columns of a long table name the series, tell the time, and hold values."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import combinations

import polars as pl

from sortal._utils.messages import listing, quoted
from sortal.exceptions import InputError
from sortal.io.frames import require_columns
from sortal.io.missing import filled
from sortal.preprocessing.columns import Column
from sortal.preprocessing.roles import ID_NAME, choose_roles

#: Each role, and the role of a plain table's column that reads such cells
ROLES = {"series": "category", "time": None, "value": "number", "end": "category"}
ROLES |= {role: role for role in ("date-dmy", "date-mdy", "ignore")}
WORDS = {
    "series": r"series|run|episode|sequence|seq|trajectory|traj|trial|session",
    "time": r"(?-i:t)|ds|time|timestamp|time.?step|date|datetime|step|frame|tick|period|index|"
    r"year|quarter|month|week|day|hour",
    "end": r"done|terminal|terminated|truncated|timeout|is.last",
}
UNITS = r"[\W_]+(s|ms|sec|seconds|min|h|utc)\W?"
NAMES = {
    role: re.compile(rf"(?i)({words})([\W_]?(id|index|idx|no|number|name)|{UNITS})?")
    for role, words in WORDS.items()
}
MAX_KEYS, MAX_CANDIDATES = 3, 8  # columns that name a series together, and those tried for it
REPEATS = 0.02  # the share of rows that may repeat a time, as when the clocks go back
MIN_LENGTH = 4  # of an average series


def lay_out(table: pl.DataFrame, given: Mapping[str, str], takes_switches: bool) -> list[Column]:
    """Return each column as series, time, date, value, end or ignore.

    With `takes_switches`, a column of yes and no is a value, unless it must tell series apart.
    """
    given = {str(name): role for name, role in given.items()}
    if unknown := [role for role in given.values() if role not in ROLES]:
        raise InputError(f"There is no role {quoted(unknown[0])}. Choose from {', '.join(ROLES)}.")
    require_columns(table, list(given))
    plain = {name: str(ROLES[role]) for name, role in given.items() if ROLES[role]}
    columns = {column.name: column for column in choose_roles(table, plain)}
    roles = {name: "time" if role.startswith("date") else role for name, role in given.items()}
    free = [c for name, c in columns.items() if name not in given and c.why != "empty"]
    clocks = [c for c in free if c.role == "date" or NAMES["time"].fullmatch(c.name)]

    def guess(role: str, find: Callable[[list[Column]], list[str]]) -> None:
        if role not in roles.values():
            rest = [c for c in free if c.name not in roles and (c in clocks) == (role == "time")]
            roles.update(dict.fromkeys(find(rest), role))

    guess("time", lambda rest: _find_time(table, rest))
    times = [name for name, role in roles.items() if role == "time"]
    if len(times) > 1 and not _are_day_and_hour(table, [columns[name] for name in times]):
        raise InputError(f"Only one column can tell the time; got {listing(map(quoted, times))}.")
    guess("end", lambda rest: [c.name for c in rest if _flags_ends(table[c.name])])
    varying = (c for c in free if takes_switches and c.role == "category")
    switches = {c.name for c in varying if holds_flags(table[c.name])}
    guess("series", lambda rest: _find_series(table, rest, switches, times))
    guess("value", lambda rest: [c.name for c in rest if c.role == "number" or c.name in switches])
    if "value" not in roles.values():
        raise InputError(
            f"No column holds numbers that change, among {listing(map(quoted, columns), 10)}. Give "
            "one the role value."
        )
    return [_settle(column, roles.get(name, "ignore")) for name, column in columns.items()]


def as_flags(cells: pl.Series) -> pl.Series:
    """Read yes and no however they are written, leaving null what is neither."""
    meanings = {"yes": True, "1": True, "no": False, "0": False}
    return Column(cells.name, "category").parse(cells).replace_strict(meanings, default=None)


def holds_flags(cells: pl.Series) -> bool:
    """Whether every filled cell says yes or no."""
    return as_flags(cells).count() == filled(cells).count()


def _settle(column: Column, role: str) -> Column:
    return replace(column, role="date" if (role, column.role) == ("time", "date") else role)


def _find_time(table: pl.DataFrame, columns: list[Column]) -> list[str]:
    """Dates go before numbers, and finer times before coarser ones."""
    if _are_day_and_hour(table, dates := [c for c in columns if c.role == "date"]):
        return [column.name for column in dates]
    varying = (column for column in columns if column.why != "constant")
    usable = dates or [c for c in varying if _numbers(table[c.name], c).count() > len(table) / 2]
    return sorted((c.name for c in usable), key=lambda name: -table[name].n_unique())[:1]


def _are_day_and_hour(table: pl.DataFrame, columns: list[Column]) -> bool:
    if len(columns) != 2 or any(column.role != "date" for column in columns):
        return False
    a, b = (column.parse(table[column.name]) for column in columns)
    return any(
        not (day % 1).sum() and hour.is_between(0, 1).all() for day, hour in [(a, b), (b, a)]
    )


def _numbers(cells: pl.Series, column: Column) -> pl.Series:
    return replace(column, role="number").parse(cells)


def _flags_ends(cells: pl.Series) -> bool:
    return bool(NAMES["end"].fullmatch(cells.name)) and holds_flags(cells)


def _find_series(
    table: pl.DataFrame,
    columns: list[Column],
    switches: set[str],
    times: list[str],
) -> list[str]:
    """Return the columns with the fewest series among those that leave one row for each time."""
    keys = [c for c in columns if _could_name(table[c.name], c)]
    ids = {c.name for c in keys if ID_NAME.search(c.name)} - switches
    named = [c.name for c in keys if NAMES["series"].fullmatch(c.name) or c.name in ids]
    others = [c.name for c in keys if c.name not in named][:MAX_CANDIDATES]
    if not times:  # rows are then in order, and a series is a block of them
        words = [c.name for c in keys if c.role == "category"]
        return named or [n for n in words if table[n].rle_id().max() == table[n].n_unique() - 1][:1]
    for size in range(MAX_KEYS + 1):
        choices = ([*named, *extra] for extra in combinations(others, size))
        fitting = [c for c in choices if table.n_unique([*c, *times]) >= (1 - REPEATS) * len(table)]
        counts = [table.n_unique(choice) if choice else 1 for choice in fitting]
        if counts and min(counts) * MIN_LENGTH <= len(table):
            return fitting[counts.index(min(counts))]
    return named


def _could_name(cells: pl.Series, column: Column) -> bool:
    if cells.dtype.is_nested() or not 1 < filled(cells).n_unique() <= len(cells) / 2:
        return False
    return column.role != "number" or not (_numbers(cells, column) % 1).sum()
