"""A command replaces only its own untouched outputs. Anything else is moved aside."""

import itertools
import os
import shutil
from pathlib import Path

import pytest

from sortal import InputError, OutputWarning
from sortal.io.outputs import MANIFEST, OutputFolder, protect

FOLDER = OutputFolder(Path("out"), "cluster")


def visible(folder="out"):
    files = (file for file in Path(folder).rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def test_own_outputs_are_replaced_and_stale_ones_deleted_even_in_a_renamed_folder():
    OutputFolder(Path("first"), "cluster").write({"a.csv": b"1", "images/0.png": b"1"})
    Path("first").rename("out")
    FOLDER.write({"a.csv": lambda file: file.write(b"2")}, stale=["images/*.png"])
    assert visible() == {"a.csv": b"2"}


def test_edited_files_and_those_of_another_command_are_moved_aside():
    FOLDER.write({"a.csv": b"1", "b.csv": b"1", "stale.csv": b"1"})
    for name in ("a.csv", "a.backup-1.csv", "stale.csv"):
        Path("out", name).write_bytes(b"mine")
    with pytest.warns(OutputWarning) as notes:
        FOLDER.write({"a.csv": b"2"}, stale=["stale.csv"])
    assert "a.backup-2.csv" in str(notes[0].message)
    with pytest.warns(OutputWarning, match=r"b.backup-1.csv"):
        OutputFolder(Path("out"), "classify").write({"b.csv": b"2"})
    assert visible() == {
        "a.csv": b"2",
        "b.csv": b"2",
        "b.backup-1.csv": b"1",
        **dict.fromkeys(["a.backup-1.csv", "a.backup-2.csv", "stale.backup-1.csv"], b"mine"),
    }


@pytest.mark.parametrize("content", [b"", b"[1]", b'{"a.csv": 3}', b"\xff"])
def test_with_a_damaged_manifest_all_files_are_the_users(content):
    FOLDER.write({"a.csv": b"1"})
    Path("out", MANIFEST).write_bytes(content)
    with pytest.warns(OutputWarning):
        FOLDER.write({"a.csv": b"2"})
    assert visible() == {"a.csv": b"2", "a.backup-1.csv": b"1"}


def test_links_are_moved_and_never_written_through():
    Path("real").mkdir()
    Path("out").symlink_to("real")
    FOLDER.write({"a.csv": b"1"})
    Path("out/a.csv").rename("kept.csv")
    Path("out/a.csv").symlink_to("../kept.csv")
    Path("out/b.csv").symlink_to("nowhere")
    Path("out/images").write_bytes(b"no folder")
    with pytest.warns(OutputWarning):
        FOLDER.write({"a.csv": b"2", "b.csv": b"2", "images/0.png": b"2"})
    assert Path("kept.csv").read_bytes() == b"1"
    assert Path("real/a.backup-1.csv").readlink() == Path("../kept.csv")
    assert Path("real/b.backup-1.csv").readlink() == Path("nowhere")
    assert Path("real/images.backup-1").read_bytes() == b"no folder"


@pytest.mark.filterwarnings("ignore:Moved")
def test_after_a_kill_at_any_moment_a_rerun_moves_only_the_users_file(monkeypatch):
    FOLDER.write({"a.csv": b"1", "b.csv": b"1", "c.csv": b"1"})
    Path("out/b.csv").write_bytes(b"mine")
    moments = itertools.count()

    def copying(real):
        def call(*arguments):
            shutil.copytree("out", f"killed-{next(moments)}")
            return real(*arguments)

        return call

    with monkeypatch.context() as patch:
        for name in ("fsync", "rename", "replace", "unlink"):
            patch.setattr(os, name, copying(getattr(os, name)))
        FOLDER.write({"a.csv": b"2", "b.csv": b"2"}, stale=["c.csv"])
    assert next(moments) > 6
    for copy in Path().glob("killed-*"):
        OutputFolder(copy, "cluster").write({"a.csv": b"3", "b.csv": b"3"}, stale=["c.csv"])
        assert visible(copy) == {"a.csv": b"3", "b.csv": b"3", "b.backup-1.csv": b"mine"}


def test_a_fit_may_delete_only_its_own_pictures():
    with FOLDER.reserve("progress/*.png"):
        Path("out/progress").mkdir(parents=True)
        for name in "ab":
            Path(f"out/progress/{name}.png").write_bytes(b"1")
    Path("out/progress/b.png").write_bytes(b"mine")
    with pytest.warns(OutputWarning, match=r"b.backup-1.png"), FOLDER.reserve("progress/?.png"):
        assert visible() == {"progress/a.png": b"1", "progress/b.backup-1.png": b"mine"}


def test_a_pipe_or_a_device_is_no_place_for_a_result():
    os.mkfifo("pipe")
    with pytest.raises(InputError, match=r"is no file. Give output="):
        protect([], [Path("pipe")])
