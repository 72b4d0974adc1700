"""What the default codes learn from the neighbour graph: neighbours, and shared clusters."""

import numpy as np
import torch
from torch import Tensor

from sortal._utils.types import Floats, Ints
from sortal.cluster.hierarchy import grow_tree
from sortal.cluster.leaves import usual_leaves
from sortal.cluster.levels import count_clusters
from sortal.cluster.tree import cut_merges
from sortal.neighbors.graph import Graph, membership, random_walk
from sortal.nn.losses.hashing import neighbour_cross_entropy, soft_average_precision
from sortal.nn.noise import normal
from sortal.nn.training import Trainer

LEVELS = 1.0, 1.5, 2.0  # cuts of the tree, as multiples of the natural number of clusters
JITTER = 0.4  # edge lengths
BANDWIDTH = 0.2  # the width of the true neighbourhood, in squared edge lengths
TEMPERATURE = 0.1  # of the neighbourhood among codes of 64 bits
CLUSTERS_WEIGHT = 4.5
N_BINS = 10


class GraphSupervisor:
    """Draws batches of neighbouring points, and scores the codes that a network gives them."""

    def __init__(self, points: Floats, graph: Graph, n_bits: int, trainer: Trainer) -> None:
        self.trainer, self.step = trainer, graph.edge_length
        self.points = trainer.tensor(points)
        self.transitions = random_walk(graph.adjacency)
        self.cumulative = self.transitions.data.cumsum(dtype=np.float64)
        leaves, consensus = _leaf_consensus(points, graph, trainer.rng)
        self.memberships = (self.transitions @ (self.transitions @ membership(leaves))).tocsr()
        self.consensus = trainer.tensor(consensus)
        # Short codes cannot tell neighbours apart, and spend their bits on the clusters.
        capacity = min(1, n_bits / 64)
        self.temperature = TEMPERATURE / capacity**0.8
        self.weights = {"clusters": CLUSTERS_WEIGHT, "queries": capacity**2}

    def draw(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return these points and a neighbour of each, jittered, and P(same cluster) of pairs."""
        trainer, first = self.trainer, rows.cpu().numpy()
        both = np.append(first, self._random_neighbours(first))
        points = self.points[trainer.tensor(both)]
        noise = normal(trainer.generator, *points.shape)
        memberships = trainer.tensor(self.memberships[both].toarray())
        same_cluster = (memberships @ self.consensus @ memberships.T).float().clamp(0, 1)
        return points + JITTER * self.step / np.sqrt(points.shape[1]) * noise, same_cluster

    def terms(
        self, points: Tensor, same_cluster: Tensor, logits: Tensor, query_weights: Tensor
    ) -> dict[str, Tensor]:
        """Codes should rank an item's cluster first, and its neighbours first within that."""
        with torch.autocast(points.device.type, enabled=False):
            bits, n_bits = (logits / 2).tanh(), logits.shape[1]
            agreement = bits @ bits.T / n_bits
            true_logits = -torch.cdist(points, points).square() / (BANDWIDTH * self.step**2 + 1e-6)
            return {
                "clusters": -soft_average_precision((1 - agreement) / 2, same_cluster, N_BINS),
                "neighbours": neighbour_cross_entropy(agreement / self.temperature, true_logits),
                "queries": neighbour_cross_entropy(
                    query_weights @ bits.T / n_bits**0.5, true_logits
                ),
            }

    def _random_neighbours(self, rows: Ints) -> Ints:
        """Take one random step along the graph."""
        first, last = self.transitions.indptr[rows], self.transitions.indptr[rows + 1] - 1
        draws = self.cumulative[last] - self.trainer.rng.random(len(rows))
        return self.transitions.indices[self.cumulative.searchsorted(draws).clip(first, last)]


def _leaf_consensus(points: Floats, graph: Graph, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return each point's leaf, and how often two leaves share a cluster, over trees and levels."""
    leaves = usual_leaves(points, graph, rng)
    tree = grow_tree(leaves, rng)
    natural = count_clusters(points, leaves, tree.merges, rng)
    cuts = [
        cut_merges(merges, int(level * natural), np.ones(tree.n_leaves, bool))
        for merges in (tree.merges, *tree.replicates)
        for level in LEVELS
    ]
    return leaves.labels, np.mean([cut[:, None] == cut for cut in cuts], axis=0, dtype=np.float32)
