"""Whatever users pass as sequences → recordings, by a reader that is learned in `fit` and saved."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from sortal.encoders.pretrained import Work
from sortal.inputs.frames import is_table
from sortal.sequences.arrays import StepReader, record, unpack
from sortal.sequences.films import FilmReader, as_films, holds_films
from sortal.sequences.recordings import Recordings
from sortal.sequences.tables import LogReader, as_log

Reader: TypeAlias = StepReader | LogReader | FilmReader


def read_first(
    sequences: Any,
    ends: Any,
    roles: Mapping[str, str] | None,
    longest_side: int,
    work: Work,
    takes_switches: bool = False,
) -> Recordings:
    """Learn how to read sequences like these, and read them."""
    if isinstance(sequences, Recordings):
        return sequences
    if _is_log(sequences, ends):
        return LogReader.read_first(as_log(sequences), roles or {}, takes_switches)
    if roles:
        raise ValueError("roles name the columns of a table, and these sequences have none.")
    if films := as_films(sequences):
        return FilmReader.read_first(films, longest_side, work)
    return StepReader.read_first(sequences, ends)


def read(sequences: Any, ends: Any, reader: Reader, work: Work) -> Recordings:
    """Read new sequences as the fit's were read. Arrays of the steps' shape suit any model."""
    if isinstance(sequences, Recordings):
        if sequences.reader != reader:
            raise ValueError("These recordings were read for another model. Give the data itself.")
        return sequences
    is_log, films = _is_log(sequences, ends), as_films(sequences)
    if is_log and isinstance(reader, LogReader):
        return reader(as_log(sequences))
    if films and isinstance(reader, FilmReader):
        return reader(films, work)
    if is_log or films:
        raise ValueError(
            f"The model cannot take {'a table' if is_log else 'files'}: it reads {reader}."
        )
    return record(reader, *unpack(sequences, ends))


def column_names(reader: Reader) -> list[str]:
    """Return a name for each value of a vector."""
    if isinstance(reader, LogReader):
        return reader.names("value")
    return [f"column{place}" for place in range(math.prod(reader.shape))]


def _is_log(sequences: Any, ends: Any) -> bool:
    if isinstance(sequences, str) or (isinstance(sequences, Path) and not holds_films(sequences)):
        raise ValueError(
            "Give the sequences themselves: sortal.read_table(path) for a table, or Path(folder) "
            "for frames."
        )
    is_log = hasattr(sequences, "iloc") or is_table(sequences)
    if is_log and ends is not None:
        raise ValueError("ends go with a flat array. In a table, give a column the role end.")
    return is_log
