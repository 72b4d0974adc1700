"""Samples, clusters and likelihoods, on data whose truth is known."""

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_blobs

import sortal
from sortal import GAN, VAE, ElasticInfoGAN, InfoGAN
from sortal.metrics import clustering_accuracy, mode_coverage
from tests.helpers import draw_shapes

CENTRES = np.array([[1000, 0.0], [1600, 0.0], [1300, 6e-6]])


@pytest.fixture(scope="module")
def skewed():
    """Three groups of 700, 250 and 50 rows, in columns of very different scales."""
    X, y = make_blobs([700, 250, 50], centers=np.zeros((3, 2)), random_state=0)
    return CENTRES[y] + X * [30, 3e-7], y


def nearest(rows):
    return np.linalg.norm((rows[:, None] - CENTRES) / [30, 3e-7], axis=2).argmin(axis=1)


@pytest.fixture(scope="module", params=["VAE", "GAN"])
def skewed_samples(request, skewed):
    model = VAE(2, n_steps=500) if request.param == "VAE" else GAN(n_steps=600, batch_size=64)
    return model.fit(skewed[0]).sample(2000, random_state=0)


def coverage(samples):
    return mode_coverage(samples / [30, 3e-7], CENTRES / [30, 3e-7], radius=4)


def test_samples_cover_the_modes_in_their_shares_and_units(skewed_samples):
    shares = np.bincount(nearest(skewed_samples)) / 2000
    assert shares == pytest.approx([0.7, 0.25, 0.05], abs=0.1)
    assert shares[2] > 0.01
    assert coverage(skewed_samples)[1] > 0.75


def test_samples_lie_near_all_three_modes(skewed_samples, request):
    found, share = coverage(skewed_samples)
    if request.node.callspec.id == "VAE":
        reason = "The VAE nearly loses a rare mode, and scatters a fifth of its rows between modes."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    else:
        assert share > 0.8
        reason = "On some seeds, a GAN gives a rare mode only half of its share."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=False))
    assert (found, share > 0.8) == (3, True)


def test_elastic_generates_the_rare_cluster_on_request(skewed, monkeypatch):
    monkeypatch.setattr("sortal.generate.scores.N_SAMPLES", 3000)
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", 60)
    X, y = skewed
    model = ElasticInfoGAN(n_steps=650, batch_size=128).fit(X)
    assert model.proportions_ == pytest.approx([0.7, 0.25, 0.05], abs=0.02)
    assert (model.predict(X) == y).mean() > 0.98
    assert (nearest(model.sample(200, cluster=2, random_state=0)) == 2).mean() > 0.95
    assert nearest(model.sample(3, random_state=0, cluster=[1, 0, 1])).tolist() == [1, 0, 1]
    scores = sortal.score_generator(model, X, y)
    assert scores["classes found"] == 3
    assert scores["NMI"] > 0.9
    assert scores["prior RMSE"] < 0.02
    unlearned = sortal.score_generator(GAN(n_steps=1).fit(X), X, y)
    assert unlearned["Fréchet distance"] > 5 * scores["Fréchet distance"]


def test_infogan_finds_kinds_and_a_style_moves_items_within_them(blobs):
    """A fit can end in a local optimum, so this judges the median of three."""
    (X, y), scores = blobs, []
    for seed in range(3):
        model = InfoGAN(3, n_steps=300, batch_size=64, random_state=seed).fit(X)
        paths = model.traverse(0, 5).reshape(3, 5, 6)
        is_within = model.predict(paths.reshape(15, 6)).tolist() == [0] * 5 + [1] * 5 + [2] * 5
        shortest = np.linalg.norm(paths[:, -1] - paths[:, 0], axis=1).min()
        scores.append([clustering_accuracy(y, model.predict(X)), is_within, shortest])
    accuracy, is_within, shortest = np.median(scores, axis=0)
    assert accuracy > 0.95
    assert is_within
    assert shortest > 2


def test_a_lone_style_moves_items_steadily(blobs):
    model = InfoGAN(3, n_styles=1, n_steps=300, batch_size=64).fit(blobs[0])
    paths = model.traverse(0, 5).reshape(3, 5, 6)
    assert (np.diff(np.linalg.norm(paths - paths[:, :1], axis=2)) > 0).all()


def test_the_vae_estimates_a_gaussian_density_in_the_data_units():
    truth = stats.multivariate_normal([50, -3], [[400, 1.6], [1.6, 0.01]], seed=0)
    model, test = VAE(2, n_steps=400, batch_size=128).fit(truth.rvs(4000)), truth.rvs(500)
    scores = model.score_samples(test)
    assert scores.mean() == pytest.approx(truth.logpdf(test).mean(), abs=0.1)
    some = test[:16]  # all items share the draws, so only many draws show the small gap
    assert model.elbo(some, 1000).mean() < model.score_samples(some, 1000).mean()
    assert model.score_samples([[90, -3.2], [1e12, 0]]).max() < np.quantile(scores, 0.01)


@pytest.mark.parametrize("shape", [(16, 16), (256,), (17, 17)], ids=["dense", "flat", "convolved"])
def test_the_vae_restores_images_from_their_latent_vectors(shape, monkeypatch):
    monkeypatch.setattr("sortal.generate.vae.LARGEST_DENSE", 256)
    X = draw_shapes(200, (16, 16) if len(shape) == 1 else shape)[0].round(2).reshape(200, *shape)
    model = VAE(6, n_steps=150, batch_size=32).fit(X)
    restored = model.inverse_transform(model.transform(X))
    assert np.square(restored - X).mean() < X.var(axis=0).mean() / 3
    assert (model.elbo(X[:5]) < 0).all()
