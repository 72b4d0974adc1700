"""A table's rows as plain numbers, and such numbers as rows again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.messages import quoted
from sortal._utils.types import Bools, Floats
from sortal.exceptions import InputError
from sortal.io.dates import SECONDS_A_DAY
from sortal.persistence.tags import stored
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.categories import report_unseen
from sortal.preprocessing.columns import Column
from sortal.preprocessing.roles import FEATURES, choose_roles
from sortal.preprocessing.schema import Schema, as_matrix, check_cells

FREE_TEXT = "free text"  # why such a column is left out
MAX_LEVELS = 1000
LARGEST_WHOLE = 2**53  # that a float64 holds exactly


@stored("reversible-column")
@dataclass(frozen=True)
class ReversibleColumn:
    """How one column's values are numbered, and how they are written back.

    A category is numbered by its place among `levels`, a date by days, and a time by seconds.
    """

    name: str
    dtype: str  # the name of a polars type
    levels: list[str | None] = field(default_factory=list)  # as `parse` gives them
    spellings: list[Any] = field(default_factory=list)  # as the table most often has them
    zone: str | None = None
    mean: Floats = field(default_factory=lambda: np.zeros(1))  # of a vector, to fill its gaps

    @classmethod
    def fit(cls, given: pl.Series, parsed: pl.Series, role: str) -> Self:
        name, dtype = given.name, str(given.dtype.base_type())
        is_plain = given.dtype.is_integer() or given.dtype.is_float()
        if role == "vector":
            vectors = np.ma.masked_invalid(as_matrix(parsed, None))
            return cls(name, "List", mean=vectors.mean(axis=0).filled(0))
        if role == "category":
            if not is_plain and dtype != "Boolean":
                given, dtype = given.cast(pl.String).str.strip_chars(), "String"
            return cls(name, dtype, *_spell(given, parsed))
        values = parsed.drop_nulls().to_numpy()
        is_whole = (values == values.round()).all() and (np.abs(values) < LARGEST_WHOLE).all()
        if role == "number":
            return cls(name, dtype if is_plain else "Int64" if is_whole else "Float64")
        if not given.dtype.is_temporal():
            dtype = "Time" if (values // 1 == 0).all() else "Date" if is_whole else "Datetime"
        return cls(name, dtype, zone=getattr(given.dtype, "time_zone", None))

    def numbers(self, parsed: pl.Series) -> Floats:
        """Return `(n, width)` numbers, with NaN for a gap among numbers, −1 for a new category."""
        if self.dtype == "List":
            vectors = as_matrix(parsed, len(self.mean))
            return np.where(np.isfinite(vectors), vectors, self.mean)
        if self.levels:
            levels = pl.Series(self.levels, dtype=pl.String)
            places = parsed.replace_strict(levels, range(len(levels)), default=-1)
            report_unseen(parsed.filter(places < 0).unique().sort())
            parsed = places
        elif self.dtype in ("Datetime", "Time"):
            parsed = (parsed * SECONDS_A_DAY).round(3).floor()
        return parsed.to_numpy()[:, None]

    def column(self, numbers: Floats) -> pl.Series:
        """The reverse of `numbers`."""
        if self.dtype == "List":
            return pl.Series(self.name, numbers.astype(np.float32)).arr.to_list()
        values, dtype = (
            pl.Series(self.name, numbers[:, 0], nan_to_null=True),
            getattr(pl, self.dtype),
        )
        if self.levels:
            return pl.Series(self.name, self.spellings, dtype).gather(values.cast(pl.Int64))
        if self.dtype in ("Datetime", "Time"):
            moments = (values.cast(pl.Int64) * 1000).cast(pl.Datetime("ms", self.zone))
            return moments if self.dtype == "Datetime" else moments.dt.time()
        return values.cast(pl.Int32).cast(pl.Date) if self.dtype == "Date" else values.cast(dtype)


@stored("reversible-table-reader")
@dataclass(frozen=True)
class ReversibleTableReader(Schema):
    """Reads the columns that can be generated, and writes them for the `library` they came from."""

    cells: list[ReversibleColumn]
    library: str

    @classmethod
    def fit(cls, table: pl.DataFrame, roles: Mapping[str, str], library: str) -> Self:
        columns = [_generable(column) for column in choose_roles(table, roles)]
        kept = [column for column in columns if column.role in FEATURES]
        if not kept:
            raise InputError(
                "The table has no column of numbers, dates or categories. sortal does not generate "
                "texts or ids."
            )
        parsed = Schema(columns).parse(table)
        cells = [ReversibleColumn.fit(table[one.name], parsed[one.name], one.role) for one in kept]
        return cls(columns, cells, library)

    def transform(self, table: pl.DataFrame, runtime: Runtime) -> Floats:
        parsed = self.parse(table)
        check_cells(table, parsed[self.names("number", "date")])
        return np.hstack([one.numbers(parsed[one.name]) for one in self.cells], dtype=np.float64)

    @property
    def is_category(self) -> Bools:
        """For each of those numbers, whether it stands for a category."""
        return np.repeat([bool(one.levels) for one in self.cells], self._widths)

    def frame(self, numbers: Floats) -> pl.DataFrame:
        """Return the rows that these numbers stand for."""
        parts = np.split(numbers, np.cumsum(self._widths)[:-1], axis=1)
        return pl.DataFrame([one.column(part) for one, part in zip(self.cells, parts, strict=True)])

    def inverse(self, numbers: NDArray[Any]) -> Any:
        """As `frame`, in the kind of table that the fit was given."""
        frame = self.frame(numbers)
        if self.library == "pandas":
            return frame.to_pandas()
        return frame.to_arrow() if self.library == "pyarrow" else frame

    @property
    def _widths(self) -> list[int]:
        return [len(one.mean) for one in self.cells]


def _generable(column: Column) -> Column:
    if column.role in ("text", "caption"):
        return replace(column, role="ignore", why=FREE_TEXT)
    return Column(column.name, "category") if column.why in ("constant", "empty") else column


def _spell(given: pl.Series, parsed: pl.Series) -> tuple[list[str | None], list[Any]]:
    """Return a category's levels, a gap among them, and the commonest spelling of each."""
    if (n_levels := parsed.n_unique()) > MAX_LEVELS:
        raise InputError(
            f"Column {quoted(given.name)} has {n_levels:,} categories, and sortal generates up to "
            f"{MAX_LEVELS:,}. Give it the role ignore, or group its values."
        )
    pairs = pl.DataFrame({"level": parsed, "spelling": given})
    counts = pairs.group_by("level", "spelling").len().sort(-pl.col("len").cast(int), "spelling")
    firsts = counts.unique("level", keep="first", maintain_order=True)
    return firsts["level"].to_list(), firsts["spelling"].to_list()
