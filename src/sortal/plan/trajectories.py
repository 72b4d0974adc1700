"""Recordings as planners learn from them: whole observations, each unlike the one before."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sortal._utils.types import Bools, Floats, Ints
from sortal.base import map_chunks
from sortal.exceptions import InputError
from sortal.preprocessing.sequences.data import SequenceData
from sortal.sequence_model import MIN_STEPS

JITTER = 0.15  # as a share of the shorter among the moves that cover most of the distance


@dataclass(frozen=True)
class Trajectories:
    """A subset of the recordings' steps. An *index* counts them from 0, through all runs."""

    rows: Ints  # in the recordings
    runs: Ints
    moves: Ints  # the indices from which the system went straight to the next

    @classmethod
    def of(cls, recordings: SequenceData, n_skipped: int = 0) -> Self:
        """Leave out steps that lack a value or repeat the last, and the first few of each run."""
        steps = recordings.steps.reshape(len(recordings.steps), -1)

        def is_repeat(rows: Ints) -> Bools:
            return (steps[rows] == steps[rows - 1]).all(axis=1)

        repeats = map_chunks(is_repeat, np.arange(len(steps)), like=steps.shape[1:])
        is_whole = recordings.are_whole & (recordings.ages >= n_skipped)
        follows = (recordings.ages > 0) & np.roll(is_whole, 1)
        rows = np.flatnonzero(is_whole & ~(follows & repeats))
        if len(moves := np.flatnonzero(follows[rows[1:]])) < MIN_STEPS:
            raise InputError(
                f"Planning needs at least {MIN_STEPS} moves from one whole observation to a "
                f"different one; got {len(moves)}. Leave out any column that is mostly empty."
            )
        return cls(rows, recordings.runs[rows], moves)

    def __len__(self) -> int:
        return len(self.rows)

    def split_after(self, indices: Ints) -> Self:
        """End a run after each of these indices."""
        n_splits = indices.searchsorted(np.arange(len(self)))
        return type(self)(self.rows, self.runs + n_splits, np.setdiff1d(self.moves, indices))

    def shift(self, indices: Ints, gaps: Ints | int) -> Ints:
        """Return the indices so much later, or as near to that as their runs go."""
        firsts, lasts = self._ends
        return (indices + gaps).clip(firsts[indices], lasts[indices])

    def sample_pairs(self, n: int, max_gap: int, rng: np.random.Generator) -> Ints:
        """Return earlier and later indices, `(2, n)`. Each doubling of the gap is as likely."""
        earlier = rng.choice(self.moves, n)
        gaps = ((max_gap + 1) ** rng.random(n)).astype(np.int64)
        return np.stack([earlier, self.shift(earlier, gaps)])

    def move_lengths(self, points: Floats) -> Floats:
        """Return the lengths of the moves between these points, but for any jitter at rest."""
        lengths = np.linalg.norm(points[self.moves + 1] - points[self.moves], axis=1)
        weights = lengths.astype(np.float64) + 1e-30
        short = np.quantile(lengths, 0.3, method="inverted_cdf", weights=weights)
        return lengths[lengths >= JITTER * short]

    def median_move(self, points: Floats) -> float:
        return float(np.median(self.move_lengths(points))) or 1.0

    @cached_property
    def _ends(self) -> tuple[Ints, Ints]:
        return self.runs.searchsorted(self.runs), self.runs.searchsorted(self.runs, "right") - 1
