"""Perceptual aliasing: whether one view tells the place and, where it does not, beliefs that do."""

from dataclasses import replace

import numpy as np

from sortal._utils.types import Floats, Ints
from sortal.forecast.model import StateSpaceModel
from sortal.neighbors.search import find_centres, search
from sortal.plan.builder import RoadmapBuilder
from sortal.preprocessing.arrays import sample_rows
from sortal.preprocessing.sequences.data import SequenceData

N_REGIONS, GAPS, MAX_VISITS = 64, (3, 8), 100_000
MAX_RATIO = 1.16  # systems in which a view tells the place score up to about 1.05
PSEUDOCOUNT = 200  # so that a few coincidences prove nothing
MIN_HISTORY, MEAN_HISTORY, BURN_IN = 6, 30, 24  # steps


def is_aliased(builder: RoadmapBuilder, rng: np.random.Generator) -> bool:
    """Whether the past tells more of the future than the present view does.

    If a landmark is one place, two trajectories through it can swap their futures and nothing
    shows. If it is several that look alike, the swapped ones link regions that no real one does.
    """
    states, shift, visits = builder.states, builder.trajectories.shift, builder.visits
    regions = search(states, find_centres(states, N_REGIONS, rng), 1).rows[:, 0]
    visits = visits.where(sample_rows(np.arange(len(visits.indices)), MAX_VISITS, rng))
    for gap in GAPS:
        inner = visits.where(shift(visits.indices, gap) - shift(visits.indices, -gap) == 2 * gap)
        inner = inner.where(np.lexsort((rng.random(len(inner.indices)), inner.landmarks)))
        meet = (np.diff(inner.landmarks) == 0) & (abs(np.diff(inner.indices)) > 4 * gap)
        own, other = inner.indices[1:][meet], inner.indices[:-1][meet]
        real, swapped = (
            _coincidences(N_REGIONS * regions[own - gap] + regions[one + gap], own // (8 * gap))
            for one in (own, other)
        )
        if PSEUDOCOUNT + real > MAX_RATIO * (PSEUDOCOUNT + swapped):
            return True
    return False


def belief_views(
    model: StateSpaceModel, recordings: SequenceData, rng: np.random.Generator
) -> list[Floats]:
    """Return each step's belief after its whole run, and after only a short history.

    A belief also encodes how many steps it has seen. That must not pass for part of the place.
    """
    is_first = rng.random(len(recordings.steps)) < 1 / MEAN_HISTORY
    cuts = np.union1d(np.append(0, recordings.stops), np.flatnonzero(is_first))
    histories = replace(recordings, lengths=np.diff(cuts))
    whole, short = model.beliefs(recordings), model.beliefs(histories)
    return [whole, np.where(histories.ages[:, None] < MIN_HISTORY, whole, short)]


def _coincidences(trips: Ints, segments: Ints) -> int:
    """Count the pairs of equal trips between regions, but for those within one segment."""
    keys = trips, segments * N_REGIONS**2 + trips
    anywhere, together = (np.square(np.unique_counts(one).counts).sum() for one in keys)
    return int(anywhere - together)
