"""Approximate nearest neighbours by an inverted file (IVF).

k-means partitions the rows into cells, and a query is compared only with the rows of the cells
that it probes. The neighbour graph, the search for duplicates and an index's queries all work so.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numkong
import numpy as np
import torch
from numpy.typing import NDArray
from tqdm.auto import tqdm

from sortal._utils.chunks import chunk_size, in_chunks
from sortal._utils.types import Floats, Ints
from sortal.neighbors.search import Neighbors, Search, find_centres, merge_neighbors, search

GRAPH_CANDIDATES = 4096  # compared with each point
GRAPH_CELL, GRAPH_PROBES = 160, 16  # points in a cell, and the cells that each votes for
EXACT = 2**28  # comparisons; `find_close` makes more only within cells
FEW_QUERIES = 768  # cost less to compare with every row than the cells would cost to build
CELL, PROBES = 320, 8  # rows in a cell, and the cells that `find_close` searches for each query
PER_CENTRE = 64  # rows that k-means learns from; with fewer, the cells are less even
FEW_CENTRES = 256  # more are put in cells of their own
MAX_CELL = 8192  # rows that are searched. Only rows that are all but equal crowd a cell so.
QUERIES = 4096  # whose answers are merged at once, within the processor's cache
BLOCK = 2**19  # values that a thread works on at once
WORTH_A_THREAD = 2**16  # values in a task

Task = TypeVar("Task")
Result = TypeVar("Result")


class InvertedLists(NamedTuple):
    """Row numbers, cell by cell. Cell c holds `rows[bounds[c] : bounds[c + 1]]`."""

    rows: Ints
    bounds: Ints

    @classmethod
    def of(cls, cells: Ints, n_cells: int) -> "InvertedLists":
        """List each row under the cells that it names, `(n, cells for each row)`.

        >>> InvertedLists.of(np.array([[2], [0], [2]]), 3)
        InvertedLists(rows=array([1, 0, 2]), bounds=array([0, 1, 1, 3]))
        """
        flat = cells.astype(np.min_scalar_type(n_cells)).ravel()  # 16 bits sort in linear time
        bounds = np.bincount(flat + 1, minlength=n_cells + 1).cumsum()
        rows = flat.argsort(kind="stable")
        return cls(np.floor_divide(rows, cells.shape[1], out=rows), bounds)

    @property
    def sizes(self) -> Ints:
        return self.bounds[1:] - self.bounds[:-1]

    def cell(self, number: int | np.integer[Any]) -> Ints:
        return self.rows[self.bounds[number] : self.bounds[number + 1]]


def partition(
    points: NDArray[Any], centres: Floats, n_probes: int = 1, find: Search = search
) -> tuple[InvertedLists, Ints]:
    """Put each point in the cell of its nearest centre, and also return its nearest few cells."""
    probes = find(points, centres, n_probes).rows
    return InvertedLists.of(probes[:, :1], len(centres)), probes


def find_neighbors(points: Floats, k: int, rng: np.random.Generator) -> Neighbors:
    """Return each point's `k` nearest other points, or all of them if there are fewer.

    The members of a cell share their probes, so that one matrix product serves them all.
    """
    n, k = len(points), min(k, len(points) - 1)
    rows, distances = np.empty((n, k + 1), np.int64), np.empty((n, k + 1), np.float32)
    for members, candidates in _shared_candidates(points, rng):
        found, distances[members] = search(points[members], points.take(candidates, 0), k + 1)
        rows[members] = candidates[found]
    # Rounding can put a close neighbour before the point itself, or crowd the point out.
    itself = rows == np.arange(n)[:, None]
    itself[:, -1] |= ~itself.any(axis=1)
    return Neighbors(rows[~itself].reshape(n, k), distances[~itself].reshape(n, k))


def _shared_candidates(points: Floats, rng: np.random.Generator) -> Iterator[tuple[Ints, Ints]]:
    """Yield the members of each cell, with the rows of the cells that they lie nearest to."""
    if len(points) <= 1.5 * GRAPH_CANDIDATES:
        yield np.arange(len(points)), np.arange(len(points))
        return
    centres = find_centres(points, len(points) // GRAPH_CELL, rng)
    lists, probes = partition(points, centres, GRAPH_PROBES)
    sizes, weights = lists.sizes, 1 / np.arange(1, GRAPH_PROBES + 1, dtype=np.float32)
    for own in np.flatnonzero(sizes):
        members, votes = lists.cell(own), np.zeros(len(centres), np.float32)
        np.add.at(votes, probes[members].ravel(), np.tile(weights, len(members)))
        votes[own] = np.inf
        ranking = (-votes).argsort(kind="stable")
        n_cells = sizes[ranking].cumsum().searchsorted(GRAPH_CANDIDATES) + 1
        yield members, np.concatenate([lists.cell(cell) for cell in ranking[:n_cells]])


def find_close(
    queries: NDArray[Any], references: NDArray[Any], k: int, verbose: bool = False
) -> Neighbors:
    """Return `k` near references for each query, in time that grows about as the rows do.

    Each query has its own probes, so a very close reference is seldom missed, even across a border.
    A gap among the answers is infinitely far.
    """
    if len(queries) * len(references) > EXACT and len(queries) > FEW_QUERIES:
        # Within one set, either row of a pair can find the other, so fewer probes do.
        n_probes = PROBES if queries is references else 2 * PROBES
        return _search_cells(queries, references, k, n_probes, verbose)
    groups = [(np.arange(len(queries)), rows, k) for rows in in_chunks(np.arange(len(references)))]
    return _compare(queries, references, groups, k, verbose)


def _search_cells(
    queries: NDArray[Any], references: NDArray[Any], k: int, n_probes: int, verbose: bool = False
) -> Neighbors:
    """Build an inverted file and search it. Its centres, if many, are searched in the same way."""
    n_cells = max(math.isqrt(len(references)), len(references) // CELL)
    find = partial(_search_cells, n_probes=n_probes) if n_cells > FEW_CENTRES else search
    centres = find_centres(references, n_cells, np.random.default_rng(0), PER_CENTRE, find=find)
    lists, probes = partition(references, centres, n_probes if queries is references else 1, find)
    if queries is not references:
        probes = find(queries, centres, n_probes).rows
    probes, groups = probes.astype(np.min_scalar_type(n_cells)), []  # they would hold gigabytes
    for cells, n_kept in ((probes[:, :1], k), (probes[:, 1:], math.ceil(k / 3))):
        visitors = InvertedLists.of(cells, n_cells)
        visitors = visitors._replace(rows=visitors.rows.astype(np.uint32))
        used = np.flatnonzero(lists.sizes * visitors.sizes)
        groups += [(visitors.cell(cell), lists.cell(cell)[:MAX_CELL], n_kept) for cell in used]
    return _compare(queries, references, groups, k, verbose)


def _compare(
    queries: NDArray[Any],
    references: NDArray[Any],
    groups: Sequence[tuple[Ints, Ints, int]],
    k: int,
    verbose: bool,
) -> Neighbors:
    """Keep each query's `k` nearest. A group is some queries, their references, and a lesser k."""
    # One record holds all that a query has found, so that it costs one trip to memory.
    best = np.zeros(len(queries), [("rows", np.uint32, (k,)), ("distances", np.float32, (k,))])
    best["distances"] = np.inf
    tasks = [(own, *rest) for group, *rest in groups for own in in_chunks(group, QUERIES)]
    bar = tqdm(tasks, "Comparing items", leave=False, disable=not verbose, delay=1)
    for own, others, n_kept in bar:
        rows, distances = search(queries.take(own, 0), references.take(others, 0), n_kept)
        known = best.take(own)
        parts = (known["rows"], known["distances"]), (others[rows], distances)
        known["rows"], known["distances"] = merge_neighbors(parts, k)
        best.put(own, known)
    return Neighbors(best["rows"], best["distances"])


