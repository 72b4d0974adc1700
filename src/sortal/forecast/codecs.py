"""The two kinds of step, vectors and frames: what the networks see, and their likelihoods."""

import math
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sortal._utils.types import Bools, Floats
from sortal.exceptions import InputError
from sortal.forecast.networks import soft_clamp
from sortal.generate.pixels import PixelCodec
from sortal.nn.losses.densities import gaussian_log_density
from sortal.nn.noise import normal
from sortal.nn.training import as_tensor
from sortal.persistence.tags import stored
from sortal.preprocessing.arrays import sample_rows
from sortal.preprocessing.pca import PCA
from sortal.preprocessing.scaling import AsinhScaler
from sortal.preprocessing.sequences.data import SequenceData

SAMPLE_VALUES = 2**24  # that a codec is fitted on
N_COMPONENTS = 96
MIN_ASINH_GAIN = 0.05  # nats a step
MIN_SCALE = 0.3  # standard deviations, for a column that nearly always has one value


@stored("vector-codec")
@dataclass(frozen=True)
class VectorCodec:
    """Numbers, each column standardised, under a Gaussian likelihood.

    A column that is never negative and varies in proportion to its size, as sales do, first goes
    through asinh(x / unit): a logarithm that also takes zero.
    """

    shape: list[int]
    scaler: AsinhScaler
    min_scales: Floats  # keep the likelihood from collapsing onto a frequent value, such as 0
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
        return cls(
            list(recordings.steps.shape[1:]),
            AsinhScaler.fit(steps, np.zeros_like(units), units),
            min_scales=np.array([MIN_SCALE * _mode_share(one) for one in pairs[1].T], np.float32),
            floors=np.where((lowest == 0) | (units > 0), 0, -np.inf),
            are_whole=np.nanmax(steps.astype(np.float64) % 1, axis=0) == 0,
        )

    @property
    def n_inputs(self) -> int:
        return len(self.floors)

    n_outputs = n_noises = n_inputs

    def encode(self, steps: NDArray[Any], seen: Bools) -> Floats:
        """Steps → the inputs of the belief network, NaN where missing or constant."""
        scaled = self.scaler(steps.reshape(len(steps), -1))
        return np.where(self.scaler.standard.factor > 0, scaled, np.nan).astype(np.float32)

    def targets(self, steps: NDArray[Any], inputs: Floats) -> tuple[Floats, Bools]:
        """Return what the decoder should explain, and which of it is known."""
        return np.nan_to_num(inputs), ~np.isnan(inputs)

    def log_likelihood(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return gaussian_log_density(targets, *self._gaussian(outputs))

    def log_jacobian(self, steps: NDArray[Any]) -> Floats:
        """What turns each target's log-likelihood into one in the user's units."""
        return self.scaler.log_slope(steps.reshape(len(steps), -1))

    def sample(self, outputs: Tensor, generator: torch.Generator) -> Tensor:
        """Draw targets."""
        mean, log_scale = self._gaussian(outputs)
        return mean + log_scale.exp() * normal(generator, *mean.shape)

    def decode(self, targets: Floats) -> NDArray[Any]:
        """Targets `(rows, d)` → steps."""
        steps = self.scaler.inverse(targets)
        return np.where(self.are_whole, steps.round(), steps).clip(min=self.floors)

    def _gaussian(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_scale = outputs.chunk(2, dim=-1)
        least = as_tensor(self.min_scales).to(outputs.device).log()
        return mean, soft_clamp(log_scale).logaddexp(least)


@stored("frame-codec")
@dataclass(frozen=True)
class FrameCodec:
    """Images, read through their principal components and decoded pixel by pixel."""

    intensities: PixelCodec
    pca: PCA  # scaled halfway to whitening, so that fine detail counts too
    n_noises = 0

    @classmethod
    def fit(cls, recordings: SequenceData, rng: np.random.Generator) -> Self:
        n_rows = SAMPLE_VALUES // recordings.steps[0].size
        sample = recordings.steps[sample_rows(np.flatnonzero(recordings.seen), n_rows, rng)]
        intensities = PixelCodec.fit(sample)
        values = intensities.encode(sample).reshape(len(sample), -1)
        pca = PCA.fit(values, N_COMPONENTS, rng)
        spreads = pca(values).std(axis=0) + 1e-3
        return cls(intensities, PCA(pca.mean, pca.directions / np.sqrt(spreads * spreads.mean())))

    @property
    def shape(self) -> list[int]:
        return self.intensities.item_shape

    @property
    def n_inputs(self) -> int:
        return self.pca.directions.shape[1]

    @property
    def n_outputs(self) -> int:
        return math.prod(self.intensities.shape)

    def encode(self, steps: NDArray[Any], seen: Bools) -> Floats:
        inputs = self.pca.apply(as_tensor(self._pixels(steps)))
        return np.where(seen[:, None], inputs.numpy(), np.nan)

    def targets(self, steps: NDArray[Any], inputs: Floats) -> tuple[Floats, Bools]:
        known, pixels = ~np.isnan(inputs[:, :1]), self._pixels(steps)
        pixels[~known[:, 0]] = 0
        return pixels, known

    def log_likelihood(self, outputs: Tensor, targets: Tensor) -> Tensor:
        rows = (one.flatten(0, -2) for one in (outputs, targets.expand_as(outputs)))
        return self.intensities.log_likelihood(*rows).view(*outputs.shape[:-1], 1)

    def log_jacobian(self, steps: NDArray[Any]) -> Floats:
        return np.zeros((len(steps), 1))

    def sample(self, outputs: Tensor, generator: torch.Generator) -> Tensor:
        return self.intensities.sample_values(outputs, generator)

    def decode(self, targets: Floats) -> NDArray[Any]:
        return self.intensities.decode(targets.reshape(-1, *self.intensities.shape))

    def _pixels(self, steps: NDArray[Any]) -> Floats:
        return self.intensities.encode(steps).reshape(len(steps), -1)


Codec: TypeAlias = VectorCodec | FrameCodec


def _choose_unit(pairs: Floats) -> float:
    """Return a unit for asinh if that makes the changes in `pairs` `(2, n)` likelier, else 0."""
    pairs = pairs[:, (pairs >= 0).all(axis=0)]
    if pairs.shape[1] < 2 or not np.diff(pairs, axis=0).std():
        return 0.0
    zeros = np.mean(pairs == 0)  # many would make any small unit look good
    unit = float(np.quantile(pairs[pairs > 0], 0.1 + 0.8 * zeros) * (0.5 + 2 * zeros))
    plain, warped = (np.diff(one, axis=0).std() for one in (pairs, np.arcsinh(pairs / unit)))
    slope = np.exp(np.log(np.hypot(pairs[1], unit)).mean())
    return unit if plain > np.exp(MIN_ASINH_GAIN) * warped * slope else 0.0


def _mode_share(values: Floats) -> float:
    """The share of values that repeat the commonest one."""
    counts = np.unique(values, return_counts=True, equal_nan=False)[1]
    return float(counts.max() - 1) / len(values)
