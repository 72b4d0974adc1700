"""CSV and its kin → rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sortal.exceptions import InputError

SEPARATORS = "\t;,|"  # on a tie the earlier wins, since commas also stand inside numbers
SAMPLE = 200  # rows
NUMBERS = re.compile(r"[-+\d.eE,; ]*\d[,; ]+[-+\d.eE,; ]+")


def looks_like_table(lines: list[str]) -> bool:
    """Whether the first lines of a .txt file all have tabs or, after one, are rows of numbers."""
    first = lines[:20]
    return len(first) > 2 and (
        all("\t" in x for x in first) or all(map(NUMBERS.fullmatch, first[1:]))
    )


def split_rows(text: str) -> Iterator[list[str]]:
    """Yield the rows of a table, whichever separator it has.

    >>> list(split_rows('a;b\\n1,5;"x;y"'))
    [['a', 'b'], ['1,5', 'x;y']]
    """
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    rows, line = _reader(text, _find_separator(text[: 2**22]), strict=True), 0
    try:
        for row in rows:
            yield row
            line = rows.line_num
    except csv.Error as error:
        raise InputError(
            f"The row that starts on line {line + 1} has a quotation mark out of place ({error}). "
            'Put the whole cell in quotes, and write any " inside it as "".'
        ) from error


def _find_separator(start: str) -> str:
    scores = {separator: _evenness(start, separator) for separator in SEPARATORS}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    if looks_like_table(start.splitlines()):
        return " "  # as numpy.savetxt writes
    return "\x1f"  # one column, whose commas part nothing


def _evenness(text: str, separator: str) -> int:
    """The number of rows that split into equally many cells, unless few split at all."""
    widths = [len(row) for row in islice(_reader(text, separator), SAMPLE) if row]
    split = Counter(width for width in widths if width > 1)
    if not split or 3 * split.total() < len(widths):
        return 0
    if widths[0] == 1 and _is_prose(text, separator):
        return 0
    return max(split.values())


def _is_prose(text: str, mark: str) -> bool:
    """Whether a mark mostly comes before a space and a letter, as punctuation does."""
    return 2 * len(re.findall(rf"[{mark}] [^\W\d]", text)) > text.count(mark)


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=strict)
