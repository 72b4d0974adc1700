"""What every reader answers, and the numbers that it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from sortal._utils.chunks import chunk_size, slices
from sortal._utils.types import Ints, Items
from sortal.io.dataset import Dataset
from sortal.io.parquet import PART_ROWS, PART_VALUES
from sortal.preprocessing.roles import ROW_NAME


class Runtime(NamedTuple):
    """Where an encoder runs, and whether it shows progress."""

    device: torch.device
    verbose: bool = False


class Reader:
    """Turns a dataset into numbers, in the way that a fit chose. A model saves its reader."""

    kind: ClassVar[str]  # "array", "table" or "images"

    def read(self, dataset: Dataset, runtime: Runtime) -> "PreparedData":
        """Return the numbers of a dataset that is in memory, or refuse one of the wrong kind."""
        raise NotImplementedError

    def inverse(self, numbers: NDArray[Any]) -> Any:
        """Return the items that generated numbers stand for."""
        return numbers

    @property
    def roles(self) -> dict[str, str]:
        """The role of each column of a table, as `roles=` takes it."""
        return {}

    def names(self, *roles: str) -> list[str]:
        """Return the columns that have one of these roles."""
        return []

    def summary(self) -> list[tuple[str, str]]:
        """Say how the items are read, as pairs of a heading and a text."""
        return [("read as", str(self))]

    @property
    def input_attributes(self) -> dict[str, Any]:
        """`n_features_in_` and `feature_names_in_`, as far as they apply."""
        return {}

    @property
    def uses_network(self) -> bool:
        """Whether a pretrained network reads the items."""
        return False

    @property
    def max_part_rows(self) -> int:
        return PART_ROWS

    def parts(self, dataset: Dataset) -> list[slice]:
        """Divide a dataset into the parts that are read at once."""
        size, items = self.max_part_rows, dataset.items
        if dataset.is_on_disk:
            size = min(size, items.part_size)
        elif isinstance(items, np.ndarray):
            size = chunk_size(items[:1].size, PART_VALUES, size)
        return slices(len(dataset), size, even=True)

    def ids(self, dataset: Dataset, roles: Mapping[str, str] | None = None) -> pl.Series:
        """Return the chosen id column, the likeliest given a model's `roles`, or row numbers."""
        present, given = dataset.columns.columns, roles or {}
        likely = [*filter(ROW_NAME.fullmatch, present), *self.names("id")]
        likely = [name for name in likely if name in present and given.get(name, "id") == "id"]
        likely.sort(key=lambda name: (given.get(name) != "id", name.lower() != "id", name == ""))
        for name in likely if dataset.id_column is None else [dataset.id_column]:
            return dataset.column(name).cast(pl.String)
        return pl.int_range(dataset.first_row, dataset.first_row + len(dataset), eager=True)


@dataclass(frozen=True)
class PreparedData:
    """Items as numbers. Any method of a model takes one in place of `X`, and spares the work."""

    dataset: Dataset = field(repr=False)
    reader: Reader = field(repr=False)
    items: Items  # a row for each item that could be read
    table: Any = field(default=None, repr=False)  # with the fit's column names, if it had any
    skipped: dict[int, str] = field(default_factory=dict)  # by row, why a file could not be read

    def __len__(self) -> int:
        return self.items.shape[0] + len(self.skipped)

    @property
    def is_scaled(self) -> bool:
        """Whether the reader has already given each column of `items` its due weight."""
        return self.reader.kind != "array"

    @property
    def kept(self) -> Ints:
        """The rows of the dataset that `items` stand for."""
        return np.delete(np.arange(len(self)), list(self.skipped))

    @property
    def skipped_files(self) -> dict[str, str]:
        """By name, why each file that is no item, or cannot be read, is not among the results."""
        dataset = self.dataset
        unread = {
            dataset.column("id")[row] if dataset.files else dataset.items[row].name: reason
            for row, reason in self.skipped.items()
        }
        return dict(sorted((dataset.skipped | unread).items()))

    def part(self, span: slice) -> Self:
        """Return a span of the rows, with those of any table in memory."""
        if (span.start, span.stop) == (0, len(self)) and not self.dataset.is_on_disk:
            return self
        start, stop, dataset = span.start, span.stop, self.dataset.part(span)
        skipped = {row - start: why for row, why in self.skipped.items() if start <= row < stop}
        first = start - sum(row < start for row in self.skipped)
        items = self.items[first : first + stop - start - len(skipped)]
        table = self.table
        if table is not None:
            table = dataset.items if table is self.dataset.items else table[span]
        return replace(self, dataset=dataset, items=items, table=table, skipped=skipped)

    def spread(self, answers: NDArray[Any]) -> NDArray[Any]:
        """Give answers a row for each row of `X`. One skipped gets −1, NaN, True or zero bytes."""
        if not self.skipped:
            return answers
        blank = {"f": np.nan, "b": True, "u": 0}.get(answers.dtype.kind, -1)
        spread = np.full((len(self), *answers.shape[1:]), blank, answers.dtype)
        spread[self.kept] = answers
        return spread
