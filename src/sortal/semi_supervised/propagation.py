"""Label propagation on the graph. The labelled points come first, and `codes` has their classes.

A point belongs to the class whose walks visit it most, as in Poisson learning, unless
the labels show that a linear boundary serves better.
"""

import warnings
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.special import softmax

from sortal._utils.types import Floats, Ints
from sortal.cluster.leaves import leaf_adjacency, usual_leaves
from sortal.neighbors.graph import (
    Graph,
    blend,
    build_graph,
    membership,
    random_walk,
    rows_matrix,
    take_step,
)

UNFAMILIAR = 0.25  # the visits, as a share of the usual, at which a point is like no labelled class
MIN_WIDTH = 4  # with fewer numbers to a point, new links would only bridge real gaps
SHRINKAGE = 0.1
OLD_POINTS, OLD_LINKS = 0.5, 0.7  # what they count for beside the discriminants
MAX_HELD_OUT, N_FOLDS = 128, 5
MAX_LINEAR, LINEAR_C = 5000, 30  # the labels that a logistic regression learns from, and its C
BACKGROUND = 0.9  # of the fewest visits by any class; these come from walks that have mixed
LABEL_NOISE = 0.02  # the probability that a label is wrong for its neighbourhood
# The weights of the three features; then the log-odds, against the walks, of the linear model and
# of a uniform guess.
PRIOR, PRIOR_SPREAD = np.array([2, 0, 0, -1.7, -3.5]), np.array([0.15, 0.15, 0.15, 1.5, 2.0])
NEAR, FAR = 4, 40  # steps
CROSSING = 0.8  # the most steps, times the cube of the link length
THIN, UNREACHED = 0.4, 0.03  # walks go on until only this share has visits this thin


class SoftLabels(NamedTuple):
    """Each point's probability of each class, and of being like any of them."""

    proba: Floats
    familiarity: Floats


