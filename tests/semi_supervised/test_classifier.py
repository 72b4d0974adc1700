"""FewLabelClassifier, and what SemiSupervisedGAN shares with it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn import config_context
from sklearn.datasets import make_blobs, make_moons

import sortal
from sortal import FewLabelClassifier, SemiSupervisedGAN, suggest_labels
from sortal.metrics import calibration_error
from tests.helpers import draw_shapes, shop, write_sentences


def few(y, n=3):
    """`y` with −1 at all but the first `n` items of each class."""
    is_kept = np.eye(y.max() + 1)[y].cumsum(axis=0)[np.arange(len(y)), y] <= n
    return np.where(is_kept, y, -1)


@pytest.fixture
def short_distillation(monkeypatch):
    monkeypatch.setattr("sortal.semi_supervised.distillation.POINT_STEPS", (50, 50))


@pytest.fixture(
    params=[FewLabelClassifier, lambda: SemiSupervisedGAN(n_steps=60, batch_size=32)],
    ids=["propagation", "gan"],
)
def model(request):
    return request.param()


@pytest.mark.parametrize(
    ("names", "wrap"),
    [
        (["b", "a", "None", None], list),
        (["b", "a", "c", -1], list),
        (["b", "a", "c", -1], np.array),
        (["NA", "EU", "-", None], list),
        (["b", "a", "c", np.nan], np.array),
        (["-1", "0", "1", None], pd.Series),
        ([70, 8, 900, None], lambda y: pd.Series(y, dtype="Int64")),
        ([70, 8, 900, None], pl.Series),
        ([7.0, 8.0, 0.0, np.nan], np.array),
    ],
)
@pytest.mark.usefixtures("short_distillation")
def test_answers_are_in_the_users_names(blobs, names, wrap):
    X, y = blobs
    labels = FewLabelClassifier().fit(X, wrap([names[code] for code in few(y)])).predict(X).tolist()
    assert labels == [names[code] for code in y]
    assert type(labels[0]) is type(names[0])


@pytest.mark.usefixtures("short_distillation")
def test_probabilities_and_saving(model, blobs):
    X, y = blobs
    state = torch.get_rng_state()
    proba = model.fit(X, np.array(["x", "y", "z", None])[few(y)]).predict_proba(X)
    assert torch.equal(state, torch.get_rng_state())
    assert (proba.argmax(axis=1) == y).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1, atol=1e-5)
    model.save("model.sortal")
    again = sortal.load("model.sortal")
    np.testing.assert_array_equal(again.predict_proba(X[7:8]), proba[7:8])
    assert again.predict(X).tolist() == model.predict(X).tolist()


def test_images(model, monkeypatch):
    monkeypatch.setattr("sortal.cluster.images.MIN_STEPS", 20)
    monkeypatch.setattr("sortal.semi_supervised.distillation.IMAGE_STEPS", (30, 30))
    X, y = draw_shapes(500, (16, 16))
    model.fit(X[:400], few(y[:400], 6)).save("model.sortal")
    assert sortal.load("model.sortal").score(X[400:], y[400:]) > 0.9


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.usefixtures("brief_training")
def test_scikit_learns_output_setting_changes_no_answer(output, blobs):
    X, y = blobs

    def answers():
        models = FewLabelClassifier(), SemiSupervisedGAN(n_steps=2)
        return [suggest_labels(X, 5), *(one.fit(X, few(y)).predict_proba(X) for one in models)]

    expected = answers()
    with config_context(transform_output=output):
        np.testing.assert_equal(answers(), expected)


@pytest.mark.usefixtures("short_distillation")
def test_tables(model):
    table = shop()["plan", "paid", "visits"]
    y = (table["plan"] == "Pro").cast(int).to_numpy()
    assert model.fit(table, few(y, 10)).score(table[:, ::-1], y) > 0.95


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([-1] * 300, "No item has a label"),
        ([1, 2], "300 items and 2 values"),
        (np.array([0, 1, *[-1] * 298]).astype(np.uint8), "what −1 becomes in uint8"),
        ([0.5] * 300, "FewLabelRegressor"),
        (["a", 1] * 150, "all names or all whole numbers"),
    ],
)
def test_refusals(model, blobs, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(blobs[0], y)


@pytest.mark.usefixtures("short_distillation")
def test_two_kinds_of_gap_are_pointed_out(blobs):
    with pytest.warns(UserWarning, match="both −1 and gaps"):
        FewLabelClassifier().fit(blobs[0], [1, -1, None] * 100)


@pytest.mark.usefixtures("short_distillation")
def test_given_labels_are_kept_even_when_odd(blobs):
    X, y = blobs
    given = few(y, 10)
    given[0] = (y[0] + 1) % 3
    model = FewLabelClassifier().fit(X, given)
    prediction = model.assign(X.astype(np.float32))
    assert prediction.labels.tolist() == np.where(given < 0, y, given).tolist()
    assert (prediction.confidence[given >= 0] == 1).all()


@pytest.mark.usefixtures("short_distillation")
def test_equal_items_with_different_labels_are_named(blobs):
    X, y = blobs
    given = np.append(few(y), [y[0], y[0] + 1])
    with pytest.warns(UserWarning, match="in rows 0, 300, 301"):
        model = FewLabelClassifier().fit(np.vstack([X, X[0], X[0]]), given)
    assert model.predict_proba(X[:1]).max() == pytest.approx(2 / 3)


def test_unlabelled_classes_and_far_items_are_flagged(blobs):
    X, y = blobs
    model = FewLabelClassifier().fit(X, np.where(y == 2, -1, few(y)))
    flags = model.assign(X).unfamiliar
    assert flags[y == 2].all()
    assert flags[y != 2].mean() < 0.03
    assert (flags == (model.score_samples(X) < 0.5)).all()
    assert model.assign(X[y == 0] * 5).unfamiliar.all()


def test_labels_travel_far_in_few_dimensions():
    X, y = make_moons(8000, noise=0.06, shuffle=False, random_state=0)
    prediction = FewLabelClassifier().fit(X, [0, *[-1] * 7998, 1]).assign(X)
    assert (prediction.labels == y).mean() > 0.99
    assert prediction.unfamiliar.mean() < 0.05


def test_a_linear_boundary_serves_where_the_graph_is_cut_by_something_else():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=900)
    X = np.column_stack([rng.normal(4 * y), rng.normal(4 * y), *rng.integers(3, size=(3, 900))])
    assert FewLabelClassifier().fit(X, few(y, 8)).score(X, y) > 0.9


def test_confidence_is_calibrated_where_classes_overlap():
    X, y = make_blobs(3000, centers=2.5 * np.eye(4, 12), random_state=0)
    labels, confidence, _ = FewLabelClassifier().fit(X, few(y, 10)).assign(X)
    assert 0.8 < (labels == y).mean() < 0.95
    assert calibration_error(confidence, labels == y) < 0.08


def test_suggested_digits_beat_the_first_ones():
    X, y = sortal.datasets.digits()
    rows = np.arange(len(y))
    chosen, first = (
        FewLabelClassifier().fit(X, np.where(np.isin(rows, some), y, -1)).score(X, y)
        for some in (suggest_labels(X, 20), range(20))
    )
    assert chosen > max(first, 0.9)


@pytest.mark.usefixtures("short_distillation")
def test_texts():
    texts, topics = write_sentences(200)
    rows = suggest_labels(texts, 6, encoder="tfidf")
    given = [topic if row in rows else None for row, topic in enumerate(topics)]
    model = FewLabelClassifier(encoder="tfidf").fit(texts, given)
    assert model.predict(["ripe plum", "lunar orbit"]).tolist() == ["fruit", "space"]


@pytest.mark.parametrize(
    ("X", "y"),
    [([[1.0]], [4]), ([[1.0], [2.0]], [4, -1]), (np.ones((20, 3)), [4, *[-1] * 19])],
)
@pytest.mark.usefixtures("short_distillation")
def test_next_to_nothing(X, y):
    assert set(FewLabelClassifier().fit(X, y).predict(X)) == {4}
