"""Long tables: a row for each series and time, in any order, with values in columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from sortal._utils.messages import count, listing, quoted, warn
from sortal._utils.types import Floats, Ints
from sortal.exceptions import InputError
from sortal.io.dataset import Dataset
from sortal.io.dates import parse_dates
from sortal.io.frames import is_table, require_columns
from sortal.io.missing import filled
from sortal.io.sequences import as_sequences
from sortal.persistence.tags import stored
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.columns import Column, parse_columns
from sortal.preprocessing.schema import Schema
from sortal.preprocessing.sequences.calendar import Calendar
from sortal.preprocessing.sequences.data import SequenceData, SequenceReader
from sortal.preprocessing.sequences.roles import REPEATS, as_flags, holds_flags, lay_out

MAX_EMPTY = 1_000_000  # missing steps, beyond ten for each row
COMPACT_DATE = r"^(1[89]|2[01])\d\d(0[1-9]|1[0-2])([0-3]\d)?$"  # 202401 or 20240131


@stored("series-table-reader")
@dataclass(frozen=True)
class SeriesTableReader(Schema, SequenceReader):
    """Takes tables with the fit's columns. Series come out in the order of their names."""

    clock: Calendar | None

    def __str__(self) -> str:
        def named(*roles: str) -> str:
            return listing(map(quoted, self.names(*roles)), 8)

        leads = {
            "value": "values in",
            "series": "series by",
            "end": "ends by",
            "ignore": "left out",
        }
        parts = [f"{lead} {named(role)}" for role, lead in leads.items() if named(role)]
        time = named("time", "date")
        order = f"time in {time}, in steps of {self.clock}" if time else "a step a row, in order"
        return "; ".join([parts[0], order, *parts[1:]])

    @property
    def shape(self) -> list[int]:
        return [len(self.names("value"))]

    @property
    def column_names(self) -> list[str]:
        return self.names("value")

    def values_in(self, given: Any) -> Any:
        if isinstance(given, Mapping) or (hasattr(given, "iloc") and given.ndim == 1):
            given = pl.DataFrame({str(name): [str(value)] for name, value in given.items()})
        if not (hasattr(given, "iloc") or is_table(given)):
            return given
        return self._values(self.match_names(_flat_table(as_sequences(given))))

    @classmethod
    def fit(cls, dataset: Dataset, roles: Mapping[str, str], takes_switches: bool) -> Self:
        """Learn the roles. The step is learned from the first table that is read."""
        return cls(lay_out(_flat_table(dataset), roles, takes_switches), None)

    def read_runs(self, dataset: Dataset, runtime: Runtime) -> SequenceData:
        table = self.match_names(_flat_table(dataset))
        require_columns(table, self.names("series", "time", "date", "value"))
        names, runs = self._series(table)
        times, are_dates = self._times(table, runs)
        rows = np.flatnonzero(~np.isnan(times))
        rows = rows[np.lexsort([times[rows], runs[rows]])]
        runs, times = runs[rows], times[rows]
        is_first = np.diff(runs, prepend=-1) > 0
        clock = self.clock or Calendar.fit(times, is_first, are_dates)
        strides = np.diff(clock.ticks(times), prepend=0).round()
        strides[is_first] = 1
        _check_strides(strides, times, clock)

        places = strides.cumsum().astype(np.int64) - 1
        steps = _average(self._values(table)[rows], places)
        latest = places.searchsorted(everywhere := np.arange(len(steps)), "right") - 1

        def arrange(answers: Floats) -> Floats:
            by_row = np.full((len(table), *answers.shape[1:]), np.nan, answers.dtype)
            by_row[rows] = answers[places]
            return by_row

        return SequenceData(
            steps,
            np.diff(places[is_first], append=len(steps)),
            np.any(~np.isnan(steps), axis=(1,)),
            self if self.clock else SeriesTableReader(self.columns, clock),
            arrange,
            [names[run] for run in runs[is_first]] if names else None,
            self.names("value"),
            clock.after(times[latest], everywhere - places[latest]),
            clock,
        )

    def _values(self, table: pl.DataFrame) -> Floats:
        columns = [replace(c, role="number") for c in self.columns if c.role == "value"]
        numbers = parse_columns(table, columns)
        return pl.DataFrame([_with_flags(table[one.name], one) for one in numbers]).to_numpy()

    def _series(self, table: pl.DataFrame) -> tuple[list[str], Ints]:
        """Return the names of the series in order, numbers by their size, and each row's series."""
        keys = [table[name].cast(pl.String).str.strip_chars() for name in self.names("series")]
        if flags := [as_flags(table[name]) for name in self.names("end") if name in table]:
            is_last = pl.any_horizontal(flags).fill_null(False)
            episode = is_last.shift(fill_value=False).cum_sum().cast(pl.String)
            keys.append(table.select(episode.over(keys) if keys else episode).to_series())
        if not keys:
            return [], np.zeros(len(table), np.int64)
        parts = [key.fill_null("") for key in keys]
        joined = pl.select(name=pl.concat_str(parts, separator=" / "))
        joined = _usual_spellings(joined, table[self.names("time", "date")])
        size = pl.col("name").cast(pl.Float64, strict=False)
        names = joined.unique().sort(size, "name", nulls_last=True)["name"]
        runs = joined["name"].cast(pl.Enum(names)).to_physical().cast(pl.Int64)
        return names.to_list(), runs.to_numpy()

    def _times(self, table: pl.DataFrame, runs: Ints) -> tuple[Floats, bool]:
        """Return each row's time, and whether those are days."""
        parts = [_time(table, c) for c in self.columns if c.role in ("time", "date")]
        if parts:
            return np.sum([times for times, _ in parts], axis=0), parts[0][1]
        counts = pl.DataFrame({"run": runs}).select(pl.int_range(pl.len()).over("run"))
        return counts.to_numpy()[:, 0].astype(np.float64), False


