"""How often random walks that start from some points visit each of the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from sortal._utils.types import Floats, Ints
from sortal.cluster.leaves import link_leaves
from sortal.neighbors.graph import Graph, membership, random_walk, take_step

NEAR, FAR = 4, 40  # steps
CROSSING = 0.8  # the most steps, times the cube of the link length
THIN, UNREACHED = 0.4, 0.03  # walks go on until only this share has visits this thin


@dataclass(frozen=True)
class RandomWalks:
    """Random walks: `FAR` steps from point to point, then any more from leaf to leaf."""

    walk: sparse.csr_array
    volumes: Floats  # each point's share of the link weight
    leaves: Ints
    tail: Floats  # a leaf's share of the walks → the visits that follow, (leaves, leaves)
    n_steps: int

    @classmethod
    def plan(cls, graph: Graph, leaves: Ints, n_labelled: int) -> Self:
        """Double the steps until the walks reach nearly everywhere, or could cross the data.

        In many dimensions a link spans much of the data, and `FAR` steps are enough.
        """
        links = link_leaves(graph, leaves)
        sizes = links.sum(axis=1)
        start = np.bincount(leaves[:n_labelled], minlength=len(sizes)) / n_labelled
        jump = np.linalg.matrix_power(links / sizes[:, None], FAR)
        tail, n_steps = np.zeros_like(jump), FAR
        while 2 * n_steps * graph.step**3 <= CROSSING:
            so_far = (tail + FAR * np.eye(len(sizes))) @ (start / sizes) / n_steps
            if sizes[so_far < THIN].sum() <= UNREACHED:
                break
            tail = tail + jump @ (tail + FAR * np.eye(len(sizes)))
            jump, n_steps = jump @ jump, 2 * n_steps
        volumes = graph.links.sum(axis=1) / graph.links.sum()
        return cls(
            random_walk(graph.links), volumes, leaves, (tail / sizes).astype(np.float32), n_steps
        )

    def visits(self, starts: sparse.csr_array) -> tuple[Floats, Floats]:
        """How often short and whole walks visit each point, for each column of `starts`.

        A walk that went everywhere alike would give 1.
        """
        state = np.zeros((len(self.volumes), starts.shape[1]), np.float32)
        state[: starts.shape[0]] = starts.toarray() / self.volumes[: starts.shape[0], None]
        total = state.copy()
        for step in range(1, FAR):
            total += (state := take_step(self.walk, state))
            if step == NEAR:
                near = total / NEAR
        if self.n_steps > FAR:
            shares = membership(self.leaves).T @ (state * self.volumes[:, None])
            total += (self.tail @ shares)[self.leaves]
        return near, total / self.n_steps
