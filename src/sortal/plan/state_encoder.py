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
SLOW_STEP = 0.5  # a median move's length in the slow features; in the learned ones it is 1
MIN_SPEED = 0.02  # of a feature, in its standard deviations a move, as some never change
MIN_WEIGHT = 0.001  # of a feature that is new at each step
MAX_GAP, BATCH_SIZE = 64, 256


@stored("state-encoder")
@dataclass(frozen=True)
class StateEncoder:
    """An observation → a contrastive network's outputs, then the slow features that it reads.

    The network pulls apart the two sides of a wall. The slow features keep it from merging
    observations that differ, such as those before and after a key is found.
    """

    projection: ScaledPCA
    rotation: Floats  # components → slow features
    network: Perceptron
    factors: Floats  # which put states in units of a move

    @classmethod
    def fit(
        cls, views: list[NDArray[Any]], trajectories: Trajectories, n_steps: int, trainer: Trainer
    ) -> tuple[Self, Floats]:
        """Return the encoder, and the state at each index of the trajectories.

        The first view holds the recordings' steps. A second one, which differs in ways that should
        not count, stands in for the later step of each pair.
        """
        flat, rows = [steps.reshape(len(steps), -1) for steps in views], trajectories.rows
        sample = flat[0][sample_rows(rows, SAMPLE, trainer.rng)]
        projection = ScaledPCA.fit(sample, N_COMPONENTS, trainer.rng, per_column=views[0].ndim < 3)
        points = np.stack([_project(projection, steps, rows) for steps in flat])
        rotation, speeds = _slow_features(points, trajectories.moves)
        slow = points @ rotation
        network = _train(trainer.tensor(slow), trajectories, n_steps, trainer)
        learned = map_chunks(lambda chunk: network(as_tensor(chunk)).numpy(), slow[0])
        factors = np.append(
            np.full(N_LEARNED, 1 / trajectories.median_move(learned)),
            SLOW_STEP / trajectories.median_move(slow[0] / speeds) / speeds,
        ).astype(np.float32)
        return cls(projection, rotation, network, factors), factors * np.hstack([learned, slow[0]])

    @torch.no_grad()
    def __call__(self, steps: NDArray[Any]) -> Floats:
        slow = self.projection(steps.reshape(len(steps), -1))[0] @ self.rotation
        return self.factors * np.hstack([self.network(as_tensor(slow)).numpy(), slow])


def positions(states: Floats) -> Floats:
    """Return the slow features of states. They measure a path more evenly than the learned ones."""
    return states[..., N_LEARNED:]


def _project(projection: ScaledPCA, steps: NDArray[Any], rows: Ints) -> Floats:
    return map_chunks(lambda own: projection(steps[own])[0], rows, like=steps.shape[1:])


def _slow_features(points: Floats, moves: Ints) -> tuple[Floats, Floats]:
    """Return the directions that change least in a move, and the speed of each.

    This is linear slow feature analysis. Each direction is weighted by its autocorrelation over
    four moves, so that noise and velocities count for little.
    """
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points[0].T)))
    are_used = variances > 1e-9 * variances[-1]
    if not are_used.any():
        raise InputError("Nearly all observations are the same, so there is nothing to plan.")
    whitening = axes[:, are_used] / np.sqrt(variances[are_used])
    changes = (points[-1, moves + 1] - points[0, moves]) @ whitening
    squares, directions = np.linalg.eigh(changes.T @ changes / len(changes))
    squares = squares[:N_SLOW].clip(MIN_SPEED**2)
    weights = ((1 - squares / 2).clip(0) ** 4).clip(MIN_WEIGHT)
    rotation = whitening @ directions[:, :N_SLOW] * weights / weights[0]
    return rotation.astype(np.float32), np.sqrt(squares)


def _train(slow: Tensor, trajectories: Trajectories, n_steps: int, trainer: Trainer) -> Perceptron:
    sizes = [slow.shape[2], 128, 128, N_LEARNED]
    network = trainer.start(Perceptron(sizes, gain=2.0, last_gain=16.0))

    def terms(pairs: Tensor) -> dict[str, Tensor]:
        # bfloat16 would round a position more coarsely than a wall is thin.
        with torch.autocast(trainer.device.type, enabled=False):
            return {"contrast": distance_nce(*network(slow[[[0], [-1]], pairs]))}

    pairs = (trajectories.sample_pairs(BATCH_SIZE, MAX_GAP, trainer.rng) for _ in repeat(None))
    update = Update(list(network.parameters()), terms, Adam(0.03, (0.9, 0.99), schedule=one_cycle))
    trainer.train([update], map(trainer.tensor, pairs), n_steps, "Planner")
    return network.eval().cpu()