def propagate_labels(
    points: Floats, graph: Graph, codes: Ints, rng: np.random.Generator
) -> SoftLabels:
    """Propagate, rebuild the graph on the linear discriminants, and propagate again."""
    leaves = usual_leaves(points, graph, rng).labels
    propagator = _Propagator(points, codes, rng)
    proba, visits = propagator.propagate(RandomWalks.plan(graph, leaves, len(codes)))
    if points.shape[1] >= MIN_WIDTH:
        relinked = build_graph(_discriminate(points, proba.argmax(axis=1)), rng)
        graph = blend([relinked, graph], [1, OLD_LINKS])
        proba, _ = propagator.propagate(RandomWalks.plan(graph, leaves, len(codes)))
    return SoftLabels(proba, _familiarity(visits, len(codes)))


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
        links = leaf_adjacency(graph, leaves)
        sizes = links.sum(axis=1)
        start = np.bincount(leaves[:n_labelled], minlength=len(sizes)) / n_labelled
        jump = np.linalg.matrix_power(links / sizes[:, None], FAR)
        tail, n_steps = np.zeros_like(jump), FAR
        while 2 * n_steps * graph.edge_length**3 <= CROSSING:
            so_far = (tail + FAR * np.eye(len(sizes))) @ (start / sizes) / n_steps
            if sizes[so_far < THIN].sum() <= UNREACHED:
                break
            tail = tail + jump @ (tail + FAR * np.eye(len(sizes)))
            jump, n_steps = jump @ jump, 2 * n_steps
        volumes = graph.adjacency.sum(axis=1) / graph.adjacency.sum()
        return cls(
            random_walk(graph.adjacency),
            volumes,
            leaves,
            (tail / sizes).astype(np.float32),
            n_steps,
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


class _Propagator:
    """Mixes walks with a logistic regression, in the way that best predicts held-out labels."""

    def __init__(self, points: Floats, codes: Ints, rng: np.random.Generator) -> None:
        self.classes, self.counts = membership(codes), np.bincount(codes).astype(np.float32)
        order = rng.permutation(len(codes))
        held_out = order[self.counts[codes[order]] > 1][:MAX_HELD_OUT]
        self.held_out = held_out[codes[held_out].argsort(kind="stable")]  # for stratified folds
        n_classes, order = len(self.counts), order[:MAX_LINEAR]
        self.linear = _logistic_proba(points[order], codes[order], n_classes, points)
        self.linear_held = self.linear[self.held_out]
        for fold in range(min(N_FOLDS, len(held_out))):
            rest = np.setdiff1d(order, held := self.held_out[fold::N_FOLDS])
            proba = _logistic_proba(points[rest], codes[rest], n_classes, points[held])
            self.linear_held[fold::N_FOLDS] = proba

    def propagate(self, walks: RandomWalks) -> tuple[Floats, Floats]:
        """Return each point's probabilities, and the visits of the class that visits it most."""
        near, far = walks.visits(self.classes)
        features = _log_features(near, far, self.counts, self.linear)
        proba = _mix(self._fit_weights(walks).astype(np.float32), features, self.linear)
        proba[: self.classes.shape[0]] = self.classes.toarray()
        return proba, (far / self.counts).max(axis=1)

    def _fit_weights(self, walks: RandomWalks) -> Floats:
        """Visits are symmetric, so walks from a held-out point tell how often others visit it."""
        if len(self.held_out) == 0:
            return PRIOR
        starts = rows_matrix(self.held_out[:, None], 1.0, n := self.classes.shape[0]).T
        near, far = (
            (one[:n] * (1 - starts.toarray())).T @ self.classes for one in walks.visits(starts)
        )
        own = self.classes[self.held_out].toarray()
        features = _log_features(near, far, self.counts - own, self.linear_held)

        def negative_log_posterior(weights: Floats) -> float:
            proba = _mix(weights, features, self.linear_held)[own > 0] + LABEL_NOISE / own.shape[1]
            return np.square((weights - PRIOR) / PRIOR_SPREAD).sum() / 2 - np.log(proba).sum()

        return optimize.minimize(negative_log_posterior, PRIOR, bounds=[(-30, 30)] * len(PRIOR)).x


def _logistic_proba(points: Floats, codes: Ints, n_classes: int, queries: Floats) -> Floats:
    """Return a logistic regression's probabilities for the `queries`."""
    from sklearn.linear_model import LogisticRegression  # slow, and only a fit needs it

    proba, seen = np.zeros((len(queries), n_classes), np.float32), np.unique(codes)
    if len(seen) == 1:
        proba[:, seen] = 1
        return proba
    model = LogisticRegression(C=LINEAR_C, class_weight="balanced", max_iter=1000)
    with warnings.catch_warnings():  # a label or two for each class is no mistake here
        warnings.filterwarnings("ignore", "The number of unique classes")
        proba[:, seen] = model.fit(points, codes).predict_proba(queries)
    return proba


def _log_features(near: Floats, far: Floats, counts: Floats, linear: Floats) -> list[Floats]:
    """Logarithms of a class's share of the visits, of its short visits, and of its labels."""
    far = far / counts + 1e-3 * np.sqrt(linear)  # where no walk arrives, the linear model decides
    far -= BACKGROUND * far.min(axis=1, keepdims=True)
    return [
        np.log(far / far.sum(axis=1, keepdims=True) + 1e-4),
        np.log(near / counts.sum(axis=-1, keepdims=True) + 0.1),
        np.log(counts + 1),
    ]


def _mix(weights: Floats, features: list[Floats], linear: Floats) -> Floats:
    walked = softmax(sum(w * one for w, one in zip(weights, features, strict=False)), axis=1)
    of_linear, uniform = np.exp(weights[len(features) :])
    return (walked + of_linear * linear + uniform / linear.shape[1]) / (1 + of_linear + uniform)


def _familiarity(visits: Floats, n_labelled: int) -> Floats:
    """Compare with the visits in the places where walks spend their time."""
    others = visits[n_labelled:].astype(np.float64)
    if others.any():
        others /= UNFAMILIAR * np.quantile(others, 0.5, weights=others, method="inverted_cdf")
    return np.append(np.ones(n_labelled), others**2 / (1 + others**2)).astype(np.float32)


def _discriminate(points: Floats, classes: Ints) -> Floats:
    """Return the points' linear discriminants, beside the points themselves."""
    members = membership(np.unique(classes, return_inverse=True)[1])
    means = members.T @ points / members.sum(axis=0)[:, None]
    within, width = np.cov((points - members @ means).T), points.shape[1]
    within += np.eye(width) * (SHRINKAGE * within.trace() / width + 1e-9)
    means -= means.mean(axis=0)
    _, directions = linalg.eigh(means.T @ means, within)
    view = points @ directions[:, ::-1][:, : len(means) - 1].astype(np.float32)
    squares = np.square(view).sum(axis=1, keepdims=True)
    view /= np.sqrt(squares + 0.1 * squares.mean() + 1e-12)  # direction tells more than length
    return np.hstack([view, OLD_POINTS * points])
