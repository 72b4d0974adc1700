"""The inner loops of search, on NumKong's kernels and all cores.

Distances are Euclidean, between rows of int8 or float32.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numkong
import numpy as np
import torch
from numpy.typing import NDArray

from sortal._utils.types import Bytes, Floats, Ints
from sortal.neighbors.search import Neighbors
from sortal.search.hasher import Encoding

BLOCK = 2**19  # values that a thread works on at once
WORTH_A_THREAD = 2**16  # values in a task

Task = TypeVar("Task")
Result = TypeVar("Result")


def signs(codes: Bytes, n_bits: int) -> NDArray[np.int8]:
    """Unpack codes to −1 and 1.

    >>> signs(np.array([[0b10100000]], np.uint8), 4)
    array([[ 1, -1,  1, -1]], dtype=int8)
    """
    return 2 * np.unpackbits(codes, axis=1, count=n_bits).view(np.int8) - 1


def pack(rows: NDArray[Any]) -> Any:
    """Lay rows out for the kernels that compare many queries with them."""
    return numkong.dots_pack(rows, dtype="int8" if rows.dtype == np.int8 else "float32")


def shortlist_and_rerank(
    queries: Encoding, packed_signs: Any, features: NDArray[Any], k: int, size: int
) -> Neighbors:
    """Shortlist `size` rows by Hamming distance, and return the `k` with the nearest features.

    Each differing bit counts by how much the query asks for it. That sum falls as the dot product
    of the asks and the signs rises.
    """
    n, size = len(features), min(size, len(features))

    def answer(block: slice) -> Neighbors:
        agreement = np.asarray(numkong.dots_packed(queries.asks[block], packed_signs))
        rows = agreement.argpartition(n - size, axis=1)[:, n - size :]
        asking = queries.features[block].repeat(size, axis=0)
        squares = np.asarray(numkong.sqeuclidean(asking, features.take(rows.ravel(), axis=0)))
        return nearest(rows, np.sqrt(squares.reshape(rows.shape), dtype=np.float32), k)

    step = max(1, BLOCK // max(n, size * features.shape[1] // 4))
    blocks = [slice(start, start + step) for start in range(0, len(queries.asks), step)]
    found = _do(answer, blocks, BLOCK * len(blocks))
    return Neighbors(*map(np.concatenate, zip(*found, strict=True)))


def scan_cells(
    queries: NDArray[Any],
    read: Callable[[slice], NDArray[Any]],
    bounds: Ints,
    probes: Ints,
    k: int,
) -> Neighbors:
    """Return each query's `k` nearest rows in the cells that it probes, which hold at least `k`.

    Cell c is the rows `bounds[c]` to `bounds[c + 1]`, which `read` gives. A query's first cell
    sets a limit that few rows of the others pass, so that little is left to sort.
    """
    limits = np.full(len(queries), np.inf, np.float32)

    def scan(is_first: bool, task: tuple[int, Ints]) -> tuple[Ints, Ints, Floats]:
        cell, askers = task
        rows = pack(read(slice(bounds[cell], bounds[cell + 1])))
        distances = np.asarray(numkong.euclideans_packed(queries[askers], rows))
        if is_first and distances.shape[1] >= k:
            places = distances.argpartition(k - 1, axis=1)[:, :k]
            limits[askers] = distances[np.arange(len(askers)), places[:, -1]]
            who, where = np.arange(len(askers)).repeat(k), places.ravel()
        else:
            passed = np.flatnonzero(distances < limits[askers, None])
            who, where = np.divmod(passed, distances.shape[1])
        return askers[who], bounds[cell] + where, distances[who, where].astype(np.float32)

    found, sizes = [], np.diff(bounds)
    for is_first, cells in ((True, probes[:, :1]), (False, probes[:, 1:])):
        found += _do(partial(scan, is_first), list(_by_cell(cells, bounds)), sizes[cells].sum())
    askers, rows, distances = map(np.concatenate, zip(*found, strict=True))
    order = (askers << 32 | distances.view(np.uint32)).argsort()  # such floats sort as their bits
    counts = np.bincount(askers)
    best = order[(counts.cumsum() - counts)[:, None] + np.arange(k)]
    return Neighbors(rows[best], distances[best])


def nearest(rows: Ints, distances: Floats, k: int) -> Neighbors:
    """Keep the `k` least distances of each query, in order."""
    order = distances.argsort(axis=1)[:, :k]
    return Neighbors(np.take_along_axis(rows, order, 1), np.take_along_axis(distances, order, 1))


def _do(work: Callable[[Task], Result], tasks: Sequence[Task], n_values: float) -> list[Result]:
    """Work on as many threads as torch uses, unless small tasks would only queue for Python."""
    if len(tasks) <= 1 or n_values < WORTH_A_THREAD * len(tasks):
        return list(map(work, tasks))
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(work, tasks))


def _by_cell(probes: Ints, bounds: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each cell with the queries that probe it, a block of them at a time."""
    askers = probes.ravel().argsort() // max(1, probes.shape[1])
    sizes = np.bincount(probes.ravel())
    ends = sizes.cumsum()
    for cell in np.flatnonzero(sizes).tolist():
        step = max(1, BLOCK // (bounds[cell + 1] - bounds[cell]))
        for start in range(ends[cell] - sizes[cell], ends[cell], step):
            yield cell, askers[start : min(start + step, ends[cell])]
