"""A file or a folder as sequences, and what a model of them says of each step."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sortal.files.arrays import load_arrays
from sortal.files.sources import read_source
from sortal.messages import listing, quoted
from sortal.sequences.films import holds_films
from sortal.states.tdvae import TDVAE

ENDS = "ends"


def read_sequences(path: Path, sheet: str | None, encoding: str | None) -> tuple[Any, Any]:
    """Return the sequences as `TDVAE` takes them, and any ends of their episodes."""
    if holds_films(path):
        return path, None
    if path.suffix.lower() not in (".npy", ".npz"):
        source = read_source(path, (), sheet, encoding)
        return source.columns if source.is_table else pl.DataFrame({"value": source.items}), None
    arrays = load_arrays(path)
    ends = arrays.pop(ENDS, None)
    if "X" in arrays or len(arrays) == 1:
        return arrays.get("X", next(iter(arrays.values()))), ends
    if ends is None and all(name.startswith("arr_") for name in arrays):  # savez(path, *runs)
        return list(arrays.values()), None
    raise ValueError(
        f"{path} holds {listing(map(quoted, arrays))}. Call the sequences X, and the ends of any "
        f"episodes {ENDS}."
    )


def belief_table(model: TDVAE, sequences: Any, ends: Any) -> pl.DataFrame:
    """A row for each step of each series, missing ones too."""
    recordings = model.read(sequences, ends=ends)
    beliefs, steps = model.world_.beliefs(recordings).round(4), np.arange(len(recordings.steps))
    columns = {f"belief{place}": values for place, values in enumerate(beliefs.T)}
    where = {"series": recordings.names[recordings.runs], "time": recordings.times(steps)}
    return pl.DataFrame(where | columns)
