"""The names that a user gave to clusters, as the report or a spreadsheet saved them."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from sortal._utils.messages import listing
from sortal.exceptions import InputError
from sortal.io.tables import read_table


@dataclass(frozen=True)
class Names:
    """Names by cluster, the level of the tree that they are for, and the clusters' sizes then."""

    names: dict[int, str]
    level: int | None
    sizes: dict[int, int]


def read_names(path: Path) -> Names:
    """Read a table with `cluster` and `name`, and perhaps `level` and `size`."""
    table = {cells.name.casefold(): cells.cast(pl.String) for cells in read_table(path)[:, ::-1]}
    if missing := [name for name in ("cluster", "name") if name not in table]:
        raise InputError(
            f"{path} has no column {listing(map(repr, missing))}. Download the names from the "
            "report, or edit clusters.csv."
        )

    def whole(name: str) -> list[int]:
        cells = table.get(name, pl.Series(dtype=pl.String)).str.normalize("NFKC").str.strip_chars()
        # A spreadsheet may have written 12040 as 12040.00, 12,040 or 12.040.
        digits = cells.str.replace(r"[.,]00?$", "").str.replace_all(r"[\s.,'’](\d{3})", "$1")
        numbers = digits.cast(int, strict=False)
        if numbers.has_nulls():
            row = numbers.is_null().arg_true()[0]
            raise InputError(f"{path}: the {name} in data row {row + 1} is not a whole number.")
        return numbers.to_list()

    clusters, levels = whole("cluster"), set(whole("level"))
    if len(set(clusters)) < len(clusters) or len(levels) > 1:
        raise InputError(f"{path} must name each cluster once, all at one level.")
    names = dict(zip(clusters, table["name"].str.strip_chars(), strict=True))
    return Names(names, min(levels, default=None), dict(zip(clusters, whole("size"), strict=False)))
