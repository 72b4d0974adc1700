"""Index: search, changes and the folder on disk."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import sortal
from sortal import Index
from sortal.metrics import neighbour_recall
from sortal.search import segments, storage
from tests.helpers import small_hasher

pytestmark = pytest.mark.usefixtures("quick_tree")


@pytest.fixture(scope="module")
def vectors():
    rng = np.random.default_rng(0)
    return (np.tanh(rng.normal(size=(2000, 6))) @ rng.normal(size=(6, 48))).astype(np.float32)


@pytest.fixture(scope="module")
def hasher(vectors):
    return small_hasher().fit(vectors[:1200])


@pytest.fixture(params=["flat", "cells"])
def layout(request, monkeypatch):
    if request.param == "cells":
        monkeypatch.setattr(segments, "MAX_FLAT", 60)


def test_search_finds_the_true_neighbours_at_their_distances(hasher, vectors, layout):
    queries, X = vectors[1900:], vectors[:1900]
    ids, distances = Index(hasher).add(X).search(queries, 10)
    true = cdist(queries, X)
    assert neighbour_recall(true.argsort()[:, :10], ids) > 0.95
    assert distances == pytest.approx(np.take_along_axis(true, ids, 1), abs=0.2)
    assert (np.diff(distances) >= 0).all()


def test_a_longer_shortlist_finds_more(hasher, vectors, layout):
    index, true = Index(hasher).add(vectors), cdist(vectors[:99], vectors).argsort()[:, :10]
    short, long = (index.search(vectors[:99], 10, shortlist=n)[0] for n in (10, 2000))
    assert neighbour_recall(true, short) < 0.9 < 0.97 < neighbour_recall(true, long)


@pytest.mark.parametrize("n_bits", [10, 64])
@pytest.mark.usefixtures("brief_training")
def test_codes_alone_are_searched_exactly(vectors, n_bits, monkeypatch):
    monkeypatch.setattr(segments, "CODES_AT_ONCE", 150)
    index = Index(small_hasher(n_bits), codes_only=True).add(vectors[:700]).add(vectors[700:760])
    bits = np.unpackbits(index.hasher.transform(vectors[:760]), axis=1)
    true = (bits[:30, None] != bits).sum(axis=2)
    ids, distances = index.search(vectors[:30], 9)
    assert np.array_equal(distances, np.sort(true)[:, :9])
    assert np.array_equal(distances, np.take_along_axis(true, ids, 1))
    assert np.array_equal(index.similar(range(30), 8)[1], distances[:, 1:])
    with pytest.raises(ValueError, match="only codes"):
        index.duplicates()


@pytest.mark.parametrize(("units", "scale"), [(1, "auto"), (1e4, "auto"), (1e4, False)])
@pytest.mark.usefixtures("brief_training")
def test_columns_are_scaled_only_if_their_units_differ(units, scale):
    X = np.random.default_rng(0).random((300, 3)) * [1, 2, units]
    ids = Index(small_hasher(scale=scale)).add(X).search(X, 5, shortlist=300)[0]
    seen = X / np.ptp(X, axis=0) if (units, scale) == (1e4, "auto") else X
    assert neighbour_recall(cdist(seen, seen).argsort()[:, :5], ids) > 0.99


@pytest.mark.parametrize("name", [int, "item {}".format], ids=["numbers", "texts"])
def test_random_changes_agree_with_a_dict(hasher, vectors, layout, name):
    rng, index, held = np.random.default_rng(0), Index(hasher), {}
    for rows in np.split(np.arange(900), np.sort(rng.choice(np.arange(1, 900), 14, False))):
        ids = [name(id) for id in rng.choice(1500, len(rows), replace=False)]
        index.add(vectors[rows], ids, replace=True, previews=[b"%d" % row for row in rows])
        held = {id: row for id, row in held.items() if id not in ids} | dict(zip(ids, rows))  # noqa: B905
        gone = [id for id in held if rng.random() < 0.1]
        held = {id: row for id, row in held.items() if id not in gone}
        index.remove(gone).save("index")
        index = sortal.load("index")
        assert index.ids.tolist() == list(held)
    assert index.search(vectors[list(held.values())], 1)[0][:, 0].tolist() == list(held)
    assert index.previews(list(held)) == [b"%d" % row for row in held.values()]
    assert set(index.search(vectors[:1], 5000)[0][0]) == set(held)
    assert len(list(Path("index").glob("segment-*"))) < 5


def test_similar_leaves_out_the_item_itself(hasher, vectors, layout):
    index = Index(hasher).add(vectors[:500])
    ids, _ = index.similar([3, 4], 5)
    assert ids.tolist() == index.search(vectors[3:5], 6)[0][:, 1:].tolist()


@pytest.mark.usefixtures("brief_training")
def test_narrow_rows_are_found_exactly_even_after_pickling(layout):
    X = np.random.default_rng(0).normal(1000, 1, size=(900, 2))
    index = Index(small_hasher()).add(X, previews=[b""] * 900)
    index.save("index")
    ids, distances = index.search(X, 3, shortlist=900)
    assert distances == pytest.approx(np.sort(cdist(X, X))[:, :3], abs=1e-4)
    for twin in (pickle.loads(pickle.dumps(index)), sortal.load("index")):
        assert np.array_equal(twin.search(X, 3, shortlist=900)[0], ids)


def test_more_neighbours_than_items(hasher, vectors):
    ids, distances = Index(hasher).add(vectors[:3], ["0870", "=1+1", "é"]).search(vectors[:1], 6)
    assert (sorted(ids[0]), distances.shape) == (["0870", "=1+1", "é"], (1, 3))


@pytest.mark.parametrize("is_fitted", [True, False])
def test_an_empty_index_is_saved_and_works(hasher, vectors, is_fitted):
    Index(hasher if is_fitted else small_hasher()).save("index")
    index = sortal.load("index")
    assert (len(index), index.ids.tolist(), index.duplicates()) == (0, [], [])
    if is_fitted:
        assert [part.shape for part in index.search(vectors[:2])] == [(2, 0), (2, 0)]
        assert index.duplicates(vectors[:2]) == [[], []]
    assert index.add(vectors[:50]).search(vectors[7:8], 1)[0] == 7


def test_default_ids_are_never_reused(hasher, vectors):
    index = Index(hasher).add(vectors[:2]).remove(1).add(vectors[2:3])
    assert index.add(vectors[3:4], [70]).add(vectors[4:5]).ids.tolist() == [0, 2, 70, 71]


def test_adding_an_item_again_changes_nothing(hasher, vectors):
    index = Index(hasher).add(vectors[:2], ["a", "b"]).add(vectors[1:3], ["b", "c"])
    assert index.ids.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda index, X: index.add(X[5:7], [9, 1]), "other items under the ids '1'"),
        (lambda index, X: index.add(X[5:7], [9, 9]), "Several items have the id '9'"),
        (lambda index, X: index.add(X[5:7], [9]), "1 ids for 2 items"),
        (lambda index, X: index.add(X[5:7], ["9", "010"]), "'010' is not one"),
        (lambda index, X: index.add(X[5:7], [9, 2**64]), "whole numbers of 64 bits"),
        (lambda index, X: index.add(X[5:7], [9, None]), "item 1 has 'None'"),
        (lambda index, X: index.add(X[5:7, :9]), "9 features"),
        (lambda index, X: index.add(X[5:99] + 1e4), "far outside"),
        (lambda index, X: index.remove([0, 44]), "no item with the id '44'"),
        (lambda index, X: index.search(X, 0), "k == 0"),
    ],
)
def test_a_refusal_leaves_the_index_as_it_was(hasher, vectors, change, message):
    index = Index(hasher).add(vectors[:3])
    with pytest.raises(ValueError, match=message):
        change(index, vectors)
    assert index.ids.tolist() == [0, 1, 2]


def test_a_hasher_that_has_seen_too_little(vectors):
    with pytest.raises(ValueError, match="learned from 1 distinct item"):
        Index(small_hasher()).add(vectors[:1]).add(vectors[1:2])
    with pytest.warns(UserWarning, match="only 8 distinct items"):
        index = Index(small_hasher()).add(vectors[:8]).add(vectors[8:])
    assert index.search(vectors[99:100], 1)[0] == 99


def test_refitting_the_hasher_leaves_the_index_alone(vectors):
    hasher = small_hasher().fit(vectors[:99])
    index = Index(hasher).add(vectors[:99])
    hasher.fit(vectors[:50, :3])
    assert index.search(vectors[5:6], 1)[0] == 5


def interrupt(*_):
    raise KeyboardInterrupt


def test_an_interrupted_add_leaves_the_index_as_it_was(hasher, vectors, monkeypatch):
    index = Index(hasher).add(vectors[:3])
    monkeypatch.setattr(segments.Segment, "build", interrupt)
    with pytest.raises(KeyboardInterrupt):
        index.add(vectors[3:9], range(6), replace=True)
    assert index.search(vectors[:3], 9)[0][:, 0].tolist() == index.ids.tolist() == [0, 1, 2]


def test_a_process_killed_while_saving_leaves_the_index_as_it_was(hasher, vectors):
    Index(hasher).add(vectors[:3]).save("index")
    np.save("more.npy", vectors[3:9])
    script = """
