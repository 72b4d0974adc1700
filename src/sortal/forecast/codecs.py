"""The two kinds of step, measurements and frames: what the networks see, and their likelihoods."""

import math
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sortal._utils.types import Bools, Floats
from sortal.exceptions import InputError
from sortal.forecast.gaussians import bounded
from sortal.generate.pixels import PixelCodec
from sortal.nn.losses.densities import gaussian_log_density
from sortal.nn.noise import normal
from sortal.nn.training import as_tensor
from sortal.persistence.tags import stored
from sortal.preprocessing.arrays import sample_rows
from sortal.preprocessing.pca import leading_directions
from sortal.preprocessing.sequences.data import SequenceData

SAMPLE_VALUES = 2**24  # that a form is learned from
N_COMPONENTS = 96
WORTH_WARPING = 0.05  # nats a step
BLUR = 0.3  # standard deviations, for a column that nearly always has one value


@stored("vector-codec")
@dataclass(frozen=True)
class VectorCodec:
    """Numbers, each column standardised, under a Gaussian likelihood.

    A column that is never negative and varies in proportion to its size, as sales do, is first
    warped by asinh(x / unit): a logarithm that also takes zero.
    """

    shape: list[int]
    units: Floats  # 0 for a column that is not warped
    mean: Floats
    spread: Floats  # 0 for a constant column
    blurs: Floats  # the least spread, lest the likelihood chase a value that often recurs, like 0
    floors: Floats  # 0 for a column that cannot be negative, else −∞
    are_whole: Bools

    @classmethod
    def fit(cls, recordings: SequenceData, rng: np.random.Generator) -> Self:
        steps = recordings.steps.reshape(len(recordings.steps), -1)
        if len(empty := np.flatnonzero(np.isnan(steps).all(axis=0))):
            raise InputError(f"Column {empty[0]} (counting from 0) has no value. Leave it out.")
        following = np.flatnonzero(np.diff(recordings.runs) == 0) + 1
        later = sample_rows(following, SAMPLE_VALUES // 16 // steps.shape[1], rng)
        pairs, lowest = steps[[later - 1, later]].astype(np.float64), np.nanmin(steps, axis=0)
        units = np.array([_choose_unit(pair) for pair in pairs.transpose(2, 0, 1)]) * (lowest >= 0)
        warped = _warp(steps, units)
        spread = np.nanstd(warped, axis=0) * (np.nanmax(steps, axis=0) > lowest)
        return cls(
            list(recordings.steps.shape[1:]),
            units,
            np.nanmean(warped, axis=0),
            spread,
            blurs=np.array([BLUR * _commonest(column) for column in pairs[1].T], np.float32),
            floors=np.where((lowest == 0) | (units > 0), 0, -np.inf),
            are_whole=np.nanmax(steps.astype(np.float64) % 1, axis=0) == 0,
        )

    @property
    def n_inputs(self) -> int:
        return len(self.mean)

    @property
    def n_outputs(self) -> int:
        return len(self.mean)

    @property
    def n_noises(self) -> int:
        return len(self.mean)

    def encode(self, steps: NDArray[Any], seen: Bools) -> Floats:
        """Steps → the inputs of the belief network, NaN where missing."""
        centred = _warp(steps.reshape(len(steps), -1), self.units) - self.mean
        return (centred / np.where(self.spread > 0, self.spread, np.nan)).astype(np.float32)

    def targets(self, steps: NDArray[Any], inputs: Floats) -> tuple[Floats, Bools]:
        """Return what the decoder should explain, and which of it is known."""
        return np.nan_to_num(inputs), ~np.isnan(inputs)

    def log_likelihood(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return gaussian_log_density(targets, *self._gaussian(outputs))

    def log_factor(self, steps: NDArray[Any]) -> Floats:
        """What turns each target's likelihood into one in the user's units."""
        stretch = np.hypot(steps.reshape(len(steps), -1).astype(np.float64), self.units)
        return -np.log(np.where(self.units > 0, stretch, 1) * np.where(self.spread, self.spread, 1))

    def realise(self, outputs: Tensor, generator: torch.Generator) -> Tensor:
        """Draw targets."""
        mean, log_scale = self._gaussian(outputs)
        return mean + log_scale.exp() * normal(generator, *mean.shape)

    def decode(self, targets: Floats) -> NDArray[Any]:
        """Targets `(rows, d)` → steps."""
        steps, is_warped = self.mean + self.spread * targets, self.units > 0
        steps[:, is_warped] = self.units[is_warped] * np.sinh(steps[:, is_warped])
        steps = np.where(self.are_whole, steps.round(), steps)
        return steps.clip(min=self.floors).reshape(-1, *self.shape)

    def _gaussian(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_scale = outputs.chunk(2, dim=-1)
        least = as_tensor(self.blurs).to(outputs.device).log()
        return mean, bounded(log_scale).logaddexp(least)


@stored("frame-codec")
@dataclass(frozen=True)
class FrameCodec:
    """Images, read through their leading components and decoded pixel by pixel."""

    intensities: PixelCodec
    mean: Floats
    directions: Floats  # scaled halfway to whitening, so that fine detail counts too

    @classmethod
    def fit(cls, recordings: SequenceData, rng: np.random.Generator) -> Self:
        n_rows = SAMPLE_VALUES // recordings.steps[0].size
        some = recordings.steps[sample_rows(np.flatnonzero(recordings.seen), n_rows, rng)]
        intensities = PixelCodec.fit(some)
        values = intensities.encode(some).reshape(len(some), -1)
        mean = values.mean(axis=0)
        directions = leading_directions(values - mean, N_COMPONENTS, rng)
        spreads = ((values - mean) @ directions).std(axis=0) + 1e-3
        return cls(intensities, mean, directions / np.sqrt(spreads * spreads.mean()))

    @property
    def shape(self) -> list[int]:
        return self.intensities.item_shape

    @property
    def n_inputs(self) -> int:
        return self.directions.shape[1]

    @property
    def n_outputs(self) -> int:
        return math.prod(self.intensities.shape)

    @property
    def n_noises(self) -> int:
        return 0

    def encode(self, steps: NDArray[Any], seen: Bools) -> Floats:
        inputs = as_tensor(self._values(steps) - self.mean) @ as_tensor(self.directions)
        return np.where(seen[:, None], inputs.numpy(), np.nan)

    def targets(self, steps: NDArray[Any], inputs: Floats) -> tuple[Floats, Bools]:
        known = ~np.isnan(inputs[:, :1])
        values = self._values(steps)
        values[~known[:, 0]] = 0
        return values, known

    def log_likelihood(self, outputs: Tensor, targets: Tensor) -> Tensor:
        rows = (one.flatten(0, -2) for one in (outputs, targets.expand_as(outputs)))
        return self.intensities.log_likelihood(*rows).view(*outputs.shape[:-1], 1)

    def log_factor(self, steps: NDArray[Any]) -> Floats:
        return np.zeros((len(steps), 1))

    def realise(self, outputs: Tensor, generator: torch.Generator) -> Tensor:
        return self.intensities.realise(outputs, generator)

    def decode(self, targets: Floats) -> NDArray[Any]:
        return self.intensities.decode(targets.reshape(-1, *self.intensities.shape))

    def _values(self, steps: NDArray[Any]) -> Floats:
        return self.intensities.encode(steps).reshape(len(steps), -1)


Codec: TypeAlias = VectorCodec | FrameCodec


def _warp(steps: NDArray[Any], units: Floats) -> Floats:
    values, is_warped = steps.astype(np.float64), units > 0
    values[:, is_warped] = np.arcsinh(values[:, is_warped] / units[is_warped])
    return values


def _choose_unit(pairs: Floats) -> float:
    """Return a unit for the warp if that makes the changes in `pairs` `(2, n)` likelier, else 0."""
    pairs = pairs[:, (pairs >= 0).all(axis=0)]
    if pairs.shape[1] < 2 or not np.diff(pairs, axis=0).std():
        return 0.0
    zeros = np.mean(pairs == 0)  # many would make any small unit look good
    unit = float(np.quantile(pairs[pairs > 0], 0.1 + 0.8 * zeros) * (0.5 + 2 * zeros))
    plain, warped = (np.diff(one, axis=0).std() for one in (pairs, np.arcsinh(pairs / unit)))
    slope = np.exp(np.log(np.hypot(pairs[1], unit)).mean())
    return unit if plain > np.exp(WORTH_WARPING) * warped * slope else 0.0


def _commonest(values: Floats) -> float:
    """The share of values that repeat the commonest one."""
    counts = np.unique(values, return_counts=True, equal_nan=False)[1]
    return float(counts.max() - 1) / len(values)
