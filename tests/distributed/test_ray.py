"""The workflows on a real local Ray, in a process of their own, against a single process."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_blobs

import sortal
from sortal.distributed.ray import connect
from tests.helpers import refusal, run, small_hasher

pytest.importorskip("ray")
import psutil  # Ray brings it
import ray

N_PARTS, PART_ROWS = 8, 2**15
#: It imports Ray first, and starts it once for both jobs. Should sortal ever let Ray look for the
#: machine's network address, the program fails before any socket is opened for that.
PROGRAM = f"""
import ray
ray._private.services.node_ip_address_from_perspective = None

import sortal.preprocessing.base
from sortal.cli import main
from sortal.distributed.ray import connect

with connect("local"):
    sortal.preprocessing.base.PART_ROWS = {PART_ROWS}
    sortal.predict_file(sortal.load("model"), "in.npy", "shared.csv", ray="local")
    ray.cluster_resources = lambda: dict(CPU=1)  # a worker takes seconds to start
    assert main("index few.npy -o shared --ray".split()) == 0
"""


def parts_done():
    return len(list(Path().glob(".shared.csv.parts/[!.]*")))


def test_results_are_the_same_though_a_worker_is_killed_and_all_stays_on_loopback():
    X = make_blobs(N_PARTS * PART_ROWS, 6, centers=8, cluster_std=3, random_state=0)[0].astype("f4")
    np.save("in.npy", X)
    np.save("few.npy", X[: PART_ROWS + 1])
    sortal.Clusterer().fit(X[:300]).save("model")
    index = sortal.Index(small_hasher(n_steps=5).fit(X[:2000]), codes_only=True).add(X[:1], ["a"])
    for name in ("alone", "shared"):
        index.save(name)
    run("predict model in.npy -o alone.csv")
    run("index few.npy -o alone")

    home = {"HOME": str(Path.cwd()), "RAY_OVERRIDE_RESOURCES": '{"CPU": 2}'}
    process = psutil.Popen(
        [sys.executable, "-c", PROGRAM], env=os.environ | home, stderr=subprocess.PIPE, text=True
    )
    while process.poll() is None and not parts_done():
        time.sleep(0.01)
    assert process.poll() is None, process.communicate()[1]
    process.suspend()  # it hands out no more parts
    n_done = parts_done()
    family = [one for one in process.children(recursive=True) if one.status() != "zombie"]
    lines = {one: " ".join(one.cmdline()) for one in family}
    workers = [one for one, line in lines.items() if line.startswith("ray::MapWorker")]
    sockets = [socket for one in (process, *family) for socket in one.net_connections()]
    for worker in workers[:1]:
        worker.kill()
    process.resume()
    errors = process.communicate(timeout=300)[1]

    assert process.returncode == 0, errors
    assert len(errors.splitlines()) <= 1, errors  # Ray says that it was told to be quiet
    assert len(workers) == 2
    assert n_done < 5
    assert Path("shared.csv").read_bytes() == Path("alone.csv").read_bytes()
    stored = (
        sortal.load(name)._collection.whole("codes", "serials") for name in ("alone", "shared")
    )
    np.testing.assert_equal(*stored)
    hosts = {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert not any("dashboard/dashboard.py" in line for line in lines.values())


@pytest.mark.parametrize("hook", ["node.Node.start_api_server", "ray_constants.ENABLE_RAY_CLUSTER"])
def test_ray_is_not_started_without_the_hooks_that_keep_it_off_the_network(hook, monkeypatch):
    environment = dict(os.environ)
    monkeypatch.setattr(ray, "init", None)
    monkeypatch.delattr(f"ray._private.{hook}")  # fails if this release of Ray has none
    with pytest.raises(sortal.MissingDependencyError, match="off the network"), connect("local"):
        pass
    assert dict(os.environ) == environment


def test_a_missing_extra_is_named(fitted, blobs, monkeypatch, capsys):
    np.save("in.npy", blobs[0])
    fitted.save("model")
    monkeypatch.setitem(sys.modules, "ray.data", None)
    assert '".[ray]"' in refusal("predict model in.npy -o new.csv --ray", capsys)
