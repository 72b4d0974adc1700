"""Whether one view tells the place and, where it does not, beliefs that do."""

from dataclasses import replace

import numpy as np

from sortal._utils.types import Floats, Ints
from sortal.forecast.model import StateSpaceModel
from sortal.neighbors.search import find_centres, search
from sortal.plan.visits import Survey
from sortal.preprocessing.arrays import sample_rows
from sortal.preprocessing.sequences.data import SequenceData

N_REGIONS, GAPS, MAX_VISITS = 64, (3, 8), 100_000
EXCESS = 1.16  # worlds in which a view tells the place score up to about 1.05
FEW = 200  # coincidences, which prove nothing
SHORTEST_HISTORY, USUAL_HISTORY, SETTLING = 6, 30, 24  # steps


def is_aliased(survey: Survey, rng: np.random.Generator) -> bool:
    """Whether the past tells more of the future than the present view does.

    If a hub is one place, two walks through it can swap their futures and nothing shows. If it is
    several that look alike, the swapped walks link regions that no real walk does.
    """
    states, walks, visits = survey.states, survey.walks, survey.visits
    regions = search(states, find_centres(states, N_REGIONS, rng), 1).rows[:, 0]
    visits = visits.where(sample_rows(np.arange(len(visits.hubs)), MAX_VISITS, rng))
    for gap in GAPS:
        past, future = walks.shift(visits.places, -gap), walks.shift(visits.places, gap)
        inner = visits.where(future - past == 2 * gap)
        inner = inner.where(np.lexsort((rng.random(len(inner.hubs)), inner.hubs)))
        meet = (np.diff(inner.hubs) == 0) & (abs(np.diff(inner.places)) > 4 * gap)
        own, other = inner.places[1:][meet], inner.places[:-1][meet]
        real, swapped = (
            _coincidences(N_REGIONS * regions[own - gap] + regions[one + gap], own // (8 * gap))
            for one in (own, other)
        )
        if FEW + real > EXCESS * (FEW + swapped):
            return True
    return False


def two_beliefs(
    world: StateSpaceModel, recordings: SequenceData, rng: np.random.Generator
) -> list[Floats]:
    """Return each step's belief after its whole run, and after only a short history.

    A belief also tells how long it has been watching. That must not pass for part of the place.
    """
    is_first = rng.random(len(recordings.steps)) < 1 / USUAL_HISTORY
    cuts = np.union1d(np.append(0, recordings.stops), np.flatnonzero(is_first))
    histories = replace(recordings, lengths=np.diff(cuts))
    whole, short = world.beliefs(recordings), world.beliefs(histories)
    return [whole, np.where(histories.ages[:, None] < SHORTEST_HISTORY, whole, short)]


def _coincidences(trips: Ints, stretches: Ints) -> int:
    """Count the pairs of equal trips, but for those from one stretch of a walk."""
    anywhere, together = (
        np.square(np.unique(keys, return_counts=True)[1]).sum()
        for keys in (trips, stretches * N_REGIONS**2 + trips)
    )
    return int(anywhere - together)
