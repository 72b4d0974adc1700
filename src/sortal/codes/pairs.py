"""Candidates for duplicates: each row's few nearest, in time that grows with the rows alone."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from sortal.codes.scanning import nearest
from sortal.graph.neighbours import Neighbours, search
from sortal.inputs.items import in_runs
from sortal.training import as_tensor
from sortal.types import Bools, Floats, Ints

EXACT = 2**28  # comparisons; more are made only within the leaves of random trees
LEAF = 384  # rows
BRANCH = 64  # leaves, whose rows are gathered and worked on at once
N_TREES = 12
FROM_A_LEAF = 4  # neighbours, the row itself among them; the other trees bring others


def find_candidates(
    keys: NDArray[Any], asking: Ints, offered: Ints, k: int, verbose: bool
) -> Neighbours:
    """Return `k` rows of `offered` near each row of `asking`, nearest first. A gap is infinite.

    Two close rows are seldom parted by a cut, and so share a leaf in some tree.
    """
    best = _nobody(len(asking), k)
    is_exact = len(asking) * len(offered) <= EXACT or len(asking) <= 2 * LEAF
    finds = (
        _compare_all(keys, asking, offered, k)
        if is_exact
        else _compare_in_trees(keys, asking, offered)
    )
    n_rounds = math.ceil(len(offered) / 2**14) if is_exact else N_TREES
    bar = tqdm(None, "Comparing items", n_rounds * len(asking), False, disable=not verbose, delay=1)
    with bar:
        for places, found in finds:
            known = Neighbours(best.rows[places], best.distances[places])
            best.rows[places], best.distances[places] = _merge(known, found)
            bar.update(len(places))
    return best


def _compare_all(
    keys: NDArray[Any], asking: Ints, offered: Ints, k: int
) -> Iterator[tuple[Ints, Neighbours]]:
    for others in in_runs(offered, 2**14):
        for places in in_runs(np.arange(len(asking))):
            found = search(keys[asking[places]].astype("f4"), keys[others].astype("f4"), k)
            yield places, Neighbours(others[found.rows], found.distances)


def _compare_in_trees(
    keys: NDArray[Any], asking: Ints, offered: Ints
) -> Iterator[tuple[Ints, Neighbours]]:
    """Yield places in `asking`, and what they find in their leaves, a branch at a time."""
    place, is_offered = np.full(len(keys), -1), np.zeros(len(keys), bool)
    place[asking], is_offered[offered] = np.arange(len(asking)), True
    rng = np.random.default_rng(0)
    for _ in range(N_TREES):
        for branch in _divide(keys, BRANCH * LEAF, rng):
            branch.sort()
            asks = place[branch] >= 0
            found = _compare_in_leaves(keys[branch].astype("f4"), asks, is_offered[branch], rng)
            yield place[branch[asks]], Neighbours(branch[found.rows[asks]], found.distances[asks])


def _compare_in_leaves(
    points: Floats, asks: Bools, offers: Bools, rng: np.random.Generator
) -> Neighbours:
    best = _nobody(len(points), FROM_A_LEAF)
    for leaf in _divide(points, LEAF, rng):
        if len(own := leaf[asks[leaf]]) and len(others := leaf[offers[leaf]]):
            found = search(points[own], points[others], FROM_A_LEAF)
            filled = own, slice(found.rows.shape[1])
            best.rows[filled], best.distances[filled] = others[found.rows], found.distances
    return best


def _divide(keys: NDArray[Any], size: int, rng: np.random.Generator) -> list[Ints]:
    """Halve the rows down to groups of this size, each time along the line between two of them."""
    n_groups = math.ceil(len(keys) / size)
    ends = keys[rng.integers(len(keys), size=(2, math.ceil(math.log2(n_groups))))].astype("f4")
    lines, heights = as_tensor(ends[0] - ends[1]), np.empty((ends.shape[1], len(keys)), "f4")
    for run, own in zip(in_runs(keys, 2**14), in_runs(heights.T, 2**14), strict=True):
        own.T[:] = (lines @ as_tensor(run).float().T).numpy()
    return _halve(np.arange(len(keys)), n_groups, heights)


def _halve(rows: Ints, n_groups: int, heights: Floats) -> list[Ints]:
    if n_groups == 1:
        return [rows]
    cut = len(rows) * (n_low := n_groups // 2) // n_groups
    low, high = np.split(rows[heights[0, rows].argpartition(cut)], [cut])
    return _halve(low, n_low, heights[1:]) + _halve(high, n_groups - n_low, heights[1:])


def _nobody(n: int, k: int) -> Neighbours:
    return Neighbours(np.zeros((n, k), np.uint32), np.full((n, k), np.inf, np.float32))


def _merge(known: Neighbours, found: Neighbours) -> Neighbours:
    """Keep the nearest of both, and no row twice."""
    distances = found.distances.copy()
    for row, distance in zip(known.rows.T, known.distances.T, strict=True):
        distances[(found.rows == row[:, None]) & np.isfinite(distance)[:, None]] = np.inf
    both = np.hstack([known.rows, found.rows]), np.hstack([known.distances, distances])
    return nearest(*both, known.rows.shape[1])
