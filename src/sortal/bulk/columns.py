"""How the options that name columns apply to an input."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from sortal.estimator import Estimator
from sortal.files.sources import Source
from sortal.inputs.frames import require_columns
from sortal.inputs.items import ArrayReader
from sortal.inputs.reading import Reader
from sortal.inputs.roles import ROW_NAME
from sortal.inputs.schema import Schema
from sortal.messages import quoted


def given_roles(
    id_column: str | None,
    ignore: Sequence[str | None],
    text: Sequence[str],
    role: Sequence[tuple[str, str]],
) -> list[tuple[str, str]]:
    """Return each column that an option names, with its role."""
    named = [(id_column, "id"), *role, *((name, "ignore") for name in ignore)]
    return [(name, one) for name, one in named if name is not None] + [(n, "text") for n in text]


def fitting_roles(
    source: Source, given: Sequence[tuple[str, str]], previous: Estimator | None
) -> dict[str, str] | None:
    """Return the roles that the options give, over those of a `previous` model."""
    if not source.is_table:
        if misplaced := [name for name, role in given if role not in ("id", "ignore")]:
            raise ValueError(f"The input is no table, so it has no column {quoted(misplaced[0])}.")
        return None
    roles: dict[str, str] = {}
    for name, role in given:
        if roles.setdefault(name, role) != role and {roles[name], role} != {"id", "ignore"}:
            raise ValueError(f"Column {quoted(name)} cannot be both {roles[name]} and {role}.")
    if previous and isinstance(previous.reader_, Schema):
        earlier = {
            c.name: f"date-{c.order}" if c.order else c.role for c in previous.reader_.columns
        }
        return {name: earlier.get(name, "ignore") for name in source.columns.columns} | roles
    return roles


def item_ids(
    source: Source,
    id_column: str | None,
    reader: Reader,
    roles: Mapping[str, str] | None,
    first: int = 0,
) -> pl.Series:
    """Return the column that is named, or else the likeliest, or else row numbers from `first`."""
    present = source.columns.columns
    likely = list(filter(ROW_NAME.fullmatch, present))
    if isinstance(reader, Schema):
        likely += [name for name in reader.names("id") if name in present]
    given = roles or {}
    likely.sort(key=lambda name: (given.get(name) != "id", name.lower() != "id", name == ""))
    likely = [name for name in likely if given.get(name, "id") == "id"]
    if (name := next(iter(likely), None) if id_column is None else id_column) is None:
        return pl.int_range(first, first + len(source), eager=True)
    return source.column(name).cast(pl.String)


def new_items(source: Source, reader: Reader, id_column: str | None, text: Sequence[str]) -> Any:
    """Return what a fitted model should see of the input."""
    if not source.is_table:
        return source.items
    table = source.columns
    if isinstance(reader, ArrayReader):
        return table[[n for n in table.columns if n != id_column and not ROW_NAME.fullmatch(n)]]
    if not text or not isinstance(reader, Schema):
        return table
    require_columns(table, text)
    if len(text) != len(known := reader.names("text")):
        raise ValueError(
            f"The model reads {len(known)} text columns, and --text names {len(text)}."
        )
    return table.with_columns(table[new].alias(old) for new, old in zip(text, known, strict=True))
