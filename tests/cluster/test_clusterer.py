import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from sortal import Clusterer
from sortal.cluster import head, sampling
from sortal.datasets import digits
from sortal.metrics import clustering_accuracy


@pytest.fixture(scope="module")
def digit_model():
    return Clusterer(10).fit(digits()[0][::2])


@pytest.fixture
def short_training(monkeypatch):
    """Far-apart groups need little of the network over the leaves."""
    monkeypatch.setattr(head, "MIN_STEPS", 60)
    monkeypatch.setattr(head, "BATCH_SIZE", 128)


@pytest.fixture
def no_training(monkeypatch):
    """Outlier scores do not come from that network at all."""
    monkeypatch.setattr(head, "MIN_STEPS", 1)
    monkeypatch.setattr(head, "BATCH_SIZE", 16)


def groups(sizes, seed=0):
    """Far-apart groups that stay in the same places whatever their sizes."""
    return make_blobs(sizes, centers=12 * np.eye(len(sizes), 8), random_state=seed)


@pytest.mark.parametrize(
    "world",
    [
        make_moons(1000, noise=0.06, random_state=0),
        make_circles(1000, noise=0.04, factor=0.5, random_state=0),
        make_blobs(2000, 10, centers=40, random_state=1),
        groups([3000, 600, 120, 30]),
        groups([9000, 9000, 20]),
    ],
    ids=["moons", "circles", "forty blobs", "skewed", "rare"],
)
def test_the_number_and_shares_are_found(world):
    X, y = world
    model = Clusterer().fit(X)
    assert adjusted_rand_score(y, model.labels_) > 0.995
    np.testing.assert_allclose(
        model.proportions_, np.sort(np.bincount(y))[::-1] / len(y), atol=2e-3
    )


def test_real_digits_are_sorted_and_new_ones_as_well(digit_model):
    X, y = digits()
    seen = clustering_accuracy(y[::2], digit_model.labels_)
    assert seen > 0.75
    assert clustering_accuracy(y[1::2], digit_model.predict(X[1::2])) > seen - 0.04


def test_the_embedding_keeps_classes_together(digit_model):
    X, y = digits()
    embedding = digit_model.transform(X)
    classifier = KNeighborsClassifier().fit(embedding[::2], y[::2])
    assert classifier.score(embedding[1::2], y[1::2]) > 0.92


def test_cuts_nest_and_agree_with_predict(digit_model):
    X, coarser = digits()[0][::2], np.zeros(899)
    for k in (1, 2, 7, 10, 40):
        level = digit_model.cut(k)
        assert level.n_clusters == level.n_clusters_ == len(level.stability_) == k
        np.testing.assert_array_equal(level.labels_, level.predict(X))
        assert len(set(zip(coarser, level.labels_, strict=True))) == k
        coarser = level.labels_
    assert digit_model.n_clusters_ == 10


@pytest.mark.parametrize(("k", "message"), [(0, "n_clusters"), (299, "at most")])
def test_a_cut_outside_the_tree_is_refused(fitted, k, message):
    with pytest.raises(ValueError, match=message):
        fitted.cut(k)


@pytest.mark.usefixtures("short_training")
def test_real_clusters_are_stabler_than_forced_ones(fitted):
    forced = Clusterer(5).fit(np.random.default_rng(0).normal(size=(1000, 3)))
    assert fitted.stability_.min() > 0.95
    assert forced.stability_.mean() < 0.8


def test_confidence_falls_between_clusters_and_the_score_far_from_them(fitted, blobs):
    X, y = blobs
    a, b = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)
    path = a + np.linspace(0, 1, 101)[:, None] * (b - a)
    confidence = fitted.assign(path).confidence
    assert confidence[[0, -1]].min() > 0.95
    assert confidence.min() < 0.7
    assert fitted.score_samples(path).argmin() == pytest.approx(50, abs=15)
    assert fitted.assign([a, b, 3 * a]).outlier.tolist() == [False, False, True]
    assert fitted.assign(X).outlier.mean() < 0.01


@pytest.mark.usefixtures("no_training")
def test_a_kind_never_seen_scores_low():
    X, y = digits()
    seen = (y != 4) & (np.arange(len(y)) % 2 == 0)
    scores = Clusterer().fit(X[seen]).score_samples(X[~seen])
    assert roc_auc_score(y[~seen] != 4, scores) > 0.95


@pytest.mark.usefixtures("no_training")
def test_an_outlier_outside_the_leading_directions_is_seen():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 64)) @ rng.normal(size=(64, 300))
    model = Clusterer().fit(X)
    assert model.assign(X[:50] + 20 * rng.normal(size=(50, 300))).outlier.all()


@pytest.mark.usefixtures("short_training")
def test_a_large_set_is_learned_from_a_sample_and_labelled_whole(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_POINTS", 400)
    X, y = groups([3000, 2000, 1000])
    assert clustering_accuracy(y, Clusterer().fit_predict(X)) == 1


def test_columns_can_keep_their_relative_spreads():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    X = np.column_stack([rng.normal(8 * y), 1e-3 * rng.integers(2, size=(600, 6))])
    assert clustering_accuracy(y, Clusterer(2, scale=False).fit_predict(X)) == 1


@pytest.mark.usefixtures("short_training")
def test_a_refit_keeps_lasting_ids_and_never_reuses_one():
    def ids(sizes, previous, seed):
        X, y = groups(sizes, seed)
        model = Clusterer().fit(X, previous=previous)
        np.testing.assert_array_equal(model.labels_, model.predict(X))
        assert sorted(model.clusters_) == sorted(set(model.labels_))
        return model, dict(zip(y.tolist(), model.labels_.tolist(), strict=True))

    first, found = ids([300, 200, 100, 0, 0], None, 0)
    assert found == {0: 0, 1: 1, 2: 2}
    second, found = ids([100, 300, 0, 600, 0], first, 1)  # one kind goes and a large one comes
    assert found == {0: 0, 1: 1, 3: 3}
    third, found = ids([100, 300, 0, 0, 0], second, 2)
    assert found == {0: 0, 1: 1}
    assert ids([100, 300, 0, 0, 200], third, 3)[1] == {0: 0, 1: 1, 4: 4}


@pytest.mark.usefixtures("short_training")
def test_a_model_can_be_its_own_previous():
    model = Clusterer().fit(groups([300, 100])[0])
    X, y = groups([100, 300], seed=1)
    np.testing.assert_array_equal(model.fit(X, previous=model).labels_, y)


def test_previous_must_fit_the_same_kind_of_items(fitted):
    with pytest.raises(ValueError, match="expecting 6 features"):
        Clusterer().fit(np.eye(9), previous=fitted)
    with pytest.raises(ValueError, match="previous must be a Clusterer"):
        Clusterer().fit(np.eye(9), previous="model.sortal")


@pytest.mark.parametrize(("n", "width"), [(150, 384), (1500, 384), (1500, 50), (1500, 2)])
@pytest.mark.usefixtures("no_training")
def test_new_items_of_known_kinds_are_seldom_outliers(n, width):
    X, _ = make_blobs(n + 1000, width, random_state=0)
    assert Clusterer().fit(X[:n]).assign(X[n:]).outlier.mean() < 0.04


def test_a_survey_agrees_with_the_single_answers(fitted, blobs):
    X, survey = blobs[0], fitted.survey(blobs[0])
    np.testing.assert_array_equal(survey.clusters, fitted.predict(X))
    np.testing.assert_array_equal(survey.embedding, fitted.transform(X))
    np.testing.assert_array_equal(survey.distance, -fitted.score_samples(X))
