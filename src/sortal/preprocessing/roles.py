"""What each column of a table is for."""

import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from sortal._utils.messages import quoted
from sortal.exceptions import InputError
from sortal.io.dates import LOOKS_LIKE, SECONDS_A_DAY, find_order, parse_dates
from sortal.io.frames import require_columns
from sortal.io.missing import filled
from sortal.io.numbers import BOUND, decimal_mark, find_mark, read_durations, read_numbers
from sortal.preprocessing.columns import Column, is_text

FEATURES = ("number", "date", "category", "text", "vector")
ROLES = (*FEATURES, "date-dmy", "date-mdy", "caption", "id", "ignore")

ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key))$|[a-z](Id|ID)$")
SERIAL_NAME = re.compile(rf"{ID_NAME.pattern}|(?i:[\W_](number|no\.?|nr\.?|#))$")
ROW_NAME = re.compile(r"(?i)|id|unnamed: 0|__index_level_0__")
NUMBER_LIST = r"^\[[-+\d.eE,\s]*\d[,\s]+[-+\d.eE,\s]+\]$"
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー]"
MOSTLY = 0.9  # the share of cells that makes a column numbers, dates, or all different
FEW_VALUES = 50
MIN_ROWS = 10  # before all-different values look like ids
WORDY = 3  # words in an average cell


def choose_roles(table: pl.DataFrame, given: Mapping[str, str]) -> list[Column]:
    """Guess the roles that are not `given`, each from its whole column."""
    given = {str(name): role for name, role in given.items()}
    require_columns(table, list(given))
    if unknown := [role for role in given.values() if role not in ROLES]:
        raise InputError(f"There is no role {quoted(unknown[0])}. Choose from {', '.join(ROLES)}.")
    mark = decimal_mark(table)
    guesses = {c.name: _guess(c, mark) for c in table if c.name not in given}
    roles = {role.partition("-")[0] for role in given.values()} | {r for r, _ in guesses.values()}
    if not roles & set(FEATURES):
        guesses = {name: _last_resort(table[name], guess) for name, guess in guesses.items()}
    elif "vector" in roles:  # the vectors are most likely the embedding of that text
        guesses |= {name: ("caption", "") for name, (role, _) in guesses.items() if role == "text"}
    chosen: dict[str, tuple[str, str]] = {
        name: (role, "") for name, role in given.items()
    } | guesses
    columns = [_settle(cells, *chosen[cells.name], mark) for cells in table]
    if not any(column.role in FEATURES for column in columns):
        raise InputError("The table has no column left to cluster on.")
    return columns


def counts_rows(numbers: pl.Series) -> bool:
    """Whether these are whole numbers with none left out or repeated."""
    return len(numbers) >= MIN_ROWS and bool((numbers.sort().diff() == 1).all())


def _settle(cells: pl.Series, role: str, why: str, mark: str | None) -> Column:
    """Fix the column's notation: by its own cells, or else by the table's `mark`."""
    column = Column(cells.name, role, why, mark=mark or ".")
    if role.startswith("date-"):
        return replace(column, role="date", order="dmy" if role == "date-dmy" else "mdy")
    if role == "date" and not cells.dtype.is_temporal():
        return replace(column, order=find_order(filled(cells)))
    if role == "number" and is_text(cells):
        values = filled(cells).drop_nulls()
        return replace(column, mark=":" if _are_durations(values) else find_mark(values, mark))
    return column


def _guess(cells: pl.Series, mark: str | None) -> tuple[str, str]:
    kind = cells.dtype
    if isinstance(kind, pl.List) and kind.inner.is_numeric():
        is_even = cells.list.len().drop_nulls().n_unique() == 1
        return ("vector", "") if is_even else ("ignore", "lists of different lengths")
    if kind.is_nested() or kind in (pl.Binary, pl.Object):
        return "ignore", f"of type {kind.base_type()}"
    values = (filled(cells) if kind == pl.String else cells).drop_nulls()
    n_distinct = values.n_unique()
    if n_distinct == 0:
        return "ignore", "empty"
    if n_distinct == 1 and (len(values) == len(cells) or kind.is_numeric()):
        return "ignore", "constant"
    if ROW_NAME.fullmatch(cells.name):
        return "id", ""
    if isinstance(kind, pl.Categorical | pl.Enum):
        return "category", ""
    if kind.is_temporal():
        return "date", ""
    if kind.is_numeric():
        return _guess_numbers(values.cast(pl.Float64), n_distinct)
    return _guess_written(values, n_distinct, mark) if kind == pl.String else ("category", "")


