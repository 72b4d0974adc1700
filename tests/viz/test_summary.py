"""Names, examples, the map, and the figures that show them."""

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot

import sortal
from sortal import Clusterer, plot
from sortal.neighbors.ivf import find_neighbors
from sortal.preprocessing.columns import Column
from sortal.viz import previews
from sortal.viz.phrases import count_phrases
from sortal.viz.summary import ClusterSummary
from sortal.viz.traits import Traits
from tests.helpers import TOPICS, draw_shapes, write_sentences

pytestmark = pytest.mark.usefixtures("quick_head")

mpl.use("agg")


def test_text_clusters_are_named_by_their_own_words():
    texts, topics = write_sentences(150)
    model = Clusterer(3, encoder="tfidf").fit(texts)
    for cluster, name in sortal.describe(model, texts)["cluster", "name"].rows():
        topic = topics[model.labels_.tolist().index(cluster)]
        assert set(name.replace(",", "").split()) <= set(TOPICS[topic].split())


def test_table_clusters_are_named_by_their_own_columns(fitted, blobs):
    table = pl.DataFrame(blobs[0], list("abcdef"))
    names = sortal.describe(fitted, blobs[0], show=table)["name"]
    assert {trait for name in names for trait in name.split(", ") if "high" in trait} == {
        "high a",
        "high b",
        "high c",
    }


def test_noise_earns_no_name():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.random((300, 3)))
    columns = [Column(name, "number") for name in table.columns]
    assert Traits.count(table, columns, rng.integers(3, size=300), 3).of(np.array([0])) == []


def test_phrases_are_counted_once_a_text_and_never_across_texts():
    texts = pl.Series(["Top up, top up", "top up", "card", "card", None, "東京駅", "東京"])
    phrases, counts = count_phrases(texts, np.array([0, 1, 1, 1, 0, 0, 0]), 2)
    assert dict(zip(phrases, counts.T.tolist(), strict=True)) == {
        "top": [1, 1],
        "top up": [1, 1],
        "card": [0, 2],
        "東": [2, 0],
        "京": [2, 0],
        "東京": [2, 0],
    }


def test_levels_are_the_models_cuts_and_examples_their_members(fitted, blobs):
    for level in ClusterSummary(fitted, blobs[0]).levels:
        labels = fitted.cut(len(level.ids)).labels_
        np.testing.assert_array_equal(level.ids[level.columns[fitted.leaf_labels_]], labels)
        for cluster, node in zip(level.ids, level.nodes, strict=True):
            assert set(labels[np.append(node.typical, node.borderline)]) == {cluster}
            assert cluster not in level.columns[node.runners_up]


@pytest.mark.parametrize("landmarks", [4000, 100])
def test_the_map_keeps_clusters_apart(fitted, blobs, landmarks, monkeypatch):
    monkeypatch.setattr("sortal.viz.summary.LANDMARKS", landmarks)
    positions = ClusterSummary(fitted, blobs[0]).positions
    assert 0 <= positions.min() < positions.max() <= 1
    neighbours = find_neighbors(positions.astype(np.float32), 5, np.random.default_rng(0)).rows
    assert (blobs[1][neighbours] == blobs[1][:, None]).all()


def test_captions_shrink_to_their_budget():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"text": [rng.bytes(200).hex() for _ in range(500)]})
    captions = previews.captions(table, np.array([3]), budget=10_000)
    assert captions[3] == table["text"][3]
    assert 10 < len(captions[4]) < 40


def test_figures(fitted, blobs):
    X, y = blobs
    show = pl.DataFrame({"$kind$": [f"$\\oops{kind}$" for kind in y]})
    assert len(plot.cluster_map(fitted, X, show=show).collections[0].get_offsets()) == 300
    assert [bar.get_width() for bar in plot.sizes(fitted, X, show=show).patches] == [100] * 3
    assert len(plot.examples(fitted, X, show=draw_shapes(300)[0]).get_yticks()) == 3
    counts = plot.confusion(y, fitted.labels_).images[0].get_array()
    np.testing.assert_array_equal(counts, 100 * np.eye(3))
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
