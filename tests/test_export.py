import json
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs

from sortal import Clusterer, FewLabelClassifier, export_onnx
from tests.helpers import draw_shapes, refusal, results, run, small_hasher, small_imsat

pytestmark = pytest.mark.usefixtures("quick_tree")


@pytest.fixture(autouse=True)
def short_fits(monkeypatch):
    monkeypatch.setattr("sortal.cluster.images.MIN_STEPS", 4)
    monkeypatch.setattr("sortal.cluster.head.MIN_STEPS", 50)
    monkeypatch.setattr("sortal.cluster.head.BATCH_SIZE", 64)
    monkeypatch.setattr("sortal.semi_supervised.distillation.IMAGE_STEPS", (10, 10))
    monkeypatch.setattr("sortal.semi_supervised.distillation.POINT_STEPS", (50, 50))


def session(path="model.onnx"):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def measurements(n):
    """Overlapping groups in unlike units, with a constant column and a few wild values."""
    X, y = make_blobs(n, n_features=70, centers=6, cluster_std=9, random_state=0)
    X[:, 0], X[-20:, 1] = 14.62, 1e6
    return (X * np.logspace(-3, 3, 70) + 5).astype(np.float32), y


def pictures(n):
    images, y = draw_shapes(n, (18, 22))
    return (255 * images[..., None] * [1, 0.5, 0.2]).astype(np.uint8), y


def own_answers(model, X):
    if not hasattr(model, "assign"):
        return [model.transform(X)]
    labels, _, flags = model.assign(X)
    return [labels, model.predict_proba(X), flags]


def check(model, X):
    export_onnx(model, "model.onnx", dtype=X.dtype.name)
    runtime, expected = session(), own_answers(model, X)
    for rows in (slice(1), slice(7, 9), slice(None)):
        for answer, own in zip(runtime.run(None, {"X": X[rows]}), expected, strict=True):
            if own.dtype.kind == "f":
                np.testing.assert_allclose(answer, own[rows], atol=1e-3)
            else:
                np.testing.assert_array_equal(answer, own[rows])
    return runtime


@pytest.mark.parametrize(
    ("data", "n_fitted", "n"), [(measurements, 600, 20_000), (pictures, 60, 300)]
)
@pytest.mark.parametrize("kind", ["clusterer", "classifier", "hasher"])
def test_onnxruntime_gives_the_same_answers(data, n_fitted, n, kind):
    X, y = data(n)
    names = [f"class {one}" if row < 30 else None for row, one in enumerate(y[:n_fitted])]
    if data is pictures:  # classes may also be numbers
        names = np.where(np.arange(n_fitted) < 30, 10 * y[:n_fitted], -1)
    model = {
        "clusterer": Clusterer(9),
        "classifier": FewLabelClassifier(),
        "hasher": small_hasher(70),
    }[kind]
    check(model.fit(X[:n_fitted], names), X)
    assert str(Path(__file__).parents[1]).encode() not in Path("model.onnx").read_bytes()


def test_other_settings(blobs):
    X, y = blobs
    check(Clusterer(1).fit(X), X)
    refitted = Clusterer().fit(X[y > 0], previous=Clusterer().fit(X))
    facts = check(refitted, X).get_modelmeta().custom_metadata_map["sortal"]
    assert json.loads(facts)["order"] == refitted.clusters_.tolist()
    check(small_hasher(10, augmentation="adversarial").fit(X), X)


def test_the_command_exports_a_table_of_numbers_in_the_precision_that_it_needs(blobs, capsys):
    table = pl.DataFrame(blobs[0] + [1e9, 0, 0, 0, 0, 0], list("abcdef"), orient="row")
    table.with_row_index("id").write_csv("in.csv")
    run("cluster in.csv -o out")
    run("export out/model.sortal -o model.onnx")
    assert "float64 (n, 6)" in capsys.readouterr().out
    assert (
        session().run(None, {"X": table.to_numpy()})[0].tolist() == results()["cluster"].to_list()
    )


def test_what_cannot_be_exported_is_explained(blobs, capsys):
    X = blobs[0]
    for model, message in [
        (small_imsat(n_steps=1).fit(X), "These can: Clusterer"),
        (small_hasher(n_steps=1).fit(sparse.csr_array(np.tile(X, 50))), "sparse"),
        (
            small_hasher(n_steps=1).fit(pl.DataFrame({"a": X[:, 0], "b": X[:, 1] > 0})),
            "only numbers",
        ),
    ]:
        model.save("model.sortal")
        assert message in refusal("export model.sortal -o model.onnx", capsys)
    assert not Path("model.onnx").exists()
