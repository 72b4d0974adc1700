"""Generated rows are valid rows of the user's table."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import sortal
from sortal import GAN, VAE, ElasticInfoGAN
from sortal.generate.columns import ColumnCodec
from sortal.viz.samples import draw_samples, to_png
from tests.helpers import shop


def with_null_vector(table):
    return table.with_columns(pl.when(pl.int_range(pl.len()) != 4).then("place"))


def round_trip(table):
    model = GAN(n_steps=1).fit(table)
    return model.reader_.frame(model.codec_.decode(model.codec_.encode(model.read(table).items)))


@pytest.mark.parametrize("kind", [VAE, GAN, ElasticInfoGAN])
def test_rows_are_valid_however_little_was_learned(kind, monkeypatch):
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", 5)
    real = with_null_vector(shop())
    notes = [f"note number {row} of many" for row in range(300)]
    kind(n_steps=2).fit(real.with_row_index("id").with_columns(note=pl.Series(notes))).save("m")
    samples = sortal.load("m").sample(500, random_state=0)
    assert samples.schema == real.schema
    for name in ["plan", "zip", "active", "stars", "shop", "blank"]:
        assert set(samples[name]) <= set(real[name])
    for name in ["visits", "paid", "age", "tiny", "joined", "seen", "opens"]:
        assert real[name].min() <= samples[name].min() < samples[name].max() <= real[name].max()
        assert samples[name].has_nulls() == (name == "age")
    assert samples["paid"].to_list() == [round(value, 2) for value in samples["paid"]]


@pytest.mark.parametrize("seed", range(3))
def test_a_table_survives_the_way_to_the_networks_and_back(seed):
    real = with_null_vector(shop(seed=seed))
    restored = round_trip(real)
    assert_frame_equal(with_null_vector(restored), real, abs_tol=1e-6)
    mean = np.mean(real["place"].drop_nulls().to_list(), axis=0)
    assert restored["place"][4].to_list() == pytest.approx(mean, abs=1e-6)


@pytest.mark.xfail(reason="A missing vector comes back as the mean, not as a gap.", strict=True)
def test_a_null_vector_survives_the_way_to_the_networks_and_back():
    real = with_null_vector(shop())
    assert_frame_equal(round_trip(real), real, abs_tol=1e-6)


@pytest.mark.parametrize("model", [VAE(n_steps=400), GAN(n_steps=400, batch_size=64)], ids=type)
def test_rows_keep_shares_gaps_and_the_ties_between_columns(model, request):
    samples = model.fit(shop(1000)["plan", "paid", "age"]).sample(2000, random_state=0)
    assert (samples["plan"] == "Pro").mean() == pytest.approx(0.3, abs=0.08)
    assert samples["age"].is_null().mean() == pytest.approx(1 / 7, abs=0.06)
    consistent = ((samples["paid"] > 0) == (samples["plan"] == "Pro")).mean()
    assert consistent > 0.85
    if isinstance(model, VAE):
        reason = "The VAE draws each column on its own, and breaks a tie in about a tenth of rows."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=False))
    assert consistent > 0.9


def test_pandas_gives_pandas_and_written_cells_give_typed_ones():
    written = {"mass": ["1,5", "2,25", "NA"], "n": ["1", "20", "3"], "ok": ["Yes", "yes ", "Yes"]}
    samples = (
        VAE(n_steps=1)
        .fit(pd.DataFrame({**written, "ok": ["Yes", "no", "Yes"]}))
        .sample(50, random_state=0)
    )
    assert isinstance(samples, pd.DataFrame)
    assert [samples[name].dtype.kind for name in ("mass", "n")] == ["f", "i"]
    assert set(samples["ok"]) == {"Yes", "no"}
    assert set(GAN(n_steps=1).fit(pl.DataFrame(written)).sample(20)["ok"]) == {"Yes"}


def test_pandas_gets_its_own_types_and_time_zone_back():
    table = shop(50).to_pandas()
    samples = VAE(n_steps=1).fit(table).sample(50, random_state=0)
    assert samples.dtypes.to_dict() == table.dtypes.to_dict()
    assert samples["seen"].between(table["seen"].min().floor("s"), table["seen"].max()).all()


@pytest.mark.parametrize("n_days", [3, 200], ids=["bars", "histogram"])
@pytest.mark.parametrize("far", [date.max, date.min])
def test_dates_at_the_ends_of_the_calendar_are_drawn(far, n_days):
    days = [date(2024, 1, 1) + timedelta(row % n_days) for row in range(188)] + [far] * 12
    table = pl.DataFrame({"day": days}).with_columns(moment=pl.col("day").cast(pl.Datetime("ms")))
    model = VAE(n_steps=1).fit(table)
    figure = draw_samples(
        model.reader_, model.codec_, model.read(table).items, *model._preview_samples()
    )
    assert [ax.get_title() for ax in figure.axes[1:]] == ["day", "moment"]
    assert to_png(figure).startswith(b"\x89PNG")


def test_an_unknown_category_is_less_likely_than_any_known_one():
    model = VAE(n_steps=100, batch_size=64).fit(shop()["plan", "stars"])
    new = pl.DataFrame({"plan": ["Free", "None", "Gold"], "stars": 3})
    with pytest.warns(sortal.DataWarning, match="never saw"):
        assert model.score_samples(new).argsort().tolist() == [2, 1, 0]


def test_the_likelihood_of_a_row_is_the_sum_over_its_columns():
    rows = np.c_[np.arange(40) % 3, np.r_[[np.nan] * 10, np.linspace(0, 1, 30) ** 2]]
    codec = ColumnCodec.fit(rows, np.array([True, False]))
    outputs = torch.randn(2, *codec.likelihood_shape, generator=torch.Generator().manual_seed(0))
    values = torch.from_numpy(codec.encode(rows[[1, 20]]))
    kinds, gaps = outputs[:, 2:5].log_softmax(1), outputs[:, 5:].log_softmax(1)
    scale = (torch.nn.functional.softplus(outputs[1, 1] + 3.5) - 5).exp()
    number = torch.distributions.Normal(outputs[1, 0], scale).log_prob(values[1, 0])
    slow = torch.stack([kinds[0, 1] + gaps[0, 0], kinds[1, 2] + gaps[1, 1] + number])
    torch.testing.assert_close(codec.log_likelihood(outputs, values), slow)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"text": [f"these are words {n}" for n in range(20)]}, "does not generate texts"),
        ({"town": [f"t{n % 1001}" for n in range(3000)]}, "'town' has 1,001 categories"),
    ],
)
def test_tables_that_cannot_be_generated_are_refused(table, message):
    with pytest.raises(ValueError, match=message):
        GAN().fit(pl.DataFrame(table))
