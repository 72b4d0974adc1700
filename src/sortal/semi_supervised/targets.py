"""The few labels that a user gave among the gaps, and the items to learn from with them."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from sortal._utils.messages import quoted, warn
from sortal._utils.types import Bools, Floats, Ints, Items
from sortal.cluster.representation import Representation, represent
from sortal.cluster.sampling import learning_sample
from sortal.exceptions import InputError
from sortal.io.missing import filled
from sortal.nn.training import Trainer
from sortal.preprocessing.arrays import hash_rows, items_at
from sortal.preprocessing.base import PreparedData

MAX_CLASSES = 1000
MAX_LABELS = 100_000


@dataclass(frozen=True)
class EncodedLabels:
    """The names of the classes in order, and each item's place among them, or −1."""

    classes: NDArray[Any]
    codes: Ints

    @classmethod
    def of(cls, y: Any, prepared: PreparedData) -> Self:
        """Read `y`, in which −1, None, NaN and "" are gaps. Skipped files are left out."""
        cells = _cells(y, prepared)
        rows, n_missing = _find_labels(cells)
        if len(rows) == 0:
            raise InputError("No item has a label. suggest_labels says which ones to start with.")
        if 0 < n_missing < len(cells) - len(rows):
            warn("y has both −1 and gaps, and both mean no label.")
        classes, places = np.unique(_names(cells[rows].tolist()), return_inverse=True)
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"The labels have {len(classes):,} different values, and sortal takes "
                f"{MAX_CLASSES:,} classes. For numbers, use FewLabelRegressor."
            )
        codes = np.full(len(cells), -1)
        codes[rows] = places
        return cls(classes, codes)


def labelled_rows(y: Any, prepared: PreparedData) -> Ints:
    """Return the items that have a class or a number."""
    return _find_labels(_cells(y, prepared))[0]


def numeric_targets(y: Any, prepared: PreparedData) -> Floats:
    """Return each item's number, or NaN."""
    cells = _cells(y, prepared)
    try:
        numbers = np.where(_are_missing(cells), np.nan, cells).astype(np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"y must hold numbers, or NaN where there is none ({error}).") from error
    if np.isinf(numbers).any():
        raise InputError(f"y is infinite in row {prepared.kept[np.isinf(numbers).argmax()]}.")
    if np.isnan(numbers).all():
        raise InputError("No item has a number. suggest_labels says which ones to start with.")
    return numbers


def decode_labels(classes: NDArray[Any], codes: Ints) -> NDArray[Any]:
    """Return the class at each code. A skipped file gets −1 among numbers, and else None."""
    if (codes >= 0).all():
        return classes[codes]
    gap = np.array([-1 if classes.dtype.kind in "if" else None])
    return np.concatenate([classes, gap])[codes]


def represent_with_labelled(
    prepared: PreparedData, labelled: Ints, scale: bool, trainer: Trainer
) -> tuple[Ints, Items, Representation]:
    """Learn from the `labelled` rows, then a sample of the distinct items that are none of them.

    Return those rows in that order, their items, and what was learned.
    """
    if len(labelled) > MAX_LABELS:
        raise InputError(
            f"There are {len(labelled):,} labels, and sortal takes {MAX_LABELS:,}. With that many, "
            "an ordinary supervised model is the better tool."
        )
    hashes = hash_rows(prepared.items)
    distinct = np.sort(np.unique(hashes, return_index=True)[1])
    others = distinct[~np.isin(hashes[distinct], hashes[labelled])]
    per_column = scale and not prepared.is_scaled
    rows = np.append(labelled, learning_sample(prepared.items, others, per_column, trainer))
    items = items_at(prepared.items, rows)
    return rows, items, represent(items, per_column, trainer)


def _cells(y: Any, prepared: PreparedData) -> NDArray[Any]:
    if y is None:  # in the words that scikit-learn's checks look for
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, np.ndarray) and y.dtype.kind == "u" and (~y == 0).mean() > 0.5:
        raise InputError(
            f"Most of y is {y.max()}, which is what −1 becomes in {y.dtype}. Call astype(int) on "
            "the labels before you mark the gaps."
        )
    # A column's own list keeps whole numbers whole, where an array with gaps would hold floats.
    cells = y.to_list() if hasattr(y, "to_list") else y
    cells = column_or_1d(np.asarray(cells, dtype=object), warn=True)
    if len(cells) != len(prepared):
        raise InputError(
            f"There are {len(prepared):,} items and {len(cells):,} values in y. Give y a value for "
            "each item, with None or NaN where there is no label."
        )
    return cells[prepared.kept]


def _are_missing(cells: NDArray[Any]) -> Bools:
    texts = pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    return filled(texts).is_null().to_numpy()


def _find_labels(cells: NDArray[Any]) -> tuple[Ints, int]:
    """Return the rows that have a label, and the number that hold nothing at all.

    Text such as "NA" or "-" can be the name of a class. But among names, NumPy turns NaN into "nan"
    and −1 into "-1". The latter is a name itself only beside other gaps.
    """
    is_name = [isinstance(cell, str) and cell.strip() not in ("", str(np.nan)) for cell in cells]
    rows = np.flatnonzero(~_are_missing(cells) | is_name)
    n_missing = len(cells) - len(rows)
    marks = (-1,) if n_missing else (-1, "-1")
    return rows[[cell not in marks for cell in cells[rows]]], n_missing


def _names(cells: list[Any]) -> NDArray[Any]:
    if all(isinstance(cell, str) for cell in cells):
        return np.array([str(cell) for cell in cells], dtype=object)
    for cell in cells:
        if not isinstance(cell, Real | np.bool_):
            raise InputError(f"Labels must be all names or all whole numbers; got {quoted(cell)}.")
        if cell % 1 != 0:
            raise InputError(
                f"Unknown label type: {cell} is continuous. For numbers, use FewLabelRegressor."
            )
    names = np.array(cells)
    return names.astype(np.int64) if names.dtype.kind == "u" else names
