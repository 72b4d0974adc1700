"""Writing files so that a failure leaves the earlier ones whole."""

import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

DRAFT = ".{}.partial"
ABANDONED = 3600  # seconds since a draft was written to

#: A file's bytes, or a function that writes them.
Content: TypeAlias = bytes | Callable[[BinaryIO], object]


def replace_files(contents: Mapping[Path, Content]) -> None:
    """Write drafts of all the files, and only when all are on disk put them in their places."""
    with write_drafts(contents) as drafts:
        swap_in(drafts)


@contextmanager
def write_drafts(contents: Mapping[Path, Content]) -> Iterator[dict[Path, Path]]:
    """Write each file under a hidden name beside its own. Drafts that stay unused are deleted."""
    drafts = {path: path.with_name(DRAFT.format(uuid.uuid4().hex)) for path in contents}
    for folder in {path.parent for path in contents}:
        folder.mkdir(parents=True, exist_ok=True)
        _sweep(folder)
    try:
        for path, draft in drafts.items():
            try:
                _write(draft, contents[path])
            except OSError as error:  # a full disk names no file, and others name the draft
                if error.errno and error.filename in (None, str(draft)):
                    error.filename = str(path)
                raise
        yield drafts
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _write(path: Path, content: Content) -> None:
    with path.open("wb") as file:
        _ = content(file) if callable(content) else file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sweep(folder: Path) -> None:
    """Delete the drafts that a killed process left."""
    for draft in folder.glob(DRAFT.format("[0-9a-f]" * 32)):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > ABANDONED:
                draft.unlink()


def swap_in(drafts: Mapping[Path, Path]) -> None:
    """Rename all drafts or none. One may fail, as when a spreadsheet on Windows holds its file."""
    *firsts, last = drafts
    olds = {path: drafts[path].with_suffix(".old") for path in firsts if path.is_file()}
    try:
        for path in firsts:
            if path in olds:
                _keep_until_swapped(path, olds[path])
            drafts[path].replace(path)
        drafts[last].replace(last)
    finally:
        if drafts[last].exists():
            for path in firsts:
                if path in olds and olds[path].exists():
                    olds[path].replace(path)
                elif path not in olds and not drafts[path].exists():
                    path.unlink()
        for old in olds.values():
            old.unlink(missing_ok=True)


def _keep_until_swapped(path: Path, old: Path) -> None:
    """With a second name, the file is never absent, even after a kill. FAT has no such names."""
    try:
        old.hardlink_to(path)
    except OSError:
        path.replace(old)
