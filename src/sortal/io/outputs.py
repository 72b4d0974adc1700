"""Writing tables of any length, and keeping outputs off inputs."""

import errno
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from sortal._utils.messages import first_line
from sortal.exceptions import InputError
from sortal.io.tables import to_csv
from sortal.persistence.atomic import Content


def protect(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    """Refuse outputs that would take the place of a folder or an input."""
    for output in outputs:
        if output.is_dir():
            raise InputError(f"{output} is a folder. Give -o another name.")
        if output.exists() and any(output.samefile(path) for path in inputs):
            raise InputError(
                f"The result would overwrite the input {output}. Give -o another name."
            )


def table_file(parts: Iterable[pl.DataFrame], suffix: str, decimals: int | None = 4) -> Content:
    """Return what writes these parts of a table: as Parquet for that suffix, and else as CSV."""

    def write(file: BinaryIO) -> None:
        first = next(rest := iter(parts))
        if suffix.lower() == ".parquet":
            source = register_io_source(lambda *_: chain([first], rest), schema=first.schema)
            try:
                source.sink_parquet(file)
            except pl.exceptions.ComputeError as error:  # as it calls a full disk
                raise OSError(errno.EIO, first_line(error).rpartition("error: ")[2]) from error
        else:
            file.write(to_csv(first, decimals))
            file.writelines(to_csv(part, decimals, has_heading=False) for part in rest)

    return write
