"""CSV and its kin → rows of cells."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

SEPARATORS = "\t;,|"  # on a tie the earlier wins, since commas also stand inside numbers
SAMPLE = 200  # rows


def split_rows(text: str) -> Iterator[list[str]]:
    """Yield the rows of a table, whichever separator it has.

    >>> list(split_rows('a;b\\n1,5;"x;y"'))
    [['a', 'b'], ['1,5', 'x;y']]
    """
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    start = text[: 2**22]
    separator = max(SEPARATORS, key=lambda one: _evenness(start, one))
    if not _evenness(start, separator):
        separator = "\t" if "\t" not in start else ","  # one column: its commas part nothing
    rows, line = _reader(text, separator, strict=True), 0
    try:
        for row in rows:
            yield row
            line = rows.line_num
    except csv.Error as error:
        raise ValueError(
            f"The row that starts on line {line + 1} has a quotation mark out of place ({error}). "
            'Put the whole cell in quotes, and write any " inside it as "".'
        ) from error


def _evenness(text: str, separator: str) -> int:
    """The number of rows that split into equally many cells, if most do split."""
    widths = Counter(len(row) for row in islice(_reader(text, separator), SAMPLE) if row)
    whole = widths.pop(1, 0)
    even = max(widths.values(), default=0)
    return even if 2 * widths.total() >= whole else 0


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=strict)
