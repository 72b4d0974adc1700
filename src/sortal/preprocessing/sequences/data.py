"""Runs of steps, end to end in one array."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sortal._utils.types import Bools, Floats, Ints
from sortal.io.dataset import Dataset
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.sequences.calendar import Calendar


class SequenceReader:
    """Turns a dataset into runs of steps, in the way that a fit chose."""

    kind: ClassVar[str]
    shape: Any  # of a step

    def read_runs(self, dataset: Dataset, runtime: Runtime) -> "SequenceData":
        """Read a dataset of the reader's own kind."""
        raise NotImplementedError

    @property
    def column_names(self) -> list[str]:
        """A name for each value of a vector."""
        return [f"column{place}" for place in range(math.prod(self.shape))]

    def values_in(self, given: Any) -> Any:
        """Return the values of a table in order, or of one row by name; leave anything else."""
        return given


@dataclass(frozen=True)
class SequenceData:
    """Sequences as numbers. A model's methods take these in their place, and spare the work."""

    steps: NDArray[Any]  # (steps of all runs, ...); NaN is a missing value
    lengths: Ints
    seen: Bools  # whether a step has any value
    reader: Any = field(repr=False)
    #: Lays out an answer for each step as the steps were given.
    arrange: Callable[[NDArray[Any]], Any] = field(repr=False)
    given_names: list[str] | None = None
    given_columns: list[str] | None = None
    given_times: Floats | None = None
    clock: Calendar = field(default=Calendar("number", 1.0))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def stops(self) -> Ints:
        return self.lengths.cumsum()

    @cached_property
    def starts(self) -> Ints:
        return self.stops - self.lengths

    @cached_property
    def runs(self) -> Ints:
        """The run of each step."""
        return np.arange(len(self)).repeat(self.lengths)

    @cached_property
    def ages(self) -> Ints:
        """The number of each step in its run."""
        return np.arange(len(self.steps)) - self.starts[self.runs]

    @property
    def are_whole(self) -> Bools:
        """Whether each step has all its values."""
        return self.seen & ~np.isnan(self.steps).any(axis=1) if self.steps.ndim == 2 else self.seen

    @cached_property
    def names(self) -> pl.Series:
        """Each run's name, or else its number."""
        return pl.Series("series", self.given_names or range(len(self)))

    @property
    def columns(self) -> Sequence[str | int]:
        """Each value's name, or else its number."""
        return self.given_columns or range(self.steps[0].size)

    def times(self, steps: Ints, ahead: Ints | int = 0) -> pl.Series:
        """The time so far `ahead` of these steps. Without given times, steps count from 0."""
        given = self.given_times
        times = self.ages[steps] if given is None else given[steps]
        return self.clock.show(self.clock.after(times.astype(np.float64), np.asarray(ahead))).alias(
            "time"
        )

    @property
    def are_frames(self) -> bool:
        return self.steps.ndim > 2

    @property
    def usual_length(self) -> int:
        """The length of run that half of all steps reach."""
        return int(np.quantile(self.lengths, 0.5, method="inverted_cdf", weights=self.lengths))

    def pieces(self, size: int) -> Iterator[tuple[Ints, Ints]]:
        """Yield runs of one length and up to `size` of their steps, `(runs, t)`, in order."""
        order = self.lengths.argsort(kind="stable")
        for equals in np.split(order, np.flatnonzero(np.diff(self.lengths[order])) + 1):
            length = int(self.lengths[equals[0]])
            across = max(1, size // length)
            for runs in np.split(equals, range(across, len(equals), across)):
                for first in range(0, length, size):
                    yield (
                        runs,
                        self.starts[runs, None] + np.arange(first, min(first + size, length)),
                    )
