"""Ctrl-C, a kill or a full disk loses nothing that was saved, and a fit goes on."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import sortal
from sortal import Clusterer, FewLabelClassifier
from sortal.cli import main
from sortal.io.outputs import MANIFEST
from sortal.persistence import atomic
from tests.helpers import draw_shapes, run, small_hasher, small_imsat, stop_after

pytestmark = pytest.mark.usefixtures("quick_tree")

IMAGES, KINDS = draw_shapes(40, (8, 8))
ROWS, FEW = IMAGES[:, 3] + KINDS[:, None], np.where(np.arange(40) < 9, KINDS, -1)


@pytest.fixture(autouse=True)
def short_fits(monkeypatch):
    for module in ("cluster.images", "cluster.head", "search.hasher"):
        monkeypatch.setattr(f"sortal.{module}.MIN_STEPS", 12)
    for module in ("cluster.images", "cluster.head", "semi_supervised.distillation"):
        monkeypatch.setattr(f"sortal.{module}.BATCH_SIZE", 12)
    monkeypatch.setattr("sortal.cluster.images.EPOCHS", 1)
    monkeypatch.setattr("sortal.semi_supervised.distillation.IMAGE_STEPS", (12, 12))
    monkeypatch.setattr("sortal.semi_supervised.distillation.POINT_STEPS", (12, 12))


@pytest.mark.parametrize("n_done", [4, 20])
@pytest.mark.parametrize(
    ("make", "X"),
    [
        (Clusterer, IMAGES),
        (FewLabelClassifier, IMAGES),
        (lambda: small_hasher(n_steps=12), IMAGES),
        (lambda: small_imsat(n_steps=24, batch_size=12), ROWS),
    ],
)
def test_a_fit_that_is_stopped_in_any_stage_ends_as_an_unbroken_one(make, X, n_done, monkeypatch):
    whole = make().fit(X, FEW)
    calls = stop_after(n_done, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        make().fit(X, FEW, checkpoint="kept")
    resumed = make().fit(X, FEW, checkpoint="kept")
    assert sortal.persistence.storage.fingerprint(
        resumed._state()
    ) == sortal.persistence.storage.fingerprint(whole._state())
    assert len(calls) <= 24 + 2


def test_a_stage_starts_afresh_if_the_work_before_it_came_out_otherwise(monkeypatch):
    Clusterer().fit(ROWS, checkpoint="kept")
    monkeypatch.setattr("sortal.cluster.leaves.LEAF_SIZE", 3)
    np.testing.assert_array_equal(
        Clusterer().fit(ROWS, checkpoint="kept").transform(ROWS),
        Clusterer().fit(ROWS).transform(ROWS),
    )


def test_the_command_resumes_its_own_fit_and_passes_over_another(monkeypatch):
    np.save("in.npy", ROWS)
    calls = stop_after(10, monkeypatch)
    assert main(["cluster", "in.npy", "-o", "out"]) == 130
    shutil.copytree("out", "other")
    run("cluster in.npy -o out")
    assert len(calls) == 12 + 1 + 2  # one step again, and the map
    run("cluster in.npy -o other -k 2")
    assert {file.name for file in Path().glob("o*/.*")} == {MANIFEST}


#: Each command, with the files that it writes or clears away
COMMANDS = {
    "cluster in.npy -o out": "labels.csv clusters.csv report.html model.sortal",
    "predict model.sortal in.npy -o out/new.csv": "new.csv",
    "predict model.sortal in.npy -o out/new.parquet": "new.parquet",
    "index in.npy -o out --replace": "",
    "duplicates index -o out": "duplicates.csv duplicates.html",
    "search index in.npy -o out": "results.csv results.html",
    "suggest in.npy -o out -n 3": "",
    "classify in.npy -o out --labels labels.csv": "labels.csv labels.html model.sortal",
    "generate images.npy -o out --method gan -n 2 --set n_steps=1 --set batch_size=2": (
        "samples.csv samples.npy samples.png generator.sortal images/sample-000001.png "
        "images/sample-000007.png progress/step-000001.png progress/step-000007.png"
    ),
    "forecast run.npy -o out --set n_steps=1 -n 5": "forecast.csv forecast.png model.sortal",
    "plan runs.npy -o out --set n_steps=1 --set beliefs=false": "model.sortal",
}


def snapshot():
    """What a user has in the output: each file's bytes, or for an index, its items."""
    if Path("out/index.sortal").exists():
        return {"ids": sortal.load("out").ids.tolist()}
    return {file: file.read_bytes() for file in Path("out").glob("[!.]*.*")}


def check_whole(before):
    after = snapshot()
    assert after.keys() >= before.keys()
    for file, content in before.items():
        if file != "ids" and file.suffix == ".sortal":
            sortal.load(file)
        else:
            assert after[file] == content  # the runs are alike, so any whole file is


@pytest.mark.parametrize("command", COMMANDS)
def test_no_moment_of_any_command_loses_what_was_saved(command, monkeypatch, capsys):
    np.save("in.npy", ROWS)
    np.save("runs.npy", IMAGES[:, :, 2:4].cumsum(axis=1))
    Path("labels.csv").write_text("id,label\n0,a\n1,b\n")
    Clusterer().fit(ROWS).save("model.sortal")
    sortal.Index(small_hasher(n_steps=1)).add(ROWS).save("index")
    np.save("run.npy", ROWS[:, 0])
    np.save("images.npy", IMAGES)
    mine = [Path("out", name) for name in COMMANDS[command].split()]
    for file in mine:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    run(command)
    notes = capsys.readouterr().err
    for backup in (file.with_stem(f"{file.stem}.backup-1") for file in mine):
        assert backup.read_text() == "mine"
        assert str(backup) in notes
        backup.unlink()
    before, moments = snapshot(), itertools.count()

    def watched(real):
        def call(*arguments, **options):
            check_whole(before)  # as a kill just now would leave it
            next(moments)
            return real(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        run(command)
    assert next(moments) > 1
    assert not list(Path("out").rglob("*backup*"))

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    assert main(command.split()) == 1
    assert "No space left" in capsys.readouterr().err
    check_whole(before)
    assert not list(Path("out").rglob("*.partial"))


def test_a_draft_that_a_killed_process_left_goes_with_a_later_write():
    old, fresh = (Path(atomic.DRAFT.format(digit * 32)) for digit in "01")
    old.touch()
    fresh.touch()
    os.utime(old, (0, 0))
    atomic.replace_files({Path("file"): b""})
    assert (old.exists(), fresh.exists()) == (False, True)
