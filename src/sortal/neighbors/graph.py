"""The weighted graph that joins each point to its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy import sparse
from torch.nn.functional import embedding_bag

from sortal._utils.types import Floats, Ints
from sortal.neighbors.ivf import find_neighbors
from sortal.nn.training import as_tensor

MAX_NEIGHBOURS = 50
ONE_WAY = 0.2  # what an edge counts for when only one end chose it
MAX_STRETCH = 2  # an edge's length over the radius of the neighbourhood at its far end
MIN_EDGES = 5


@dataclass(frozen=True)
class Graph:
    """Symmetric edge weights `(n, n)`, and the mean edge length over the data's radius."""

    adjacency: sparse.csr_array
    edge_length: float


def build_graph(points: Floats, rng: np.random.Generator) -> Graph:
    """Join two or more points. A neighbour of rank r weighs 1 / (r + 1), so density plays no part.

    Mutual edges count for most: in many dimensions a few hubs are near to everything. A group
    too small to fill its neighbour lists reaches across empty space, and such bridges are dropped.
    """
    n = len(points)
    rows, distances = find_neighbors(points, min(MAX_NEIGHBOURS, int(np.sqrt(n))), rng)
    weights = 1 / np.arange(2, rows.shape[1] + 2, dtype=np.float32)
    bridges = distances > MAX_STRETCH * distances[:, -1][rows]
    bridges[:, :MIN_EDGES] = False
    chosen = rows_matrix(rows, np.where(bridges, 0, weights), n)
    chosen.eliminate_zeros()
    chosen.sort_indices()
    returned = chosen.T.tocsr()
    adjacency = ONE_WAY * (chosen + returned) + (chosen * returned).sqrt()
    length = np.average(distances.mean(axis=0), weights=weights)
    radius = np.sqrt(points.var(axis=0).sum())
    return Graph(adjacency, float(length / radius) if length else 1.0)


def blend(graphs: Sequence[Graph], weights: Sequence[float]) -> Graph:
    """Add up the edges from several views of the same points."""
    adjacency = sum(weight * graph.adjacency for graph, weight in zip(graphs, weights, strict=True))
    return Graph(adjacency, fmean(graph.edge_length for graph in graphs))


def rows_matrix(columns: Ints, weights: Floats | float, width: int) -> sparse.csr_array:
    """The sparse matrix whose row i holds `weights` at `columns[i]`."""
    n, k = columns.shape
    values = np.broadcast_to(weights, (n, k)).astype(np.float32).ravel()
    starts = np.arange(0, n * k + 1, k, dtype=np.int32)
    return sparse.csr_array((values, columns.ravel().astype(np.int32), starts), shape=(n, width))


def membership(labels: Ints) -> sparse.csr_array:
    """The one-hot matrix `(n, groups)` of labels that count from 0."""
    return rows_matrix(labels[:, None], 1.0, int(labels.max()) + 1)


def number_by_size(labels: Ints, weights: Ints | None = None) -> Ints:
    """Renumber groups from the largest. Equal ones keep their order."""
    return (-np.bincount(labels, weights)).argsort(kind="stable").argsort()[labels]


def random_walk(adjacency: sparse.csr_array) -> sparse.csr_array:
    """The probability of stepping from each point to each other."""
    transitions = adjacency.copy()
    transitions.data /= np.repeat(adjacency.sum(axis=1), np.diff(adjacency.indptr))
    return transitions


def take_step(transitions: sparse.csr_array, points: Floats) -> Floats:
    """Return `transitions @ points`. Unlike SciPy's, this product is vectorised and threaded."""
    columns, starts, weights = map(
        as_tensor, (transitions.indices, transitions.indptr[:-1], transitions.data)
    )
    table = as_tensor(points)
    return embedding_bag(columns, table, starts, mode="sum", per_sample_weights=weights).numpy()
