"""Farama's MiniGrid and PointMaze as arenas. Needs the extra `bench-worlds`."""

from copy import deepcopy
from itertools import product

import gymnasium
import numpy as np
from gymnasium_robotics.envs.maze.maps import MEDIUM_MAZE
from gymnasium_robotics.envs.maze.point_maze import PointMazeEnv
from minigrid.core.actions import Actions
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from sortal.datasets import Arena


class MiniGrid(Arena):
    """One layout of DoorKey-8x8, seen whole in 64 × 64 pixels. Its own `step` gives every move."""

    stride = 2

    def __init__(self, layout=0, drops=False):
        actions = [Actions[name] for name in ("left", "right", "forward", "pickup", "toggle")]
        actions += [Actions.drop] * drops
        first = gymnasium.make("MiniGrid-DoorKey-8x8-v0").unwrapped
        first.reset(seed=layout)
        games, self.numbers, outcomes = [first], {self._render(first).tobytes(): 0}, []
        for game in games:  # which grows as states are found
            for action in actions:
                (after := deepcopy(game)).step(action)
                outcomes.append(self.numbers.setdefault(self._render(after).tobytes(), len(games)))
                games += [after] * (outcomes[-1] == len(games))
        self.frames = np.stack([self._render(game) for game in games])
        self.outcomes = np.reshape(outcomes, (len(games), -1))
        moves = np.arange(len(games)).repeat(len(actions)), outcomes
        self.distances = shortest_path(csr_array((np.ones(len(outcomes)), moves)), unweighted=True)

    def walks(self, n=500, n_steps=100, random_state=0):
        rng = np.random.default_rng(random_state)
        states = [rng.integers(len(self.frames), size=n)]
        for actions in rng.integers(self.outcomes.shape[1], size=(n_steps - 1, n)):
            states.append(self.outcomes[states[-1], actions])
        return self.frames[np.stack(states, axis=1)]

    def distance(self, starts, goals):
        return self.distances[self._number(starts), self._number(goals)]

    def _number(self, frames):
        numbers = [self.numbers[one.tobytes()] for one in frames.reshape(-1, 64, 64, 3)]
        return np.reshape(numbers, frames.shape[:-3])

    @staticmethod
    def _render(game):
        return game.get_frame(highlight=False, tile_size=8)


class PointMaze(Arena):
    """A ball pushed at random through the medium maze: (x, y, vx, vy), 25 times a second.

    The judge measures the path between positions, around the walls' corners.
    """

    stride = 0.4
    TICKS = 4  # of the simulator, to a step

    def __init__(self):
        self.game = PointMazeEnv(MEDIUM_MAZE)
        maze, walls = self.game.maze, np.array(MEDIUM_MAZE) == 1
        self.walls, self.floor = (
            np.array([maze.cell_rowcol_to_xy(cell) for cell in np.argwhere(cells)])
            for cells in (walls, ~walls)
        )
        corners = self.walls[:, None] + 0.501 * np.array(list(product([-1, 1], repeat=2)))
        corners = corners.reshape(-1, 2)
        is_clear = np.isfinite(self._straight(corners, corners)) & (abs(corners).max(axis=1) < 3)
        self.corners = corners[is_clear]
        self.distances = shortest_path(self._straight(self.corners[:, None], self.corners))

    def walks(self, n=1000, n_steps=100, random_state=0):
        rng, ball = np.random.default_rng(random_state), self.game.point_env
        seen = np.empty((n, n_steps, 4))
        for walk in seen:
            ball.set_state(rng.choice(self.floor) + rng.uniform(-0.4, 0.4, 2), rng.normal(size=2))
            for step in walk:
                push = rng.uniform(-1, 1, 2)
                step[:] = [ball.step(push)[0] for _ in range(self.TICKS)][-1]
        return seen

    def distance(self, starts, goals):
        a, b = starts[..., :2], goals[..., :2]
        first, last = (self._straight(one[..., None, :], self.corners) for one in (a, b))
        bent = (first[..., :, None] + self.distances + last[..., None, :]).min(axis=(-2, -1))
        return np.minimum(self._straight(a, b), bent)

    def _straight(self, a, b):
        """The length of each line from a to b, or infinity if it meets a wall."""
        enter, leave = 0, 1
        for axis, centres in enumerate(self.walls.T):
            offset, slope = centres - a[..., axis, None], (b - a)[..., axis, None] + 1e-12
            low, high = (offset - 0.5) / slope, (offset + 0.5) / slope
            enter = np.maximum(enter, np.minimum(low, high))
            leave = np.minimum(leave, np.maximum(low, high))
        return np.where((enter < leave).any(axis=-1), np.inf, np.linalg.norm(b - a, axis=-1))