import os, numpy, pathlib, sortal
replace = pathlib.Path.replace
pathlib.Path.replace = lambda a, b: os._exit(9) if b.name == "index.sortal" else replace(a, b)
sortal.load("index").add(numpy.load("more.npy")).save("index")
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert len(list(Path("index").glob("segment-*"))) == 2
    index = sortal.load("index")
    assert index.search(vectors[:3], 9)[0][:, 0].tolist() == index.ids.tolist() == [0, 1, 2]
    index.save("index")
    assert sorted(file.name[:7] for file in Path("index").iterdir())[-2:] == ["index.s", "segment"]
    assert not list(Path("index").glob("*.partial"))


def test_a_save_does_not_undo_another(hasher, vectors):
    Index(hasher).add(vectors[:3]).save("index")
    first, second = sortal.load("index"), sortal.load("index")
    first.add(vectors[3:4]).save("index")
    with pytest.raises(ValueError, match="changed by something else"):
        second.add(vectors[4:6]).save("index")
    assert len(sortal.load("index")) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_segments_are_mapped_and_not_written_again(hasher, vectors):
    Index(hasher).add(vectors[:900]).save("index")
    (file,) = Path("index").resolve().glob("segment-*")
    index, written = sortal.load("index"), file.stat().st_ino
    assert str(file) in Path("/proc/self/maps").read_text()
    index.add(vectors[900:905]).save("index")
    assert file.stat().st_ino == written


def test_damaged_folders(hasher, vectors):
    with pytest.raises(ValueError, match="holds no index"):
        sortal.load(".")
    Index(hasher).add(vectors[:9]).save("index")
    with pytest.raises(ValueError, match="an index is a folder"):
        Index(hasher).save(Path("index", storage.MANIFEST))
    (file,) = Path("index").glob("segment-*")
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ValueError, match="cut short"):
        sortal.load("index")


def test_an_item_is_known_again_though_another_machine_rounded_its_features(blobs):
    index = Index(small_hasher()).add(blobs[0], ids=range(300))
    index._collection.segments[0].columns["features"] *= 1 + 1e-6
    assert len(index.add(blobs[0], ids=range(300))) == 300
