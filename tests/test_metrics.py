import numpy as np
import pytest

from sortal import metrics
from sortal.metrics import coverage, crps


def test_every_public_function_is_listed():
    own = [n for n, f in vars(metrics).items() if getattr(f, "__module__", "") == metrics.__name__]
    assert metrics.__all__ == sorted(name for name in own if name[0] != "_")


def test_crps_and_coverage_match_their_definitions():
    rng = np.random.default_rng(0)
    samples, outcomes = rng.normal(size=(39, 5000)), rng.normal(size=5000)
    between = np.abs(samples[:, None] - samples).sum(axis=(0, 1)) / (39 * 38)
    assert crps(samples, outcomes) == pytest.approx(
        np.abs(samples - outcomes).mean(0) - between / 2
    )
    assert crps(np.uint8([[3]]), np.uint8([5])) == 2
    assert coverage(samples, outcomes) == pytest.approx(0.9, abs=0.015)
