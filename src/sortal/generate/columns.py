"""The codec of vectors and table rows: each column is a number, a choice, or both.

A category is a choice among its values. A column of numbers has choices too where it has gaps or a
very common value, such as 0: each of those is an option, and one more option means "a number".
The networks see a row as its scaled numbers, then a 0 or a 1 for each option.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad, softplus

from sortal._utils.types import Bools, Floats, Ints
from sortal.nn.losses.densities import gaussian_log_density
from sortal.nn.noise import gumbel, normal
from sortal.persistence.tags import stored
from sortal.preprocessing.scaling import AsinhScaler, Scaler

NUMBER = np.inf  # the option that stands for any other number
FEW_VALUES = 12  # a column with no more, each often repeated, is only a choice
COMMON = 0.1  # the share of a column that makes a value an option
MIN_REPEATS = 5
MAX_DECIMALS = 6
SAMPLE = 100_000  # values, for a column's quantiles and moments
# Of a number's Gaussian. One that started wide would explain the data without the latents.
FIRST_LOG_SCALE, MIN_LOG_SCALE = -1.5, -5.0
NOISE = 0.5


@stored("column-codec")
@dataclass(frozen=True)
class ColumnCodec:
    """Rows of `n_columns` values, with NaN for a gap."""

    n_columns: int
    dtype: str
    numbers: Ints  # the columns that hold numbers
    scaler: AsinhScaler  # of those
    low: Floats  # the range of each in the fit, which decoded numbers keep to
    high: Floats
    step: Floats  # to which each is rounded, or 0
    options: Floats  # each option's value
    option_columns: Ints  # each option's column, in rising order
    log_unseen: float  # the log-probability of a choice that the fit never saw

    @classmethod
    def fit(cls, rows: NDArray[Any], is_category: Bools) -> Self:
        options, numbers, statistics = [], [], []
        for column, only_choice in enumerate(is_category):
            values = rows[:, column].astype(np.result_type(rows.dtype, np.float32))
            common = _common_values(values, only_choice)
            if len(others := values[~np.isin(values, common) & ~np.isnan(values)]):
                numbers.append(column)
                statistics.append(_statistics(others))
            options.append(np.append(common, NUMBER) if len(common) and len(others) else common)
        origin, unit, mean, spread, low, high, step = np.reshape(statistics, (-1, 7)).T.copy()
        return cls(
            len(options),
            rows.dtype.name,
            np.array(numbers, np.int64),
            AsinhScaler(origin, unit, Scaler.of(mean, spread)),
            low,
            high,
            step,
            np.concatenate(options, dtype=np.float64),
            np.repeat(np.arange(len(options)), [len(own) for own in options]),
            -float(np.log(len(rows) + 1)),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """A row's shape for the networks."""
        return (len(self.numbers) + len(self.options),)

    @property
    def likelihood_shape(self) -> tuple[int, ...]:
        """The shape of a row's distribution: means, log-scales and the options' logits."""
        return (2 * len(self.numbers) + len(self.options),)

    def encode(self, rows: NDArray[Any], rng: np.random.Generator | None = None) -> Floats:
        """Rows → what the networks see.

        With `rng`, a rounded number moves anywhere within its step, as no network could hit it.
        """
        chosen, is_number = self._choose(rows)
        numbers = rows[:, self.numbers]
        if rng is not None and self.step.any():
            numbers = numbers + self.step * (rng.random(numbers.shape) - 0.5)
        return np.hstack([np.where(is_number, self.scaler(numbers), 0), chosen], dtype=np.float32)

    def decode(self, values: Floats) -> NDArray[Any]:
        """The reverse of `encode`. Numbers keep to the fit's range, and to as many decimals."""
        scaled, chosen = np.split(values, [len(self.numbers)], axis=1)
        numbers = self.scaler.inverse(scaled).clip(self.low, self.high)
        per_unit = np.round(1 / np.where(self.step > 0, self.step, 1))
        rounded = (numbers * per_unit).round() / per_unit + 0.0  # + 0.0 turns −0 into 0
        rows = np.empty((len(values), self.n_columns))
        rows[:, self.numbers] = np.where(self.step > 0, rounded, numbers)
        down, across = np.nonzero((chosen > 0.5) & (self.options != NUMBER))
        rows[down, self.option_columns[across]] = self.options[across]
        return rows.astype(self.dtype)

    def activate(self, outputs: Tensor, generator: torch.Generator) -> Tensor:
        """A GAN's outputs → values. Choices are drawn, and pass gradients as a softmax would."""
        scaled, logits = outputs.tensor_split([len(self.numbers)], dim=1)
        noisy = logits + gumbel(generator, *logits.shape)
        soft = self._log_softmax(noisy).exp()
        chosen = self._largest(noisy) + (soft - soft.detach())
        return torch.cat([scaled * self._is_number(chosen), chosen], dim=1)

    def augment(self, values: Tensor, generator: torch.Generator, strength: float) -> Tensor:
        """Add noise too small to change a row's cluster."""
        return values + strength * NOISE * normal(generator, *values.shape)

    def share_error(self, real: Tensor, fake: Tensor) -> Tensor:
        """The squared differences between two batches in the share of each option, summed.

        A critic's slope at a one-hot row says little about another option, so the shares that it
        alone guides can end far from the real ones.
        """
        return (fake - real)[:, len(self.numbers) :].mean(dim=0).square().sum()

    def log_likelihood(self, outputs: Tensor, values: Tensor) -> Tensor:
        """log p(x | z) of each row: Gaussian for its numbers, and categorical for its choices."""
        mean, log_scale, logits = self._distribution(outputs)
        scaled, chosen = values.tensor_split([len(self.numbers)], dim=1)
        numbers = gaussian_log_density(scaled, mean, log_scale) * self._is_number(chosen)
        return numbers.sum(dim=1) + (self._log_softmax(logits) * chosen).sum(dim=1)

    def log_jacobian(self, rows: NDArray[Any]) -> Floats:
        """What turns a likelihood of values into one of rows, in the rows' own units."""
        chosen, is_number = self._choose(rows)
        slopes = np.where(is_number, self.scaler.log_slope(rows[:, self.numbers]), 0)
        n_known = is_number.sum(axis=1) + chosen[:, self.options != NUMBER].sum(axis=1)
        return slopes.sum(axis=1) + self.log_unseen * (self.n_columns - n_known)

    def sample_values(self, outputs: Tensor, generator: torch.Generator | None) -> Tensor:
        """Values from their distribution: drawn, or without a `generator` the likeliest."""
        mean, log_scale, logits = self._distribution(outputs)
        if generator is None:
            return torch.cat([mean, self._largest(logits)], dim=1)
        scaled = mean + log_scale.exp() * normal(generator, *mean.shape)
        return self.activate(torch.cat([scaled, logits], dim=1), generator)

    def _choose(self, rows: NDArray[Any]) -> tuple[Bools, Bools]:
        """Return which options each row takes, and which of its numbers count as such."""
        cells = rows[:, self.option_columns].astype(np.float64)
        chosen = np.isclose(
            cells, self.options, rtol=1e-7 * (cells % 1 != 0), atol=0, equal_nan=True
        )
        is_number = np.isfinite(rows)
        down, across = chosen.nonzero()
        is_number[down, self.option_columns[across]] = False
        chosen |= is_number[:, self.option_columns] & (self.options == NUMBER)
        return chosen, is_number[:, self.numbers]

    def _distribution(self, outputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mean, raw, logits = outputs.tensor_split([len(self.numbers), 2 * len(self.numbers)], dim=1)
        return mean, MIN_LOG_SCALE + softplus(raw + FIRST_LOG_SCALE - MIN_LOG_SCALE), logits

    def _is_number(self, chosen: Tensor) -> Tensor:
        """For each column of numbers, its option NUMBER, or 1 if it has no options."""
        places = np.full(self.n_columns, len(self.options))
        places[self.option_columns[self.options == NUMBER]] = np.flatnonzero(self.options == NUMBER)
        return pad(chosen, (0, 1), value=1)[:, places[self.numbers]]

    def _by_column(self, values: Tensor, reduction: str) -> Tensor:
        """Give each option the sum or the maximum over the options of its column."""
        columns = torch.as_tensor(self.option_columns, device=values.device).expand_as(values)
        totals = values.new_zeros(len(values), self.n_columns)
        totals = totals.scatter_reduce(1, columns, values, reduction, include_self=False)
        return totals.gather(1, columns)

    def _log_softmax(self, logits: Tensor) -> Tensor:
        logits = logits - self._by_column(logits.detach(), "amax")
        return logits - self._by_column(logits.exp(), "sum").log()

    def _largest(self, logits: Tensor) -> Tensor:
        return (logits == self._by_column(logits.detach(), "amax")).float()


def _common_values(values: Floats, only_choice: bool) -> Floats:
    """The values of one column that are options, NaN among them."""
    distinct, counts = np.unique(values, return_counts=True)
    if only_choice or len(distinct) <= max(1, min(FEW_VALUES, len(values) / MIN_REPEATS)):
        return distinct
    return distinct[np.isnan(distinct) | (counts >= max(MIN_REPEATS, COMMON * len(values)))]


def _statistics(column: Floats) -> tuple[float, ...]:
    """Return asinh's origin and unit, the mean and spread after it, the range, and the step."""
    low, high = float(column.min()), float(column.max())
    step = next((10.0**-d for d in range(MAX_DECIMALS + 1) if _is_rounded(column, d)), 0.0)
    some = column[:: 1 + len(column) // SAMPLE].astype(np.float64)
    first, origin, last = np.quantile(some, [0.1, 0.5, 0.9])
    unit = (last - first) or (high - low) or step or 1.0
    compressed = np.arcsinh((some - origin) / unit)
    return origin, unit, compressed.mean(), compressed.std() or 1.0, low, high, step


def _is_rounded(column: Floats, decimals: int) -> bool:
    parts = column[:16], column  # the first few settle most columns
    return all(
        (part.astype(np.float64).round(decimals).astype(part.dtype) == part).all() for part in parts
    )