def _guess_written(values: pl.Series, n_distinct: int, mark: str | None) -> tuple[str, str]:
    if values[0].startswith("[") and values.head(100).str.contains(NUMBER_LIST).all():
        return "vector", ""
    if _are_durations(values):
        return "number", ""
    numbers = read_numbers(values, mark or ".")
    if numbers.has_nulls() and values.str.contains(r"[.,．，]\d").any():
        numbers = numbers.fill_null(read_numbers(values, "." if mark == "," else ","))
    # Bounds alone, such as <18 and >65, name ranges. Fractions are measurements, and not codes.
    exact, numbers = numbers.filter(~values.str.contains(BOUND)).drop_nulls(), numbers.drop_nulls()
    is_whole = bool((exact == exact.round()).all())
    if len(exact) and len(numbers) >= (MOSTLY if is_whole else 0.5) * len(values):
        has_words = len(numbers) < len(values)
        is_code = is_whole and (
            values.str.contains(r"^0\d+$|^\+\d{9,}$|^\d{16,}$").any()
            or (has_words and not FEW_VALUES < n_distinct < len(values))
        )
        return _guess_codes(values, n_distinct) if is_code else _guess_numbers(numbers, n_distinct)
    if values.str.contains(LOOKS_LIKE).sum() >= MOSTLY * len(values):
        unread = min(parse_dates(values, order).null_count() for order in ("dmy", "mdy"))
        if unread <= (1 - MOSTLY) * len(values):
            return "date", ""
    # Chinese, Japanese and Thai have no spaces, so a few of their letters count as a word.
    words = values.str.count_matches(rf"{UNSPACED}{{1,3}}|[\S--{UNSPACED}]+")
    is_few = n_distinct <= min(FEW_VALUES, len(values) / 2)
    if words.sum() >= WORDY * len(values) and not is_few:
        return "text", ""
    return _guess_codes(values, n_distinct)


def _are_durations(values: pl.Series) -> bool:
    """Whether cells look like times of day, but for some that pass 24 hours or are negative."""
    if not values.head(100).str.contains(":", literal=True).any():
        return False
    seconds = read_durations(values).drop_nulls()
    return len(seconds) >= MOSTLY * len(values) and not seconds.is_between(0, SECONDS_A_DAY).all()


def _guess_numbers(numbers: pl.Series, n_distinct: int) -> tuple[str, str]:
    if not (numbers == numbers.round()).all():
        return "number", ""
    if n_distinct > FEW_VALUES and SERIAL_NAME.search(numbers.name):
        return ("id", "") if n_distinct == len(numbers) else ("ignore", "a serial number")
    if ID_NAME.search(numbers.name):
        return _guess_codes(numbers, n_distinct)
    if n_distinct == len(numbers) and counts_rows(numbers):
        return "id", ""
    return "number", ""


def _guess_codes(values: pl.Series, n_distinct: int) -> tuple[str, str]:
    if n_distinct <= len(values) / 2 or len(values) < MIN_ROWS:
        return "category", ""
    return ("id", "") if n_distinct == len(values) else ("ignore", "its values seldom repeat")


def _last_resort(cells: pl.Series, guess: tuple[str, str]) -> tuple[str, str]:
    """With nothing else to go on, short names are texts, and a constant makes one cluster."""
    if guess[1] == "constant":
        return "category", ""
    if cells.dtype.is_nested() or guess[1] == "empty" or ROW_NAME.fullmatch(cells.name):
        return guess
    has_letters = filled(cells).str.contains(r"\pL\pL").any()
    return "text" if has_letters else "number", ""
