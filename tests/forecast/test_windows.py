"""The batches that a TD-VAE trains on."""

import numpy as np
import pytest
import torch

from sortal.forecast.windows import BatchSize
from sortal.nn.training import Trainer
from tests.forecast.helpers import windows_over


@pytest.mark.parametrize("seed", range(5))
def test_no_pair_crosses_the_end_of_a_run(seed):
    rng = np.random.default_rng(seed)
    lengths = [*rng.integers(1, 40, 12), 300]
    runs = [1000 * run - 9000 + np.arange(length) for run, length in enumerate(lengths)]
    windows = windows_over(runs, None, [None, 1, 7, 250, 1000][seed])
    batch = windows.sample(BatchSize(20_000, 500, 3000, 0), Trainer(seed, "cpu"))
    values = batch.inputs.ravel() * windows.codec.scaler.standard.spread[0]
    gaps, moved = batch.later - batch.earlier, values[batch.later] - values[batch.earlier]
    assert moved.isfinite().float().mean() > 0.8
    assert torch.equal(moved.round()[moved.isfinite()], gaps[moved.isfinite()].float())
    assert (gaps[:500] == 1).all()
    assert 0.8 * windows.max_gap <= gaps.max() <= windows.max_gap
