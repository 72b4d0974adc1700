"""Sequences in arrays: `(n, t, ...)`, a list of runs, one series, or flat with episode ends."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sortal._utils.messages import listing
from sortal._utils.types import Ints
from sortal.exceptions import InputError
from sortal.persistence.tags import stored
from sortal.preprocessing.arrays import MAX_CHANNELS
from sortal.preprocessing.sequences.data import SequenceData, SequenceReader

Unpacked = tuple[NDArray[Any], Ints, Callable[[NDArray[Any]], Any]]


@stored("sequence-array-reader")
@dataclass(frozen=True)
class SequenceArrayReader(SequenceReader):
    """Takes arrays whose steps have one shape."""

    kind = "array"
    shape: list[int]

    def __str__(self) -> str:
        return f"steps of {' × '.join(map(str, self.shape or [1]))} numbers"

    @classmethod
    def fit_read(cls, sequences: Any, ends: Any) -> SequenceData:
        """Learn the shape from these sequences, and read them."""
        steps, lengths, arrange = unpack(sequences, ends)
        shape = steps.shape[1:]
        if len(shape) > 3 or (len(shape) == 3 and shape[2] > MAX_CHANNELS):
            raise InputError(
                f"Each step has shape {shape}. Expected a number, a vector, or a frame (h, w) or "
                f"(h, w, c) with at most {MAX_CHANNELS} channels, last."
            )
        if ends is None and not shape and len(getattr(sequences, "shape", ())) == 2:
            _check_direction(steps.reshape(len(lengths), -1))
        return record(cls(list(shape)), steps, lengths, arrange)


def record(
    reader: Any, steps: NDArray[Any], lengths: Ints, arrange: Callable[[NDArray[Any]], Any]
) -> SequenceData:
    """Check steps against the `shape` that the `reader` gives them."""
    shape = tuple(reader.shape)
    if {steps.shape[1:], shape} <= {(), (1,)}:
        steps = steps.reshape(-1, *shape)
    if steps.shape[1:] != shape:
        raise InputError(
            f"Each step has shape {steps.shape[1:]}, but the model was fitted on {shape}. "
            "Sequences are (n, t, ...): give one run as [run]."
        )
    seen = np.ones(len(steps), bool)
    if steps.dtype.kind == "f":
        flat = steps.reshape(len(steps), -1)
        if (is_infinite := np.isinf(flat).any(axis=1)).any():
            runs = np.unique(lengths.cumsum().searchsorted(is_infinite.nonzero()[0], "right"))
            raise InputError(
                f"Found infinity in runs {listing(runs)} (counting from 0). Write NaN for a "
                "missing value."
            )
        # A vector may lack some of its values, but a frame that lacks any is left out.
        seen = ~(np.any if len(shape) > 1 else np.all)(np.isnan(flat), axis=1)
    return SequenceData(steps, lengths, seen, reader, arrange)


def unpack(sequences: Any, ends: Any) -> Unpacked:
    """Return all steps, the runs' lengths, and how to lay out an answer for each step."""
    is_list = isinstance(sequences, list | tuple) or getattr(sequences, "dtype", None) == "O"
    if ends is None and is_list and len(sequences) and np.ndim(next(iter(sequences))):
        return _join([_numbers(run) for run in sequences])
    array = _numbers(sequences)
    if ends is not None or array.ndim == 1:
        return array, _lengths([] if ends is None else ends, len(array)), lambda answers: answers
    n, length, *shape = array.shape
    steps = array.reshape(n * length, *shape)
    return steps, np.full(n, length), lambda answers: answers.reshape(n, length, -1)


def _join(runs: list[NDArray[Any]]) -> Unpacked:
    if odd := [place for place, run in enumerate(runs) if run.shape[1:] != runs[0].shape[1:]]:
        raise InputError(
            f"The steps of run {odd[0]} have shape {runs[odd[0]].shape[1:]}, and those of run 0 "
            f"{runs[0].shape[1:]}. Give all steps one shape."
        )
    lengths = np.array([len(run) for run in runs])
    return np.concatenate(runs), lengths, lambda answers: np.split(answers, lengths.cumsum()[:-1])


def _numbers(given: Any) -> NDArray[Any]:
    if sparse.issparse(given):
        raise InputError("Sequences cannot be sparse. Give X.toarray(), if that fits.")
    if isinstance(given, np.ma.MaskedArray):
        given = np.ma.filled(given.astype(np.float64), np.nan)
    array = np.asarray(given)
    if array.dtype.kind not in "biufO" or not array.ndim:
        raise InputError(f"Sequences must hold numbers; got {array.dtype} of shape {array.shape}.")
    if not array.size:
        raise InputError(f"A run is empty: its shape is {array.shape}. Leave it out.")
    return array.astype(np.float64) if array.dtype == object else array


def _lengths(ends: Any, n_steps: int) -> Ints:
    """`ends` flags each episode's last step, or counts the steps up to the end of each.

    >>> _lengths([0, 1, 0, 0, 0], 5), _lengths([2, 5], 5)
    (array([2, 3]), array([2, 3]))
    """
    stops = np.ravel(ends)
    if len(stops) == n_steps and np.isin(stops, [0, 1]).all():
        stops = np.flatnonzero(stops) + 1
    elif len(stops) and (
        stops[-1] != n_steps or (np.diff(stops, prepend=0) <= 0).any() or (stops % 1).any()
    ):
        raise InputError(
            f"ends must be a flag for each of the {n_steps:,} steps, true at an episode's last, or "
            f"the running total of the episodes' lengths, rising to {n_steps:,}."
        )
    return np.diff(np.union1d(stops, [0, n_steps])).astype(np.int64)


def _check_direction(table: NDArray[Any]) -> None:
    """Refuse `(t, d)` given for `(n, t)`: it changes less down a column than along a row."""
    if len(table) <= table.shape[1]:
        return
    some = np.ma.masked_invalid(table[:10_000].astype(np.float64))
    if table.shape[1] < 4 or abs(np.diff(some, axis=0)).mean() < 0.8 * abs(np.diff(some)).mean():
        raise InputError(
            f"An array of shape {table.shape} means {len(table):,} runs of {table.shape[1]} steps, "
            "but this looks like one run with time down the rows. If it is, give it the shape "
            f"{(1, *table.shape)}; if not, {(*table.shape, 1)}."
        )
