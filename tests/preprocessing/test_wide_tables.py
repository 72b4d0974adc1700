"""Given a generator of over 1,000 columns, polars would stack the later ones as rows."""

import numpy as np
import polars as pl
import pytest

import sortal

VALUES = np.random.default_rng(0).normal(size=(60, 1500)).round(3)
TABLE = pl.DataFrame(VALUES, [f"x{n}" for n in range(1500)], orient="row")


@pytest.mark.parametrize("kind", ["csv", "parquet", "ndjson"])
def test_a_wide_file_keeps_its_shape(kind):
    getattr(TABLE, f"write_{kind}")(f"wide.{kind}")
    assert sortal.read_table(f"wide.{kind}").cast(pl.Float64).equals(TABLE)


@pytest.mark.parametrize("table", [TABLE, pl.DataFrame(np.hstack([VALUES, VALUES[:, :500]]))])
def test_a_wide_table_has_an_item_for_each_row(table):
    assert sortal.Clusterer().read(table, fitting=True).items.shape == table.shape


def test_every_reader_takes_a_wide_table():
    np.testing.assert_array_equal(
        sortal.IMSAT(hidden_sizes=[], n_steps=1).fit(VALUES).read(TABLE).items, VALUES
    )
    assert (prepared := sortal.VAE().read(TABLE, fitting=True)).items.shape == (60, 1500)
    assert prepared.reader.inverse(prepared.items).equals(TABLE)
    np.testing.assert_array_equal(sortal.TDVAE().read(TABLE, fitting=True).steps, VALUES)
