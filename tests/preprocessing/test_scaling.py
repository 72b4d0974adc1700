"""The scalers and PCA, against scikit-learn's and against their own definitions."""

import numpy as np
import pytest
import torch
from sklearn import decomposition, preprocessing

from sortal.preprocessing.pca import PCA
from sortal.preprocessing.scaling import AsinhScaler, Scaler

VALUES = np.random.default_rng(0).lognormal(size=(50, 3)) * [1, 100, 0] + 14.62


def test_standard_scaling_is_scikit_learns_and_can_be_undone():
    scaler = Scaler.standard(VALUES)
    np.testing.assert_allclose(
        scaler(VALUES), preprocessing.StandardScaler().fit_transform(VALUES), atol=1e-9
    )
    np.testing.assert_allclose(scaler.apply(torch.tensor(VALUES)), scaler(VALUES))
    np.testing.assert_allclose(scaler.inverse(scaler(VALUES)), VALUES)


@pytest.mark.parametrize("unit", [[0, 0], [1, 0], [0.1, 50]])
def test_asinh_scaling_can_be_undone_and_knows_its_slope(unit):
    values = VALUES[:, :2]
    scaler = AsinhScaler.fit(values, np.array([14.0, 0.0]), np.array(unit, float))
    np.testing.assert_allclose(scaler.inverse(scaler(values)), values)
    slope = (scaler(values + 1e-6) - scaler(values - 1e-6)) / 2e-6
    np.testing.assert_allclose(scaler.log_slope(values), np.log(slope), atol=1e-5)


def test_principal_components_are_scikit_learns():
    pca = PCA.fit(VALUES, 2, np.random.default_rng(0))
    expected = decomposition.PCA(2).fit_transform(VALUES)
    np.testing.assert_allclose(np.abs(pca(VALUES)), np.abs(expected), atol=1e-6)
    np.testing.assert_allclose(pca.apply(torch.tensor(VALUES)), pca(VALUES), atol=1e-9)
