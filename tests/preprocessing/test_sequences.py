"""Sequences as users keep them, up to the numbers that a model sees."""

import shutil
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image

from sortal import TDVAE

RUNS = [np.random.default_rng(n).normal(size=(n, 2)) for n in (12, 30, 12)]
FLAT, LENGTHS = np.vstack(RUNS), [12, 30, 12]


def read(sequences, ends=None, **arguments):
    return TDVAE(**arguments).read(sequences, ends=ends, fitting=True)


def log(**columns):
    names, steps = np.repeat(["2", "10", "b"], LENGTHS), np.hstack([range(n) for n in LENGTHS])
    return pl.DataFrame({"shop": names, "t": steps, "x": FLAT[:, 0], "y": FLAT[:, 1], **columns})


def series(times):
    return read(pl.DataFrame({"date": times, "y": np.sin(np.arange(len(times)))}))


def after(recordings, n=1):
    return recordings.times(recordings.stops - 1, n)[0]


IS_LAST = np.isin(np.arange(54), [11, 41, 53])
FORMS = {
    "list": (RUNS, None),
    "nested lists": ([run.tolist() for run in RUNS], None),
    "object array": (np.array(RUNS, object), None),
    "totals": (FLAT, [12, 42, 54]),
    "flags": (FLAT, IS_LAST),
    "flags without the last": (FLAT, np.append(IS_LAST[:-1], False).astype(np.float32)),
    "table": (log(), None),
    "shuffled table": (log().sample(fraction=1, shuffle=True, seed=0), None),
    "table of text": (log().cast(pl.String), None),
    "pandas index": (pd.DataFrame(log().to_dict(as_series=False)).set_index(["shop", "t"]), None),
    "no time": (log().drop("t").rename({"shop": "run"}), None),
    "done flags": (log(done=IS_LAST).drop("t", "shop"), None),
    "lists": (log().select("shop", "t", state=pl.concat_list("x", "y")), None),
    "a flag beside the names": (log(promo=["yes", "no"] * 27), None),
    "numbered shops": (log().with_columns(shop=np.repeat([1, 2, 3], LENGTHS)), None),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_runs(form):
    recordings = read(*FORMS[form])
    assert recordings.lengths.tolist() == LENGTHS
    assert recordings.steps == pytest.approx(FLAT)


def test_answers_are_laid_out_as_the_steps_were():
    table = log().sample(fraction=1, shuffle=True, seed=0)
    assert read(table).arrange(FLAT)[:, 0] == pytest.approx(table["x"].to_numpy())
    assert [len(run) for run in read(RUNS).arrange(FLAT)] == LENGTHS
    assert read(FLAT.reshape(2, 27, 2)).arrange(FLAT).shape == (2, 27, 2)
    assert read(FLAT[:, 0]).lengths.tolist() == [54]


def test_absent_rows_blank_cells_and_masks_are_missing():
    table = log().with_columns(y=pl.when(pl.col("t") != 1).then("y")).filter(pl.col("t") != 3)
    recordings = read(table)
    assert recordings.lengths.tolist() == LENGTHS
    assert np.flatnonzero(~recordings.seen).tolist() == [3, 15, 45]
    assert np.isnan(recordings.steps[1]).tolist() == [False, True]
    assert read(np.ma.masked_equal([1, -999, 3], -999)).seen.tolist() == [True, False, True]


MONTHS = [(2020 + month // 12, 1 + month % 12) for month in range(14) if month != 5]
WEEKDAYS = pd.bdate_range("2024-01-01", "2024-01-26").delete(7)
HOURS = [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(30) if hour != 4]
CLOCKS = {
    "months": ([f"{y}-{m:02}" for y, m in MONTHS], "1 month", date(2021, 3, 1)),
    "mid-months": ([date(y, m, 15) for y, m in MONTHS], "1 month", date(2021, 3, 15)),
    "compact months": ([100 * y + m for y, m in MONTHS], "1 month", date(2021, 3, 1)),
    "month ends": (
        [pd.Period(f"{y}-{m}").end_time.date() for y, m in MONTHS],
        "1 month",
        date(2021, 3, 31),
    ),
    "years": (
        [date(y, 1, 1) for y in range(2000, 2012) if y != 2004],
        "12 months",
        date(2012, 1, 1),
    ),
    "weekdays": ([f"{day:%d.%m.%Y}" for day in WEEKDAYS], "1 weekday", date(2024, 1, 29)),
    "compact days": ([20240129, 20240130, 20240131, 20240202], "1 day", date(2024, 2, 3)),
    "hours": (HOURS, "1 hour", datetime(2024, 1, 2, 6)),
    "tenths": ([round(0.1 * t, 1) for t in range(20) if t != 9], "0.1", 2.0),
    "newest first": ([50, 40, 30, 10, 0], "10", 60),
}


@pytest.mark.parametrize("name", CLOCKS)
def test_a_clock_finds_the_missing_step_and_the_next_time(name):
    times, step, following = CLOCKS[name]
    recordings = series(times)
    assert (str(recordings.clock), (~recordings.seen).sum()) == (step, 1)
    assert after(recordings) == following


def test_jitter_makes_no_missing_steps():
    recordings = series(np.random.default_rng(0).uniform(0.9, 1.1, 5000).cumsum())
    assert recordings.seen.tolist() == [True] * 5000


def test_a_pandas_series_keeps_its_dates():
    recordings = read(pd.Series(FLAT[:, 0], pd.date_range("2024-01-01", periods=54)))
    assert after(recordings, 2) == date(2024, 2, 25)


def test_a_date_and_an_hour_in_two_columns_are_one_time():
    cells = {"Date": [f"{h:%d.%m.%Y}" for h in HOURS], "Time": [f"{h:%H:%M}" for h in HOURS]}
    recordings = read(pl.DataFrame(cells | {"T": FLAT[:29, 0]}))
    assert (recordings.columns, after(recordings)) == (["T"], datetime(2024, 1, 2, 6))


def test_a_repeated_hour_is_averaged_and_a_total_row_left_out():
    with pytest.warns(UserWarning, match="averaged"):
        assert series([1, 2, 2, 3, 4]).steps[1] == pytest.approx((np.sin(1) + np.sin(2)) / 2)
    with pytest.warns(UserWarning, match="no time in 1 row, like 'Total'"):
        assert series([*map(str, range(20)), "Total"]).lengths == 20


def test_roles_overrule_the_guesses():
    table = log().rename({"t": "lap"})
    recordings = read(table, roles={"lap": "time", "shop": "series", "y": "value"})
    assert recordings.steps == pytest.approx(FLAT[:, 1:])
    assert recordings.names.to_list() == ["2", "10", "b"]


REFUSED = {
    "same step": (log().drop("shop"), None),
    "nearly all are missing": (pl.DataFrame({"t": [*range(20), 10**9], "y": FLAT[:21, 0]}), None),
    "No column holds numbers": (log().drop("x", "y"), None),
    "running total": (FLAT, [11, 41, 53]),
    "role end": (log(), IS_LAST),
    "time down the rows": (FLAT.cumsum(axis=0), None),
    "infinity in runs 1": ([RUNS[0], RUNS[1] * np.inf], None),
    "one shape": ([RUNS[0], RUNS[1][:, :1]], None),
    "empty": ([RUNS[0], RUNS[1][:0]], None),
    "must hold numbers": (["a", "b"], None),
    "channels, last": (np.zeros((2, 9, 3, 20, 20)), None),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_cause(cause):
    with pytest.raises(ValueError, match=cause):
        read(*REFUSED[cause])


def test_frames_are_in_the_order_of_their_numbers_with_room_for_lost_ones():
    for run, numbers in {"run2": range(1, 13), "run10": [7, 8, 10, 11]}.items():
        Path("films", run).mkdir(parents=True)
        for number in numbers:
            Image.new("L", (8, 6), 10 * number).save(f"films/{run}/frame{number}.png")
    Path("films/run2/frame5.png").write_bytes(b"")
    Path("films/run2/notes.txt").write_text("sunny")
    archive = Path(shutil.make_archive("films", "zip", "films"))
    for given in (Path("films"), [Path("films/run2"), Path("films/run10")], archive):
        with pytest.warns(UserWarning, match="frame5.png"):
            recordings = read(given)
        assert recordings.names.to_list() == ["run2", "run10"]
        assert recordings.steps.shape == (17, 6, 8, 3)
        assert np.flatnonzero(~recordings.seen).tolist() == [4, 14]
        assert (recordings.steps[recordings.seen, 0, 0, 0] // 10).tolist() == [
            1,
            2,
            3,
            4,
            *range(6, 13),
            7,
            8,
            10,
            11,
        ]
    assert read([sorted(Path("films/run10").iterdir())] * 2).lengths.tolist() == [4, 4]


def test_a_path_reads_as_its_content():
    table = pl.DataFrame({"t": range(12), "x": np.arange(12.0) ** 2})
    table.write_csv("log.csv")
    np.savez("log.npz", X=table["x"], ends=[5, 12])
    np.testing.assert_array_equal(read("log.csv").steps, read(table).steps)
    assert read(Path("log.npz")).lengths.tolist() == [5, 7]
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        read("absent.csv")


def test_one_series_may_be_spelled_in_several_ways_unless_their_times_clash():
    names = ["Café"] * 9 + ["CAFÉ", "Cafe\u0301", "Ｃafé."] + ["Inn"] * 12
    table = pl.DataFrame({"series": names, "t": [*range(12)] * 2, "x": np.arange(24.0) ** 2})
    assert read(table).names.to_list() == ["Café", "Inn"]
    assert read(table.with_columns(series=pl.Series(["a"] * 12 + ["A"] * 12))).lengths.sum() == 24
