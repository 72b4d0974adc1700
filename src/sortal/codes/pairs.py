"""Candidates for duplicates: each row's few nearest, in time that grows as n·log² n."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from sortal.codes.columns import in_runs
from sortal.codes.scanning import nearest
from sortal.graph.neighbours import Neighbours, search
from sortal.types import Floats, Ints

EXACT = 2**28  # comparisons; more are made only within the leaves of random trees
LEAF = 768  # rows, at most

#: Places in `asking`, and the rows that they are compared with.
Meeting = tuple[Ints, Ints]


def find_candidates(
    keys: NDArray[Any], asking: Ints, offered: Ints, k: int, verbose: bool
) -> Neighbours:
    """Return `k` rows of `offered` near each row of `asking`, nearest first. A gap is infinite.

    Two close rows are seldom parted by a cut, and so share a leaf in some tree.
    """
    best = Neighbours(np.zeros((len(asking), k), int), np.full((len(asking), k), np.inf, "f4"))
    rounds: Iterable[list[Meeting]]
    if len(asking) * len(offered) <= EXACT or len(asking) <= LEAF:
        rounds = [[(np.arange(len(asking)), run)] for run in in_runs(offered)]
        n_rounds = len(rounds)
    else:
        rng, depth = np.random.default_rng(0), max(1, math.ceil(math.log2(len(keys) / LEAF)))
        n_rounds = 2 + depth
        rounds = (_meetings(_leaves(keys, depth, rng), asking, offered) for _ in range(n_rounds))
    for meetings in tqdm(rounds, "Comparing items", n_rounds, False, disable=not verbose, delay=1):
        rows, distances = np.tile(best.rows, 2), np.tile(best.distances, 2)
        for places, others in meetings:
            found = search(keys[asking[places]].astype("f4"), keys[others].astype("f4"), k)
            fresh = places, slice(k, k + found.rows.shape[1])
            rows[fresh], distances[fresh] = others[found.rows], found.distances
        best = _nearest_distinct(rows, distances, k)
    return best


def _meetings(leaves: list[Ints], asking: Ints, offered: Ints) -> list[Meeting]:
    """Return those who ask and those on offer in each leaf that has both."""
    n_rows = sum(map(len, leaves))
    place, is_offered = np.full(n_rows, -1), np.zeros(n_rows, bool)
    place[asking], is_offered[offered] = np.arange(len(asking)), True
    each = ((place[leaf[place[leaf] >= 0]], leaf[is_offered[leaf]]) for leaf in leaves)
    return [(places, others) for places, others in each if len(places) and len(others)]


def _leaves(keys: NDArray[Any], depth: int, rng: np.random.Generator) -> list[Ints]:
    """Halve the rows again and again, each time along the line between two random ones."""
    ends = keys[rng.integers(len(keys), size=(2, depth))].astype(np.float32)
    heights = np.hstack([(ends[0] - ends[1]) @ run.T.astype(np.float32) for run in in_runs(keys)])
    leaves: list[Ints] = [np.arange(len(keys))]
    for height in heights:
        halved = (leaf[height[leaf].argpartition(len(leaf) // 2)] for leaf in leaves)
        leaves = [half for leaf in halved for half in np.array_split(leaf, 2)]
    return leaves


def _nearest_distinct(rows: Ints, distances: Floats, k: int) -> Neighbours:
    """The first `k` columns hold distinct rows. Leave out those that the others repeat."""
    for column in range(k):
        is_known = np.isfinite(distances[:, column, None])
        distances[:, k:][(rows[:, k:] == rows[:, column, None]) & is_known] = np.inf
    return nearest(rows, distances, k)
