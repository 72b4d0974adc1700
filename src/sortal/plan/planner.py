"""The default planner."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn import clone

from sortal._utils.messages import count, warn
from sortal._utils.types import Floats, Ints, State
from sortal.base import map_chunks
from sortal.exceptions import InputError, NoWayError
from sortal.forecast.model import StateSpaceModel
from sortal.forecast.tdvae import TDVAE
from sortal.nn.training import Trainer
from sortal.persistence.checkpoints import Checkpoint
from sortal.plan import aliasing, landmarks, visits
from sortal.plan.base import FAR, UNLINKED, BasePlanner
from sortal.plan.roadmap import Roadmap, measure
from sortal.plan.state_encoder import StateEncoder
from sortal.plan.support import Extent
from sortal.plan.trajectories import Trajectories
from sortal.preprocessing.sequences.data import SequenceData


@dataclass(eq=False, repr=False, kw_only=True)
class Planner(BasePlanner):
    """Plan through real observations, by piecing together the walks that were recorded.

    It takes sequences as `TDVAE` does.

    Parameters
    ----------
    beliefs
        Whether to plan on a `TDVAE`'s beliefs, which takes minutes to fit. "auto" does so if one
        view is seen not to tell the place. A `TDVAE` is used as it is, or fitted if it is not yet.
    n_steps
        Of the training that learns the states. None chooses by the recordings.
    image_size, roles, random_state, device, verbose
        As for `TDVAE`.

    Attributes
    ----------
    uses_beliefs_
        If true, give `plan` short histories.

    Examples
    --------
    >>> from sortal.datasets import GridMaze
    >>> maze = GridMaze("S.>.G")
    >>> Planner(n_steps=20).fit(maze.walks(50, 20)).plan(maze.start, maze.goal)[:, 1]
    array([0, 1, 2, 3, 4])
    """

    beliefs: bool | Literal["auto"] | TDVAE = "auto"
    state_encoder_: StateEncoder = field(init=False)
    roadmap_: Roadmap = field(init=False)
    model_: StateSpaceModel | None = field(init=False)

    def trace(self, start: Any, goal: Any) -> Ints:
        """Return the run and the step at which each stop between the two ends was recorded.

        With these, `(stops, 2)`, anything else that was logged can be looked up, such as actions.
        Where there is no way, raise a `NoWayError`.
        """
        ends = self._ends(start, goal)
        return self.roadmap_.origins[self._places(*ends)]

    def scenery(self, n: int) -> NDArray[Any]:
        known = self.roadmap_.observations
        return known[:: 1 + len(known) // n]

    def _learn(self, recordings: SequenceData, trainer: Trainer) -> None:
        walks, rng, world = Trajectories.through(recordings), trainer.rng, None
        is_auto, needs_beliefs = self.beliefs == "auto", bool(self.beliefs)
        if is_auto or not needs_beliefs:
            exact = landmarks.recurrences(recordings.steps, walks)
            chart, found = self._survey([recordings.steps], walks, exact, trainer)
            needs_beliefs = is_auto and aliasing.is_aliased(found, rng)
        if needs_beliefs:
            world = self._learn_world(recordings, trainer.checkpoint)
            n_unsettled = min(aliasing.SETTLING, recordings.usual_length // 4)
            settled = Trajectories.through(recordings, n_unsettled)
            beliefs = aliasing.two_beliefs(world, recordings, rng)
            chart, found = self._survey(beliefs, settled, None, trainer)
        if found.n_jumps:
            warn(
                f"Left out {count(found.n_jumps, 'long jump')} that no other run bears out. If "
                "episodes end there, mark their ends."
            )
        self.roadmap_ = found.roadmap(recordings, rng)
        self.state_encoder_, self.model_, self.uses_beliefs_ = chart, world, needs_beliefs
        self.extent_ = Extent.of(recordings, walks)

    def _survey(
        self,
        versions: list[NDArray[Any]],
        walks: Trajectories,
        exact: landmarks.Visits | None,
        trainer: Trainer,
    ) -> tuple[StateEncoder, visits.Survey]:
        # Where observations recur, states only find jumps and look-alikes, and place new ones.
        usual = 400 if exact else int(np.clip(7 * np.sqrt(len(walks)), 200, 2000))
        chart, states = StateEncoder.learn(versions, walks, self.n_steps or usual, trainer)
        return chart, visits.Survey.of(states, walks, exact, trainer.rng)

    def _learn_world(self, recordings: SequenceData, kept: Checkpoint | None) -> StateSpaceModel:
        settings = {name: getattr(self, name) for name in ("random_state", "device", "verbose")}
        model = self.beliefs if isinstance(self.beliefs, TDVAE) else TDVAE(season=None, **settings)
        if not hasattr(model, "model_"):
            return clone(model).fit(recordings, checkpoint=kept).model_
        if model.reader_.shape != recordings.reader.shape:
            raise InputError(f"The TDVAE reads {model.reader_}, and these are {recordings.reader}.")
        return model.model_

    def _read_states(self, recordings: SequenceData) -> Floats:
        steps = self.model_.beliefs(recordings) if self.model_ else recordings.steps
        return map_chunks(self.state_encoder_, steps)

    def _between(self, start: SequenceData, goal: SequenceData) -> NDArray[Any]:
        return self.roadmap_.observations[self._places(start, goal)]

    def _places(self, start: SequenceData, goal: SequenceData) -> Ints:
        roadmap = self.roadmap_
        (first, here), (last, there) = self._locate(start, "start"), self._locate(goal, "goal")
        if (way := roadmap.route(first, last)) is None:
            raise NoWayError(UNLINKED)
        places = way[roadmap.straighten(np.vstack([here, roadmap.states[way], there]))[1:-1] - 1]
        stops = np.concatenate([start.steps[-1:], roadmap.observations[places], goal.steps[-1:]])
        flat = stops.reshape(len(stops), -1)
        is_new = (flat[1:-1] != flat[:-2]).any(axis=1)
        places, flat = places[is_new], flat[np.r_[True, is_new, True]]
        return places[: len(places) - (flat[-2] == flat[-1]).all()]

    def _locate(self, history: SequenceData, name: str) -> tuple[int, Floats]:
        """Return the place that stands for the start or the goal, and that end's own state."""
        roadmap, view, is_start = self.roadmap_, history.steps[-1], name == "start"
        if self.model_ and history.seen.sum() > aliasing.SHORTEST_HISTORY:
            state = self.state_encoder_(self.model_.believe(history).vectors)[0]
            return roadmap.locate(state, is_start), state
        if self.model_:
            warn(
                f"One view does not tell the place here, so the {name} is taken to be any that "
                "looks like it. Give the 16 or so steps that led up to it."
            )
            place = roadmap.most_like(view, self.extent_, is_start)
            return place, roadmap.states[place]
        if (same := roadmap.find(view)) is not None:
            return same, roadmap.states[same]
        place = roadmap.locate(state := self.state_encoder_(view[None])[0], is_start)
        if measure(roadmap.states[place], state) > roadmap.reach:
            raise NoWayError(FAR.format(name))
        return place, state

    def _arguments(self) -> State:
        arguments = {key: one for key, one in super()._arguments().items() if "__" not in key}
        return arguments | ({"beliefs": True} if isinstance(self.beliefs, TDVAE) else {})
