"""Declared types are honoured, in frames and in the Parquet files that they are saved as."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sortal import Clusterer, read_table
from sortal.io.frames import as_frame

CODES, CATEGORIES = [1, 2, 10, None], pl.Series(["1", "2", "10", None], dtype=pl.Categorical)
NOON, MONEY = datetime(2024, 1, 31, 12, tzinfo=UTC), pa.decimal256(50, 2)
PANDAS = {
    "category": (pd.Series(CODES, dtype="Int64").astype("category"), CATEGORIES),
    "category of words": (pd.Categorical(["1", "2", "10", None], ordered=True), CATEGORIES),
    "nullable integers": (pd.array(CODES, "Int64"), pl.Series(CODES)),
    "Arrow floats": (pd.array([0.5, None], "double[pyarrow]"), pl.Series([0.5, None])),
    "nullable booleans": (pd.array([True, None], "boolean"), pl.Series([True, None])),
    "durations": (pd.to_timedelta(["25h", None]), pl.Series([90_000.0, None])),
    "Arrow durations": (pd.array([90, None], "duration[s][pyarrow]"), pl.Series([90.0, None])),
    "months": (
        pd.PeriodIndex(["2024-02", None], freq="M"),
        pl.Series([datetime(2024, 2, 1), None]),
    ),
    "quarters": (pd.PeriodIndex(["2024Q3"], freq="Q"), pl.Series([datetime(2024, 7, 1)])),
    "seconds": (
        np.array(["2024-01-31"], "M8[s]"),
        pl.Series([date(2024, 1, 31)]).cast(pl.Datetime("ms")),
    ),
    "zone": (
        pd.Series([NOON]).dt.tz_convert("Asia/Tokyo").dt.as_unit("us"),
        pl.Series([NOON]).dt.convert_time_zone("Asia/Tokyo"),
    ),
    "offset": (pd.to_datetime(["2024-01-31T17:30+05:30"]).as_unit("us"), pl.Series([NOON])),
}
ARROW = {
    "dictionary": (pa.array(CODES).dictionary_encode(), CATEGORIES),
    "durations": (pa.array([timedelta(days=2)], pa.duration("ms")), pl.Series([172_800.0])),
    "offset": (pa.array([NOON], pa.timestamp("us", "-03:30")), pl.Series([NOON])),
    "decimal256": (pa.array([Decimal("1.25"), None], MONEY), pl.Series([1.25, None])),
    "list of decimal256": (pa.array([[Decimal("1.25")]], pa.list_(MONEY)), pl.Series([[1.25]])),
    "struct": (pa.array([{"y": Decimal("1.25")}], pa.struct({"y": MONEY})), pl.Series([1.25])),
    "dictionary of bytes": (pa.array([b"\xff"]).dictionary_encode(), pl.Series([b"\xff"])),
    "tensor": (
        pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(4.0).reshape(1, 2, 2)),
        pl.Series([[0.0, 1, 2, 3]]),
    ),
}


def assert_holds(table, expected):
    (column,) = table
    assert (column.dtype, column.to_list()) == (expected.dtype, expected.to_list())


@pytest.mark.parametrize("name", PANDAS)
def test_pandas_types(name):
    cells, expected = PANDAS[name]
    (table := pd.DataFrame({"x": cells})).to_parquet("in.parquet")
    assert_holds(as_frame(table), expected)
    assert_holds(read_table("in.parquet"), expected)


@pytest.mark.parametrize("name", ARROW)
def test_arrow_types(name):
    cells, expected = ARROW[name]
    pq.write_table(table := pa.table({"x": cells}), "in.parquet")
    assert_holds(as_frame(table), expected)
    assert_holds(as_frame(table.to_pandas(types_mapper=pd.ArrowDtype)), expected)
    assert_holds(read_table("in.parquet"), expected)


def test_a_polars_enum():
    table = CATEGORIES.cast(pl.String).cast(pl.Enum(["10", "2", "1"])).to_frame("x")
    table.write_parquet("in.parquet")
    assert_holds(as_frame(table), CATEGORIES)
    assert_holds(read_table("in.parquet"), CATEGORIES)


def test_roles_follow_the_declared_types():
    numbers = np.arange(30)
    table = pd.DataFrame(
        {
            "code": pd.Categorical(np.array([1, 2, 10])[numbers % 3]),
            "took": pd.Series([timedelta(hours=7 * n) for n in range(30)], dtype=object),
            "month": pd.period_range("2020-01", periods=30, freq="M"),
        }
    )
    table.to_parquet("in.parquet")
    roles = {"code": "category", "took": "number", "month": "date"}
    assert Clusterer().read("in.parquet", fitting=True).reader.roles == roles
    table = table.assign(bin=pd.cut(numbers, 2), few=pd.arrays.SparseArray(numbers % 4 / 2))
    roles |= {"bin": "category", "few": "number"}
    assert Clusterer().read(table, fitting=True).reader.roles == roles


def test_columns_of_one_name_are_all_read():
    arrow = pa.table([[1], [2]], ["a", "a"])
    pq.write_table(arrow, "in.parquet")
    frames = [as_frame(arrow), as_frame(pd.DataFrame([[1, 2]], columns=["a", "a"]))]
    for table in [*frames, read_table("in.parquet")]:
        assert table.to_dicts() == [{"a": 1, "a (2)": 2}]
    nested = pl.DataFrame({"a.b": [1], "a": [{"b": 2}]})
    assert as_frame(nested).to_dicts() == [{"a.b": 1, "a.b (2)": 2}]
