"""Recordings, in a file or in memory → a `Dataset`.

A long table stays a table. Frames get the columns `run`, `series` and `step`. Arrays, or a list of
runs, stay as they are, with any `ends` of episodes.
"""

import re
import zipfile
from dataclasses import replace
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from sortal._utils.messages import listing, quoted
from sortal._utils.types import File, Ints
from sortal.exceptions import InputError
from sortal.io.arrays import load_arrays
from sortal.io.dataset import Dataset, as_dataset, read_dataset
from sortal.io.frames import TEXT, is_table

#: A run's name, its files, and the step of each
Run: TypeAlias = tuple[str, list[File], Ints]

MOST_MISSING = 1 / 3  # numbers in file names that skip more than this do not count frames


def read_sequences(
    path: str | PathLike[str], *, sheet: str | None = None, encoding: str | None = None
) -> Dataset:
    """Read a table, a .txt file of numbers, a .npy or .npz file, or a folder of frames."""
    if (path := Path(path)).suffix.lower() in (".npy", ".npz"):
        return _read_arrays(path)
    dataset = read_dataset(path, sheet=sheet, encoding=encoding).load()
    if dataset.kind == "images":
        return replace(_frames(_runs_in(dataset, path)), files=dataset.files)
    if dataset.kind == "table":
        return dataset
    if dataset.columns.width:
        raise InputError(f"{path} holds texts, not frames. For a table in it, name that file.")
    return replace(as_dataset(dataset.items.rename({TEXT: "value"})), files=dataset.files)


def as_sequences(given: Any, ends: Any = None) -> Dataset:
    """Say, once, what kind of thing a user has passed as sequences."""
    if isinstance(given, str | PathLike):
        given = read_sequences(given)
    if hasattr(given, "iloc"):  # a telling pandas index is a column
        given = given.to_frame(given.name or "value") if given.ndim == 1 else given
        if any(given.index.names) or given.index.dtype.kind != "i":
            given = given.reset_index(drop=set(given.index.names) <= set(given.columns))
    if isinstance(given, Dataset) or is_table(given):
        dataset = as_dataset(given).load()
    else:
        dataset = _frames(runs) if (runs := _runs_of_files(given)) else Dataset("array", given)
    if dataset.kind == "images" and "step" not in dataset.columns:
        dataset = _frames(_runs_in(dataset, Path()))
    if ends is not None and dataset.kind != "array":
        raise InputError("ends go with a flat array. In a table, give a column the role end.")
    return dataset if ends is None else replace(dataset, ends=ends)


def holds_frames(path: Path) -> bool:
    """Whether this is a folder or a zip archive."""
    return path.is_dir() or path.suffix.lower() == ".zip"


def _read_arrays(path: Path) -> Dataset:
    arrays = load_arrays(path)
    ends = arrays.pop("ends", None)
    if "X" in arrays or len(arrays) == 1:
        steps = arrays.get("X", next(iter(arrays.values())))
        return Dataset("array", steps, files=[path], ends=ends)
    if ends is None and all(name.startswith("arr_") for name in arrays):  # savez(path, *runs)
        return Dataset("array", list(arrays.values()), files=[path])
    raise InputError(
        f"{path} holds {listing(map(quoted, arrays))}. Call the sequences X, and the ends of any "
        "episodes ends."
    )


def _runs_of_files(given: Any) -> list[Run]:
    """Return any runs in a list of folders, of files, or of lists of files."""
    if not isinstance(given, list | tuple) or not given:
        return []
    if isinstance(given[0], Path) and holds_frames(given[0]):
        return [run for path in given for run in _runs_in(read_dataset(path), path)]
    runs = given if isinstance(given[0], list | tuple) else [given]
    if not isinstance(next(iter(runs[0]), None), Path | zipfile.Path):
        return []
    return [(str(run), list(files), np.arange(len(files))) for run, files in enumerate(runs)]


def _runs_in(images: Dataset, path: Path) -> list[Run]:
    """Each folder is a run."""
    files, runs = dict(zip(images.column("id"), images.items, strict=True)), dict[str, list[str]]()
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


def _frames(runs: list[Run]) -> Dataset:
    names, files, steps = zip(*runs, strict=True)
    run = np.arange(len(runs)).repeat(list(map(len, files)))
    columns = {"run": run, "series": pl.Series(names)[run], "step": np.concatenate(steps)}
    return Dataset("images", [file for own in files for file in own], pl.DataFrame(columns))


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
