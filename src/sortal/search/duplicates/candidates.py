"""Candidates for duplicates: each row's few nearest, in time that grows with the rows alone."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from sortal._utils.chunks import in_chunks
from sortal._utils.types import Bools, Floats, Ints
from sortal.neighbors.search import Neighbors, search
from sortal.nn.training import as_tensor
from sortal.search.kernels import nearest

EXACT = 2**28  # comparisons; more are made only within the leaves of random trees
LEAF = 384  # rows
BRANCH = 64  # leaves, whose rows are gathered and worked on at once
N_TREES = 12
FROM_A_LEAF = 4  # neighbours, the row itself among them; the other trees bring others


def find_candidates(
    keys: NDArray[Any], asking: Ints, offered: Ints, k: int, verbose: bool
) -> Neighbors:
    """Return `k` rows of `offered` near each row of `asking`, nearest first. A gap is infinite.

    Both are in rising order. Two close rows are seldom parted by a cut, and so share a leaf in some
    tree.
    """
    # One record holds all that a row has found, so that it costs one trip to memory.
    best = np.zeros(len(asking), [("rows", np.uint32, (k,)), ("distances", np.float32, (k,))])
    best["distances"] = np.inf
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
            own = best.take(places)
            own["rows"], own["distances"] = _merge(Neighbors(own["rows"], own["distances"]), found)
            best.put(places, own)
            bar.update(len(places))
    return Neighbors(best["rows"], best["distances"])


def _compare_all(
    keys: NDArray[Any], asking: Ints, offered: Ints, k: int
) -> Iterator[tuple[Ints, Neighbors]]:
    for others in in_chunks(offered, 2**14):
        for places in in_chunks(np.arange(len(asking))):
            found = search(keys[asking[places]].astype("f4"), keys[others].astype("f4"), k)
            yield places, Neighbors(others[found.rows], found.distances)


def _compare_in_trees(
    keys: NDArray[Any], asking: Ints, offered: Ints
) -> Iterator[tuple[Ints, Neighbors]]:
    """Yield places in `asking`, and what they find in their leaves, a branch at a time."""
    is_everyone = len(asking) == len(offered) == len(keys)
    place, is_offered = np.full(len(keys), -1), np.zeros(len(keys), bool)
    place[asking], is_offered[offered] = np.arange(len(asking)), True
    rng, table = np.random.default_rng(0), as_tensor(keys)
    for _ in range(N_TREES):
        for branch in _branches(keys, rng):
            places = branch if is_everyone else place[branch]
            asks = places >= 0
            points = table.index_select(0, as_tensor(branch)).float().numpy()
            found = _compare_in_leaves(
                points, asks, asks if is_everyone else is_offered[branch], rng
            )
            yield places[asks], Neighbors(branch[found.rows[asks]], found.distances[asks])


def _compare_in_leaves(
    points: Floats, asks: Bools, offers: Bools, rng: np.random.Generator
) -> Neighbors:
    shape = len(points), FROM_A_LEAF
    best = Neighbors(np.zeros(shape, np.uint32), np.full(shape, np.inf, np.float32))
    for leaf in _leaves(points, rng):
        if len(own := leaf[asks[leaf]]) and len(others := leaf[offers[leaf]]):
            found = search(points[own], points[others], FROM_A_LEAF)
            filled = own, slice(found.rows.shape[1])
            best.rows[filled], best.distances[filled] = others[found.rows], found.distances
    return best


def _branches(keys: NDArray[Any], rng: np.random.Generator) -> list[Ints]:
    """Order the rows by their sides of 16 planes, and cut that order into equal parts.

    Unlike halving again and again, this costs a row the same however many there are.
    """
    lines = as_tensor(_lines(keys, 16, rng))
    sample = as_tensor(keys[:: 1 + len(keys) // 4096]).float()
    middles = (sample @ lines.T).median(dim=0).values
    sides = ((as_tensor(run).float() @ lines.T > middles).numpy() for run in in_chunks(keys))
    ways = np.concatenate([np.packbits(run).view(">u2") for run in sides], dtype=np.uint16)
    n_branches = math.ceil(len(keys) / (BRANCH * LEAF))
    return [np.sort(rows) for rows in np.array_split(ways.argsort(kind="stable"), n_branches)]


def _leaves(points: Floats, rng: np.random.Generator) -> list[Ints]:
    n_leaves = math.ceil(len(points) / LEAF)
    lines = _lines(points, math.ceil(math.log2(n_leaves)), rng)
    heights = (as_tensor(lines) @ as_tensor(points).T).numpy()
    return _halve(np.arange(len(points)), n_leaves, heights)


def _lines(keys: NDArray[Any], n: int, rng: np.random.Generator) -> Floats:
    """Directions from one random row to another."""
    return np.subtract(*keys[rng.integers(len(keys), size=(2, n))], dtype=np.float32)


def _halve(rows: Ints, n_groups: int, heights: Floats) -> list[Ints]:
    if n_groups == 1:
        return [rows]
    cut = len(rows) * (n_low := n_groups // 2) // n_groups
    low, high = np.split(rows[heights[0, rows].argpartition(cut)], [cut])
    return _halve(low, n_low, heights[1:]) + _halve(high, n_groups - n_low, heights[1:])


def _merge(known: Neighbors, found: Neighbors) -> Neighbors:
    """Keep the nearest of both, and no row twice."""
    distances = found.distances.copy()
    for row, distance in zip(known.rows.T, known.distances.T, strict=True):
        distances[(found.rows == row[:, None]) & np.isfinite(distance)[:, None]] = np.inf
    both = np.hstack([known.rows, found.rows]), np.hstack([known.distances, distances])
    return nearest(*both, known.rows.shape[1])
