"""CSV and its kin → cells of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import polars as pl

from sortal._utils.messages import warn
from sortal.exceptions import InputError
from sortal.io.cleaning import collect

SEPARATORS = "\t;,|"  # on a tie the earlier wins, since commas also stand inside numbers
SAMPLE = 200  # rows
NUMBERS = re.compile(r"[-+\d.eE,; ]*\d[,; ]+[-+\d.eE,; ]+")
QUOTED_HEADING = re.compile(r'"[^"]*"(([ ,;])"[^"]*")+')  # as R writes it


def read_delimited(text: str) -> pl.DataFrame:
    """Return the cells of a table, whichever separator it has.

    >>> read_delimited('a;b\\n1,5;"x;y"').rows()
    [('a', 'b'), ('1,5', 'x;y')]
    """
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    if text.startswith('"') and re.search(r'\\"[^",;|\t\r\n]', text):  # R's way to escape a quote
        text = text.replace('\\"', '""')
    dialect = _find_dialect(text)
    rows = _rows(text, dialect)
    top = list(islice(rows, SAMPLE))
    if _has_row_names(written := [row for row in top if row], text, dialect["delimiter"]):
        written[0].insert(0, "")
        if not text.startswith('"'):
            warn("Read the first column as row names, since the heading is one name short.")
    return collect(chain(top, rows))


def looks_like_table(lines: list[str]) -> bool:
    """Whether the first lines of a .txt file all have tabs, are rows of numbers, or are from R."""
    if len(first := lines[:20]) < 3:
        return False
    heading, *rows = first
    is_numbered = all(re.match(rf'("?){n}\1\s', row) for n, row in enumerate(rows, 1))
    n_names, *widths = (len(re.findall(r'"[^"]*"|\S+', line)) for line in first)
    return bool(
        all("\t" in line for line in first)
        or all(map(NUMBERS.fullmatch, rows))
        or QUOTED_HEADING.fullmatch(heading)
        or ((is_numbered or heading.startswith('"')) and set(widths) == {n_names + 1})
    )


def _rows(text: str, dialect: dict[str, Any]) -> Iterator[list[str]]:
    rows, line = csv.reader(io.StringIO(text, newline=""), strict=True, **dialect), 0
    try:
        for row in rows:
            yield row
            line = rows.line_num
    except csv.Error as error:
        raise InputError(
            f"The row that starts on line {line + 1} has a quotation mark out of place ({error}). "
            'Put the whole cell in quotes, and write any " inside it as "".'
        ) from error


def _find_dialect(text: str) -> dict[str, Any]:
    """Return the arguments for `csv.reader`."""
    start = text[: 2**22]
    lines = start.splitlines() or [""]
    if heading := QUOTED_HEADING.fullmatch(lines[0]):
        return _dialect(text, heading[2])
    dialects = [_dialect(text, separator) for separator in SEPARATORS if separator in start]
    scores = [_evenness(start, dialect) for dialect in dialects]
    if any(scores):
        return dialects[scores.index(max(scores))]
    # Spaces, as numpy.savetxt writes; or one column, whose commas part nothing.
    return _dialect(text, " " if looks_like_table(lines) else "\x1f")


def _dialect(text: str, separator: str) -> dict[str, Any]:
    is_literal = separator in "\t|" and '"' in text and _has_literal_quotes(text, separator)
    quoting = csv.QUOTE_NONE if is_literal else csv.QUOTE_MINIMAL
    return {"delimiter": separator, "skipinitialspace": separator != "\t", "quoting": quoting}


def _has_literal_quotes(text: str, separator: str) -> bool:
    """Whether quotes are plain characters, as in a TSV file that was joined with tabs.

    They are if some are out of place, or if the lines are as even without them, and more.
    """
    opening = rf'"(?<![^{separator}\r\n]")'
    unquoted = re.sub(rf'{opening}(?:[^"]++|"")*+"(?![^{separator}\r\n])', "x", text)

    def badness(content: str) -> tuple[int, int]:
        widths = Counter(line.count(separator) for line in content.split("\n") if line.strip())
        n_even = max(widths.values())
        return widths.total() - n_even, -n_even

    hides_any = any(unquoted.count(mark) < text.count(mark) for mark in (separator, "\n"))
    return bool(re.search(opening, unquoted)) or (hides_any and badness(text) < badness(unquoted))


def _evenness(text: str, dialect: dict[str, Any]) -> int:
    """The number of rows that split into equally many cells, unless few split at all."""
    rows = csv.reader(io.StringIO(text, newline=""), **dialect)
    widths = [len(row) for row in islice(rows, SAMPLE) if row]
    split = Counter(width for width in widths if width > 1)
    if not split or 3 * split.total() < len(widths):
        return 0
    if widths[0] == 1 and _is_prose(text, dialect["delimiter"]):
        return 0
    return max(split.values())


def _is_prose(text: str, mark: str) -> bool:
    """Whether a mark mostly comes before a space and a letter, as punctuation does."""
    return 2 * len(re.findall(rf"[{mark}] [^\W\d]", text)) > text.count(mark)


def _has_row_names(top: list[list[str]], text: str, separator: str) -> bool:
    """Whether the heading leaves out the name of a first column of ids, as R's does."""
    if len(top) < 2 or any(len(row) != len(top[0]) + 1 for row in top[1:]):
        return False
    heading, *rows = top
    if len(heading) == 1:  # more often a title, or the name of numbers with decimal commas
        return separator == " " or bool(re.match(r'.*\n("1"|1\t)', text))
    numbers = [[bool(re.fullmatch(r"[-+\d.,]+|NA", cell)) for cell in row] for row in top[:3]]
    is_title = [any(row) for row in numbers] == [False, False, True]  # above a heading
    is_data = any(numbers[0]) and numbers[1][0]
    return (
        (text.startswith('"') or not (is_title or is_data))
        and len({row[0] for row in rows}) == len(rows)
        and any(row[-1] for row in rows)  # or each line ends with a separator
    )
