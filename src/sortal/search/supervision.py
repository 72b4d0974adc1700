"""What the default codes learn from the neighbour graph: who is near, and who is of a kind."""

import numpy as np
import torch
from torch import Tensor

from sortal._utils.types import Floats, Ints
from sortal.cluster.hierarchy import grow_tree
from sortal.cluster.leaves import usual_leaves
from sortal.cluster.n_clusters import count_clusters
from sortal.cluster.tree import cut_merges
from sortal.neighbors.graph import Graph, membership, random_walk
from sortal.nn.losses.retrieval import neighbour_mismatch, soft_average_precision
from sortal.nn.noise import normal
from sortal.nn.training import Trainer

LEVELS = 1.0, 1.5, 2.0  # cuts of the tree, as multiples of the natural number of clusters
JITTER = 0.4  # link lengths
REACH = 0.2  # the width of the true neighbourhood, in squared link lengths
TEMPERATURE = 0.1  # of the neighbourhood among codes of 64 bits
KINDS_WEIGHT = 4.5
N_BINS = 10


class Teacher:
    """Draws batches of linked points, and scores the codes that a network gives them."""

    def __init__(self, points: Floats, graph: Graph, n_bits: int, trainer: Trainer) -> None:
        self.trainer, self.step = trainer, graph.step
        self.points = trainer.tensor(points)
        self.walk = random_walk(graph.links)
        self.chances = self.walk.data.cumsum(dtype=np.float64)
        leaves, kinship = _find_kin(points, graph, trainer.rng)
        self.homes = (self.walk @ (self.walk @ membership(leaves))).tocsr()
        self.kinship = trainer.tensor(kinship)
        # Short codes have no room to tell neighbours apart, and spend their bits on the kinds.
        room = min(1, n_bits / 64)
        self.temperature = TEMPERATURE / room**0.8
        self.weights = {"kinds": KINDS_WEIGHT, "queries": room**2}

    def draw(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return these points and a neighbour of each, jittered, and how likely any two are kin."""
        trainer, first = self.trainer, rows.cpu().numpy()
        both = np.append(first, self._partners(first))
        points = self.points[trainer.tensor(both)]
        noise = normal(trainer.generator, *points.shape)
        homes = trainer.tensor(self.homes[both].toarray())
        kin = (homes @ self.kinship @ homes.T).float().clamp(0, 1)
        return points + JITTER * self.step / np.sqrt(points.shape[1]) * noise, kin

    def terms(self, points: Tensor, kin: Tensor, logits: Tensor, asks: Tensor) -> dict[str, Tensor]:
        """Codes should rank kin first and neighbours foremost; a query's `asks`, neighbours."""
        with torch.autocast(points.device.type, enabled=False):
            bits, n_bits = (logits / 2).tanh(), logits.shape[1]
            agreement = bits @ bits.T / n_bits
            nearness = -torch.cdist(points, points).square() / (REACH * self.step**2 + 1e-6)
            return {
                "kinds": -soft_average_precision((1 - agreement) / 2, kin, N_BINS),
                "neighbours": neighbour_mismatch(agreement / self.temperature, nearness),
                "queries": neighbour_mismatch(asks @ bits.T / n_bits**0.5, nearness),
            }

    def _partners(self, rows: Ints) -> Ints:
        """Take one random step along the graph."""
        first, last = self.walk.indptr[rows], self.walk.indptr[rows + 1] - 1
        draws = self.chances[last] - self.trainer.rng.random(len(rows))
        return self.walk.indices[self.chances.searchsorted(draws).clip(first, last)]


def _find_kin(points: Floats, graph: Graph, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return each point's leaf, and how often two leaves share a cluster, over trees and levels."""
    leaves = usual_leaves(points, graph, rng)
    tree = grow_tree(leaves, rng)
    natural = count_clusters(points, leaves, tree.merges, rng)
    cuts = [
        cut_merges(merges, int(level * natural), np.ones(tree.n_leaves, bool))
        for merges in (tree.merges, *tree.rivals)
        for level in LEVELS
    ]
    return leaves.labels, np.mean([cut[:, None] == cut for cut in cuts], axis=0, dtype=np.float32)
