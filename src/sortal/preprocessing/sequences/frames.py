"""Image files as frames: a folder, or a list of files, for each run."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

import numpy as np

from sortal._utils.types import File, Ints
from sortal.exceptions import InputError
from sortal.io.dataset import Dataset
from sortal.io.folders import IMAGES, list_files
from sortal.persistence.tags import stored
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.encoders.images import PixelReader
from sortal.preprocessing.sequences.data import SequenceData

#: Each run's name, files, and the step of each file
FrameSequences: TypeAlias = list[tuple[str, list[File], Ints]]

MOST_MISSING = 1 / 3  # numbers in file names that skip more than this do not count frames


@stored("frame-reader")
@dataclass(frozen=True)
class FrameReader:
    """Brings frames to one size. One that cannot be read is a missing step."""

    pixels: PixelReader

    def __str__(self) -> str:
        return f"frames of {self.pixels}"

    @property
    def shape(self) -> list[int]:
        return [self.pixels.height, self.pixels.width, 3]

    @classmethod
    def read_first(cls, films: FrameSequences, longest_side: int, runtime: Runtime) -> SequenceData:
        """Learn the size from these runs, and read them."""
        files = [file for _, run, _ in films for file in run]
        return cls(PixelReader.like(files, longest_side))(films, runtime)

    def __call__(self, films: FrameSequences, runtime: Runtime) -> SequenceData:
        names, runs, counts = zip(*films, strict=True)
        files = [file for run in runs for file in run]
        lengths = np.array([own[-1] + 1 for own in counts])
        starts = lengths.cumsum() - lengths
        places = [start + own for start, own in zip(starts, counts, strict=True)]
        frames = self.pixels.read(Dataset("images", files), runtime)
        steps = np.zeros((lengths.sum(), *self.shape), np.uint8)
        seen = np.zeros(len(steps), bool)
        kept = np.concatenate(places)[frames.kept]
        steps[kept], seen[kept] = frames.items, True
        return SequenceData(
            steps, lengths, seen, self, lambda rows: [rows[own] for own in places], list(names)
        )


def as_frame_sequences(sequences: Any) -> FrameSequences | None:
    """Return the runs in a folder or zip archive, a list of those, or lists of files; else None."""
    given: Any = [sequences] if isinstance(sequences, Path) else sequences
    if not isinstance(given, list | tuple) or not given:
        return None
    if _is_file(given[0]):
        if isinstance(given[0], Path) and holds_frames(given[0]):
            return [film for path in given for film in _films_in(path)]
        given = [given]
    if not isinstance(given[0], list | tuple) or not _is_file(next(iter(given[0]), None)):
        return None
    return [(str(run), list(files), np.arange(len(files))) for run, files in enumerate(given)]


def holds_frames(path: Path) -> bool:
    """Whether this is a folder or a zip archive."""
    return path.is_dir() or path.suffix.lower() == ".zip"


def _is_file(item: Any) -> bool:
    return isinstance(item, Path | zipfile.Path)


def _films_in(path: Path) -> FrameSequences:
    files, runs = list_files(path)[0], dict[str, list[str]]()
    if PurePosixPath(next(iter(files))).suffix.lower() not in IMAGES:
        raise InputError(f"{path} holds texts, not frames. For a table in it, name that file.")
    for name in sorted(files, key=_natural):
        runs.setdefault(str(PurePosixPath(name).parent), []).append(name)
    return [
        (
            path.resolve().name if run == "." else run,
            [files[n] for n in names],
            _count_frames(names),
        )
        for run, names in runs.items()
    ]


def _natural(name: str) -> list[Any]:
    """A key that puts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _count_frames(names: list[str]) -> Ints:
    """Return each file's step, with room for any that the last numbers of the names skip.

    >>> _count_frames(["f10.png", "f20.png", "f40.png"]), _count_frames(["a.png", "b.png"])
    (array([0, 1, 3]), array([0, 1]))
    """
    numbers = [[0, *re.findall(r"[0-9]+", PurePosixPath(name).stem)][-1] for name in names]
    strides = np.diff(np.array(numbers, np.float64))
    if len(strides) and strides.min() > 0:
        counted = np.append(0, (strides / strides.min()).round().cumsum())
        if (counted[-1] + 1) * (1 - MOST_MISSING) <= len(names):
            return counted.astype(np.int64)
    return np.arange(len(names))
