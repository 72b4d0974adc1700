"""A start or a goal, as users give it → a history that ends with it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from sortal._utils.messages import listing, quoted
from sortal.exceptions import InputError
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.sequences import reading
from sortal.preprocessing.sequences.data import SequenceData
from sortal.preprocessing.sequences.frames import holds_frames
from sortal.preprocessing.sequences.tables import SeriesTableReader


def read_end(given: Any, name: str, reader: reading.Reader) -> SequenceData:
    """Read one observation, or one run that ends with a whole one."""
    try:
        history = reading.read(
            _as_runs(given, reader), None, reader, Runtime(torch.device("cpu"), False)
        )
    except ValueError as error:
        raise InputError(f"The {name} cannot be read. {error}") from error
    if len(history) > 1:
        raise InputError(f"The {name} holds {len(history):,} runs. Give one.")
    if not history.are_whole[-1]:
        raise InputError(f"The {name} lacks a value. Give all of them.")
    return history


def _as_runs(given: Any, reader: reading.Reader) -> Any:
    if isinstance(given, Path) and not holds_frames(given):
        return [given]
    are_files = isinstance(given, list | tuple) and given and isinstance(given[0], Path)
    if are_files or isinstance(given, SequenceData | Path | str):
        return given
    if isinstance(reader, SeriesTableReader):
        given = reader.values_in(given)
    steps, shape = np.asanyarray(given), tuple(reader.shape)
    if shape not in (steps.shape, steps.shape[1:]) and (shape != (1,) or steps.ndim > 1):
        names = (
            f": {listing(map(quoted, reader.names('value')), 8)}"
            if isinstance(reader, SeriesTableReader)
            else ""
        )
        raise InputError(f"It has shape {steps.shape}, and a step has {shape}{names}.")
    return [steps.reshape(-1, *shape)]
