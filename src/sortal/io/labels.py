"""The labels that a user typed, as a spreadsheet saved them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from sortal._utils.messages import count, listing, option, quoted, warn
from sortal.exceptions import InputError
from sortal.io.missing import filled
from sortal.io.tables import read_table

KEY, LABEL, ID = "key", "label", "id"


class Entry(NamedTuple):
    """An item's row in the input, its label, and where that was written."""

    row: int
    label: str
    place: str


def gather_labels(
    paths: Sequence[Path], column: pl.Series | None, keys: Sequence[str], ids: pl.Series
) -> list[str | None]:
    """Return each item's label, or None, from files and from a `column` of the input."""
    entries = [entry for path in paths for entry in _read(path, keys, ids)]
    if column is not None:
        place = f"column {quoted(column.name)}"
        entries += [Entry(row, label, place) for row, label in _labels_in(column)]
    spellings = _usual_spellings(entry.label for entry in entries)
    first: dict[int, Entry] = {}
    labels: list[str | None] = [None] * len(keys)
    for entry in entries:
        other = first.setdefault(entry.row, entry)
        if spellings[other.label] != spellings[entry.label]:
            raise InputError(
                f"Item {quoted(ids[entry.row])} ({keys[entry.row]}) has two labels: "
                f"{quoted(other.label)} in {other.place}, and {quoted(entry.label)} in "
                f"{entry.place}. Keep one."
            )
        labels[entry.row] = spellings[entry.label]
    return labels


def _read(path: Path, keys: Sequence[str], ids: pl.Series) -> Iterator[Entry]:
    table = read_table(path)
    columns = {name.casefold(): table[name] for name in reversed(table.columns)}
    heading = next((one for one in (KEY, ID, ids.name.casefold()) if one and one in columns), None)
    if LABEL not in columns or heading is None:
        raise InputError(
            f"{path} needs the columns key and label, as in a label sheet, or id and "
            f"label. It has {listing(map(quoted, table.columns), 10)}."
        )
    is_keyed = heading == KEY
    plain: Callable[[str], str] = str.casefold if is_keyed else _as_a_spreadsheet_leaves_it
    known = keys if is_keyed else ids.cast(pl.String).fill_null("").str.strip_chars().to_list()
    rows_by_name = defaultdict(list)
    for row, name in enumerate(known):
        rows_by_name[plain(name)].append(row)
    names = columns[heading].cast(pl.String).fill_null("").str.strip_chars().to_list()
    labelled = list(_labels_in(columns[LABEL]))
    if unknown := [
        line for line, _ in labelled if not names[line] or plain(names[line]) not in rows_by_name
    ]:
        advice = (
            ", or delete the key column to match by id"
            if is_keyed
            else f" and {option('id_column', '--id')}"
        )
        raise InputError(
            f"{path}: no item of the input has the {heading} "
            f"{listing(f'{quoted(names[line])} (data row {line + 1})' for line in unknown)}. "
            f"Check that the input is the same{advice}."
        )
    for line, label in labelled:
        rows, name = rows_by_name[plain(names[line])], names[line]
        if name != plain(name):  # then no spreadsheet has been at it
            rows = [row for row in rows if known[row] == name] or rows
        if len({keys[row] for row in rows}) > 1:
            raise InputError(
                f"{path}: the id {quoted(name)} in data row {line + 1} fits several items: "
                f"{listing(quoted(known[row]) for row in rows)}. Use a label sheet's keys."
            )
        yield from (Entry(row, label, f"data row {line + 1} of {path}") for row in rows)


def _as_a_spreadsheet_leaves_it(name: str) -> str:
    """
    >>> [_as_a_spreadsheet_leaves_it(name) for name in ("0870", "0", "12.0", "0a")]
    ['870', '0', '12', '0a']
    """
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", name)


def _labels_in(cells: pl.Series) -> Iterator[tuple[int, str]]:
    """Yield the rows that have a label, each with its label tidied."""
    if cells.dtype.is_nested():
        raise InputError(f"Column {quoted(cells.name)} holds lists, and an item takes one label.")
    texts, labels = cells.cast(pl.String).str.strip_chars(), filled(cells, keep_none=True)
    for row, cell in zip(labels.is_not_null().arg_true(), labels.drop_nulls(), strict=True):
        label = " ".join(unicodedata.normalize("NFC", cell).split())
        yield row, re.sub(r"^(-?\d+)\.0$", r"\1", label)
    if len(missing := texts.filter(labels.is_null() & (texts != ""))):
        words = listing(map(quoted, missing.unique(maintain_order=True)))
        warn(f"Took {words} for no label, in {count(len(missing), 'row')}.")


def _usual_spellings(labels: Iterable[str]) -> dict[str, str]:
    """Labels that differ only in case, width, a full stop or leading zeros are one class."""
    usual: dict[str, str] = {}
    spellings = {}
    for label, _ in Counter(labels).most_common():
        plain = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
        spellings[label] = usual.setdefault(_as_a_spreadsheet_leaves_it(plain), label)
    if merged := [f"{quoted(a)} as {quoted(b)}" for a, b in spellings.items() if a != b]:
        warn(f"Read the label {listing(merged)}.")
    return spellings
