"""The map: a position in the plane for each item, near the items that are like it."""

import numpy as np
import torch
from torch import Tensor

from sortal._utils.types import Floats, Ints
from sortal.neighbors.ivf import find_neighbors
from sortal.neighbors.search import Neighbors, search
from sortal.nn.training import Adam, Trainer, Update, one_cycle
from sortal.preprocessing.pca import PCA

LANDMARKS = 4000  # items that are laid out; the others are placed among them
NEIGHBOURS = 12
NEGATIVES = 6  # random landmarks that each is pushed from at each step
STEPS = 150
WEIGHTS = {"negatives": 2.0 * NEGATIVES, "cluster": 3.0}
CANDIDATES = 256  # landmarks that the items of one leaf are compared with


def lay_out(
    embedding: Floats, leaves: Ints, clusters: Ints, landmarks: Ints, trainer: Trainer
) -> Floats:
    """Return positions `(n, 2)` within the unit square."""
    points = embedding[landmarks]
    if len(points) < 3:
        positions = embedding[:, :2]
    else:
        anchors = _arrange(points, clusters[landmarks], trainer)
        positions = np.empty((len(embedding), 2), np.float32)
        for leaf in np.unique(leaves):
            own = embedding[rows := np.flatnonzero(leaves == leaf)]
            near = search(own.mean(axis=0, keepdims=True), points, CANDIDATES).rows[0]
            positions[rows] = _interpolate(search(own, points[near], 5), anchors[near])
    positions = positions - (positions.min(axis=0) + positions.max(axis=0)) / 2
    return 0.5 + positions / (2 * np.abs(positions).max() or 1)


def _arrange(points: Floats, clusters: Ints, trainer: Trainer) -> Floats:
    """Lower the loss of UMAP, after an early pull that gathers the pieces of each cluster."""
    neighbours = torch.from_numpy(find_neighbors(points, NEIGHBOURS, trainer.rng).rows)
    start = PCA.fit(points, 2, trainer.rng)(points)
    positions = torch.tensor(4 * start / start.std(), requires_grad=True)
    (n, k), by_cluster, sizes = neighbours.shape, clusters.argsort(), np.bincount(clusters)
    ends = sizes.cumsum()[clusters]

    def terms(step: int) -> dict[str, Tensor]:
        near = positions.index_select(0, neighbours[:, step % k])
        peers = positions.detach()[by_cluster[trainer.rng.integers(ends - sizes[clusters], ends)]]
        far = positions.detach()[torch.randint(n, (NEGATIVES, n), generator=trainer.generator)]
        early = max(0, 1 - 2 * step / STEPS)
        return {
            "neighbours": (positions - near).square().sum(dim=-1).log1p().mean(),
            "cluster": early * ((positions - peers).square().sum(dim=-1) + 25).sqrt().mean(),
            "negatives": (1 / ((positions - far).square().sum(dim=-1) + 0.01)).log1p().mean(),
        }

    update = Update([positions], terms, Adam(0.5, (0.8, 0.99), schedule=one_cycle), WEIGHTS)
    trainer.train([update], iter(range(STEPS)), STEPS, "Drawing the map")
    return positions.detach().numpy()


def _interpolate(landmarks: Neighbors, positions: Floats) -> Floats:
    """Put each item among its nearest landmarks, discounting those that lie far from the first."""
    near = positions[landmarks.rows]
    apart = np.square(near - near[:, :1]).sum(axis=2)
    weights = 1 / ((landmarks.distances + 1e-6) ** 2 * (1 + apart) ** 2)
    return np.einsum("nk,nkd->nd", weights / weights.sum(axis=1, keepdims=True), near)
