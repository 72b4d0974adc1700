import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

from sortal.exceptions import DivergenceError
from sortal.metrics import clustering_accuracy
from tests.helpers import draw_shapes, small_imsat


@pytest.mark.parametrize(
    "arguments",
    [
        {"augmentation": "adversarial"},
        {"augmentation": "random"},
        {"augmentation": {"adversarial": 0.5, "random": 0.5}},
        {"augmentation": None, "weight_decay": 0.005},
        {"augmentation": None, "weight_decay": 0.005, "hidden_sizes": (), "learning_rate": 0.02},
    ],
    ids=["VAT", "RPT", "mixture", "deep RIM", "linear RIM"],
)
def test_each_variant_separates_blobs(blobs, arguments):
    assert clustering_accuracy(blobs[1], small_imsat(**arguments).fit_predict(blobs[0])) == 1


def test_affine_augmentation_sorts_shapes_wherever_they_stand():
    X, y = draw_shapes(600)
    assert clustering_accuracy(y, small_imsat(augmentation="affine").fit_predict(X)) > 0.95


def test_shares_follow_the_prior():
    X = np.random.default_rng(0).uniform(size=(1000, 2))
    model = small_imsat(2, prior=[4, 1], n_steps=500).fit(X)
    np.testing.assert_allclose(model.proportions_, [0.8, 0.2], atol=0.04)


def test_the_penalty_grows_until_the_constraint_holds():
    X = np.random.default_rng(0).uniform(size=(500, 2))

    def divergence(**arguments):
        model = small_imsat(2, prior=[3, 1], marginal_weight=0.3, **arguments).fit(X)
        shares = model.predict_proba(X).mean(axis=0)
        return np.sum(shares * np.log(shares / [0.75, 0.25][: len(shares)]))

    assert divergence(tolerance=0.02) <= 0.02 * 0.5624 < divergence()


def test_a_loose_constraint_leaves_unequal_shares_alone():
    X, y = make_blobs([300, 200], centers=[[0, 0], [12, 12]], random_state=0)
    assert clustering_accuracy(y, small_imsat(2, tolerance=0.05).fit_predict(X)) == 1


def test_a_constraint_that_is_not_met_is_reported(blobs):
    with pytest.warns(ConvergenceWarning, match="did not come within the tolerance"):
        small_imsat(prior=[98, 1, 1], tolerance=0.01, marginal_weight=0, n_steps=5).fit(blobs[0])


def test_empty_classes_are_dropped():
    model = small_imsat(6).fit(np.repeat(np.eye(2), 10, axis=0))
    assert sorted(set(model.labels_)) == [0, 1]
    assert model.predict_proba(np.ones((1, 2))).shape == (1, model.n_clusters_) == (1, 2)


def test_divergence_is_an_error(blobs):
    with pytest.raises(DivergenceError):
        small_imsat(learning_rate=1e38).fit(blobs[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"augmentation": "affine"}, "needs images"),
        ({"augmentation": "blur"}, "must be one of"),
        ({"prior": [1, 1]}, "3 positive shares"),
        ({"prior": [1, 1, 0]}, "3 positive shares"),
        ({"batch_size": 1}, "'batch_size' parameter"),
    ],
)
def test_bad_arguments_are_named(blobs, arguments, message):
    with pytest.raises(ValueError, match=message):
        small_imsat(**arguments).fit(blobs[0])
