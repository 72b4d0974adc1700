"""What all four generators do, as users call them."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import sparse
from sklearn import config_context

import sortal
from sortal import GAN, VAE, ElasticInfoGAN, InfoGAN
from tests.helpers import draw_shapes, stop_after

pytestmark = pytest.mark.usefixtures("quick_head")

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


@pytest.fixture(params=MAKERS)
def brief(request):
    return lambda **more: MAKERS[request.param](**{"n_steps": 3, "batch_size": 16, **more})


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
def test_samples_have_the_shape_type_and_range_of_the_data(brief, shape, dtype, monkeypatch):
    monkeypatch.setattr("sortal.nn.generative.N_REFERENCE", 2)
    X = np.random.default_rng(0).uniform(0, 1.9 if dtype == "?" else 90, (6, *shape))
    X = (X // 1 if dtype == "?" else X + 7).astype(dtype)
    samples = brief(n_steps=1, batch_size=2).fit(X).sample(3)
    assert (samples.shape, samples.dtype) == ((3, *shape), X.dtype)
    assert X.min() <= samples.min() <= samples.max() <= X.max()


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
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", 5)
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


def test_image_files_keep_their_usual_shape_and_grey_stays_grey():
    for number, size in enumerate([(200, 100)] * 4 + [(50, 90)]):
        Image.linear_gradient("L").resize(size).save(f"{number}.png")
    Path("5.png").write_text("no image")
    files = sorted(Path().glob("*.png"))
    with pytest.warns(UserWarning, match="Skipped 1 file"):
        reading = (model := InfoGAN(2, n_steps=1, image_size=32)).read(files, fitting=True)
    samples = model.fit(reading).sample(2)
    assert (samples.shape, samples.dtype) == ((2, 16, 32, 3), np.uint8)
    assert (samples == samples[..., :1]).all()
    assert model.predict(reading)[5] == -1


def test_sample_takes_only_the_number_by_position(brief, blobs):
    with pytest.raises(TypeError, match="positional"):
        brief(n_steps=1).fit(blobs[0]).sample(2, 0)


def test_a_progress_picture_that_fails_does_not_cost_the_fit(blobs, monkeypatch):
    def fail(*_, **__):
        raise OverflowError("too far to draw")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", fail)
    monkeypatch.setattr("sortal.generate.base.N_PICTURES", 2)
    with pytest.warns(sortal.OutputWarning, match="step-00000[24].png: too far to draw"):
        model = GAN(n_steps=4).fit(blobs[0], progress="run")
    expected = GAN(n_steps=4).fit(blobs[0]).sample(5, random_state=0)
    np.testing.assert_array_equal(model.sample(5, random_state=0), expected)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_scikit_learns_output_setting_changes_no_answer(output, blobs, monkeypatch):
    monkeypatch.setattr("sortal.generate.scores.N_SAMPLES", 100)
    monkeypatch.setattr("sortal.generate.scores.MAX_STEPS", 5)
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", 5)
    X, y = blobs

    def answers():
        vae, gan = VAE(3, n_steps=2).fit(X), ElasticInfoGAN(n_steps=2).fit(X)
        sortal.write_latent_page(vae, X, "page.html", y)
        return [
            Path("page.html").read_text(encoding="utf-8"),
            vae.inverse_transform(vae.transform(X)),
            vae.score_samples(X[:5]),
            gan.predict_proba(X),
            gan.sample(5, random_state=0),
            sortal.score_generator(gan, X, y),
        ]

    expected = answers()
    with config_context(transform_output=output):
        np.testing.assert_equal(answers(), expected)


def test_the_latent_page_takes_a_vae_that_is_set_to_give_tables(blobs):
    model = VAE(3, n_steps=1).fit(blobs[0])
    sortal.write_latent_page(model, blobs[0], "plain.html")
    sortal.write_latent_page(model.set_output(transform="pandas"), blobs[0], "table.html")
    assert Path("table.html").read_bytes() == Path("plain.html").read_bytes()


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
