"""Categories as indicator columns, which count for as much as they say about the other columns."""

import math
import zlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from sortal._utils.messages import listing, quoted, warn
from sortal._utils.types import Floats, Ints
from sortal.persistence.tags import stored

MAX_LEVELS = 100  # the commonest values
WEIGHT = 0.1  # the variance of an even yes-or-no, over a number column's; a clean gap adds to it
RELATED = 0.2  # the share of another column's variance that earns a category its whole weight
IDLE = 0.004  # the share of that weight which an unrelated one keeps


@stored("one-hot-encoder")
@dataclass(frozen=True)
class OneHotEncoder:
    """A column's values, a gap among them, and the height of their indicators."""

    levels: list[str | None]
    height: float = 1.0
    rare: Ints | None = None  # checksums of the other values that the fit saw, if those are known

    @classmethod
    def fit(cls, cells: pl.Series) -> Self:
        counts = cells.alias("value").value_counts()
        values = counts.sort("count", "value", descending=[True, False])["value"]
        return cls(values[:MAX_LEVELS].to_list(), rare=_checksums(values[MAX_LEVELS:]))

    def __call__(self, cells: pl.Series) -> Floats:
        places = cells.replace_strict(self.levels, range(len(self.levels)), default=-1).to_numpy()
        if self.rare is not None and (places < 0).any():
            others = cells.filter(places < 0).unique().sort()
            report_unseen(others.filter(~np.isin(_checksums(others), self.rare)))
        return np.float32(self.height) * (places[:, None] == np.arange(len(self.levels)))


def report_unseen(values: pl.Series) -> None:
    """Name the values of a category that the fit did not have."""
    if len(values):
        unseen = listing(quoted(value or "") for value in values)
        warn(f"Column {quoted(values.name)} holds {unseen}, which the fit never saw.")


def _checksums(values: pl.Series) -> Ints:
    return np.fromiter(map(zlib.crc32, values.fill_null("").cast(pl.Binary)), np.int64)


def fit_categories(
    table: pl.DataFrame, rows: Ints, others: list[Floats], unit: float
) -> list[OneHotEncoder]:
    """Weigh each column by how much it explains of some other, judging by a sample of `rows`.

    Any category cuts the data cleanly. At full weight, one that has nothing to do with the rest
    would double every real cluster. `others` hold the remaining features of the sample, and `unit`
    is the variance of a number column.
    """
    categories = [OneHotEncoder.fit(cells) for cells in table]
    indicators = [one(cells[rows]) for one, cells in zip(categories, table, strict=True)]
    features = np.hstack([*indicators, *others])
    shares = features.mean(axis=0)
    features = (features - shares) / features.std(axis=0).clip(min=1e-12)
    n, start = len(features), 0
    # An indicator that few rows have can match another by luck.
    is_indicator = np.arange(len(shares)) < sum(own.shape[1] for own in indicators)
    features[:, is_indicator & (n * np.minimum(shares, 1 - shares) < min(10, n / 10))] = 0
    for place, own in enumerate(indicators):
        sums = own.T @ features
        explained = (np.square(sums) / own.sum(axis=0).clip(min=1)[:, None]).sum(axis=0) / n
        explained[start : start + own.shape[1]] = 0  # not by itself
        start += own.shape[1]
        excess = explained.max() - _by_chance(own.shape[1] - 1, len(explained)) / n
        weight = WEIGHT * float(np.clip(excess / RELATED, IDLE, 1))
        categories[place] = replace(categories[place], height=math.sqrt(2 * weight * unit))
    return categories


def _by_chance(freedom: int, n_tries: int) -> float:
    """A bound that the largest of many χ² draws seldom passes (Laurent and Massart)."""
    surprise = math.log(20 * n_tries)
    return freedom + 2 * math.sqrt(freedom * surprise) + 2 * surprise
