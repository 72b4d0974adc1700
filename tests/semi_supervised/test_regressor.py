"""FewLabelRegressor against the closed form, and its error bars."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn import config_context
from sklearn.linear_model import BayesianRidge

import sortal
from sortal import FewLabelRegressor
from sortal.datasets import noisy_sine

pytestmark = pytest.mark.usefixtures("quick_head")

X, Y = noisy_sine(30)
NEW = np.linspace(-0.2, 1.2, 9)[:, None]
CENTRES = np.linspace(0, 1, 4)
FUNCTIONS = {
    "polynomial": lambda x: x ** np.arange(5),
    "gaussian": lambda x: np.hstack([x**0, np.exp(-((x - CENTRES) ** 2) / (2 * 0.2**2))]),
}
BASES = ["learned", "gaussian", "polynomial"]


@pytest.mark.parametrize("basis", FUNCTIONS)
@pytest.mark.parametrize("is_general", [False, True])
def test_the_closed_form(basis, is_general):
    mean, covariance, beta, prior = np.zeros(5), np.eye(5) / 0.05, 11.0, {"alpha": 0.05}
    if is_general:
        mean, covariance = np.arange(5.0), np.cov(np.random.default_rng(0).normal(size=(5, 9)))
        prior = {"prior_mean": mean, "prior_covariance": covariance}
    model = FewLabelRegressor(basis, degree=4, centres=CENTRES, width=0.2, beta=beta, **prior)
    model.fit(np.vstack([X, NEW]), [*Y, *[np.nan] * len(NEW)])

    design, new = FUNCTIONS[basis](X), FUNCTIONS[basis](NEW)
    s = np.linalg.inv(np.linalg.inv(covariance) + beta * design.T @ design)
    m = s @ (np.linalg.inv(covariance) @ mean + beta * design.T @ Y)
    expected = new @ m, np.sqrt(1 / beta + np.diag(new @ s @ new.T))
    np.testing.assert_allclose(model.predict(NEW, return_std=True), expected, rtol=1e-9)
    np.testing.assert_allclose(model.covariance_, s, rtol=1e-9)
    np.testing.assert_allclose(model.design(NEW), new, rtol=1e-12)
    marginal = multivariate_normal(
        design @ mean, design @ covariance @ design.T + np.eye(30) / beta
    )
    assert model.log_evidence_ == pytest.approx(marginal.logpdf(Y), rel=1e-9)


def test_the_evidence_agrees_with_scikit_learn():
    model = FewLabelRegressor("polynomial", degree=5).fit(X, Y)
    peer = BayesianRidge(fit_intercept=False, tol=1e-9).fit(model.design(X), Y - Y.mean())
    assert (model.alpha_, model.beta_) == pytest.approx((peer.lambda_, peer.alpha_), rel=1e-4)


@pytest.mark.parametrize(("given", "free"), [("alpha", "beta"), ("beta", "alpha")])
def test_one_precision_stays_and_the_other_is_best(given, free):
    settings = {"degree": 5, "scale": False, "prior_mean": np.zeros(6), given: 7.0}
    model = FewLabelRegressor("polynomial", **settings).fit(X, Y)
    assert getattr(model, f"{given}_") == 7
    for factor in (0.95, 1.05):
        near = {free: factor * getattr(model, f"{free}_")}
        other = FewLabelRegressor("polynomial", **settings, **near).fit(X, Y)
        assert other.log_evidence_ < model.log_evidence_


@pytest.mark.parametrize("prior", [{}, {"alpha": 1e-10, "beta": 1e3}, {"alpha": 1.0}])
@pytest.mark.parametrize("unit", [1, 2000])
def test_degree_twenty_stays_finite(prior, unit):
    model = FewLabelRegressor("polynomial", degree=20, **prior).fit(unit * X[:10], Y[:10])
    mean, spread = model.predict(unit * NEW, return_std=True)
    assert np.isfinite([mean, spread]).all()
    assert (spread > 0).all()


@pytest.mark.parametrize("basis", BASES)
def test_ninety_percent_intervals(basis, monkeypatch):
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", 20)
    covered = []
    for seed in range(12):
        x, y = noisy_sine(1200, random_state=seed)
        model = FewLabelRegressor(basis, degree=9).fit(x[:200], [*y[:50], *[None] * 150])
        mean, spread = model.predict(x[200:], return_std=True)
        covered.append(np.abs(mean - y[200:]) < 1.645 * spread)
    assert 0.85 < np.mean(covered) < 0.95


@pytest.mark.parametrize("basis", BASES)
def test_units_do_not_matter_and_the_model_is_saved(basis, monkeypatch):
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", 50)
    plain = FewLabelRegressor(basis).fit(X, Y).predict(X, return_std=True)
    table = pd.DataFrame({"year": 2000 + 30 * X[:, 0]})
    FewLabelRegressor(basis).fit(table, 1e9 + 1e4 * Y).save("model.sortal")
    mean, spread = sortal.load("model.sortal").predict(table, return_std=True)
    np.testing.assert_allclose([(mean - 1e9) / 1e4, spread / 1e4], plain, atol=0.02)


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("basis", BASES)
def test_scikit_learns_output_setting_changes_no_answer(basis, output, monkeypatch):
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", 5)
    expected = FewLabelRegressor(basis).fit(X, Y).predict(NEW, return_std=True)
    with config_context(transform_output=output):
        answers = FewLabelRegressor(basis).fit(X, Y).predict(NEW, return_std=True)
    np.testing.assert_array_equal(answers, expected)


def test_any_way_of_writing_a_missing_number_is_a_gap():
    gaps = [None, np.nan, pd.NA, "", "N/A", "-"]
    model = FewLabelRegressor("polynomial")
    expected = model.fit(X, [*[np.nan] * 6, *Y[6:]]).coef_
    np.testing.assert_array_equal(model.fit(X, [*gaps, *Y[6:]]).coef_, expected)


def test_unlabelled_items_help():
    images, digits = sortal.datasets.digits()
    given = np.where(np.arange(len(digits)) < 50, digits, np.nan)
    with_all = FewLabelRegressor().fit(images, given).score(images, digits)
    alone = FewLabelRegressor().fit(images[:50], digits[:50]).score(images, digits)
    assert with_all > alone + 0.15


@pytest.mark.parametrize(
    ("settings", "x", "y", "message"),
    [
        ({}, X, [1, 2, *[np.nan] * 28], "needs 3 numbers"),
        ({}, X, ["tall"] * 30, "must hold numbers"),
        ({"degree": 20}, np.ones((30, 9)), Y, "10,015,005 terms"),
        ({"degree": 20, "alpha": 1}, 1e20 * X, Y, "too large"),
        ({"prior_mean": [0]}, X, Y, "has 4 functions"),
        ({"prior_covariance": -np.eye(4)}, X, Y, "positive definite"),
        ({}, pd.DataFrame({"a": X[:, 0], "b": ["x", "y"] * 15}), Y, "'b' holds words"),
    ],
)
def test_refusals(settings, x, y, message):
    with pytest.raises(ValueError, match=message):
        FewLabelRegressor("polynomial", **settings).fit(x, y)


def test_the_example(monkeypatch):
    monkeypatch.setattr("sys.argv", ["noisy_sine.py", "out"])
    example = runpy.run_path(
        Path(__file__).parents[2] / "examples/noisy_sine.py", run_name="__main__"
    )
    assert len([*Path("out").glob("*.png")]) == 2
    training, test = example["errors"](
        [example["least_squares"](9), example["least_squares"](9, 1e-4)]
    )
    assert training[0] < 1e-4 < training[1]
    assert test[0] > test[1]
    for seed in range(5):  # points at random places leave wider gaps, where a full fit swings
        fits = [
            example["least_squares"](9, w, noisy_sine(10, random_state=seed)) for w in (0, 1e-4)
        ]
        test = example["errors"](fits)[1]
        assert test[0] > 2 * test[1]
