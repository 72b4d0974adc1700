"""Nearest neighbours from matrix products, with no n × n matrix.

Points are split into k-means cells. Each cell is then compared with a fixed budget of candidates,
taken from the cells that its members lie nearest to. Sets within the budget are searched exactly.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from sortal._utils.types import Floats, Ints
from sortal.nn.products import linear
from sortal.nn.training import as_tensor

CANDIDATES = 4096  # compared with each point
CELL_SIZE = 160
BLOCK = 2**20  # distances held at once; this many stay in the processor's cache
SMALL = 2**22  # multiplications; a larger search is padded to a round shape, for a quicker kernel
FEW = 8  # neighbours that are quicker found one by one
GROUP = 8  # columns that `_smallest` rules out at a stroke


class Neighbors(NamedTuple):
    """Row numbers and Euclidean distances, each `(n, k)`, nearest first."""

    rows: Ints
    distances: Floats


def find_neighbors(points: Floats, k: int, rng: np.random.Generator) -> Neighbors:
    """Return each point's `k` nearest other points, or all of them if there are fewer."""
    k = min(k, len(points) - 1)
    x = as_tensor(points)
    rows = torch.empty(len(x), k + 1, dtype=torch.int64)
    distances = torch.empty(len(x), k + 1)
    for members, candidates in _searches(x, rng):
        found, distances[members] = _search(x[members], x.index_select(0, candidates), k + 1)
        rows[members] = candidates[found]
    # Rounding can put a close neighbour before the point itself, or crowd the point out.
    itself = rows == torch.arange(len(x))[:, None]
    itself[:, -1] |= ~itself.any(dim=1)
    shape = (len(x), k)
    return Neighbors(rows[~itself].view(shape).numpy(), distances[~itself].view(shape).numpy())


def search(queries: Floats, references: Floats, k: int) -> Neighbors:
    """Return each query's `k` nearest references, exactly."""
    rows, distances = _search(as_tensor(queries), as_tensor(references), min(k, len(references)))
    return Neighbors(rows.numpy(), distances.numpy())


@torch.no_grad()
def closest(queries: Tensor, references: Tensor) -> tuple[Tensor, Tensor]:
    """Return the row of each of a few queries' nearest reference, and its exact distance."""
    origin = references.mean(dim=0)
    moved = references - origin
    scores = linear(queries - origin, -2 * moved, moved.square().sum(dim=1))
    rows = scores.argmin(dim=1) if torch.compiler.is_exporting() else _smallest(scores, 1)[1][:, 0]
    return rows, (queries - references.index_select(0, rows)).square().sum(dim=1).sqrt()


def find_centres(
    points: Floats, n_centres: int, rng: np.random.Generator, per_centre: int = 32, n_steps: int = 4
) -> Floats:
    """Return rough k-means centres: a few of Lloyd's steps on a sample, from random points."""
    sample = points[rng.permutation(len(points))[: per_centre * n_centres]]
    return refine_centres(sample, sample[:n_centres].copy(), n_steps)


def refine_centres(points: Floats, first: Floats, n_steps: int) -> Floats:
    """Return the `first` centres after so many of Lloyd's steps."""
    sample, centres = as_tensor(points), as_tensor(first)
    for _ in range(n_steps):
        cell = _search(sample, centres, 1)[0][:, 0]
        sizes = torch.bincount(cell, minlength=len(centres))[:, None]
        sums = torch.zeros_like(centres).index_add_(0, cell, sample)
        centres = torch.where(sizes > 0, sums / sizes, centres)
    return centres.numpy()


def _searches(x: Tensor, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the members of each cell, with the candidates for their neighbours."""
    if len(x) <= 1.5 * CANDIDATES:
        yield torch.arange(len(x)), torch.arange(len(x))
        return
    centres = torch.from_numpy(find_centres(x.numpy(), len(x) // CELL_SIZE, rng))
    near = _search(x, centres, 16)[0]
    sizes = torch.bincount(near[:, 0], minlength=len(centres))
    cells = near[:, 0].argsort(stable=True).split(sizes.tolist())
    vote = 1 / torch.arange(1, near.shape[1] + 1)
    for own, members in enumerate(cells):
        if len(members) == 0:
            continue
        votes = torch.bincount(near[members].ravel(), vote.repeat(len(members)), len(centres))
        votes[own] = torch.inf
        ranking = votes.argsort(descending=True, stable=True)
        n_cells = int(torch.searchsorted(sizes[ranking].cumsum(0), CANDIDATES)) + 1
        yield members, torch.cat([cells[cell] for cell in ranking[:n_cells].tolist()])


@torch.no_grad()
def _search(queries: Tensor, references: Tensor, k: int) -> tuple[Tensor, Tensor]:
    # ‖q − r‖² = ‖q‖² + ‖r‖² − 2 q·r cancels badly far from the origin, so move the origin.
    origin = references.mean(dim=0)
    queries, references, n = queries - origin, references - origin, len(queries)
    lengths, is_small = references.square().sum(dim=1), n * references.numel() < SMALL
    if not is_small:
        queries = pad(queries, (0, 0, 0, -n % 32)) if n % 32 else queries
        lengths = pad(lengths, (0, -len(lengths) % 128), value=torch.inf)
        references = pad(references, (0, 0, 0, -len(references) % 128))
    references *= -2
    # Small results that piled up between the large scores would keep their memory from reuse.
    rows = torch.empty(len(queries), k, dtype=torch.int64)
    squares, size = queries.new_empty(len(queries), k), max(32, BLOCK // len(references) // 32 * 32)
    product = nn.functional.linear if is_small else linear
    for start in range(0, len(queries), size):
        block = queries[own := slice(start, start + size)]
        scores, rows[own] = _smallest(product(block, references, lengths), k)
        torch.add(scores, block.square().sum(dim=1, keepdim=True), out=squares[own])
    return rows[:n], squares[:n].clamp_(min=0).sqrt_()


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