def scan_cells(
    queries: NDArray[Any],
    read: Callable[[slice], NDArray[Any]],
    bounds: Ints,
    probes: Ints,
    k: int,
) -> Neighbors:
    """Return each query's `k` nearest rows in the stored cells that it probes, which hold enough.

    Cell c is the rows `bounds[c]` to `bounds[c + 1]`, which `read` gives as int8 or float32. They
    are compared as they are, which suits a few queries and many answers. A query's first cell sets
    a limit that few rows of the others pass, so that little is left to sort.
    """
    limits = np.full(len(queries), np.inf, np.float32)

    def scan(is_first: bool, task: tuple[int, Ints]) -> tuple[Ints, Ints, Floats]:
        cell, own = task
        rows = pack(read(slice(bounds[cell], bounds[cell + 1])))
        distances = np.asarray(numkong.euclideans_packed(queries[own], rows))
        if is_first and distances.shape[1] >= k:
            places = distances.argpartition(k - 1, axis=1)[:, :k]
            limits[own] = distances[np.arange(len(own)), places[:, -1]]
            query, row = np.arange(len(own)).repeat(k), places.ravel()
        else:
            passed = np.flatnonzero(distances < limits[own, None])
            query, row = np.divmod(passed, distances.shape[1])
        return own[query], bounds[cell] + row, distances[query, row].astype(np.float32)

    hits, sizes = [], np.diff(bounds)
    for is_first, cells in ((True, probes[:, :1]), (False, probes[:, 1:])):
        visitors, tasks = InvertedLists.of(cells, len(sizes)), []
        for cell in np.flatnonzero(visitors.sizes).tolist():
            own, size = visitors.cell(cell), chunk_size(int(sizes[cell]), BLOCK)
            blocks = in_chunks(own, size) if len(own) > size else [own]  # quicker for one query
            tasks += [(cell, block) for block in blocks]
        hits += map_threads(partial(scan, is_first), tasks, sizes[cells].sum())
    owners, rows, distances = map(np.concatenate, zip(*hits, strict=True))
    order = (owners << 32 | distances.view(np.uint32)).argsort()  # such floats sort as their bits
    counts = np.bincount(owners)
    best = order[(counts.cumsum() - counts)[:, None] + np.arange(k)]
    return Neighbors(rows[best], distances[best])


def pack(rows: NDArray[Any]) -> Any:
    """Lay rows out for NumKong's kernels, which compare many queries with them."""
    return numkong.dots_pack(rows, dtype="int8" if rows.dtype == np.int8 else "float32")


def map_threads(
    work: Callable[[Task], Result], tasks: Sequence[Task], n_values: float
) -> list[Result]:
    """Work on as many threads as torch uses, unless small tasks would only queue for Python."""
    if len(tasks) <= 1 or n_values < WORTH_A_THREAD * len(tasks):
        return list(map(work, tasks))
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(work, tasks))
