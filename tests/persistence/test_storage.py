import json
import os
import pickle

import numpy as np
import polars as pl
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy import sparse
from sklearn.exceptions import NotFittedError

import sortal
from sortal.exceptions import ModelFileError
from sortal.persistence.storage import FORMAT_VERSION
from tests.helpers import small_imsat

pytestmark = pytest.mark.usefixtures("quick_tree")


@pytest.fixture
def saved(fitted, tmp_path):
    fitted.save(tmp_path / "model.sortal")
    return tmp_path / "model.sortal"


def rewrite(path, change):
    with safe_open(path, "numpy") as file:
        tensors, metadata = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()  # noqa: SIM118
    save_file(tensors, path, metadata | change(metadata))


@pytest.mark.parametrize(
    "form", [np.array, pl.DataFrame, lambda X: sparse.csr_array(np.tile(X, 50))]
)
@pytest.mark.usefixtures("brief_training")
def test_a_model_comes_back_whole(make, blobs, form, tmp_path):
    X = form(blobs[0])
    model = make(3).fit(X)
    model.save(tmp_path / "model")
    loaded = sortal.load(tmp_path / "model")
    assert vars(loaded).keys() == vars(model).keys()
    np.testing.assert_array_equal(loaded.labels_, model.labels_)
    for method in ("predict_proba", "transform", "score_samples"):
        if hasattr(model, method):
            np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))


def test_a_loaded_model_can_be_cut(fitted, saved):
    np.testing.assert_array_equal(sortal.load(saved).cut(6).labels_, fitted.cut(6).labels_)


def test_arguments_of_any_accepted_type_are_saved(blobs, tmp_path):
    arguments = {"prior": pl.Series([1, 1, 2]), "random_state": np.random.RandomState(0)}
    small_imsat(np.int64(3), n_steps=1, **arguments).fit(blobs[0]).save(tmp_path / "model")
    loaded = sortal.load(tmp_path / "model")
    assert (loaded.n_clusters, loaded.prior, loaded.random_state) == (3, [1, 1, 2], None)


def test_an_unfitted_model_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        sortal.Clusterer().save(tmp_path / "model")


def test_a_failed_save_leaves_the_old_file(fitted, saved, monkeypatch):
    def disk_full(_):
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        fitted.cut(2).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("kept", [0, 5, 200, -1])
def test_a_file_cut_short(saved, kept):
    saved.write_bytes(saved.read_bytes()[:kept])
    with pytest.raises(ModelFileError, match="cut short"):
        sortal.load(saved)


def test_files_of_other_kinds(fitted, tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(fitted))
    save_file({"weight": np.ones(3)}, tmp_path / "weights")
    for name in ("pickle", "weights"):
        with pytest.raises(ModelFileError, match=f"{name}.* not a sortal model"):
            sortal.load(tmp_path / name)


def test_a_newer_format(saved):
    rewrite(saved, lambda _: {"version": str(FORMAT_VERSION + 1)})
    with pytest.raises(ModelFileError, match="Upgrade sortal"):
        sortal.load(saved)


@pytest.mark.parametrize(
    "state",
    [{"$class": "Popen", "fields": {"args": "true"}}, {"estimator": "Oracle", "arguments": {}}],
)
def test_only_known_classes_are_built(saved, state):
    rewrite(saved, lambda _: {"state": json.dumps(state)})
    with pytest.raises(ModelFileError):
        sortal.load(saved)
