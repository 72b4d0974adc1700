"""Notation is fixed at fit, bounds are numbers, and declared types are honoured."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import sortal
from sortal import DataWarning, InputError
from sortal.preprocessing.arrays import ArrayReader
from sortal.preprocessing.columns import Column, parse_columns
from sortal.preprocessing.reading import read
from sortal.preprocessing.roles import choose_roles

pytestmark = pytest.mark.filterwarnings("ignore:Filled")


def reader_of(columns, model=sortal.VAE):
    """A generator's reader gives plain numbers, and days for dates."""
    return model().read(pl.DataFrame(columns), fitting=True).reader


def numbers(reader, **columns):
    return read(pl.DataFrame(columns), reader, None).items[:, 0].tolist()


@pytest.mark.parametrize(
    ("fitted", "cell", "value", "stray", "stray_value"),
    [
        (["25/12/2023", "01/02/2024"], "03/04/2024", 19816, "01/13/2024", 19735),
        (["12/25/2023", "01/02/2024"], "03/04/2024", 19786, "13/01/2024", 19735),
        (["1.250", "2.125"], "1.250", 1.25, "1,5", 1.5),
        (["1,25", "1.000,5"], "1.250", 1250, "1.5", 1.5),
        ([1.25, 2.125], "1.250", 1.25, "1,5", 1.5),
    ],
)
def test_a_cell_reads_alike_in_any_batch(fitted, cell, value, stray, stray_value):
    reader = reader_of({"x": fitted})
    assert numbers(reader, x=[cell]) == numbers(reader, x=[cell], unused=[stray]) == [value]
    with pytest.warns(DataWarning, match=f"'{stray}' in data row 2"):
        assert numbers(reader, x=[cell, stray]) == [value, stray_value]


@pytest.mark.parametrize("mark", ".,")
def test_a_row_reads_alike_among_any_others(mark):
    column, forms = Column("x", "number", mark=mark), ["1.250", "1,250", "7", "1,5", "2.75", "x"]
    alone = {form: column.parse(pl.Series([form]))[0] for form in forms}
    for batch in combinations(forms, 3):
        assert column.parse(pl.Series(batch)).to_list() == [alone[form] for form in batch]


def test_a_table_in_the_other_notation_is_read_only_if_no_cell_is_ambiguous():
    reader = reader_of({"a": ["0.5", "1.25"], "b": ["1.125", "2"]})
    with pytest.warns(DataWarning, match="3 cells not written as in the fit"):
        assert numbers(reader, a=["0,5", "1,25", "2,5"], b=["1", "2", "3"]) == [0.5, 1.25, 2.5]
    with pytest.raises(InputError, match="'1,125' in data row 1 of 'b' could be read either way"):
        numbers(reader, a=["0,5", "1,25", "2,5"], b=["1,125", "2", "3"])


def test_each_column_keeps_its_own_mark():
    reader = reader_of({"b": ["0,5", "1,25"], "a": ["0.5", "1.25"], "c": ["0.1", "0.2"]})
    assert numbers(reader, b=["1.250"], a=["1.250"], c=["1"]) == [1250]


def test_every_reader_keeps_its_notation():
    new = {"x": ["1.250", "2.500"], "unused": ["1,5", "2,5"]}
    assert numbers(ArrayReader([2]), x=["1.250"], y=["7"]) == [1.25]
    series = reader_of({"x": ["1.250", "2.125"]}, sortal.TDVAE)
    assert series.values_in(pl.DataFrame(new))[:, 0].tolist() == [1.25, 2.5]
    table = reader_of({"x": ["1.250", "2.125"]}, sortal.Clusterer)
    assert numbers(table, **new) == numbers(table, x=[1.25, 2.5])


