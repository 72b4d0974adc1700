"""Batches for training: stretches of runs, and pairs of steps within them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from sortal._utils.types import Bools, Floats, Ints
from sortal.base import BLOCK_VALUES
from sortal.forecast.codecs import Codec
from sortal.forecast.levels import Levels
from sortal.forecast.seasons import PLENTY
from sortal.nn.training import Trainer
from sortal.preprocessing.sequences.data import SequenceData

USUAL_GAP = 128  # the longest, by default
GAPPY = 0.2  # the share of windows that lose some steps, so that beliefs learn to do without


class Batch(NamedTuple):
    """Pairs of neighbours, then jumps. `targets` stop at the last pair that is decoded."""

    inputs: Tensor  # (windows, length, inputs)
    earlier: Tensor  # places in the windows, end to end
    later: Tensor
    targets: Tensor
    known: Tensor
    paces: Tensor


@dataclass(frozen=True)
class Shape:
    """How much a batch holds."""

    n_steps: int
    n_neighbours: int
    n_jumps: int
    n_scored: int  # jumps whose forecasts are decoded


@dataclass(frozen=True)
class Windows:
    """Encoded recordings, from which to draw windows of one `length`."""

    recordings: SequenceData
    form: Codec
    levels: Levels
    inputs: Floats
    tracked: Floats  # each step's levels
    length: int
    max_gap: int

    @classmethod
    def over(
        cls, recordings: SequenceData, form: Codec, season: int | str | None, max_gap: int | None
    ) -> Self:
        """Encode whole runs, and choose the windows' length."""
        values = np.empty((len(recordings.steps), form.n_inputs), np.float32)
        for _, piece in recordings.pieces(1 + BLOCK_VALUES // recordings.steps[0].size):
            steps = piece.ravel()
            values[steps] = form.encode(recordings.steps[steps], recordings.seen[steps])
        levels = Levels.fit(values, recordings, None if recordings.are_frames else season)
        usual, longest = recordings.usual_length, int(recordings.lengths.max())
        gap = int(min(max_gap or np.clip(usual // 2, 1, USUAL_GAP), longest - 1))
        # A window is shorter than a run, so that its start varies, the more so if runs are few.
        wanted = min(math.ceil(usual * (0.9 if len(recordings) >= PLENTY else 0.75)), 2 * USUAL_GAP)
        length = min(max(wanted, math.ceil(1.5 * gap)), longest)
        inputs, tracked = levels.track_all(values, recordings)
        return cls(recordings, form, levels, inputs, tracked, length, gap)

    @cached_property
    def anchors(self) -> Ints:
        """The steps that can end a pair and have a value."""
        steps = np.flatnonzero(~np.isnan(self.inputs).all(axis=1))
        return np.setdiff1d(steps, self.recordings.starts, assume_unique=True)

    def draw(self, shape: Shape, trainer: Trainer) -> Batch:
        """The gaps of jumps are uniform on a logarithmic scale."""
        rng, length = trainer.rng, self.length
        n_windows = max(4, shape.n_steps // length)
        anchors = self.anchors[rng.integers(len(self.anchors), size=n_windows)]
        runs = self.recordings.runs[anchors]
        begins, stops = self.recordings.starts[runs], self.recordings.stops[runs]
        # A window lies as far along its run's spare room as the anchor does along the run.
        room = (stops - begins - length).clip(min=0)
        along = (anchors - begins) / (stops - 1 - begins)
        starts = np.minimum(begins + (room * along).round().astype(np.int64), anchors - 1)
        steps = np.minimum(starts[:, None] + np.arange(length), stops[:, None] - 1)
        inputs = self.inputs[steps]
        strays = self.levels.stray(n_windows, length, rng)
        inputs[..., self.levels.columns] += strays
        inputs[_lose_steps(n_windows, length, rng)] = np.nan

        windows = rng.integers(n_windows, size=shape.n_neighbours + shape.n_jumps)
        spans = (stops - starts).clip(max=length)[windows]
        gaps = (np.minimum(spans, self.max_gap + 1) ** rng.random(len(spans))).astype(np.int64)
        gaps[: shape.n_neighbours] = 1
        earlier = length * windows + rng.integers(spans - gaps)
        later = earlier + gaps

        decoded, steps = later[: shape.n_neighbours + shape.n_scored], steps.ravel()
        given = self.recordings.steps[steps[decoded]], inputs.reshape(len(steps), -1)[decoded]
        paces = self.levels.paces(self.tracked, steps[earlier], steps[later])
        paces += (strays[windows, earlier % length] + strays[windows, later % length]) / 2
        arrays = inputs, earlier, later, *self.form.targets(*given), paces
        return Batch(*map(trainer.tensor, arrays))


def _lose_steps(n: int, length: int, rng: np.random.Generator) -> Bools:
    """Choose, in some windows, scattered steps and one stretch."""
    rate, start, size, chance = rng.random((4, n, 1))
    along = np.linspace(0, 1, length) - start
    is_lost = (rng.random((n, length)) < rate**2 / 2) | ((along > 0) & (along < size**2 / 3))
    return is_lost & (chance < GAPPY)
