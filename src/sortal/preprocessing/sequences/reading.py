"""Whatever users pass as sequences → recordings, by a reader that is learned in `fit` and saved."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from sortal.exceptions import InputError
from sortal.io.frames import is_table
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.sequences.arrays import SequenceArrayReader, record, unpack
from sortal.preprocessing.sequences.data import SequenceData
from sortal.preprocessing.sequences.frames import FrameReader, as_frame_sequences, holds_frames
from sortal.preprocessing.sequences.tables import SeriesTableReader, as_series_table

Reader: TypeAlias = SequenceArrayReader | SeriesTableReader | FrameReader


def read_first(
    sequences: Any,
    ends: Any,
    roles: Mapping[str, str] | None,
    longest_side: int,
    runtime: Runtime,
    takes_switches: bool = False,
) -> SequenceData:
    """Learn how to read sequences like these, and read them."""
    if isinstance(sequences, SequenceData):
        return sequences
    if _is_log(sequences, ends):
        return SeriesTableReader.read_first(as_series_table(sequences), roles or {}, takes_switches)
    if roles:
        raise InputError("roles name the columns of a table, and these sequences have none.")
    if films := as_frame_sequences(sequences):
        return FrameReader.read_first(films, longest_side, runtime)
    return SequenceArrayReader.read_first(sequences, ends)


def read(sequences: Any, ends: Any, reader: Reader, runtime: Runtime) -> SequenceData:
    """Read new sequences as the fit's were read. Arrays of the steps' shape suit any model."""
    if isinstance(sequences, SequenceData):
        if sequences.reader != reader:
            raise InputError("These recordings were read for another model. Give the data itself.")
        return sequences
    is_log, films = _is_log(sequences, ends), as_frame_sequences(sequences)
    if is_log and isinstance(reader, SeriesTableReader):
        return reader(as_series_table(sequences))
    if films and isinstance(reader, FrameReader):
        return reader(films, runtime)
    if is_log or films:
        raise InputError(
            f"The model cannot take {'a table' if is_log else 'files'}: it reads {reader}."
        )
    return record(reader, *unpack(sequences, ends))


def column_names(reader: Reader) -> list[str]:
    """Return a name for each value of a vector."""
    if isinstance(reader, SeriesTableReader):
        return reader.names("value")
    return [f"column{place}" for place in range(math.prod(reader.shape))]


def _is_log(sequences: Any, ends: Any) -> bool:
    if isinstance(sequences, str) or (isinstance(sequences, Path) and not holds_frames(sequences)):
        raise InputError(
            "Give the sequences themselves: sortal.read_table(path) for a table, or Path(folder) "
            "for frames."
        )
    is_log = hasattr(sequences, "iloc") or is_table(sequences)
    if is_log and ends is not None:
        raise InputError("ends go with a flat array. In a table, give a column the role end.")
    return is_log
