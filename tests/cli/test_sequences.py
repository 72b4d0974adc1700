from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import sortal
from tests.helpers import refusal, run

QUICK = "-o out --set n_steps=3"


@pytest.fixture
def sales():
    """Two shops' daily sales, newest first."""
    rng, days = np.random.default_rng(0), np.arange(70)
    rows = [
        (
            shop,
            date(2024, 1, 1) + timedelta(int(day)),
            round(size * rng.normal(10 + day % 7, 0.1), 2),
        )
        for shop, size in [("=1+1", 1), ("0870", 2)]
        for day in days[::-1]
    ]
    table = pl.DataFrame(rows, ["shop", "day", "sales $x$"], orient="row")
    table.write_csv("sales.csv")
    return table


@pytest.mark.filterwarnings("ignore:.*not written as in the fit")
def test_a_table_gives_quantiles_a_chart_and_a_model_that_repeats_them(sales, capsys):
    run(f"forecast sales.csv {QUICK} --horizon 8")
    assert "series by 'shop'" in (said := capsys.readouterr().out)
    assert "a season of 7 steps" in said
    assert sorted(p.name for p in Path("out").glob("[!.]*")) == [
        "forecast.csv",
        "forecast.png",
        "model.sortal",
    ]
    assert "\n'=1+1," in Path("out/forecast.csv").read_text()
    table = sortal.read_table("out/forecast.csv")
    assert table[6, :4].row(0) == ("0870", "sales $x$", "2024-03-17", "7")
    assert float(table[6, "q50"]) == pytest.approx(32, abs=2)
    assert (np.diff(table[:, 4:].cast(pl.Float64).to_numpy()) > 0).all()

    sales.write_parquet("sales.parquet")
    sales.write_csv(
        "german.csv", separator=";", decimal_comma=True, date_format="%d.%m.%Y", include_bom=True
    )
    for name in ("sales.parquet", "german.csv"):
        run(f"forecast {name} -o again --model out/model.sortal --horizon 8")
        assert Path("again/forecast.csv").read_bytes() == Path("out/forecast.csv").read_bytes()

    run("predict out/model.sortal sales.csv -o beliefs.csv")
    beliefs = pl.read_csv("beliefs.csv", schema_overrides={"series": pl.String})
    assert beliefs.shape == (140, 2 + 64)
    assert beliefs[0, :2].row(0) == ("0870", "2024-01-01")


def test_options_name_columns_and_quantiles(sales, no_pictures):
    sales.rename({"day": "when"}).with_columns(staff=pl.int_range(140) % 9).write_csv("more.csv")
    named = "--series shop --time when --value staff"
    run(f"forecast more.csv {QUICK} {named} --quantiles .1 0.9 --horizon 1")
    assert pl.read_csv("out/forecast.csv").select("column", "q10", "q90").shape == (2, 3)


def test_arrays_and_lines_of_numbers(no_pictures):
    flat = np.random.default_rng(0).normal(size=(60, 2))
    np.save("runs.npy", flat.reshape(3, 20, 2))
    np.savez("flat.npz", observations=flat, ends=[20, 40, 60])
    np.savez("ragged.npz", *np.split(flat, 3))
    np.savetxt("lines.txt", flat[:, 0])
    run(f"forecast runs.npy {QUICK}")
    for name in ("flat.npz", "ragged.npz"):
        run(f"forecast {name} -o again --model out/model.sortal")
        assert Path("again/forecast.csv").read_bytes() == Path("out/forecast.csv").read_bytes()
    run(f"forecast lines.txt {QUICK} --horizon 2")
    assert pl.read_csv("out/forecast.csv")["time"].to_list() == [60, 61]


def test_folders_of_frames_give_samples_and_a_strip(capsys):
    for number, film in enumerate(sortal.datasets.sliding_digits(2, 8)[0]):
        Path(f"films/{number}").mkdir(parents=True)
        for step, frame in enumerate(film):
            Image.fromarray(frame).save(f"films/{number}/{step}.png")
    run(f"forecast films {QUICK} --horizon 4")
    assert np.load("out/forecast.npy").shape == (3, 2, 4, 16, 24, 3)
    assert Path("out/forecast.png").exists()
    assert "among the files" in refusal("forecast films -o films/out", capsys)
    assert "is for measurements" in refusal("forecast films -o out --quantiles 0.5", capsys)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--ignore shop", "same step"),
        ("--time dya", "no column 'dya'"),
        ("--role shop=number", "no role 'number'"),
        ("--set gap=3", "no setting 'gap'"),
        ("--model kinds.sortal", "makes no forecasts"),
        ("--model kinds.sortal --set season=7", "fitted already"),
        ("--horizon 999999999999", "at most"),
    ],
)
def test_a_refusal_comes_before_the_fit(options, cause, sales, fitted, capsys):
    fitted.save("kinds.sortal")
    assert cause in refusal(f"forecast sales.csv -o out {options}", capsys)
    assert not Path("out").exists()
