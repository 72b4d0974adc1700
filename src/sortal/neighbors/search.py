"""Exact nearest neighbours from matrix products, with no n × n matrix, and k-means."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import pad

from sortal._utils.chunks import chunk_size, slices
from sortal._utils.types import Floats, Ints
from sortal.nn.products import linear
from sortal.nn.training import as_tensor

BLOCK = 2**20  # distances held at once; this many stay in the processor's cache
TILE = 32  # queries
SMALL = 2**22  # multiplications; a larger search is padded to a round shape, for a quicker kernel
FEW = 8  # neighbours that are quicker found one by one
GROUP = 8  # columns that `_smallest` rules out at a stroke


class Neighbors(NamedTuple):
    """Row numbers and Euclidean distances, each `(n, k)`, nearest first."""

    rows: Ints
    distances: Floats


#: Queries, references and k → each query's nearest references.
Search = Callable[[NDArray[Any], NDArray[Any], int], Neighbors]


@torch.no_grad()
def search(queries: NDArray[Any], references: NDArray[Any], k: int) -> Neighbors:
    """Return each query's `k` nearest references, or all if there are fewer. Rows may be int8."""
    n, k, moved = len(queries), min(k, len(references)), as_tensor(_as_floats(references))
    # ‖q − r‖² = ‖q‖² + ‖r‖² − 2 q·r cancels badly far from the origin, so move the origin.
    moved = moved - (origin := moved.mean(dim=0))
    lengths, is_small = moved.square().sum(dim=1), n * references.size < SMALL
    if not is_small:
        lengths = pad(lengths, (0, -len(lengths) % 128), value=torch.inf)
        moved = pad(moved, (0, 0, 0, -len(moved) % 128))
    moved *= -2
    # Small results that piled up between the large scores would keep their memory from reuse.
    rows, squares = torch.empty(n, k, dtype=torch.int64), moved.new_empty(n, k)
    for span in slices(n, TILE * chunk_size(TILE * len(moved), BLOCK)):
        block = as_tensor(queries[span]) - origin
        if is_small:
            scores = nn.functional.linear(block, moved, lengths)
        else:
            scores = linear(pad(block, (0, 0, 0, -len(block) % TILE)), moved, lengths)
        least, rows[span] = _smallest(scores[: len(block)], k)
        torch.add(least, block.square().sum(dim=1, keepdim=True), out=squares[span])
    return Neighbors(rows.numpy(), squares.clamp_(min=0).sqrt_().numpy())


def merge_neighbors(parts: Iterable[tuple[Ints, Floats]], k: int) -> Neighbors:
    """Keep each query's `k` nearest of all the rows and distances that it has found."""
    rows, distances = map(np.hstack, zip(*parts, strict=True))
    order = distances.argsort(axis=1)[:, :k]
    return Neighbors(np.take_along_axis(rows, order, 1), np.take_along_axis(distances, order, 1))


@torch.no_grad()
def closest(queries: Tensor, references: Tensor) -> tuple[Tensor, Tensor]:
    """Return the row of each of a few queries' nearest reference, and its exact distance."""
    origin = references.mean(dim=0)
    moved = references - origin
    scores = linear(queries - origin, -2 * moved, moved.square().sum(dim=1))
    rows = scores.argmin(dim=1) if torch.compiler.is_exporting() else _smallest(scores, 1)[1][:, 0]
    return rows, (queries - references.index_select(0, rows)).square().sum(dim=1).sqrt()


def find_centres(
    points: NDArray[Any],
    n_centres: int,
    rng: np.random.Generator,
    per_centre: int = 32,
    n_steps: int = 4,
    find: Search = search,
) -> Floats:
    """Return rough k-means centres: a few of Lloyd's steps on a sample, from random points."""
    sample = _as_floats(points[rng.permutation(len(points))[: per_centre * n_centres]])
    return refine_centres(sample, sample[:n_centres].copy(), n_steps, find)


def refine_centres(points: Floats, first: Floats, n_steps: int, find: Search = search) -> Floats:
    """Return the `first` centres after so many of Lloyd's steps."""
    sample, centres = as_tensor(points), as_tensor(first)
    for _ in range(n_steps):
        cell = as_tensor(find(points, centres.numpy(), 1).rows[:, 0]).long()
        sizes = torch.bincount(cell, minlength=len(centres))[:, None]
        sums = torch.zeros_like(centres).index_add_(0, cell, sample)
        centres = torch.where(sizes > 0, sums / sizes, centres)
    return centres.numpy()


def _as_floats(rows: NDArray[Any]) -> Floats:
    return rows.astype(np.result_type(rows, np.float32), copy=False)


def _smallest(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`topk` of each row, but faster: the k least values lie in the k groups of least minimum."""
    n, width = scores.shape
    n_groups = width // GROUP
    if k == 1 or (k <= FEW and width <= 1024):
        return _pick_off(scores.numpy(), k)
    if n_groups < 4 * k:
        return scores.topk(k, largest=False)
    minima = scores[:, : GROUP * n_groups].view(n, GROUP, n_groups).amin(dim=1)
    groups = minima.topk(k, largest=False, sorted=False).indices
    columns = (groups[:, :, None] + n_groups * torch.arange(GROUP)).flatten(1)
    columns = torch.cat([columns, torch.arange(GROUP * n_groups, width).expand(n, -1)], dim=1)
    values, chosen = scores.gather(1, columns).topk(k, largest=False)
    return values, columns.gather(1, chosen)


def _pick_off(scores: Floats, k: int) -> tuple[Tensor, Tensor]:
    """Take each row's least value `k` times, spoiling `scores`. NumPy's argmin is vectorised."""
    values, columns = np.empty((k, len(scores)), scores.dtype), np.empty((k, len(scores)), np.int64)
    cells, starts = scores.ravel(), np.arange(0, scores.size, scores.shape[1])
    for rank in range(k):
        places = starts + scores.argmin(axis=1, out=columns[rank])
        values[rank], cells[places] = cells[places], np.inf
    return torch.from_numpy(values.T), torch.from_numpy(columns.T)
