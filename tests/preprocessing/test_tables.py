"""Columns, their roles and their weights."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sortal
from sortal import Clusterer
from sortal.io.dates import parse_dates
from sortal.io.numbers import parse_numbers
from sortal.metrics import clustering_accuracy
from sortal.preprocessing.roles import choose_roles
from tests.helpers import write_sentences

pytestmark = pytest.mark.usefixtures("quick_head")

N = 700
RNG = np.random.default_rng(0)


def cycle(*values):
    return [values[row % len(values)] for row in range(N)]


@pytest.fixture(scope="module")
def mixed(blobs):
    X, y = blobs
    return pl.DataFrame(X[:, :3], list("abc")).with_columns(
        key=pl.Series([f"{row:05}" for row in range(300)]),
        colour=pl.Series(["red", "green", "blue"])[y],
        paid=pl.Series(np.random.default_rng(0).random(300) < 0.5),
        day=pl.date(2024, 1, 1) + pl.duration(days=pl.Series(100 * y + np.arange(300) % 30)),
    )


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("n", range(1, N + 1), "id"),
        ("n", RNG.permutation(N).astype(str), "id"),
        ("n", [f"{7 * row:05}" for row in range(N)], "id"),
        ("n", [f"user{row}@example.com" for row in range(N)], "id"),
        ("orderId", range(0, 7 * N, 7), "id"),
        ("customer_id", RNG.integers(300, size=N), "ignore"),
        ("paid", RNG.integers(10**6, size=N), "number"),
        ("x", cycle("1.5", "NA", "n/a", "-", " 2 ", ""), "number"),
        ("x", cycle("12%", "7.5%"), "number"),
        ("x", [*RNG.random(N - 1).astype(str), "error"], "number"),
        ("code", [*cycle("10", "20", "30")[:621], "other", *cycle("10", "20")[622:]], "category"),
        ("x", cycle("0.5", "<LOD", "1.25", "3"), "number"),
        ("zip", cycle("01234", "90210"), "category"),
        ("x", cycle("yes", "No", "Y", None), "category"),
        ("x", cycle("yes", None), "category"),
        ("x", cycle(True, False), "category"),
        ("x", cycle("I strongly agree with it", "I do not agree"), "category"),
        ("x", cycle("2024-01-31", "2024-02-01T10:00:00Z", "NA"), "date"),
        ("x", cycle(datetime.time(9), datetime.time(17)), "date"),
        ("x", write_sentences(N)[0], "text"),
        ("x", [f"{row}番目の問い合わせについての質問です" for row in range(N)], "text"),
        ("x", RNG.random((N, 3)).tolist(), "vector"),
        ("x", map(str, RNG.random((N, 3)).tolist()), "vector"),
        ("x", cycle(14.62), "ignore"),
        ("x", cycle("", "NA"), "ignore"),
        ("x", cycle(b"a", b"b"), "ignore"),
    ],
)
def test_a_role_is_guessed_from_the_whole_column(name, cells, role):
    table = pl.DataFrame({name: list(cells), "other": RNG.random(N)}, strict=False)
    assert choose_roles(table, {})[0].role == role


@pytest.mark.parametrize("style", ["{}", "{:,}", "€ {:,}", "{:+}"])
@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_numbers_survive_any_notation(style, marks):
    rng = np.random.default_rng(0)
    values = (rng.standard_normal(200) * 10.0 ** rng.integers(7, size=200)).round(3).tolist()
    cells = [style.format(value).translate(str.maketrans(",.", marks)) for value in values]
    assert parse_numbers(pl.Series(cells), None).to_list() == values


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["950", "1.234"], 1234), (["950", "1,234"], 1234), (["2", "1,333"], 1.333)],
)
def test_a_doubtful_separator_is_settled_aloud(cells, expected):
    with pytest.warns(UserWarning, match="either side of a thousand"):
        assert parse_numbers(pl.Series(cells), None)[1] == expected


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%S+00:00", "%m/%d/%Y %I:%M %p", "%d.%m.%y %H:%M", "%d %b %Y, %H:%M"]
)
def test_dates_survive_any_notation(form):
    minutes = np.random.default_rng(0).integers(16_000_000, 29_000_000, 100)
    moments = [datetime.datetime(1970, 1, 1) + datetime.timedelta(minutes=int(m)) for m in minutes]
    cells = pl.Series([moment.strftime(form) for moment in moments])
    np.testing.assert_allclose(parse_dates(cells, "mdy"), minutes / 1440, atol=1e-6, rtol=0)


def test_the_order_of_a_date_is_remembered():
    table = pl.DataFrame({"day": ["01/02/2024", "03/04/2024", "05/01/2024"]})
    model = Clusterer(roles={"day": "date-mdy"}).fit(table)
    plain = pl.DataFrame({"day": ["2024-01-02", "2024-03-04", "2024-05-01"]})
    np.testing.assert_array_equal(model.read(table).items, model.read(plain).items)


@pytest.mark.parametrize(
    "convert",
    [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, pl.DataFrame.lazy, lambda t: t.cast(pl.String)],
)
def test_every_kind_of_frame_reads_alike(mixed, convert):
    ours, theirs = (Clusterer().read(table, fitting=True) for table in (mixed, convert(mixed)))
    assert theirs.reader.summary() == ours.reader.summary()
    np.testing.assert_allclose(theirs.items, ours.items, atol=1e-6)


def test_pandas_types():
    frame = pd.DataFrame(
        {
            0: pd.array([1, None, 3, 4], "Int64"),
            "kind": pd.Categorical(["a", "b", None, "a"]),
            "code": [1, "x", 1.0, None],
            "when": pd.date_range("2024-01-01", periods=4, tz="Asia/Tokyo"),
            "vector": list(np.eye(4)),
        }
    )
    with pytest.warns(UserWarning, match="Filled 1 missing"):
        reader = Clusterer().read(frame, fitting=True).reader
    assert [c.role for c in reader.columns] == ["number", "category", "category", "date", "vector"]


def test_new_data_is_matched_by_name(make, mixed, blobs):
    make(3).fit(mixed).save("model")
    model = sortal.load("model")
    assert clustering_accuracy(blobs[1], model.labels_) == 1
    shuffled = mixed.select(reversed(mixed.columns), extra=1).drop("key")
    np.testing.assert_array_equal(model.predict(shuffled), model.labels_)
    np.testing.assert_array_equal(model.predict(mixed[7]), model.labels_[[7]])
    with pytest.warns(UserWarning, match="'mauve', which the fit never saw"):
        labels = model.predict(mixed.with_columns(colour=pl.lit("mauve")))
    np.testing.assert_array_equal(labels, model.labels_)
    with pytest.raises(ValueError, match="no column 'colour'"):
        model.predict(mixed.drop("colour"))
    with pytest.raises(ValueError, match="should hold numbers or dates, but has 'tall'"):
        model.predict(mixed.with_columns(a=pl.lit("tall")))


@pytest.mark.usefixtures("brief_training")
def test_arrays_and_tables_stand_in_for_each_other(fitted, blobs):
    table = pl.DataFrame(blobs[0])
    np.testing.assert_array_equal(fitted.predict(table), fitted.labels_)
    model = Clusterer().fit(table)
    np.testing.assert_array_equal(model.predict(blobs[0]), model.labels_)


def test_categories_alone_are_enough():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    answers = np.where(rng.random((300, 10)) < 0.8, y[:, None], rng.integers(3, size=(300, 10)))
    table = pl.DataFrame(np.array(["low", "mid", "high"])[answers])
    assert clustering_accuracy(y, Clusterer(3).fit_predict(table)) > 0.97


def test_text_outweighs_idle_columns():
    texts, topics = write_sentences(N)
    table = pl.DataFrame({"text": texts, "urgent": cycle("yes", "no"), "amount": RNG.random(N)})
    assert clustering_accuracy(topics, Clusterer(3, encoder="tfidf").fit_predict(table)) == 1


def test_an_embedding_column_stands_for_its_text(blobs):
    X, y = blobs
    texts = [f"a text about {['oak', 'elm', 'ash'][c]} number {row}" for row, c in enumerate(y)]
    table = pa.table({"text": texts, "embedding": pa.FixedSizeListArray.from_arrays(X.ravel(), 6)})
    model = Clusterer().fit(table)
    assert model.reader_.encoder is None
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert {name[:3] for name in sortal.describe(model, table)["name"]} == {"oak", "elm", "ash"}


def test_equal_rows_are_one_cluster():
    assert Clusterer().fit(pl.DataFrame({"a": [1.5] * 20, "b": ["x"] * 20})).n_clusters_ == 1


def test_a_refit_on_a_table_keeps_ids(mixed, blobs):
    old = Clusterer(2).fit(mixed.filter(blobs[1] > 0))
    with pytest.warns(UserWarning, match="never saw"):
        new = Clusterer(3).fit(mixed, previous=old)
    np.testing.assert_array_equal(new.labels_[blobs[1] > 0], old.labels_)
