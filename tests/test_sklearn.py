"""scikit-learn's contract."""

from dataclasses import replace

import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils import ClassifierTags, estimator_checks, get_tags

from sortal import (
    GAN,
    VAE,
    Clusterer,
    ElasticInfoGAN,
    FewLabelClassifier,
    FewLabelRegressor,
    InfoGAN,
    SemiSupervisedGAN,
)
from sortal.cluster import head
from sortal.semi_supervised import distillation
from tests.helpers import small_hasher, small_imsat

# The checks warn on purpose, and some ask for more clusters than their data can fill.
pytestmark = [
    pytest.mark.usefixtures("quick_tree"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


SPARSE_CHECKS = ["check_estimator_sparse_array", "check_estimator_sparse_matrix"]
#: These judge what a model has learned. The others are about its interface.
JUDGING_CHECKS = [
    "check_classifiers_classes",
    "check_classifiers_train",
    "check_clustering",
    "check_regressors_train",
    *SPARSE_CHECKS,  # which need two clusters
]


@estimator_checks.parametrize_with_checks(
    [
        Clusterer(),
        small_imsat(n_steps=60),
        small_hasher(n_steps=3),
        VAE(2, n_steps=2),
        GAN(n_steps=1),
        InfoGAN(2, n_steps=1),
        ElasticInfoGAN(2, start="random", n_steps=1),
        FewLabelClassifier(),
        FewLabelRegressor(),
        FewLabelRegressor("gaussian"),
        SemiSupervisedGAN(n_steps=40),
    ],
    expected_failed_checks=lambda estimator: (
        {"check_classifiers_classes": "−1 marks an unlabelled item"}
        if is_classifier(estimator)
        else {}
    ),
)
def test_estimator_checks(estimator, check, monkeypatch, request):
    if check.func.__name__ not in JUDGING_CHECKS:
        request.getfixturevalue("brief_training")
    monkeypatch.setattr(distillation, "POINT_STEPS", (30, 30))
    monkeypatch.setattr(head, "MIN_STEPS", 3 if isinstance(estimator, FewLabelRegressor) else 40)
    if (
        check.func.__name__ in SPARSE_CHECKS
        and hasattr(estimator, "predict_proba")
        and not is_classifier(estimator)
    ):
        # These two take whatever has predict_proba for a classifier, and read the width to expect
        # from its classifier tags. Lend it the tags of a two-class one.
        estimator = clone(estimator).set_params(n_clusters=2)
        tags = replace(get_tags(estimator), classifier_tags=ClassifierTags(multi_class=False))
        monkeypatch.setattr(estimator_checks, "get_tags", lambda _: tags)
    check(estimator)


def test_feature_names_are_kept(make, blobs, brief_training):
    # scikit-learn's own check also wants reordered columns refused, where sortal matches by name.
    model = make(2).fit(pd.DataFrame(blobs[0], columns=list("abcdef")))
    assert (model.feature_names_in_.tolist(), model.n_features_in_) == (list("abcdef"), 6)
    assert not hasattr(model.fit(blobs[0]), "feature_names_in_")


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
@pytest.mark.parametrize(
    "estimator", [Clusterer(2), small_hasher(n_steps=3), VAE(2, n_steps=2)], ids=type
)
def test_output_names_and_containers(check, estimator, brief_training):
    check(type(estimator).__name__, estimator)
