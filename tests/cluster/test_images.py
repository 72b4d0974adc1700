import numpy as np
import pytest

import sortal
from sortal import Clusterer
from sortal.metrics import clustering_accuracy
from tests.helpers import draw_shapes


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    for name, value in {"MIN_STEPS": 30, "EPOCHS": 1, "BATCH_SIZE": 64}.items():
        monkeypatch.setattr(f"sortal.cluster.images.{name}", value)
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", 100)
    monkeypatch.setattr("sortal.cluster.head.BATCH_SIZE", 128)


def tinted(shapes):
    """Dark ink on paper of varying colour, as bytes."""
    paper = np.random.default_rng(0).uniform(190, 255, (len(shapes), 1, 1, 3))
    return (paper * (1 - 0.8 * shapes[..., None])).astype(np.uint8)


@pytest.mark.parametrize(("size", "paint"), [((16, 16), np.array), ((40, 60), tinted)])
def test_shapes_are_sorted_at_any_size_and_on_any_background(size, paint, tmp_path):
    shapes, y = draw_shapes(700, size)
    X = paint(shapes)
    model = Clusterer(3).fit(X[:600])
    assert clustering_accuracy(y, model.predict(X)) > 0.97
    assert model.predict(X[[5]]) == model.labels_[5]

    noise = paint(np.random.default_rng(0).uniform(size=(10, *size)))
    assert model.score_samples(noise).max() < np.quantile(model.score_samples(X[600:]), 0.1)

    model.save(tmp_path / "model")
    loaded = sortal.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X[600:]), model.predict_proba(X[600:]))
    with pytest.raises(ValueError, match="but the model was fitted on"):
        loaded.predict(X[:, :, 1:])


def test_blank_images_are_one_cluster():
    assert Clusterer().fit(np.zeros((20, 3, 3), np.uint8)).n_clusters_ == 1
