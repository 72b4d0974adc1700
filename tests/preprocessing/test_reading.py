"""Whatever a user passes becomes a Dataset, and a path reads as its content."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sortal
from sortal.io.dataset import as_dataset


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        ([[1, 2], [3, 4]], "array"),
        (pd.DataFrame({"a": [1, 2]}), "table"),
        (pl.LazyFrame({"a": [1, 2]}), "table"),
        (pd.Series(["one text", None]), "texts"),
        ([Path("a.png"), "b.png"], "images"),
    ],
)
def test_each_input_has_a_kind(given, kind):
    dataset = as_dataset(given)
    assert (dataset.kind, len(dataset), len(dataset.part(slice(1, 2)))) == (kind, 2, 1)


def test_an_estimator_takes_a_path_or_a_dataset(fitted, blobs):
    table = pl.DataFrame(blobs[0]).with_columns(code=pl.format("c{}", pl.row_index()))
    table.write_csv("rows.csv")
    np.save("rows.npy", blobs[0])
    dataset = sortal.read_dataset("rows.csv", id_column="code")
    for given in ("rows.npy", Path("rows.npy"), dataset):
        np.testing.assert_array_equal(fitted.predict(given), fitted.labels_)
    assert fitted.reader_.ids(dataset.part(slice(5, 7))).to_list() == ["c5", "c6"]
    assert fitted.reader_.ids(as_dataset("rows.npy").part(slice(5, 7))).to_list() == [5, 6]
    with pytest.raises(sortal.InputError, match="no column 'key'"):
        sortal.read_dataset("rows.csv", id_column="key")
