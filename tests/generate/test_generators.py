"""The four generators, as users call them."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import sparse, stats
from sklearn.datasets import make_blobs

import sortal
from sortal import GAN, VAE, ElasticInfoGAN, InfoGAN
from sortal.metrics import clustering_accuracy, mode_coverage
from tests.conftest import draw_shapes, stop_after

EVERYTHING = {
    "spectral_norm": True,
    "minibatch_discrimination": True,
    "historical_averaging": 0.01,
    "label_smoothing": 0.1,
    "virtual_batch_norm": True,
}
MAKERS = {
    "VAE": lambda **more: VAE(3, **more),
    "GAN": GAN,
    "steadied": lambda **more: GAN(**EVERYTHING, **more),
    "InfoGAN": lambda **more: InfoGAN(3, **more),
    "Elastic": lambda **more: ElasticInfoGAN(3, start="random", **more),
}
CENTRES = np.array([[1000, 0.0], [1600, 0.0], [1300, 6e-6]])


@pytest.fixture(params=MAKERS)
def brief(request):
    return lambda **more: MAKERS[request.param](**{"n_steps": 3, "batch_size": 16, **more})


@pytest.fixture(scope="module")
def skewed():
    """Three groups of 700, 250 and 50 rows, in columns of very different scales."""
    X, y = make_blobs([700, 250, 50], centers=np.zeros((3, 2)), random_state=0)
    return CENTRES[y] + X * [30, 3e-7], y


def nearest(rows):
    return np.linalg.norm((rows[:, None] - CENTRES) / [30, 3e-7], axis=2).argmin(axis=1)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((5,), "f8"),
        ((1,), "i2"),
        ((100,), "?"),
        ((13, 30), "u1"),
        ((1, 9, 1), "f2"),
        ((33, 20, 3), "u2"),
        ((128, 128, 4), "f4"),
    ],
)
def test_samples_have_the_shape_type_and_range_of_the_data(brief, shape, dtype):
    X = np.random.default_rng(0).uniform(0, 1.9 if dtype == "?" else 90, (6, *shape))
    X = (X // 1 if dtype == "?" else X + 7).astype(dtype)
    made = brief(n_steps=1, batch_size=2).fit(X).sample(3)
    assert (made.shape, made.dtype) == ((3, *shape), X.dtype)
    assert X.min() <= made.min() <= made.max() <= X.max()


def test_samples_are_fresh_unless_seeded_and_global_state_is_untouched(brief, blobs):
    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1:3]  # noqa: NPY002

    before, model = repr(states()), brief().fit(blobs[0])
    assert not np.array_equal(model.sample(4), model.sample(4))
    np.testing.assert_array_equal(
        model.sample(4, random_state=7), brief().fit(blobs[0]).sample(4, random_state=7)
    )
    assert repr(states()) == before


@pytest.mark.parametrize("images", [False, True])
def test_a_saved_or_pickled_model_answers_alike(brief, blobs, images):
    X = draw_shapes(30, (40, 30))[0] if images else blobs[0]
    (model := brief().fit(X)).save("model.sortal")
    for other in sortal.load("model.sortal"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(
            other.sample(5, random_state=1), model.sample(5, random_state=1)
        )
        for method in {"predict_proba", "score_samples"} & set(dir(model)):
            np.testing.assert_array_equal(
                getattr(other, method)(X[:5]), getattr(model, method)(X[:5])
            )


@pytest.mark.parametrize("name", MAKERS)
def test_a_stopped_fit_goes_on_to_the_same_model(name, monkeypatch):
    make, X = MAKERS[name], draw_shapes(40, (8, 8))[0]
    monkeypatch.setattr("sortal.generate.base.N_PICTURES", 2)
    whole = make(n_steps=10, batch_size=8).fit(X)
    calls = stop_after(8, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        make(n_steps=10, batch_size=8).fit(X, progress="run")
    resumed = make(n_steps=10, batch_size=8).fit(X, progress="run")
    np.testing.assert_array_equal(
        resumed.sample(5, random_state=0), whole.sample(5, random_state=0)
    )
    assert len(calls) < 8 + (10 if name == "VAE" else 20)
    assert sorted(p.name for p in Path("run").glob("*.png")) == [
        "step-000005.png",
        "step-000010.png",
    ]


def test_a_checkpoint_serves_only_its_own_fit_and_spares_the_clustering(blobs, monkeypatch):
    monkeypatch.setattr("sortal.generate.base.N_PICTURES", 1)
    X = blobs[0]
    first = ElasticInfoGAN(n_steps=2).fit(X, progress="run")
    monkeypatch.setattr("sortal.Clusterer.fit", lambda *_: pytest.fail("clustered again"))
    again = ElasticInfoGAN(n_steps=2, verbose=True).fit(X, progress="run")
    np.testing.assert_array_equal(again.sample(3, random_state=0), first.sample(3, random_state=0))
    for model, items in [(ElasticInfoGAN(n_steps=3), X), (ElasticInfoGAN(n_steps=2), X + 1)]:
        with pytest.raises(ValueError, match="other items or settings"):
            model.fit(items, progress="run")
    Path("run/checkpoint.safetensors").write_bytes(b"half a file")
    with pytest.raises(ValueError, match="damaged"):
        first.fit(X, progress="run")


@pytest.fixture(scope="module", params=["VAE", "GAN"])
def skewed_samples(request, skewed):
    model = VAE(2, n_steps=500) if request.param == "VAE" else GAN(n_steps=500, batch_size=64)
    return model.fit(skewed[0]).sample(2000, random_state=0)


def coverage(samples):
    return mode_coverage(samples / [30, 3e-7], CENTRES / [30, 3e-7], radius=4)


def test_samples_cover_the_modes_in_their_shares_and_units(skewed_samples):
    shares = np.bincount(nearest(skewed_samples)) / 2000
    assert shares == pytest.approx([0.7, 0.25, 0.05], abs=0.1)
    assert shares[2] > 0.01
    assert coverage(skewed_samples)[1] > 0.75


def test_samples_lie_near_all_three_modes(skewed_samples, request):
    if request.node.callspec.id == "VAE":
        reason = "The VAE nearly loses a rare mode, and scatters a fifth of its rows between modes."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    found, share = coverage(skewed_samples)
    assert (found, share > 0.8) == (3, True)


def test_elastic_makes_the_rare_kind_on_request(skewed):
    X, y = skewed
    model = ElasticInfoGAN(n_steps=400).fit(X)
    assert model.proportions_ == pytest.approx([0.7, 0.25, 0.05], abs=0.02)
    assert (model.predict(X) == y).mean() > 0.98
    assert (nearest(model.sample(200, 2, random_state=0)) == 2).mean() > 0.95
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
    model, test = VAE(2, n_steps=400).fit(truth.rvs(4000)), truth.rvs(500)
    scores = model.score_samples(test)
    assert scores.mean() == pytest.approx(truth.logpdf(test).mean(), abs=0.1)
    assert model.elbo(test, 64).mean() < scores.mean()
    assert model.score_samples([[90, -3.2], [1e12, 0]]).max() < np.quantile(scores, 0.01)


@pytest.mark.parametrize("shape", [(16, 16), (256,), (36, 36)], ids=["dense", "flat", "convolved"])
def test_the_vae_restores_images_from_their_latent_vectors(shape):
    X = draw_shapes(200, (16, 16) if len(shape) == 1 else shape)[0].round(2).reshape(200, *shape)
    model = VAE(6, n_steps=150, batch_size=32).fit(X)
    restored = model.inverse_transform(model.transform(X))
    assert np.square(restored - X).mean() < X.var(axis=0).mean() / 3
    assert (model.elbo(X[:5]) < 0).all()


def test_image_files_keep_their_usual_shape_and_grey_stays_grey():
    for number, size in enumerate([(200, 100)] * 4 + [(50, 90)]):
        Image.linear_gradient("L").resize(size).save(f"{number}.png")
    Path("5.png").write_text("no image")
    files = sorted(Path().glob("*.png"))
    with pytest.warns(UserWarning, match="Skipped 1 file"):
        reading = (model := InfoGAN(2, n_steps=1, image_size=32)).read(files, fitting=True)
    made = model.fit(reading).sample(2)
    assert (made.shape, made.dtype) == ((2, 16, 32, 3), np.uint8)
    assert (made == made[..., :1]).all()
    assert model.predict(reading)[5] == -1


def test_equal_rows_give_that_row(brief):
    assert brief().fit(np.full((20, 2), 14.62)).sample(2).tolist() == [[14.62, 14.62]] * 2


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (["some words here"] * 5, "not texts"),
        (sparse.eye_array(5, format="csr"), "sparse"),
        (np.zeros((1, 3)), "at least 2 items"),
        (np.zeros((2, 129, 8)), "up to 128 × 128"),
        (np.zeros((2, 20_001)), "up to 20,000"),
        (np.array([[1, 2], [3, np.nan]]), "rows 1"),
    ],
)
def test_what_cannot_be_generated_is_refused(items, message):
    with pytest.raises(ValueError, match=message):
        GAN().fit(items)


def test_wrong_requests_are_refused(blobs):
    model = InfoGAN(3, n_steps=1).fit(blobs[0])
    for call, message in [
        (lambda: model.sample(2, cluster=3), "no cluster 3. Choose from 0 to 2"),
        (lambda: model.sample(2, cluster=-1), "no cluster -1"),
        (lambda: model.sample(2, cluster=[0, 1, 2]), "one number or 2"),
        (lambda: model.sample(0), "must be >= 1"),
        (lambda: model.sample(10**10), "must be <="),
        (lambda: model.traverse(2), "must be <= 1"),
        (lambda: ElasticInfoGAN(start="random").fit(blobs[0]), "give n_clusters"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