@pytest.mark.parametrize("share", [0.45, 0.8])
@pytest.mark.parametrize("low", ["<0.5", "< 0,5", "≤0.5", "<=0.5", "<LOD", "BDL"])
@pytest.mark.filterwarnings("ignore:.*not written as")
def test_values_below_a_limit_are_low(low, share):
    measured = np.random.default_rng(0).uniform(0.5, 9, 100).round(2).astype(str)
    table = pl.DataFrame({"lead": np.where(np.arange(100) < 100 * share, low, measured)})
    values = sortal.Clusterer().read(table, fitting=True).items[:, 0]
    assert values[: int(100 * share)].max() < values[int(100 * share) :].min()


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        (["<5", "12", "7", ">100"], "number"),
        (["<25", "25-64", ">64"], "category"),
        (["<=50", ">50"], "category"),
    ],
)
def test_bounds_beside_numbers_are_numbers_and_ranges_are_categories(cells, role):
    assert choose_roles(pl.DataFrame({"x": cells * 10}), {})[0].role == role


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["1", "2", "10"])])
def test_a_declared_category_is_one_unless_the_user_says_otherwise(dtype):
    table = pl.DataFrame({"x": pl.Series(["1", "2", "10"] * 5, dtype=dtype)})
    assert choose_roles(table, {})[0].role == "category"
    assert parse_columns(table, choose_roles(table, {"x": "number"}))["x"][2] == 10


@pytest.mark.parametrize("model", [sortal.Clusterer, sortal.VAE])
@pytest.mark.parametrize("n_values", [5, 100, 150])
def test_only_an_unseen_value_is_reported_however_many_there_are(model, n_values):
    shops = [f"s{n}" for n in range(n_values)]
    reader = reader_of({"shop": shops * 3}, model)
    with pytest.warns(DataWarning, match="holds 'new', which the fit never saw"):
        numbers(reader, shop=[*shops, "new"])


def test_times_past_24_hours_make_a_column_of_durations():
    reader = reader_of({"x": ["0:30:00", "25:30:00", "100:00:05"]})
    assert numbers(reader, x=["0:30:00", "8:00", "25:30:00"]) == [1800, 28800, 91800]


def test_an_impossible_time_of_day_is_named_and_24_00_is_the_next_midnight():
    reader = reader_of({"x": ["2024-01-01 08:00", "2024-01-02 09:30"]})
    with pytest.warns(DataWarning, match="cannot be read, such as '1970-01-01 25:30'"):
        found = numbers(reader, x=["1970-01-01 24:00", "1970-01-01 25:30"])
    np.testing.assert_array_equal(found, [86400, np.nan])


def test_a_model_of_format_1_finds_an_unnamed_column_under_its_old_name():
    reader = reader_of({"column_0": [1.5, 2.5]})
    assert numbers(reader, **{"": [3.5]}) == [3.5]


def test_the_columns_of_a_series_are_summarised():
    reader = reader_of({"t": [1, 2, 3], "x": [1.5, 2.5, 0.5]}, sortal.TDVAE)
    assert dict(reader.summary()) == {"time": "t", "value": "x"}


def test_full_width_digits_are_digits():
    assert numbers(reader_of({"x": ["１．５", "２，０００"]}), x=["－３．５"]) == [-3.5]
    assert numbers(reader_of({"x": ["2024-01-01", "2024-01-02"]}), x=["１９７０/１/２"]) == [1]


def test_a_name_may_differ_in_case_and_spacing_unless_that_is_ambiguous():
    reader = reader_of({"Net pay": [1.5, 2.5]})
    assert numbers(reader, **{"NET  PAY": [3.5]}) == [3.5]
    assert numbers(reader, **{"NET PAY": [3.5], "Net pay": [4.5]}) == [4.5]
    with pytest.raises(InputError, match="no column 'Net pay'"):
        numbers(reader, **{"NET PAY": [3.5], "net pay": [4.5]})


@pytest.mark.parametrize(
    ("cells", "mark"),
    [
        (["open"] * 25 + [f"{hours}:30" for hours in range(20, 320)], ":"),
        ([f",{n}" for n in range(10, 90)], ","),
        ([f"１，{a}{b}" for a in "１２３４５" for b in "１２３４５"], ","),
    ],
    ids=["durations after words", "no leading zero", "full width"],
)
def test_numbers_in_a_notation_of_their_own_are_found(cells, mark):
    points = [f"{n}.5" for n in range(len(cells))]
    column = choose_roles(pl.DataFrame({"x": cells, "y": points, "z": points}), {})[0]
    assert (column.role, column.mark) == ("number", mark)
