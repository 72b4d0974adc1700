"""Spreading labels along the graph. The labelled points come first, and `codes` has their classes.

Walks start from the labelled points. A point belongs to the class whose walks visit it most, as in
Poisson learning (Calder et al. 2020).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.special import softmax
from sklearn.metrics.pairwise import euclidean_distances

from sortal.graph.leaves import count_leaves, find_leaves
from sortal.graph.links import (
    Graph,
    blend,
    build_graph,
    membership,
    random_walk,
    rows_matrix,
    take_step,
)
from sortal.types import Floats, Ints

NEAR, FAR = 4, 40  # steps
CROSSING = 3.0  # the most steps, times the squared link length
THIN, UNREACHED = 0.4, 0.03  # walks go on until only this share has visits this thin
STRANGE = 0.25  # the visits, as a share of the usual, at which a point is like no labelled class
SHRINKAGE = 0.1
OLD_POINTS, OLD_LINKS = 0.5, 0.7  # what they count for beside the discriminants
MAX_PROBES = 256
PRIOR, PRIOR_SPREAD = np.array([1.9, 0.0, 0.0]), 0.15  # of the weights of the clues
SLIP = 0.02  # the chance that a label is no guide to its place


class Spread(NamedTuple):
    """Each point's probability of each class, and of being like any of them."""

    chances: Floats
    familiarity: Floats


def spread_labels(points: Floats, graph: Graph, codes: Ints, rng: np.random.Generator) -> Spread:
    """Spread once, link the points again by what tells the classes apart, and spread again."""
    leaves = find_leaves(points, graph, count_leaves(len(points), 2), 2, rng).labels
    starts, counts = membership(codes), np.bincount(codes).astype(np.float32)
    # Where no walk arrives, the nearest class has a slight lead.
    lean = 1e-4 / (
        1
        + euclidean_distances(
            points, starts.T @ points[: len(codes)] / counts[:, None], squared=True
        )
    )
    visits = Walks.plan(graph, leaves, len(codes)).visits(starts)[1] / counts
    familiarity = _familiarity(visits.max(axis=1), len(codes))

    view = _discriminate(points, (visits + lean).argmax(axis=1))
    walks = Walks.plan(blend([build_graph(view, rng), graph], [1, OLD_LINKS]), leaves, len(codes))
    weights = _weigh_clues(walks, codes, rng)
    near, far = walks.visits(starts)
    clues = _clues(near, far + lean * counts, counts)
    chances = softmax(
        sum(np.float32(w) * clue for w, clue in zip(weights, clues, strict=True)), axis=1
    )
    chances[: len(codes)] = starts.toarray()
    return Spread(chances, familiarity)


@dataclass(frozen=True)
class Walks:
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
        members = membership(leaves)
        links = (members.T @ (graph.links @ members)).toarray() / graph.links.sum(dtype=np.float64)
        sizes = links.sum(axis=1)
        start = np.bincount(leaves[:n_labelled], minlength=len(sizes)) / n_labelled
        jump = np.linalg.matrix_power(links / sizes[:, None], FAR)
        tail, n_steps = np.zeros_like(jump), FAR
        while 2 * n_steps * graph.step**2 <= CROSSING:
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


def _familiarity(visits: Floats, n_labelled: int) -> Floats:
    """Compare with the visits in the places where walks spend their time."""
    others = visits[n_labelled:].astype(np.float64)
    if others.any():
        others /= STRANGE * np.quantile(others, 0.5, weights=others, method="inverted_cdf")
    return np.append(np.ones(n_labelled), others**2 / (1 + others**2)).astype(np.float32)


def _discriminate(points: Floats, classes: Ints) -> Floats:
    """Return the points' linear discriminants, beside the points themselves."""
    members = membership(np.unique(classes, return_inverse=True)[1])
    means = members.T @ points / members.sum(axis=0)[:, None]
    within, width = np.atleast_2d(np.cov((points - members @ means).T)), points.shape[1]
    within += np.eye(width) * (SHRINKAGE * within.trace() / width + 1e-9)
    means -= means.mean(axis=0)
    _, directions = linalg.eigh(means.T @ means, within)
    view = points @ directions[:, ::-1][:, : len(means) - 1].astype(np.float32)
    squares = np.square(view).sum(axis=1, keepdims=True)
    view /= np.sqrt(squares + 0.1 * squares.mean() + 1e-12)  # direction tells more than length
    return np.hstack([view, OLD_POINTS * points])


def _clues(near: Floats, far: Floats, counts: Floats) -> list[Floats]:
    """Logarithms of a class's share of the visits, of its short visits, and of its labels."""
    far = far / counts + 1e-12
    return [
        np.log(far / far.sum(axis=1, keepdims=True) + 1e-4),
        np.log(near / counts.sum(axis=-1, keepdims=True) + 0.1),
        np.log(counts + 1),
    ]


def _weigh_clues(walks: Walks, codes: Ints, rng: np.random.Generator) -> Floats:
    """Find the weights under which each label is likeliest, given only the others.

    Visits are symmetric, so the walks from one point tell how often all others visit it.
    """
    counts = np.bincount(codes)
    probes = rng.permutation(np.flatnonzero(counts[codes] > 1))[:MAX_PROBES]
    if len(probes) == 0:
        return PRIOR
    classes, starts = membership(codes), rows_matrix(probes[:, None], 1.0, len(codes)).T
    near, far = (
        (one[: len(codes)] * (1 - starts.toarray())).T @ classes for one in walks.visits(starts)
    )
    own = classes[probes].toarray()
    clues = np.stack(_clues(near, far, counts - own), axis=-1)

    def surprise(weights: Floats) -> float:
        chances = (softmax(clues @ weights, axis=1) * own).sum(axis=1) + SLIP / len(counts)
        return np.square((weights - PRIOR) / PRIOR_SPREAD).sum() / 2 - np.log(chances).sum()

    return optimize.minimize(surprise, PRIOR).x
