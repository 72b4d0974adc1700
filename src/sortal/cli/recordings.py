"""What the commands on sequences share: reading a file or a folder, and fitting a model to it."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sortal._utils.messages import count, listing, quoted
from sortal.exceptions import InputError
from sortal.io.arrays import load_arrays
from sortal.io.dataset import read_dataset
from sortal.io.folders import holds_table
from sortal.preprocessing.sequences.data import SequenceData
from sortal.preprocessing.sequences.frames import holds_frames
from sortal.sequence_model import SequenceModel

ENDS = "ends"


def given_roles(
    series: Sequence[str],
    time_column: str | None,
    value: Sequence[str],
    ignore: Sequence[str],
    role: Sequence[tuple[str, str]],
) -> dict[str, str]:
    named = {"series": series, "time": [time_column], "value": value, "ignore": ignore}
    return {name: one for one, names in named.items() for name in names if name} | dict(role)


def read_sequences(path: Path, sheet: str | None, encoding: str | None) -> tuple[Any, Any]:
    """Return the sequences as a model takes them, and any ends of their episodes."""
    if holds_frames(path) and not (path.is_dir() and holds_table(path)):
        return path, None
    if path.suffix.lower() not in (".npy", ".npz"):
        dataset = read_dataset(path, sheet=sheet, encoding=encoding).load()
        return dataset.items.rename(
            {"text": "value"}
        ) if dataset.kind == "texts" else dataset.items, None
    arrays = load_arrays(path)
    ends = arrays.pop(ENDS, None)
    if "X" in arrays or len(arrays) == 1:
        return arrays.get("X", next(iter(arrays.values()))), ends
    if ends is None and all(name.startswith("arr_") for name in arrays):  # savez(path, *runs)
        return list(arrays.values()), None
    raise InputError(
        f"{path} holds {listing(map(quoted, arrays))}. Call the sequences X, and the ends of any "
        f"episodes {ENDS}."
    )


def read_for(
    model: SequenceModel, path: Path, sheet: str | None, encoding: str | None, *, fitting: bool
) -> SequenceData:
    """Read the recordings, and say how."""
    model.set_params(verbose=sys.stderr.isatty())
    sequences, ends = read_sequences(path, sheet, encoding)
    recordings = model.read(sequences, ends=ends, fitting=fitting)
    size = f"{count(len(recordings), 'run')}, {count(len(recordings.steps), 'step')}"
    print(f"Read {size}, {(~recordings.seen).sum():,} missing: {recordings.reader}.", flush=True)
    return recordings


def state_table(model: SequenceModel, sequences: Any, ends: Any, name: str) -> pl.DataFrame:
    """A row for each step of each series, missing ones too."""
    recordings = replace(model.read(sequences, ends=ends), arrange=lambda rows: rows)
    states, steps = model.transform(recordings).round(4), np.arange(len(recordings.steps))
    columns = {f"{name}{place}": values for place, values in enumerate(states.T)}
    where = {"series": recordings.names[recordings.runs], "time": recordings.times(steps)}
    return pl.DataFrame(where | columns).fill_nan(None)
