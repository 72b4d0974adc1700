"""An index on disk: a file for each segment, and a manifest that names those in use.

Saving writes the new segments and then replaces the manifest, so until that last step the folder
holds the earlier index, whole.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from sortal._utils.types import State
from sortal.exceptions import InputError, ModelFileError
from sortal.persistence import storage
from sortal.persistence.atomic import DRAFT, replace_files
from sortal.search.segments import Segment

MANIFEST = "index.sortal"
SEGMENT = "segment-{}.sortal"


def find_manifest(folder: Path) -> Path:
    """Return the manifest, or refuse if the folder holds no index."""
    if not (folder / MANIFEST).exists():
        raise ModelFileError(
            f"{folder} holds no index. Name a model file, or make an index with sortal index."
        )
    return folder / MANIFEST


def lock(folder: Path) -> FileLock:
    """Make the folder, and return the lock that its one writer holds."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, and an index is a folder. Give it another name.")
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder.resolve() / ".lock", is_singleton=True)


def stamp(folder: Path) -> tuple[int, int] | None:
    """Something that changes with each save."""
    with suppress(FileNotFoundError):
        status = (folder / MANIFEST).stat()
        return status.st_ino, status.st_mtime_ns
    return None


def write(folder: Path, state: State, segments: Sequence[Segment]) -> None:
    """Save an index. Hold the lock."""
    for segment in segments:
        _write_segment(folder, segment)
    names = [segment.name for segment in segments]
    replace_files({folder / MANIFEST: storage.serialise(state | {"segments": names})})
    sweep(folder, segments)


def sweep(folder: Path, segments: Sequence[Segment]) -> None:
    """Delete what earlier saves, and runs that failed, have left. Hold the lock."""
    files = [folder / SEGMENT.format(segment.name) for segment in segments]
    ours = {file for name in (SEGMENT, DRAFT) for file in folder.glob(name.format("?" * 32))}
    for file in ours - set(files):
        with suppress(OSError):  # Windows keeps a file that is mapped; the next save tries again
            file.unlink()


def park(folder: Path, segment: Segment) -> Segment:
    """Move a segment out of memory, to where a save to this folder will want it."""
    _write_segment(folder, segment)
    return read_segments(folder, [segment.name])[0]


def _write_segment(folder: Path, segment: Segment) -> None:
    if not (file := folder / SEGMENT.format(segment.name)).exists():
        replace_files({file: storage.serialise({"segment": segment})})


def read_segments(folder: Path, names: Sequence[str]) -> list[Segment]:
    """Map the segments into memory."""
    if not all(name.isalnum() for name in names):  # a later save must not leave the folder
        raise ModelFileError(f"{folder / MANIFEST} is damaged. Copy or make it again.")
    states = (storage.read(folder / SEGMENT.format(name), mapped=True) for name in names)
    return [replace(state["segment"], name=name) for state, name in zip(states, names, strict=True)]
