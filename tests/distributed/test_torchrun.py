"""Two real workers under torchrun, against one process."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from sortal.metrics import clustering_accuracy
from tests.distributed import worker
from tests.helpers import results


def torchrun(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "tests.distributed.launch", *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """What one process found, then each of two workers."""
    file = tmp_path_factory.mktemp("workers") / "outcome"
    torchrun("-m", worker.__name__, file)
    with pytest.MonkeyPatch.context() as patch:
        alone = {name: worker.first_step(fit, patch.setattr) for name, fit in worker.FITS.items()}
    return [alone, *(torch.load(f"{file}{rank}") for rank in (0, 1))]


@pytest.mark.parametrize("name", worker.FITS)
def test_two_workers_get_the_gradients_of_one_from_less_work(name, outcomes):
    (alone, whole_work), (first, own_work), (second, _) = (one[name] for one in outcomes)
    assert own_work < whole_work or name == "TDVAE"  # which divides only its LSTM
    assert all(gradient.any() for gradient in alone[:-1])
    for expected, one, other in zip(alone, first, second, strict=True):
        assert torch.equal(one, other)
        assert (one - expected).norm() <= 1e-4 * expected.norm()


def test_workers_end_with_one_model_even_unseeded(outcomes):
    assert torch.equal(outcomes[1]["latents"], outcomes[2]["latents"])


def test_workers_with_different_items_are_stopped(outcomes):
    assert all("Give each all the items" in one["refusal"] for one in outcomes[1:])


def test_only_the_first_worker_of_a_command_speaks_and_writes(blobs):
    np.save("in.npy", blobs[0])
    assert torchrun("-m", "sortal", "cluster", "in.npy", "-o", "out").count("Wrote") == 1
    assert clustering_accuracy(blobs[1], results()["cluster"]) == 1
    assert [file.name for file in Path("out").glob(".*")] == [".sortal-outputs.json"]
