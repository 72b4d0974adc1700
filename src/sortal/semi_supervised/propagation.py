"""Spreading labels along the graph. The labelled points come first, and `codes` has their classes.

A point belongs to the class whose walks visit it most, as in Poisson learning, unless
the labels show that a straight border serves better.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from sortal._utils.types import Floats, Ints
from sortal.cluster.leaves import usual_leaves
from sortal.neighbors.graph import Graph, blend, build_graph, membership, rows_matrix
from sortal.semi_supervised.random_walks import RandomWalks

STRANGE = 0.25  # the visits, as a share of the usual, at which a point is like no labelled class
MIN_WIDTH = 4  # with fewer numbers to a point, new links would only bridge real gaps
SHRINKAGE = 0.1
OLD_POINTS, OLD_LINKS = 0.5, 0.7  # what they count for beside the discriminants
MAX_PROBES, N_FOLDS = 128, 5
MAX_LINEAR, LOOSENESS = 5000, 30  # the labels that a logistic regression learns from, and its C
BACKGROUND = 0.9  # of the fewest visits by any class; these come from walks that lost their way
SLIP = 0.02  # the chance that a label is no guide to its place
# The weights of the three clues; then the log-odds, against the walks, of the straight borders and
# of a blind guess.
PRIOR, PRIOR_SPREAD = np.array([2, 0, 0, -1.7, -3.5]), np.array([0.15, 0.15, 0.15, 1.5, 2.0])


class Spread(NamedTuple):
    """Each point's probability of each class, and of being like any of them."""

    chances: Floats
    familiarity: Floats


def spread_labels(points: Floats, graph: Graph, codes: Ints, rng: np.random.Generator) -> Spread:
    """Spread once, link the points again by what tells the classes apart, and spread again."""
    leaves = usual_leaves(points, graph, rng).labels
    spreader = _Spreader(points, codes, rng)
    chances, visits = spreader.spread(RandomWalks.plan(graph, leaves, len(codes)))
    if points.shape[1] >= MIN_WIDTH:
        relinked = build_graph(_discriminate(points, chances.argmax(axis=1)), rng)
        graph = blend([relinked, graph], [1, OLD_LINKS])
        chances, _ = spreader.spread(RandomWalks.plan(graph, leaves, len(codes)))
    return Spread(chances, _familiarity(visits, len(codes)))


class _Spreader:
    """Mixes walks with a logistic regression, in the way that best foretells held-out labels."""

    def __init__(self, points: Floats, codes: Ints, rng: np.random.Generator) -> None:
        self.classes, self.counts = membership(codes), np.bincount(codes).astype(np.float32)
        order = rng.permutation(len(codes))
        probes = order[self.counts[codes[order]] > 1][:MAX_PROBES]
        self.probes = probes = probes[codes[probes].argsort(kind="stable")]  # folds part a class
        n_classes, order = len(self.counts), order[:MAX_LINEAR]
        self.linear = _regress(points[order], codes[order], n_classes, points)
        self.linear_held = self.linear[probes]
        for fold in range(min(N_FOLDS, len(probes))):
            rest = np.setdiff1d(order, held := probes[fold::N_FOLDS])
            chances = _regress(points[rest], codes[rest], n_classes, points[held])
            self.linear_held[fold::N_FOLDS] = chances

    def spread(self, walks: RandomWalks) -> tuple[Floats, Floats]:
        """Return each point's probabilities, and the visits of the class that visits it most."""
        near, far = walks.visits(self.classes)
        clues = _clues(near, far, self.counts, self.linear)
        chances = _mix(self._weigh(walks).astype(np.float32), clues, self.linear)
        chances[: self.classes.shape[0]] = self.classes.toarray()
        return chances, (far / self.counts).max(axis=1)

    def _weigh(self, walks: RandomWalks) -> Floats:
        """Visits are symmetric, so the walks from a probe tell how often all others visit it."""
        if len(self.probes) == 0:
            return PRIOR
        starts = rows_matrix(self.probes[:, None], 1.0, n := self.classes.shape[0]).T
        near, far = (
            (one[:n] * (1 - starts.toarray())).T @ self.classes for one in walks.visits(starts)
        )
        own = self.classes[self.probes].toarray()
        clues = _clues(near, far, self.counts - own, self.linear_held)

        def surprise(weights: Floats) -> float:
            chances = _mix(weights, clues, self.linear_held)[own > 0] + SLIP / own.shape[1]
            return np.square((weights - PRIOR) / PRIOR_SPREAD).sum() / 2 - np.log(chances).sum()

        return optimize.minimize(surprise, PRIOR, bounds=[(-30, 30)] * len(PRIOR)).x


def _regress(points: Floats, codes: Ints, n_classes: int, asked: Floats) -> Floats:
    """Return a logistic regression's probabilities for the `asked` points."""
    chances, seen = np.zeros((len(asked), n_classes), np.float32), np.unique(codes)
    if len(seen) == 1:
        chances[:, seen] = 1
        return chances
    model = LogisticRegression(C=LOOSENESS, class_weight="balanced", max_iter=1000)
    with warnings.catch_warnings():  # a label or two for each class is no mistake here
        warnings.filterwarnings("ignore", "The number of unique classes")
        chances[:, seen] = model.fit(points, codes).predict_proba(asked)
    return chances


def _clues(near: Floats, far: Floats, counts: Floats, linear: Floats) -> list[Floats]:
    """Logarithms of a class's share of the visits, of its short visits, and of its labels."""
    far = far / counts + 1e-3 * np.sqrt(linear)  # where no walk arrives, only the border is left
    far -= BACKGROUND * far.min(axis=1, keepdims=True)
    return [
        np.log(far / far.sum(axis=1, keepdims=True) + 1e-4),
        np.log(near / counts.sum(axis=-1, keepdims=True) + 0.1),
        np.log(counts + 1),
    ]


def _mix(weights: Floats, clues: list[Floats], linear: Floats) -> Floats:
    walked = softmax(sum(w * clue for w, clue in zip(weights, clues, strict=False)), axis=1)
    straight, blind = np.exp(weights[len(clues) :])
    return (walked + straight * linear + blind / linear.shape[1]) / (1 + straight + blind)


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
    within, width = np.cov((points - members @ means).T), points.shape[1]
    within += np.eye(width) * (SHRINKAGE * within.trace() / width + 1e-9)
    means -= means.mean(axis=0)
    _, directions = linalg.eigh(means.T @ means, within)
    view = points @ directions[:, ::-1][:, : len(means) - 1].astype(np.float32)
    squares = np.square(view).sum(axis=1, keepdims=True)
    view /= np.sqrt(squares + 0.1 * squares.mean() + 1e-12)  # direction tells more than length
    return np.hstack([view, OLD_POINTS * points])
