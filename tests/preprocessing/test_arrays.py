"""Awkward arrays, and the right result for each."""

import random
import subprocess
import sys
import tracemalloc

import numpy as np
import polars as pl
import pytest
import torch
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer

from sortal import Clusterer
from sortal.metrics import clustering_accuracy
from tests.helpers import small_imsat

pytestmark = pytest.mark.usefixtures("quick_head")


def test_a_row_copied_100_times_changes_nothing(make, blobs):
    X, _ = blobs
    crowded = np.vstack([X, np.tile(X[7], (100, 1))])
    model = make(3).fit(crowded)
    assert set(model.labels_[300:]) == {model.labels_[7]}
    assert clustering_accuracy(make(3).fit_predict(X), model.labels_[:300]) == 1
    for method in ("predict_proba", "transform"):
        if hasattr(model, method):
            answers = getattr(model, method)(crowded)
            assert (answers[300:] == answers[7]).all()


def test_seven_values_repeated_are_seven_clusters():
    rng = np.random.default_rng(0)
    y = rng.integers(7, size=7000)
    X = rng.normal(size=(7, 5))[y]
    assert clustering_accuracy(y, Clusterer().fit_predict(X)) == 1
    with pytest.warns(ConvergenceWarning, match="Made 7 of the 10 clusters"):
        assert Clusterer(10).fit(X).n_clusters_ == 7


def test_seven_values_repeated_make_at_most_seven_clusters(make):
    X = np.tile(np.random.default_rng(0).normal(size=(7, 5)), (1000, 1))
    labels = make(5).fit_predict(X).reshape(1000, 7)
    assert (labels == labels[0]).all()
    assert 1 < len(set(labels[0])) <= 5


def test_equal_rows_are_one_cluster(make):
    assert make(1).fit(np.full((20, 4), 3.5)).labels_.tolist() == [0] * 20


def test_equal_rows_have_no_outliers():
    X = np.full((20, 4), 3.5)
    model = Clusterer().fit(X)
    assert model.n_clusters_ == 1
    assert not model.assign(X).outlier.any()


@pytest.mark.parametrize("width", [1, 2, 3, 10, 100])
@pytest.mark.parametrize("shared_factor", [0, 3])
def test_one_gaussian_is_one_cluster(width, shared_factor, brief_training, monkeypatch):
    monkeypatch.setattr("sortal.cluster.hierarchy.N_REPLICATES", 1)  # they only give stability
    rng = np.random.default_rng(width + shared_factor)
    X = rng.normal(size=(2000, width)) + shared_factor * rng.normal(size=(2000, 1))
    assert Clusterer().fit(X).n_clusters_ == 1


@pytest.mark.parametrize("n", [2, 5, 251, 513])
def test_few_rows_and_one_more_than_a_batch(make, n):
    y = np.arange(n) % 2
    X = np.random.default_rng(0).normal(size=(n, 3)) + 50 * y[:, None]
    assert clustering_accuracy(y, make(2).fit_predict(X)) == 1


@pytest.mark.parametrize("n", [1, 2, 3, 5, 9])
@pytest.mark.usefixtures("brief_training")
def test_few_rows_with_no_number_given(n):
    X = np.random.default_rng(0).normal(size=(n, 3))
    assert Clusterer().fit(X).labels_.tolist() == [0] * n


def test_more_clusters_than_rows_is_refused(make):
    with pytest.raises(ValueError, match="needs at least 6 items"):
        make(6).fit(np.eye(5))


def test_a_constant_column_is_ignored(make, blobs):
    X = np.column_stack([blobs[0], np.full(300, 14.62)])
    X[::2, -1] = np.nextafter(14.62, 15)
    model = make(3).fit(X)
    assert clustering_accuracy(blobs[1], model.labels_) == 1
    before = model.predict_proba(X)
    X[:, -1] = -1000
    np.testing.assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("offset", [0, 14.62])
def test_a_column_of_tiny_spread_survives(make, offset):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    X = np.column_stack([offset + 1e-9 * rng.normal(y, 0.03), rng.normal(0, 100, 400)])
    assert clustering_accuracy(y, make(2).fit_predict(X)) == 1


def test_a_wild_value_does_not_flatten_its_column(blobs):
    X, y = blobs[0].copy(), blobs[1]
    X[[0, 1, 2], [0, 1, 2]] = 999_999
    model = Clusterer().fit(X)
    assert clustering_accuracy(y[3:], model.labels_[3:]) == 1
    assert set(model.score_samples(X).argsort()[:3]) == {0, 1, 2}
    assert model.assign(X[:3]).outlier.all()


