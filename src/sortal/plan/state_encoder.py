"""States learned from what follows what: observations lie close if one soon leads to the other."""

from dataclasses import dataclass
from itertools import repeat
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sortal._utils.types import Floats, Ints
from sortal.base import map_chunks
from sortal.exceptions import InputError
from sortal.nn.losses.contrastive import distance_nce
from sortal.nn.networks import Perceptron
from sortal.nn.training import Adam, Trainer, Update, as_tensor, one_cycle
from sortal.persistence.tags import stored
from sortal.plan.trajectories import Trajectories
from sortal.preprocessing.arrays import sample_rows
from sortal.preprocessing.pca import SAMPLE, ScaledPCA

N_COMPONENTS, N_SLOW, N_LEARNED = 96, 32, 8
SLOW_STEP = 0.5  # a usual step's length in the slow features; in the learned ones it is 1
LEAST_PACE = 0.02  # of a feature, in its standard deviations; one that never moves has none
LEAST_WEIGHT = 0.001  # of a feature that is new at each step
LONGEST_GAP, BATCH_SIZE = 64, 256


@stored("state-encoder")
@dataclass(frozen=True)
class StateEncoder:
    """An observation → a network's outputs, then the slow features that it reads.

    The network pulls apart the two sides of a wall. The slow features keep it from merging
    observations that differ, such as those before and after a key is found.
    """

    projection: ScaledPCA
    rotation: Floats  # components → slow features
    network: Perceptron
    factors: Floats  # which put states in units of a step

    @classmethod
    def learn(
        cls, versions: list[NDArray[Any]], walks: Trajectories, n_steps: int, trainer: Trainer
    ) -> tuple[Self, Floats]:
        """Return the chart, and the state at each place of the walks.

        `versions` holds the recordings' steps. A second one, which differs in ways that should not
        count, stands in for the later step of each pair.
        """
        flat = [steps.reshape(len(steps), -1) for steps in versions]
        some, each_column = (
            flat[0][sample_rows(walks.rows, SAMPLE, trainer.rng)],
            versions[0].ndim < 3,
        )
        projection = ScaledPCA.fit(some, N_COMPONENTS, trainer.rng, each_column=each_column)
        points = np.stack([_project(projection, steps, walks.rows) for steps in flat])
        rotation, paces = _slow_features(points, walks.moves)
        slow = points @ rotation
        network = _train(trainer.tensor(slow), walks, n_steps, trainer)
        learned = map_chunks(lambda block: network(as_tensor(block)).numpy(), slow[0])
        factors = np.append(
            np.full(N_LEARNED, 1 / usual_step(learned, walks)),
            SLOW_STEP / usual_step(slow[0] / paces, walks) / paces,
        ).astype(np.float32)
        return cls(projection, rotation, network, factors), factors * np.hstack([learned, slow[0]])

    @torch.no_grad()
    def __call__(self, steps: NDArray[Any]) -> Floats:
        slow = self.projection(steps.reshape(len(steps), -1))[0] @ self.rotation
        return self.factors * np.hstack([self.network(as_tensor(slow)).numpy(), slow])


def positions(states: Floats) -> Floats:
    """Return the slow features of states. They measure a way more evenly than the learned ones."""
    return states[..., N_LEARNED:]


def usual_step(points: Floats, walks: Trajectories) -> float:
    return float(np.median(walks.strides(points))) or 1.0


def _project(projection: ScaledPCA, steps: NDArray[Any], rows: Ints) -> Floats:
    return map_chunks(lambda own: projection(steps[own])[0], rows, like=steps.shape[1:])


def _slow_features(points: Floats, moves: Ints) -> tuple[Floats, Floats]:
    """Return the directions that change least in a move, and the pace of each.

    This is linear slow feature analysis. Each direction is scaled by how much of it would outlast
    four moves, so that noise and velocities count for little.
    """
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points[0].T)))
    are_used = variances > 1e-9 * variances[-1]
    if not are_used.any():
        raise InputError("Nearly all observations are the same, so there is nothing to plan.")
    whitening = axes[:, are_used] / np.sqrt(variances[are_used])
    changes = (points[-1, moves + 1] - points[0, moves]) @ whitening
    squares, directions = np.linalg.eigh(changes.T @ changes / len(changes))
    squares = squares[:N_SLOW].clip(LEAST_PACE**2)
    lasting = ((1 - squares / 2).clip(0) ** 4).clip(LEAST_WEIGHT)
    rotation = whitening @ directions[:, :N_SLOW] * lasting / lasting[0]
    return rotation.astype(np.float32), np.sqrt(squares)


def _train(slow: Tensor, walks: Trajectories, n_steps: int, trainer: Trainer) -> Perceptron:
    sizes = [slow.shape[2], 128, 128, N_LEARNED]
    network, rng = trainer.start(Perceptron(sizes, gain=2.0, last_gain=16.0)), trainer.rng

    def terms(pairs: Tensor) -> dict[str, Tensor]:
        # bfloat16 would round a place more coarsely than a wall is thin.
        with torch.autocast(trainer.device.type, enabled=False):
            return {"contrast": distance_nce(*network(slow[[[0], [-1]], pairs]))}

    starts = (rng.choice(walks.moves, BATCH_SIZE) for _ in repeat(None))
    batches = (trainer.tensor(walks.pairs(earlier, LONGEST_GAP, rng)) for earlier in starts)
    adam = Adam(0.03, (0.9, 0.99), schedule=one_cycle)
    trainer.train([Update(list(network.parameters()), terms, adam)], batches, n_steps, "Planner")
    return network.eval().cpu()
