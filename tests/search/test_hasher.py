"""Hasher: the codes that it learns, and their form."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.metrics import average_precision_score

import sortal
from sortal import Hasher
from sortal.cluster import images
from sortal.metrics import mean_average_precision, precision_at_k, precision_within_radius
from tests.helpers import draw_shapes, small_hasher, write_sentences


def precision(codes, y):
    y = np.asarray(y)
    return mean_average_precision(codes[::5], y[::5], codes, y)


def test_codes_of_new_digits_follow_their_classes():
    X, y = load_digits(return_X_y=True)
    hasher = Hasher(16).fit(X[:1500])
    new, old = hasher.transform(X[1500:]), hasher.transform(X[:1500])
    assert mean_average_precision(new, y[1500:], old, y[:1500]) > 0.75  # ITQ has about 0.55


@pytest.mark.parametrize("augmentation", ["adversarial", {"random": 0.1}, None])
def test_the_published_setting_learns_even_bits_that_follow_the_classes(augmentation):
    X, y = load_digits(return_X_y=True)
    codes = small_hasher(8, augmentation=augmentation, n_steps=300).fit_transform(X)
    assert np.median(np.abs(np.unpackbits(codes, axis=1).mean(axis=0) - 0.5)) < 0.15
    assert precision(codes, y) > 0.25  # chance is a tenth


def test_bits_are_packed_row_by_row_from_the_top(blobs):
    encoding = small_hasher(10).fit(blobs[0])._encode(blobs[0])
    assert (encoding.codes.shape, encoding.codes.dtype) == ((300, 2), np.uint8)
    assert not (encoding.codes[:, 1] & 0b00111111).any()
    assert encoding.codes[:, 1].any()


def test_a_code_depends_on_nothing_but_its_item(blobs):
    X = np.vstack([blobs[0], blobs[0][:1].repeat(100, axis=0)])
    hasher = small_hasher()
    codes = hasher.fit_transform(X)
    assert (codes[300:] == codes[0]).all()
    assert np.array_equal(hasher.transform(X[::-1]), codes[::-1])
    assert np.array_equal(hasher.transform(X[7:8].astype(np.float32)), codes[7:8])
    assert np.array_equal(small_hasher().fit_transform(X), codes)
    assert not np.array_equal(small_hasher(random_state=1).fit_transform(X), codes)


@pytest.mark.parametrize("form", ["sparse", "table", "texts", "images", "affine"])
@pytest.mark.usefixtures("brief_training")
def test_every_kind_of_item_is_coded_and_saved(blobs, form, monkeypatch):
    monkeypatch.setattr(images, "MIN_STEPS", 20)
    X, y = blobs
    X, y, arguments = {
        "sparse": (sparse.csr_array(np.pad(X, [(0, 0), (0, 400)])), y, {}),
        "table": (pd.DataFrame(X).assign(kind=np.array(list("abc"))[y]), y, {}),
        "texts": (*write_sentences(150), {"encoder": "tfidf"}),
        "images": (*draw_shapes(150), {}),
        "affine": (*draw_shapes(150), {"augmentation": "affine"}),
    }[form]
    hasher = small_hasher(16, **arguments)
    codes = hasher.fit_transform(X)
    assert precision(codes, y) > (0.4 if form == "affine" else 0.8)
    hasher.save("codes.sortal")
    assert np.array_equal(sortal.load("codes.sortal").transform(X), codes)


@pytest.mark.parametrize("n", [1, 2, 5, 129])
@pytest.mark.usefixtures("brief_training")
def test_few_items(n):
    assert small_hasher().fit_transform(np.random.default_rng(0).random((n, 3))).shape == (n, 8)


@pytest.mark.parametrize("seed", range(3))
def test_retrieval_scores_match_slow_versions(seed):
    rng = np.random.default_rng(seed)
    queries, gallery = rng.integers(2, size=(9, 10)), rng.integers(2, size=(40, 10))
    own, classes = rng.choice(list("abc"), 9), rng.choice(list("abc"), 40)
    distances, is_same = (queries[:, None] != gallery).sum(axis=2), own[:, None] == classes
    task = np.packbits(queries, axis=1), own, np.packbits(gallery, axis=1), classes

    average = np.mean(list(map(average_precision_score, is_same, -distances)))
    assert mean_average_precision(*task) == pytest.approx(average)
    within = [same[d <= 2].mean() if d.min() <= 2 else 0 for same, d in zip(is_same, distances)]  # noqa: B905
    assert precision_within_radius(*task) == pytest.approx(np.mean(within))
    orders = (distances + rng.random((2000, 9, 40))).argsort(axis=2)[:, :, :7]  # ties at random
    nearest = np.take_along_axis(is_same[None], orders, axis=2).mean()
    assert precision_at_k(*task, k=7) == pytest.approx(nearest, abs=0.005)
    assert precision_at_k(*task) == pytest.approx(is_same.mean())


def test_retrieval_scores_refuse_what_is_not_codes():
    with pytest.raises(ValueError, match="packed bytes"):
        mean_average_precision([[-1, 1]], [0], [[1, 1]], [0])
