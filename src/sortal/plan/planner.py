"""The default planner."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn import clone

from sortal._utils.messages import count, warn
from sortal._utils.types import Data, Floats, Ints, State
from sortal.base import map_chunks
from sortal.exceptions import InputError, NoWayError
from sortal.forecast.model import StateSpaceModel
from sortal.forecast.tdvae import TDVAE
from sortal.nn.training import Trainer
from sortal.plan import aliasing
from sortal.plan.base import TOO_FAR, BasePlanner
from sortal.plan.builder import RoadmapBuilder
from sortal.plan.landmarks import Visits, exact_visits
from sortal.plan.roadmap import Roadmap, hop_cost
from sortal.plan.state_encoder import StateEncoder
from sortal.plan.support import Support
from sortal.plan.trajectories import Trajectories
from sortal.preprocessing.sequences.data import SequenceData


@dataclass(eq=False, repr=False, kw_only=True)
class Planner(BasePlanner):
    """Plan through real observations, by joining segments of the recorded trajectories.

    It learns from sequences alone, with no actions or rewards. They are an array
    `(n_runs, n_times, ...)`, a list of runs, a flat array with `ends`, a long table, or the path
    of a table or of folders of frames. A step that lacks a value is passed over.

    Parameters
    ----------
    beliefs : bool, "auto" or TDVAE, default="auto"
        Whether to plan on a `TDVAE`'s beliefs, which takes minutes to fit. "auto" does so if one
        view is seen not to tell the place. A `TDVAE` is used as it is, or fitted if it is not yet.
    n_steps : int or None, default=None
        The training steps of the state encoder. None is 200 to 2,000, by the data's size.
    image_size : int, default=64
        The longest side, in pixels, at which image files are read. At most 128.
    roles : mapping of str to str or None, default=None
        For a table, the role of any column that should not be guessed: "series", "time",
        "date-dmy", "date-mdy", "value", "end" or "ignore".
    random_state : int, RandomState or None, default=0
        The seed of the fit. None gives a different model each time.
    device : str, default="auto"
        Where to train: "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    uses_beliefs_ : bool
        Whether it plans on beliefs. If so, give `plan` histories of 16 steps or more.
    reader_ : SequenceReader
        How sequences are read. Printing it says what was found in them.
    state_encoder_ : StateEncoder
        Turns an observation, or a belief, into a state.
    roadmap_ : Roadmap
        The observations that were kept, and the graph of landmarks among them.
    support_ : Support
        The range of each value, and its longest step.
    model_ : StateSpaceModel or None
        The fitted part of the `TDVAE` that gives the beliefs, if they are used.

    See Also
    --------
    CausalInfoGAN : Plans through generated observations.

    Examples
    --------
    >>> from sortal.datasets import GridMaze
    >>> maze = GridMaze("S.>.G")
    >>> planner = Planner(n_steps=5).fit(maze.walks(50, 20))
    >>> planner.plan(maze.start, maze.goal)[:, 1]
    array([0, 1, 2, 3, 4])
    >>> planner.trace(maze.start, maze.goal).shape
    (3, 2)
    """

    beliefs: bool | Literal["auto"] | TDVAE = "auto"
    state_encoder_: StateEncoder = field(init=False)
    roadmap_: Roadmap = field(init=False)
    model_: StateSpaceModel | None = field(init=False)

    def trace(self, start: Data, goal: Data) -> Ints:
        """Return where each waypoint between the two ends of a plan was recorded.

        With these, anything else that was logged can be looked up, such as actions.

        Parameters
        ----------
        start, goal : array-like, dict, table, path or list of Path
            One observation, or a short history `(n_times, ...)` that ends with it, in any form
            that `plan` takes.

        Returns
        -------
        origins : ndarray of shape (n_waypoints - 2, 2)
            The run and the step of each, counting from 0 in the sequences given to `fit`.

        Raises
        ------
        NoWayError
            If no moves lead to the goal, or an end lies more than a step from all the data.
        InputError
            If the start or the goal cannot be read, or lacks a value.
        """
        rows = self._path(*self._read_ends(start, goal))
        return self.roadmap_.origins[rows]

    def _known_observations(self, n: int) -> NDArray[Any]:
        return self.roadmap_.observations[:: 1 + len(self.roadmap_.observations) // n]

    def _fit(self, recordings: SequenceData, trainer: Trainer) -> None:
        def fit_states(
            views: list[NDArray[Any]], subset: Trajectories, exact: Visits | None = None
        ) -> tuple[StateEncoder, RoadmapBuilder]:
            # Where observations recur, states only find jumps and aliasing, and locate new views.
            usual = 400 if exact else int(np.clip(7 * np.sqrt(len(subset)), 200, 2000))
            encoder, states = StateEncoder.fit(views, subset, self.n_steps or usual, trainer)
            return encoder, RoadmapBuilder(states, subset, exact, trainer.rng)

        trajectories, model = Trajectories.of(recordings), None
        is_auto, needs_beliefs = self.beliefs == "auto", bool(self.beliefs)
        if is_auto or not needs_beliefs:
            exact = exact_visits(recordings.steps, trajectories)
            encoder, builder = fit_states([recordings.steps], trajectories, exact)
            needs_beliefs = is_auto and aliasing.is_aliased(builder, trainer.rng)
        if needs_beliefs:
            model = self._belief_model(recordings, trainer)
            later = Trajectories.of(recordings, min(aliasing.BURN_IN, recordings.usual_length // 4))
            beliefs = aliasing.belief_views(model, recordings, trainer.rng)
            encoder, builder = fit_states(beliefs, later)
        if n_jumps := len(builder.jumps):
            warn(
                f"Left out {count(n_jumps, 'long jump')} that no other run bears out. If "
                "episodes end there, mark their ends."
            )
        self.roadmap_ = builder.build(recordings)
        self.state_encoder_, self.model_, self.uses_beliefs_ = encoder, model, needs_beliefs
        self.support_ = Support.fit(recordings, trajectories, with_points=False)

    def _belief_model(self, recordings: SequenceData, trainer: Trainer) -> StateSpaceModel:
        settings = {name: getattr(self, name) for name in ("random_state", "device", "verbose")}
        tdvae = self.beliefs if isinstance(self.beliefs, TDVAE) else TDVAE(season=None, **settings)
        if not hasattr(tdvae, "model_"):
            return clone(tdvae).fit(recordings, checkpoint=trainer.checkpoint).model_
        if tdvae.reader_.shape != recordings.reader.shape:
            raise InputError(f"The TDVAE reads {tdvae.reader_}, and these are {recordings.reader}.")
        return tdvae.model_

    def _states(self, recordings: SequenceData) -> Floats:
        steps = self.model_.beliefs(recordings) if self.model_ else recordings.steps
        return map_chunks(self.state_encoder_, steps)

    def _waypoints(self, start: SequenceData, goal: SequenceData) -> NDArray[Any]:
        return self.roadmap_.observations[self._path(start, goal)]

    def _path(self, start: SequenceData, goal: SequenceData) -> Ints:
        """Return the roadmap's rows between the ends, with no observation twice in succession."""
        roadmap = self.roadmap_
        (first, here), (last, there) = self._locate(start, "start"), self._locate(goal, "goal")
        if (rows := roadmap.path(first, last)) is None:
            raise NoWayError("There is no way: no recorded moves lead from the start to the goal.")
        kept = roadmap.take_shortcuts(np.vstack([here, roadmap.states[rows], there]))
        rows = rows[kept[1:-1] - 1]
        plan = np.concatenate([start.steps[-1:], roadmap.observations[rows], goal.steps[-1:]])
        flat = plan.reshape(len(plan), -1)
        is_new = (flat[1:-1] != flat[:-2]).any(axis=1)
        rows, flat = rows[is_new], flat[np.r_[True, is_new, True]]
        return rows[: len(rows) - (flat[-2] == flat[-1]).all()]

    def _locate(self, history: SequenceData, name: str) -> tuple[int, Floats]:
        """Return the row that stands for the start or the goal, and that end's own state."""
        roadmap, view, is_start = self.roadmap_, history.steps[-1], name == "start"
        if self.model_ and history.seen.sum() > aliasing.MIN_HISTORY:
            state = self.state_encoder_(self.model_.believe(history).vectors)[0]
            return roadmap.nearest_state(state, is_start), state
        if self.model_:
            warn(
                f"One view does not tell the place here, so the {name} is taken to be any that "
                "looks like it. Give the 16 or so steps that led up to it."
            )
            row = roadmap.nearest_observation(view, self.support_, is_start)
            return row, roadmap.states[row]
        if (same := roadmap.find(view)) is not None:
            return same, roadmap.states[same]
        row = roadmap.nearest_state(state := self.state_encoder_(view[None])[0], is_start)
        if hop_cost(roadmap.states[row], state) > roadmap.max_distance:
            raise NoWayError(TOO_FAR.format(name))
        return row, state

    def _arguments(self) -> State:
        arguments = {key: one for key, one in super()._arguments().items() if "__" not in key}
        return arguments | ({"beliefs": True} if isinstance(self.beliefs, TDVAE) else {})
