"""Choosing and fitting the reader for sequences, and applying one."""

from collections.abc import Mapping
from typing import Any

from sortal.exceptions import InputError
from sortal.io.sequences import as_sequences
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.encoders.images import PixelReader
from sortal.preprocessing.sequences.arrays import SequenceArrayReader, record, unpack
from sortal.preprocessing.sequences.data import SequenceData, SequenceReader
from sortal.preprocessing.sequences.frames import FrameReader
from sortal.preprocessing.sequences.tables import SeriesTableReader


def fit_read(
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
    dataset = as_sequences(sequences, ends)
    if dataset.kind == "table":
        reader = SeriesTableReader.fit(dataset, roles or {}, takes_switches)
        return reader.read_runs(dataset, runtime)
    if roles:
        raise InputError("roles name the columns of a table, and these sequences have none.")
    if dataset.kind == "images":
        pixels = PixelReader.like(dataset.items, longest_side)
        return FrameReader(pixels).read_runs(dataset, runtime)
    return SequenceArrayReader.fit_read(dataset.items, dataset.ends)


def read(sequences: Any, ends: Any, reader: SequenceReader, runtime: Runtime) -> SequenceData:
    """Read new sequences as the fit's were read. Arrays of the steps' shape suit any model."""
    if isinstance(sequences, SequenceData):
        if sequences.reader != reader:
            raise InputError("These recordings were read for another model. Give the data itself.")
        return sequences
    dataset = as_sequences(sequences, ends)
    if dataset.kind == "array":
        return record(reader, *unpack(dataset.items, dataset.ends))
    if dataset.kind != reader.kind:
        given = "a table" if dataset.kind == "table" else "files"
        raise InputError(f"The model cannot take {given}: it reads {reader}.")
    return reader.read_runs(dataset, runtime)
