"""NumPy's and SciPy's files."""

import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from sortal._utils.messages import listing
from sortal.exceptions import InputError


def read_arrays(path: Path, aside: Collection[str]) -> tuple[Any, pl.DataFrame]:
    """Return the items, and as a table of text those arrays `aside` that hold a value for each."""
    arrays = load_arrays(path)
    if missing := [repr(name) for name in aside if name not in arrays]:
        present = listing(map(repr, arrays), 10)
        raise InputError(f"{path} has no array {listing(missing)}. It has {present}.")
    rest = [name for name in arrays if name not in aside]
    choices = ["X"] if "X" in rest else [name for name in rest if arrays[name].ndim > 1]
    if len(choices) != 1:
        shapes = listing(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(
            f"{path} holds {shapes}. sortal needs one array of two or more dimensions, a row an "
            "item; among several, call it X."
        )
    items = arrays[choices[0]]
    fitting = [name for name in aside if arrays[name].shape == items.shape[:1]]
    return items, pl.DataFrame({name: arrays[name].astype(str) for name in fitting})


def load_arrays(path: Path) -> dict[str, Any]:
    """Return a file's arrays by name. The one in a .npy file is called X."""
    try:
        content = np.load(path, mmap_mode="r")
        if isinstance(content, np.ndarray):
            return {"X": content}
        with content:
            is_sparse = {"format", "shape", "data"} <= set(content)
            return {"X": sparse.load_npz(path)} if is_sparse else dict(content)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is damaged, or holds Python objects. Save plain arrays with numpy.save or "
            "numpy.savez."
        ) from error