@pytest.mark.parametrize(("dtype", "factor"), [("uint8", 10), ("float16", 2048)])
def test_narrow_dtypes_do_not_overflow(make, blobs, dtype, factor):
    X = ((blobs[0] + 5) * factor).astype(dtype)
    model = make(3).fit(X)
    assert clustering_accuracy(blobs[1], model.labels_) == 1
    for other in ("float32", "float64", "int64", ">f8"):
        np.testing.assert_array_equal(model.predict(X.astype(other)), model.labels_)


@pytest.mark.usefixtures("brief_training")
def test_reversed_and_column_major_arrays(make, blobs):
    X = blobs[0].astype(np.float32)
    model = make(3).fit(X[::-1])
    np.testing.assert_array_equal(model.predict(np.asfortranarray(X)), model.labels_[::-1])


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_nan_or_infinity_in_an_array_names_the_rows(make, blobs, container):
    X = blobs[0].copy()
    X[4, 1], X[17, 0] = np.nan, -np.inf
    with pytest.raises(ValueError, match="NaN or infinity in rows 4, 17 "):
        make(3).fit(container(X))


def test_nan_or_infinity_in_a_table_is_filled_and_reported(make, blobs):
    X = blobs[0].copy()
    X[4, 4], X[17, 5] = np.nan, np.inf
    table = pl.DataFrame(X, schema=list("abcdef")).with_columns(empty=pl.lit(None, pl.Float64))
    with pytest.warns(UserWarning, match="Filled 2 .* in 'e', 'f'"):
        assert clustering_accuracy(blobs[1], make(3).fit_predict(table)) == 1


def test_sparse_tfidf_with_an_empty_row_is_never_made_dense(make):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=900)
    texts = [
        " ".join(f"w{word}" for word in 150 * topic + rng.integers(150, size=25)) for topic in y
    ]
    X = TfidfVectorizer().fit_transform([*texts, ""])
    X.resize(901, 1_000_000)  # 7 GB if dense
    tracemalloc.start()
    model = make(3).fit(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200e6
    assert clustering_accuracy(y, model.labels_[:-1]) > 0.98
    assert np.isfinite(model.predict_proba(X[-1])).all()


def test_an_answer_does_not_depend_on_the_batch(make):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2100, 70))  # no structure, so many rows lie near a border
    model = make(5).fit(X)
    order = rng.permutation(len(X))
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.predict(X[order]), model.labels_[order])
    assert [model.predict(X[[row]])[0] for row in order[:40]] == model.labels_[order[:40]].tolist()


def test_probabilities_are_finite_sum_to_one_and_peak_at_the_label(make):
    rng = np.random.default_rng(0)
    model = make(6).fit(rng.normal(size=(500, 20)))
    X = rng.normal(size=(3000, 20)) * np.geomspace(1e-3, 1e30, 3000)[:, None]
    chances = model.predict_proba(X)
    assert (chances >= 0).all()
    np.testing.assert_allclose(chances.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(chances.argmax(axis=1), model.predict(X))


def test_the_seed_alone_decides_the_result(make, brief_training):
    def global_state():
        return (
            random.getstate(),
            np.random.get_state()[1].tolist(),  # noqa: NPY002
            torch.get_rng_state().tolist(),
            torch.get_num_threads(),
            torch.get_default_dtype(),
            torch.is_grad_enabled(),
            torch.are_deterministic_algorithms_enabled(),
        )

    X = np.random.default_rng(0).normal(size=(300, 5))
    before = global_state()
    first, again, other = (make(3, random_state=s).fit(X).predict_proba(X) for s in (1, 1, 2))
    assert global_state() == before
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_saved_models_answer_alike_in_a_new_process(fitted, blobs):
    models = {"clusterer": fitted, "imsat": small_imsat().fit(blobs[0])}
    np.save("X.npy", blobs[0])
    script = "import sortal, numpy as np"
    for name, model in models.items():
        model.save(name)
        script += f"; np.save('{name}', sortal.load('{name}').predict_proba(np.load('X.npy')))"
    subprocess.run([sys.executable, "-c", script], check=True)
    for name, model in models.items():
        np.testing.assert_array_equal(np.load(f"{name}.npy"), model.predict_proba(blobs[0]))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("one text", "Give the items themselves"),
        (np.zeros((9, 3, 32, 32)), "channels, last"),
        (np.zeros((9, 2, 2, 2, 2)), "Expected vectors"),
    ],
)
def test_other_things_are_refused(make, X, message):
    with pytest.raises(ValueError, match=message):
        make(2).fit(X)
