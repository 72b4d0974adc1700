"""The global settings of torch and scikit-learn change no answer, and are left as they were."""

from contextlib import contextmanager
from inspect import isfunction

import numpy as np
import pytest
import sklearn
import torch

import sortal
from tests.saved.make import CASES, ROWS, ask

pytestmark = [
    pytest.mark.usefixtures("quick_tree"),
    pytest.mark.filterwarnings("ignore::sortal.NoWayWarning"),
]


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
        assert torch.get_default_dtype() == dtype
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("case", ["clusterer", "hasher", "classifier", "vae", "tdvae", "planner"])
def test_a_default_of_float64_gives_the_same_answers(case, brief_training):
    expected = ask(case, CASES[case][0]())
    with default_dtype(torch.float64):
        CASES[case][0]().save("model")
        np.testing.assert_equal(ask(case, sortal.load("model")), expected)


def test_only_the_user_gets_the_output_that_was_set(fitted, blobs, brief_training):
    expected = sortal.describe(fitted, blobs[0]), sortal.FewLabelRegressor().fit(ROWS, ROWS[:, 0])
    with sklearn.config_context(transform_output="pandas"):
        assert hasattr(fitted.transform(blobs[0]), "iloc")
        assert sortal.describe(fitted, blobs[0]).equals(expected[0])
        regressor = sortal.FewLabelRegressor().fit(ROWS, ROWS[:, 0])
        np.testing.assert_array_equal(regressor.predict(ROWS), expected[1].predict(ROWS))


def test_every_public_function_that_computes_is_shielded():
    exempt = {"export_file", "read_dataset", "read_table", "share_training"}
    functions = [getattr(sortal, name) for name in set(sortal.__all__) - exempt]
    functions += [getattr(sortal.plot, name) for name in sortal.plot.__all__]
    functions += [sortal.Index.add, sortal.Index.search, sortal.Index.duplicates]
    assert not [one for one in filter(isfunction, functions) if not hasattr(one, "__wrapped__")]
