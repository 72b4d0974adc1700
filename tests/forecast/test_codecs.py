"""How steps are scaled for the networks."""

import numpy as np
import pytest

from tests.forecast.helpers import NOISE, STEPS, windows_over


def test_only_columns_that_vary_with_their_size_are_warped():
    sales = np.exp(STEPS[:200] / 40 + 0.1 * NOISE[:200]).round()
    steps = np.stack([sales, 50 + NOISE[:200], NOISE[:200]], axis=1)
    codec = windows_over([steps]).codec
    assert (codec.scaler.unit > 0).tolist() == [True, False, False]
    assert codec.decode(codec.encode(steps, None)) == pytest.approx(steps, abs=1e-4)
    slopes = (codec.encode(steps * 1.01, None) - codec.encode(steps / 1.01, None)) / (
        0.0199 * steps
    )
    assert np.exp(codec.log_jacobian(steps)) == pytest.approx(slopes, rel=0.01)
