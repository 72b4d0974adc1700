"""The network that places any item among the leaves of the tree in one forward pass."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from sortal._utils.types import Floats, Ints
from sortal.neighbors.graph import Graph, membership, random_walk
from sortal.nn.networks import LeafClassifier
from sortal.nn.noise import normal
from sortal.nn.training import Adam, Trainer, Update, as_tensor, one_cycle

BATCH_SIZE = 512
MIN_STEPS = 250
JITTER = 0.6  # edge lengths


def fit_head(points: Floats, graph: Graph, leaves: Ints, trainer: Trainer) -> LeafClassifier:
    """Learn where two steps along the graph lead from each point.

    Unlike a point's own leaf, that target is unsure near a border, so the network is too. One
    point's worth of each leaf stays where it is, or tiny leaves would be washed away. Points are
    jittered, which makes the network answer alike for new items nearby.
    """
    transitions = random_walk(graph.adjacency)
    n_leaves, width = int(leaves.max()) + 1, points.shape[1]
    own = membership(leaves)
    moving = 1 - 1 / np.bincount(leaves).astype(np.float32)[leaves, None]
    targets = (own * (1 - moving) + (transitions @ (transitions @ own)) * moving).tocsr()
    head = trainer.start(LeafClassifier(width, n_leaves))
    data = trainer.tensor(points)
    jitter = JITTER * graph.edge_length / np.sqrt(width) * trainer.tensor(moving)

    def terms(rows: Tensor) -> dict[str, Tensor]:
        noise = normal(trainer.generator, len(rows), width)
        target = trainer.tensor(targets[rows.cpu().numpy()].toarray())
        return {"leaves": cross_entropy(head(data[rows] + jitter[rows] * noise), target)}

    update = Update(list(head.parameters()), terms, Adam(0.01, (0.9, 0.99), schedule=one_cycle))
    batches = trainer.batches(len(data), BATCH_SIZE)
    trainer.train([update], batches, max(MIN_STEPS, n_leaves // 2), "Learning the clusters")
    return head.eval().cpu()


@torch.no_grad()
def leaf_probabilities(head: LeafClassifier, embedding: Floats) -> Floats:
    """Return each item's probability of each leaf."""
    return head.leaves(as_tensor(embedding)).softmax(dim=1).numpy()
