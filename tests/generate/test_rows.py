"""Generated rows are valid rows of the user's table."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import sortal
from sortal import GAN, VAE, ElasticInfoGAN
from sortal.generate.columns import ColumnCodec
from tests.conftest import shop


def with_null_vector(table):
    return table.with_columns(pl.when(pl.int_range(pl.len()) != 4).then("place"))


def round_trip(table):
    model = GAN(n_steps=1).fit(table)
    return model.reader_.frame(model.codec_.decode(model.codec_.encode(model.read(table).items)))


@pytest.mark.parametrize("kind", [VAE, GAN, ElasticInfoGAN])
def test_rows_are_valid_however_little_was_learned(kind):
    real = with_null_vector(shop())
    notes = [f"note number {row} of many" for row in range(300)]
    kind(n_steps=2).fit(real.with_row_index("id").with_columns(note=pl.Series(notes))).save("m")
    made = sortal.load("m").sample(500, random_state=0)
    assert made.schema == real.schema
    for name in ["plan", "zip", "active", "stars", "shop", "blank"]:
        assert set(made[name]) <= set(real[name])
    for name in ["visits", "paid", "age", "tiny", "joined", "seen", "opens"]:
        assert real[name].min() <= made[name].min() < made[name].max() <= real[name].max()
        assert made[name].has_nulls() == (name == "age")
    assert made["paid"].to_list() == [round(value, 2) for value in made["paid"]]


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
def test_rows_keep_shares_gaps_and_the_ties_between_columns(model):
    made = model.fit(shop(1000)["plan", "paid", "age"]).sample(2000, random_state=0)
    assert (made["plan"] == "Pro").mean() == pytest.approx(0.3, abs=0.08)
    assert made["age"].is_null().mean() == pytest.approx(1 / 7, abs=0.06)
    assert ((made["paid"] > 0) == (made["plan"] == "Pro")).mean() > 0.9


def test_pandas_gives_pandas_and_written_cells_give_typed_ones():
    written = {"mass": ["1,5", "2,25", "NA"], "n": ["1", "20", "3"], "ok": ["Yes", "yes ", "Yes"]}
    made = (
        VAE(n_steps=1)
        .fit(pd.DataFrame({**written, "ok": ["Yes", "no", "Yes"]}))
        .sample(50, random_state=0)
    )
    assert isinstance(made, pd.DataFrame)
    assert [made[name].dtype.kind for name in ("mass", "n")] == ["f", "i"]
    assert set(made["ok"]) == {"Yes", "no"}
    assert set(GAN(n_steps=1).fit(pl.DataFrame(written)).sample(20)["ok"]) == {"Yes"}


def test_an_unknown_category_is_less_likely_than_any_known_one():
    model = VAE(n_steps=100).fit(shop()["plan", "stars"])
    new = pl.DataFrame({"plan": ["Free", "None", "Gold"], "stars": 3})
    with pytest.warns(sortal.DataWarning, match="never saw"):
        assert model.score_samples(new).argsort().tolist() == [2, 1, 0]


def test_the_likelihood_of_a_row_is_the_sum_over_its_columns():
    rows = np.c_[np.arange(40) % 3, np.r_[[np.nan] * 10, np.linspace(0, 1, 30) ** 2]]
    form = ColumnCodec.fit(rows, np.array([True, False]))
    outputs = torch.randn(2, *form.likelihood_shape, generator=torch.Generator().manual_seed(0))
    values = torch.from_numpy(form.encode(rows[[1, 20]]))
    kinds, gaps = outputs[:, 2:5].log_softmax(1), outputs[:, 5:].log_softmax(1)
    scale = (torch.nn.functional.softplus(outputs[1, 1] + 3.5) - 5).exp()
    number = torch.distributions.Normal(outputs[1, 0], scale).log_prob(values[1, 0])
    slow = torch.stack([kinds[0, 1] + gaps[0, 0], kinds[1, 2] + gaps[1, 1] + number])
    torch.testing.assert_close(form.log_likelihood(outputs, values), slow)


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
