import numpy as np
import pytest


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def points(rng):
    return rng.normal(size=(400, 4)).astype(np.float32)
