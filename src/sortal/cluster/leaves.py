"""Leaves: a few hundred small groups of points, each almost surely of one kind."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sortal._utils.types import Floats, Ints
from sortal.neighbors.graph import Graph, membership, number_by_size, random_walk, take_step
from sortal.neighbors.search import find_centres, search

LEAVES = 250
LEAF_SIZE = 6  # the fewest points a leaf should average
SMOOTHING_STEPS = 6
VOTING_ROUNDS = 8
MAX_COMPONENTS = 250
SIZE_PENALTY = 0.1  # the share of a point's votes that a leaf of average size forfeits


@dataclass(frozen=True)
class Leaves:
    """Each point's leaf, and all that the tree needs to know of the leaves.

    A row of `totals` is a leaf's volume (its share of all edge weight), its number of points, and
    the sums of their squared lengths and of their coordinates. So a merged cluster's row is the sum
    of its parts' rows. Lengths are shares of the data's radius.
    """

    labels: Ints
    adjacency: Floats  # (leaves, leaves), as shares of all edge weight
    totals: Floats
    edge_length: float  # the graph's


def radius(totals: Floats) -> Floats:
    """The root-mean-square distance of a cluster's points from their mean, and at least 0.01."""
    count, squares, sums = totals[..., 1], totals[..., 2], totals[..., 3:]
    return np.sqrt(squares / count - np.square(sums).sum(axis=-1) / count**2 + 1e-4)


def count_leaves(n_points: int, n_clusters: int) -> int:
    """How many leaves to ask for, so that this many clusters can be made of them."""
    return max(3 * n_clusters, min(LEAVES, n_points // LEAF_SIZE))


def find_leaves(
    points: Floats, graph: Graph, n_leaves: int, at_least: int, rng: np.random.Generator
) -> Leaves:
    """Smooth the points along the graph, run k-means, then let neighbours vote on the borders."""
    transitions, smooth = random_walk(graph.adjacency), points
    for _ in range(SMOOTHING_STEPS):
        smooth = take_step(transitions, smooth)
    labels = _nearest_centre(smooth, n_leaves, rng)
    if labels.max() + 1 < at_least:  # smoothing has made some points equal
        labels = _nearest_centre(points, n_leaves, rng)
    labels = _split_by_component(graph, labels)
    for _ in range(VOTING_ROUNDS):
        voted = _vote(transitions, labels, rng)
        if voted.max() + 1 >= at_least:
            labels = voted
    return _summarise(points, graph, labels)


def usual_leaves(points: Floats, graph: Graph, rng: np.random.Generator) -> Leaves:
    """As `find_leaves`, where no number of clusters is asked for."""
    return find_leaves(points, graph, count_leaves(len(points), 2), 2, rng)


def leaf_adjacency(graph: Graph, labels: Ints) -> Floats:
    """Return the share of all edge weight that lies between any two leaves."""
    members = membership(labels)
    adjacency = (members.T.tocsr() @ (graph.adjacency @ members)).toarray().astype(np.float64)
    return (adjacency + adjacency.T) / (2 * adjacency.sum())


def _nearest_centre(points: Floats, n_centres: int, rng: np.random.Generator) -> Ints:
    return _renumber(search(points, find_centres(points, n_centres, rng), 1).rows[:, 0])


def _split_by_component(graph: Graph, labels: Ints) -> Ints:
    """Split leaves that span components of the graph. k-means seldom notices a small component."""
    _, components = connected_components(graph.adjacency, connection="strong")  # needs no transpose
    by_size = number_by_size(components)
    return _renumber(labels * MAX_COMPONENTS + np.where(by_size < MAX_COMPONENTS, by_size, 0))


def _vote(transitions: sparse.csr_array, labels: Ints, rng: np.random.Generator) -> Ints:
    """Move points to their neighbours' leaf. A fifth sit out, or pairs would swap for ever."""
    votes = transitions @ membership(labels)
    sizes = np.bincount(labels)
    scores = votes.data - (SIZE_PENALTY * sizes / sizes.mean()).astype(np.float32)[votes.indices]
    starts = votes.indptr[:-1]
    best = np.repeat(np.maximum.reduceat(scores, starts), np.diff(votes.indptr))
    winners = np.maximum.reduceat(np.where(scores == best, votes.indices, 0), starts)
    return _renumber(np.where(rng.random(len(labels)) < 0.8, winners, labels))


def _renumber(labels: Ints) -> Ints:
    return np.cumsum(np.bincount(labels) > 0)[labels] - 1


def _summarise(points: Floats, graph: Graph, labels: Ints) -> Leaves:
    members, adjacency = membership(labels), leaf_adjacency(graph, labels)
    unit = points.astype(np.float64) / (np.sqrt(points.var(axis=0).sum()) or 1.0)
    squares, sums = members.T @ np.square(unit).sum(axis=1), members.T @ unit
    totals = np.column_stack([adjacency.sum(axis=1), np.bincount(labels), squares, sums])
    return Leaves(labels, adjacency, totals, graph.edge_length)
