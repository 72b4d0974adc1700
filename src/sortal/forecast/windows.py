"""Batches for training: windows of runs, and pairs of steps within them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from sortal._utils.chunks import chunk_size
from sortal._utils.types import Bools, Floats, Ints
from sortal.forecast.codecs import Codec
from sortal.forecast.levels import ENOUGH_SAMPLES, Levels
from sortal.nn.training import Trainer
from sortal.preprocessing.sequences.data import SequenceData

DEFAULT_MAX_GAP = 128
MASKED = 0.2  # the share of windows with masked steps, so that beliefs learn to handle gaps


class Batch(NamedTuple):
    """Pairs of adjacent steps, then jumps. `targets` stop at the last pair that is decoded."""

    inputs: Tensor  # (windows, length, inputs)
    earlier: Tensor  # indices into the windows, laid end to end
    later: Tensor
    targets: Tensor
    known: Tensor
    mean_residuals: Tensor


class BatchSize(NamedTuple):
    """How much a batch holds."""

    n_steps: int
    n_adjacent: int
    n_jumps: int
    n_scored: int  # jumps whose forecasts are decoded


@dataclass(frozen=True)
class Windows:
    """Encoded recordings, from which to draw windows of one `length`."""

    recordings: SequenceData
    codec: Codec
    levels: Levels
    inputs: Floats
    tracked: Floats  # each step's levels
    length: int
    max_gap: int

    @classmethod
    def encode(
        cls, recordings: SequenceData, codec: Codec, season: int | str | None, max_gap: int | None
    ) -> Self:
        """Encode whole runs, and choose the windows' length."""
        values = np.empty((len(recordings.steps), codec.n_inputs), np.float32)
        for _, piece in recordings.pieces(chunk_size(recordings.steps[0].size)):
            steps = piece.ravel()
            values[steps] = codec.encode(recordings.steps[steps], recordings.seen[steps])
        levels = Levels.fit(values, recordings, None if recordings.are_frames else season)
        usual, longest = recordings.usual_length, int(recordings.lengths.max())
        gap = int(min(max_gap or np.clip(usual // 2, 1, DEFAULT_MAX_GAP), longest - 1))
        # A window is shorter than a run, so that its start varies, the more so if runs are few.
        share = 0.9 if len(recordings) >= ENOUGH_SAMPLES else 0.75
        wanted = min(math.ceil(usual * share), 2 * DEFAULT_MAX_GAP)
        length = min(max(wanted, math.ceil(1.5 * gap)), longest)
        inputs, tracked = levels.track_all(values, recordings)
        return cls(recordings, codec, levels, inputs, tracked, length, gap)

    @cached_property
    def anchors(self) -> Ints:
        """The steps that can end a pair and have a value."""
        steps = np.flatnonzero(~np.isnan(self.inputs).all(axis=1))
        return np.setdiff1d(steps, self.recordings.starts, assume_unique=True)

    def sample(self, size: BatchSize, trainer: Trainer) -> Batch:
        """The gaps of jumps are uniform on a logarithmic scale."""
        rng, length = trainer.rng, self.length
        n_windows = max(4, size.n_steps // length)
        anchors = self.anchors[rng.integers(len(self.anchors), size=n_windows)]
        runs = self.recordings.runs[anchors]
        begins, stops = self.recordings.starts[runs], self.recordings.stops[runs]
        # A window lies as far along its run's spare room as the anchor does along the run.
        room = (stops - begins - length).clip(min=0)
        along = (anchors - begins) / (stops - 1 - begins)
        starts = np.minimum(begins + (room * along).round().astype(np.int64), anchors - 1)
        steps = np.minimum(starts[:, None] + np.arange(length), stops[:, None] - 1)
        inputs = self.inputs[steps]
        drifts = self.levels.sample_drift(n_windows, length, rng)
        inputs[..., self.levels.columns] += drifts
        inputs[_sample_mask(n_windows, length, rng)] = np.nan

        windows = rng.integers(n_windows, size=size.n_adjacent + size.n_jumps)
        spans = (stops - starts).clip(max=length)[windows]
        gaps = (np.minimum(spans, self.max_gap + 1) ** rng.random(len(spans))).astype(np.int64)
        gaps[: size.n_adjacent] = 1
        earlier = length * windows + rng.integers(spans - gaps)
        later = earlier + gaps

        decoded, steps = later[: size.n_adjacent + size.n_scored], steps.ravel()
        given = self.recordings.steps[steps[decoded]], inputs.reshape(len(steps), -1)[decoded]
        means = self.levels.mean_residuals(self.tracked, steps[earlier], steps[later])
        means += (drifts[windows, earlier % length] + drifts[windows, later % length]) / 2
        arrays = inputs, earlier, later, *self.codec.targets(*given), means
        return Batch(*map(trainer.tensor, arrays))


def _sample_mask(n: int, length: int, rng: np.random.Generator) -> Bools:
    """Choose, in some windows, scattered steps and one block of steps to hide."""
    rate, start, size, draw = rng.random((4, n, 1))
    along = np.linspace(0, 1, length) - start
    is_masked = (rng.random((n, length)) < rate**2 / 2) | ((along > 0) & (along < size**2 / 3))
    return is_masked & (draw < MASKED)
