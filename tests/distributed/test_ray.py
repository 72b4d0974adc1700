"""The commands on a real local Ray, in a process of their own, against a single process."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_blobs

import sortal
from tests.conftest import refusal, run, small_hasher

pytest.importorskip("ray")
import psutil  # Ray brings it

N_ROWS = 6 * 2**17


@pytest.fixture
def rows():
    X = make_blobs(N_ROWS, n_features=6, centers=8, cluster_std=3, random_state=0)[0].astype("f4")
    np.save("in.npy", X)
    return X


def start(command):
    home = {"HOME": str(Path.cwd()), "RAY_OVERRIDE_RESOURCES": '{"CPU": 2}'}
    arguments = [sys.executable, "-m", "sortal", *command.split()]
    return psutil.Popen(arguments, env=os.environ | home, stderr=subprocess.PIPE, text=True)


def finish(process):
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0, errors
    assert len(errors.splitlines()) <= 1, errors  # Ray says that it was told to be quiet


def test_predictions_are_the_same_though_a_worker_is_killed(rows):
    sortal.Clusterer().fit(rows[:2000]).save("model")
    run("predict model in.npy -o alone.csv")
    process = start("predict model in.npy -o shared.csv --ray")
    while process.poll() is None and not list(Path().glob(".shared.csv.parts/[!.]*")):
        time.sleep(0.01)
    family = [one for one in process.children(recursive=True) if one.status() != "zombie"]
    lines = {one: " ".join(one.cmdline()) for one in family}
    workers = [one for one, line in lines.items() if line.startswith("ray::MapWorker")]
    for worker in workers:
        worker.suspend()
    sockets = [socket for one in (process, *family) for socket in one.net_connections()]
    n_done = len(list(Path().glob(".shared.csv.parts/[!.]*")))
    workers[0].kill()
    for worker in workers[1:]:
        worker.resume()
    finish(process)

    assert len(workers) == 2
    assert n_done < 5
    assert Path("shared.csv").read_bytes() == Path("alone.csv").read_bytes()
    hosts = {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert not any("dashboard/dashboard.py" in line for line in lines.values())


def test_an_index_is_the_same(rows):
    np.save("in.npy", rows[: 2**17 + 1])
    for name in ("alone", "shared"):
        sortal.Index(small_hasher().fit(rows[:2000]), codes_only=True).add(rows[:1], ["a"]).save(
            name
        )
    run("index in.npy -o alone")
    finish(start("index in.npy -o shared --ray"))
    np.testing.assert_equal(
        *(sortal.load(n)._stack.whole("codes", "serials") for n in ("alone", "shared"))
    )


def test_a_missing_extra_is_named(fitted, blobs, monkeypatch, capsys):
    np.save("in.npy", blobs[0])
    fitted.save("model")
    monkeypatch.setitem(sys.modules, "ray.data", None)
    assert '".[ray]"' in refusal("predict model in.npy -o new.csv --ray", capsys)
