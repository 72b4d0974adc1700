import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from sortal import GAN, IMSAT, ElasticInfoGAN, Hasher, InputError
from sortal._utils.parameters import check_parameters


@pytest.mark.parametrize(
    "model",
    [
        IMSAT(np.int64(3), learning_rate=1, prior=pd.Series([1, 2, 3]), hidden_sizes=np.ones(2)),
        GAN(label_smoothing=0, spectral_norm=np.True_),
        ElasticInfoGAN(regulariser=np.int64(2019)),
        Hasher(1024, scale="auto"),
    ],
    ids=type,
)
def test_numpy_numbers_and_closed_ends_are_allowed(model):
    assert check_parameters(clone(model)) is None


@pytest.mark.parametrize(
    ("model", "allowed"),
    [
        (IMSAT(2.0), "an int in [1, inf)"),
        (IMSAT(learning_rate=0), "a float in (0, inf)"),
        (IMSAT(weight_decay=np.inf), "a float in [0, inf)"),
        (IMSAT(weight_decay=np.nan), "a float in [0, inf)"),
        (IMSAT(hidden_sizes="wide"), "a list"),
        (GAN(label_smoothing=0.5), "a float in [0, 0.5) or None"),
        (Hasher(1025), "an int in [1, 1024]"),
        (Hasher(scale="yes"), "'auto' or a bool"),
    ],
    ids=str,
)
def test_a_refusal_says_what_is_allowed(model, allowed):
    with pytest.raises(InputError) as refusal:
        model.fit(np.eye(9))
    assert f"of {type(model).__name__} must be {allowed}. Got" in str(refusal.value)