def _usual_spellings(names: pl.DataFrame, times: pl.DataFrame) -> pl.DataFrame:
    """Names that differ only in case, width or a full stop are one series, unless times clash."""
    name = pl.col("name")
    plain = name.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    counts = names["name"].value_counts().sort("count", "name", descending=[True, False])
    spellings = counts.with_columns(usual=name.first().over(plain))
    if not times.width or spellings["usual"].equals(spellings["name"]):
        return names
    merged = names.select(name.replace(spellings["name"], spellings["usual"]))
    steps = times.hash_rows()
    before, after = (one.with_columns(step=steps).n_unique() for one in (names, merged))
    return merged if after == before else names


def _flat_table(dataset: Dataset) -> pl.DataFrame:
    """Each place of a list is a column."""
    return pl.DataFrame([part for cells in dataset.items for part in _spread(cells)])


def _spread(cells: pl.Series) -> list[pl.Series]:
    if not isinstance(cells.dtype, pl.List):
        return [cells]
    places = range(max(cells.list.len().fill_null(0)))
    return [cells.list.get(one, null_on_oob=True).alias(f"{cells.name}[{one}]") for one in places]


def _time(table: pl.DataFrame, column: Column) -> tuple[Floats, bool]:
    cells = table[column.name]
    if column.role == "date":
        times, are_dates = parse_columns(table, [column]).to_series(), True
    elif are_dates := filled(cells).str.contains(COMPACT_DATE).all():
        days = (filled(cells) + "01").str.head(8).str.to_date("%Y%m%d", strict=False)
        times = parse_dates(days, None)
    else:
        times = parse_columns(table, [replace(column, role="number")]).to_series()
    if n_lost := times.null_count():
        example = quoted(cells.filter(times.is_null())[0] or "")
        problem = f"{quoted(cells.name)} has no time in {count(n_lost, 'row')}, like {example}."
        if n_lost > len(times) / 2:
            raise InputError(f"{problem} Write times as numbers, or like 2024-01-31 14:00.")
        warn(f"{problem} Those are left out.")
    return times.cast(pl.Float64).to_numpy(), are_dates


def _with_flags(cells: pl.Series, numbers: pl.Series) -> pl.Series:
    """Return the `numbers` of these cells, or 1 and 0 if the cells say yes and no."""
    if len(words := filled(cells.filter(numbers.is_null())).drop_nulls()):
        if holds_flags(cells):
            return as_flags(cells).cast(pl.Float64)
        warn(
            f"{quoted(cells.name)} has {count(len(words), 'cell')} with no number, such as "
            f"{quoted(words[0])}. Those count as missing."
        )
    return numbers


def _check_strides(strides: Floats, times: Floats, clock: Calendar) -> None:
    """Refuse many rows in one step, or a far-off time that would stretch a series."""
    if (strides - 1).sum() > MAX_EMPTY + 10 * len(strides):
        before, after = clock.show(times[strides.argmax() - np.array([1, 0])])
        raise InputError(
            f"In steps of {clock}, nearly all are missing, most of them between {before} and "
            f"{after}. Correct those times, or give the parts different series names."
        )
    if len(shared := np.flatnonzero(strides == 0)):
        problem = (
            f"{count(len(shared), 'row')} fall in the same step of {clock} as the row before, "
            f"first at {clock.show(times[shared[:1]])[0]}."
        )
        if len(shared) > max(1, REPEATS * len(strides)):
            raise InputError(
                f"{problem} Give the role series to the columns that tell such rows apart, put "
                "the whole time in one column, or sum the rows to regular steps."
            )
        warn(f"{problem} Their values are averaged.")


def _average(values: Floats, places: Ints) -> Floats:
    """Return a row for every place up to the last: the mean of its `values`, or NaN."""
    sums, counts = np.zeros((2, places[-1] + 1, values.shape[1]))
    np.add.at(sums, places, np.nan_to_num(values))
    np.add.at(counts, places, ~np.isnan(values))
    return sums / np.where(counts, counts, np.nan)
