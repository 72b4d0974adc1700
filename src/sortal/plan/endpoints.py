"""A start or a goal, as users give it → a history that ends with it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from sortal._utils.messages import listing, quoted
from sortal._utils.types import Data
from sortal.exceptions import InputError
from sortal.io.sequences import holds_frames
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.sequences import reading
from sortal.preprocessing.sequences.data import SequenceData, SequenceReader


def read_end(given: Data, name: str, reader: SequenceReader) -> SequenceData:
    """Read one observation, or one run that ends with a whole one."""
    runtime = Runtime(torch.device("cpu"), False)
    try:
        history = reading.read(_as_runs(given, reader), None, reader, runtime)
    except ValueError as error:
        raise InputError(f"The {name} cannot be read. {error}") from error
    if len(history) > 1:
        raise InputError(f"The {name} holds {len(history):,} runs. Give one.")
    if not history.are_whole[-1]:
        raise InputError(f"The {name} lacks a value. Give all of them.")
    return history


def _as_runs(given: Data, reader: SequenceReader) -> Any:
    if isinstance(given, str | Path):
        return given if holds_frames(Path(given)) else [Path(given)]
    are_files = isinstance(given, list | tuple) and given and isinstance(given[0], Path)
    if are_files or isinstance(given, SequenceData):
        return given
    steps, shape = np.asanyarray(reader.values_in(given)), tuple(reader.shape)
    if shape not in (steps.shape, steps.shape[1:]) and (shape != (1,) or steps.ndim > 1):
        names = (
            f": {listing(map(quoted, reader.column_names), 8)}" if reader.kind == "table" else ""
        )
        raise InputError(f"It has shape {steps.shape}, and a step has {shape}{names}.")
    return [steps.reshape(-1, *shape)]
