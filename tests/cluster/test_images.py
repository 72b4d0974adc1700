import numpy as np
import pytest
import torch

import sortal
from sortal import Clusterer
from sortal.metrics import clustering_accuracy
from sortal.nn import edges
from tests.conftest import draw_shapes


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
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="but the model was fitted on"):
        loaded.predict(X[:, :, 1:])


def test_blank_images_are_one_cluster():
    assert Clusterer().fit(np.zeros((20, 3, 3), np.uint8)).n_clusters_ == 1


@pytest.mark.parametrize(("cell", "margin"), [(4, 1), (2, 0)])
def test_averaging_by_products_is_average_pooling(cell, margin):
    maps = torch.rand(3, 2, 12, 20, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.avg_pool2d(maps, cell + 2 * margin, cell, margin)
    torch.testing.assert_close(edges.average(maps, cell, margin), expected)


def test_edges_ignore_brightness():
    images = torch.tensor(draw_shapes(5, (28, 28))[0][:, None], dtype=torch.float32)
    torch.testing.assert_close(
        edges.describe_edges(images - 1), edges.describe_edges(images), atol=0.01, rtol=0
    )
