"""A start or a goal, as users give it → a history that ends with it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from sortal.encoders.pretrained import Work
from sortal.messages import listing, quoted
from sortal.sequences import reading
from sortal.sequences.films import holds_films
from sortal.sequences.recordings import Recordings
from sortal.sequences.tables import LogReader


def read_end(given: Any, name: str, reader: reading.Reader) -> Recordings:
    """Read one observation, or one run that ends with a whole one."""
    try:
        history = reading.read(
            _as_runs(given, reader), None, reader, Work(torch.device("cpu"), False)
        )
    except ValueError as error:
        raise ValueError(f"The {name} cannot be read. {error}") from error
    if len(history) > 1:
        raise ValueError(f"The {name} holds {len(history):,} runs. Give one.")
    if not history.are_whole[-1]:
        raise ValueError(f"The {name} lacks a value. Give all of them.")
    return history


def _as_runs(given: Any, reader: reading.Reader) -> Any:
    if isinstance(given, Path) and not holds_films(given):
        return [given]
    are_files = isinstance(given, list | tuple) and given and isinstance(given[0], Path)
    if are_files or isinstance(given, Recordings | Path | str):
        return given
    if isinstance(reader, LogReader):
        given = reader.values_in(given)
    steps, shape = np.asanyarray(given), tuple(reader.shape)
    if shape not in (steps.shape, steps.shape[1:]) and (shape != (1,) or steps.ndim > 1):
        names = (
            f": {listing(map(quoted, reader.names('value')), 8)}"
            if isinstance(reader, LogReader)
            else ""
        )
        raise ValueError(f"It has shape {steps.shape}, and a step has {shape}{names}.")
    return [steps.reshape(-1, *shape)]
