"""Partition folders, and reading a span of rows."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sortal import read_table
from sortal.io.parquet import ParquetTable


def save(folder, **columns):
    Path(folder).mkdir(parents=True)
    pl.DataFrame(columns).write_parquet(f"{folder}/a.parquet")


def test_a_files_own_column_wins():
    save("data/run=7", run=[0, 1])
    save("data/run=8", run=[2])
    assert read_table("data")["run"].to_list() == [0, 1, 2]


def test_only_folders_below_the_named_one_are_keys():
    save("user=me/run=7/day=3", x=[1.5])
    assert read_table("user=me/run=7").to_dicts() == [{"x": 1.5, "day": 3}]
    assert read_table("user=me/run=7/day=3/a.parquet").columns == ["x"]


@pytest.mark.parametrize(
    "keys",
    [
        {"0870": "0870", "870": "870"},
        {"1.1": "1.1", "1.10": "1.10"},
        {"1": "1", "1e3": "1e3", "True": "True", "a=b": "a=b"},
        {"New%20York": "New York", "__HIVE_DEFAULT_PARTITION__": None},
    ],
)
def test_keys_are_kept_verbatim(keys):
    for written in keys:
        save(f"data/zip={written}/plain", x=[1])
    assert read_table("data")["zip"].to_list() == list(keys.values())


@pytest.mark.parametrize("kind", [pa.decimal128(9, 1), pa.decimal256(50, 1)])
def test_any_span_of_rows_can_be_read(kind):
    Path("data").mkdir()
    for number, rows in enumerate([range(10), range(0), range(10, 17)]):
        table = pa.table({"x": pa.array(map(Decimal, rows), kind)})
        pq.write_table(table, f"data/{number}.parquet", row_group_size=4)
    table = ParquetTable.open(Path("data"))
    for start, stop in [(0, 17), (3, 4), (4, 8), (5, 15), (16, 17)]:
        assert table[start:stop]["x"].to_list() == list(range(start, stop))
    assert table[np.array([2, 9, 14])]["x"].to_list() == [2, 9, 14]
    assert table.get_column("x").to_list() == list(range(17))


def test_a_file_that_only_polars_reads():
    save("data/run=7", x=pl.Series([2**100, 1], dtype=pl.Int128))
    assert read_table("data").rows() == [(2**100, 7), (1, 7)]
