"""Known classes, for scoring a result. They never reach a fit."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from sortal._utils.types import Ints
from sortal.exceptions import InputError
from sortal.io.missing import filled
from sortal.metrics import clustering_scores

MAX_CLASSES = 2000


@dataclass(frozen=True)
class GroundTruth:
    """Class names, and each item's place among them, or −1 where its class is not given."""

    classes: list[str]
    codes: Ints

    @classmethod
    def of(cls, values: Any) -> Self:
        is_plain = isinstance(values, pl.Series) and values.dtype in (pl.String, pl.Int64)
        cells = (
            values
            if is_plain
            else pl.Series([v if v is None else str(v) for v in values], dtype=pl.String)
        )
        cells = filled(cells, keep_none=True)
        classes = cells.drop_nulls().unique().sort()
        if not 0 < len(classes) <= MAX_CLASSES:
            raise InputError(
                f"The known classes have {len(classes):,} different values, and scoring needs 1 to "
                f"{MAX_CLASSES:,}. Check that they are classes."
            )
        codes = cells.replace_strict(classes, range(len(classes)), default=-1)
        return cls(classes.to_list(), codes.to_numpy())

    def __getitem__(self, rows: Ints) -> "GroundTruth":
        return GroundTruth(self.classes, self.codes[rows])

    def scores(self, clusters: Ints) -> dict[str, float]:
        """Score the items whose class is given."""
        return clustering_scores(self.codes[self.codes >= 0], clusters[self.codes >= 0])

    def confusion(self, groups: Ints, n_groups: int) -> Ints:
        """Count the items of each group and class."""
        known = self.codes >= 0
        cells = groups[known] * len(self.classes) + self.codes[known]
        return np.bincount(cells, minlength=n_groups * len(self.classes)).reshape(n_groups, -1)


def diagonal_order(confusion: Ints) -> Ints:
    """Order the classes by the cluster that holds most of each, so that matches form a diagonal."""
    return np.lexsort((-confusion.max(axis=0), confusion.argmax(axis=0)))
