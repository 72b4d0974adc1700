"""The cells of a CSV file or a sheet → a table, without the title, blank rows and totals."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import polars as pl

from sortal._utils.messages import quoted, warn
from sortal.exceptions import InputError
from sortal.io.frames import check_width, distinct_names
from sortal.io.missing import filled
from sortal.io.numbers import decimal_mark, parse_numbers

CHUNK_CELLS = 2**20  # held as Python strings at once
TOP = 50  # rows in which the heading is looked for
MANY = 10  # numbers, whose sum no row of data equals by chance
TOTAL = re.compile(
    r"(?i).*(\btota(l|ls|le|al|ux)\b|gesamt|summe|[合总總小][計计]).*|(sum|all|overall|итого)\W*"
)
UNIT = re.compile(
    r"""(?ix) units?:? | [(\[] (?!unk|blank|none|miss|empty|not?\s|n/?a) .* [)\]]
    | .* ([%‰°µμ²³$€£¥\#] | \w/\w | yy) .*
    | (in\s)? ( [kcmndhg]? (g|m|l|s|w|v|a|j|n|b|hz|pa|wh|mol|cal|bar)
        | (kilo|centi|milli)? (gram|meter|metre|liter|litre)
        | k|c|f|t|h|hr|d|y|yr|min|sec|deg|in|ft|mi|lb|oz|mph|ppm|ppb|psi|rpm|bpm|mmhg|pc
        | usd|eur|gbp|chf|jpy|count|percent|year|month|day|hour|minute|second|degree ) s?\.?"""
)
NOTE = re.compile(r"(?i)[*†‡©#]|\[?\d[)\]] |\w[\w ]*: |(source|note|quelle)s?\b")


def collect(rows: Iterator[Sequence[str]]) -> pl.DataFrame:
    """Gather rows of any lengths into a grid of text."""
    chunks, size = [], TOP
    while chunk := list(islice(rows, size)):
        width = max(1, *map(len, chunk))
        check_width(width)
        flat: list[str] = []
        for row in chunk:
            flat += row
            flat += [""] * (width - len(row))
        grid = pl.Series(flat, dtype=pl.String).reshape((len(chunk), width))
        chunks.append(grid.arr.to_struct([str(place) for place in range(width)]).struct.unnest())
        size = CHUNK_CELLS // width
    if not chunks:
        raise InputError("There are no rows of data.")
    return pl.concat(chunks, how="diagonal", rechunk=True).fill_null("")


def to_table(cells: pl.DataFrame) -> pl.DataFrame:
    """Return the table in a grid, its columns named by the heading or else 0, 1, 2 and so on."""
    is_blank = cells.select(pl.all_horizontal(pl.all().str.strip_chars() == "")).to_series()
    is_blank |= cells.to_series().str.contains(r"^```\w*$")  # a fence around a pasted table
    if is_blank.all():
        raise InputError("There are no rows of data.")
    cells = cells[[column.name for column in cells if (column != "").any()]]
    lines = (~is_blank).arg_true()
    lines = lines[_count_titles(cells[lines[:TOP]]) :]
    lines = lines[: len(lines) - _count_footnotes(cells, lines)]
    names = _heading(cells[lines[:TOP]])
    if cells.width == 1 and _has_words(cells.to_series()[lines[1:]]):
        lines = pl.int_range(lines[0], lines[-1] + 1, eager=True)  # an empty text is still a row
    table = cells[lines[1:] if names else lines]
    if names:
        _check_overflow(table, names)
        names = distinct_names([name or _unnamed(place) for place, name in enumerate(names)])
        if table.width > 1:  # files that were joined end to end repeat their heading
            heading = zip(cells.columns, cells.row(lines[0]), strict=True)
            table = table.remove(*(pl.col(key) == cell for key, cell in islice(heading, 20)))
    table.columns = names or [str(place) for place in range(table.width)]
    if table.is_empty():
        raise InputError("There are no rows of data under the heading.")
    return _without_totals(_without_units(table))


def _count_titles(top: pl.DataFrame) -> int:
    """Rows of words above the heading fill few of the columns after the first."""
    counts = [sum(bool(cell.strip()) for cell in row[1:]) for row in top.rows()]
    n_titles = next(
        place for place, n in enumerate(counts) if 2 * n > max(counts) or not any(counts)
    )
    if not all(_has_words(pl.Series(row)) for row in top.head(n_titles).rows()):
        return 0
    if n_titles and (_heading(top[n_titles:]) is None or _is_like_the_rest(top[n_titles:])):
        raise InputError(
            f"The first row, {_show(top.row(0))}, is too short to be a heading for "
            f"{_show(top.row(n_titles))}. Give each column a name, on one line."
        )
    if n_titles:
        warn(f"Skipped the title {_show(top.row(0))}.")
    return n_titles


def _count_footnotes(cells: pl.DataFrame, lines: pl.Series) -> int:
    """Notes stand alone in the first column, below the last blank row, and are unlike its cells."""
    gaps = (lines.diff() > 1).arg_true()
    if cells.width == 1 or gaps.is_empty() or gaps[-1] < 2:
        return 0
    below = cells[lines[gaps[-1] :]]
    if any((column != "").any() for column in below[:, 1:]) or not _has_words(below.to_series()):
        return 0
    note, above = below[0, 0].strip(), cells.to_series()[lines[1 : gaps[-1]]].tail(1000)
    is_marked = NOTE.match(note) and not any(map(NOTE.match, above))
    is_longer = len(note.split()) > 2 + max(len(cell.split()) for cell in above)
    if _has_words(above) and not (is_marked or is_longer):
        return 0
    warn(f"Skipped the note {_show(below.row(0))} below the table.")
    return len(below)


def _heading(top: pl.DataFrame) -> list[str] | None:
    """Return the first row, unless it is data.

    Data has no words, or has numbers beside words that come again below, or has fractions in no
    order. But 0, 1, 2 and so on is a heading, since pandas writes it.
    """
    names = [cell.strip() for cell in top.row(0)]
    numbered = [str(place) for place in range(len(names))]
    if names in (numbered, ["", *numbered[:-1]]):
        return names
    cells = filled(pl.Series(names))
    parsed = parse_numbers(cells, ".")
    words, numbers = (parsed.is_null() & cells.is_not_null()).arg_true(), parsed.drop_nulls()
    in_order = numbers.is_sorted() or numbers.is_sorted(descending=True)
    if not names[0] and in_order and len(numbers) > 1 and _has_words(top[1:, 0]):
        return names  # such as years, beside row names
    if words.is_empty() or not (in_order or (numbers == numbers.round()).all()):
        return None
    come_again = (top[0, place] in top[1:, place] for place in words)
    return None if len(numbers) and all(come_again) else names


def _is_like_the_rest(top: pl.DataFrame) -> bool:
    """Whether the first row has numbers of about the size of those below, not years or 1, 2, 3."""
    columns = (parse_numbers(filled(cells), ".").abs() for cells in top[:, :12])
    below = [(c[0], c[1:].drop_nulls().to_list()) for c in columns if c[0] and c.count() > 1]
    if all(first == place or 1900 < first < 2100 for place, (first, _) in enumerate(below, 1)):
        return False
    return all(min(rest) / 3 <= first <= 3 * max(rest) for first, rest in below)


def _unnamed(place: int) -> str:
    return f"column {place + 1}" if place else ""  # pandas and R leave their row names unnamed


def _check_overflow(table: pl.DataFrame, names: list[str]) -> None:
    if len(names) > 1 and not names[-1]:
        row = (table[:, -1] != "").arg_true()[0]
        raise InputError(
            f"Data row {row + 1}, {_show(table.row(row))}, has more cells than the heading has "
            "names. Name every column, and put quotes around any cell that holds the separator."
        )


def _without_units(table: pl.DataFrame) -> pl.DataFrame:
    """A line of units has no numbers and no name of its own, and stands over columns of numbers."""
    first, rest = pl.Series(table.row(0)).str.strip_chars(), table[1:TOP]
    if len(rest) < 3 or parse_numbers(first, ".").count():
        return table
    is_dash = (first == "-") & (first[0] != "-")  # for no unit, unless the row is all gaps
    places = (filled(first).is_not_null() | is_dash).arg_true()[:TOP]
    units = [place for place in places if is_dash[place] or UNIT.fullmatch(first[place])]
    is_name = 0 not in units or (re.fullmatch(r"\w{1,3}", first[0]) and _has_words(rest[:, 0]))
    if 2 * len(units) <= len(places) or (0 in places and is_name):
        return table
    if all(_has_words(rest[:, place]) or filled(rest[:, place]).count() < 3 for place in units):
        return table
    warn(f"Skipped the row of units {_show(table.row(0))}.")
    return table[1:]


def _without_totals(table: pl.DataFrame) -> pl.DataFrame:
    """Totals need two signs. A company may be called Total, and a row may be a sum by chance."""
    if table.width == 1 or len(table) < 4:
        return table
    last = table.row(-1)
    label = next(cell.strip() for cell in last if cell.strip())
    is_named = _has_words(pl.Series([label]))
    if is_named and (not TOTAL.fullmatch(label) or table[:, 0].eq(label).sum() > 1):
        return table
    mark, columns = decimal_mark(table), [filled(cells) for cells in table[:, :12]]
    numbers = [parse_numbers(cells, mark) for cells in columns]
    summed = [cells for cells in numbers if cells[-1] and (cells[:-1] != 0).sum() > 2]
    errors = [abs(cells[:-1].sum() / cells[-1] - 1) for cells in summed]
    has_gap = any(cells[-1] is None and cells.null_count() == 1 for cells in columns)
    if is_named:  # the sums may be rounded
        are_totals = has_gap or min(errors, default=1) <= 0.02
    else:
        adds_up = len(errors) > 1 and 2 * sum(error <= 1e-4 for error in errors) > len(errors)
        are_totals = adds_up and (has_gap or all((c[:-1] != 0).sum() >= MANY for c in summed))
    if not are_totals:
        return table
    warn(f"Skipped the row of totals {_show(last)}.")
    return table[:-1]


def _has_words(cells: pl.Series) -> bool:
    present = filled(cells)
    return parse_numbers(present, ".").null_count() > present.null_count()


def _show(row: Sequence[str]) -> str:
    return quoted(", ".join(filter(None, row)))
