"""The map: a place in the plane for each item, near to the items that the model finds like it."""

import numpy as np
import torch
from torch import Tensor

from sortal._utils.types import Floats, Ints
from sortal.neighbors.search import Neighbors, find_neighbors, search
from sortal.nn.training import Adam, Trainer, Update, one_cycle

LANDMARKS = 4000  # items that are laid out; the others are placed among them
NEIGHBOURS = 12
STRANGERS = 6  # that each landmark is pushed from at each step
STEPS = 150
WEIGHTS = {"strangers": 2.0 * STRANGERS, "kin": 3.0}
CANDIDATES = 256  # landmarks that the items of one leaf are compared with


def lay_out(
    embedding: Floats, leaves: Ints, clusters: Ints, landmarks: Ints, trainer: Trainer
) -> Floats:
    """Return places `(n, 2)` within the unit square."""
    points = embedding[landmarks]
    if len(points) < 3:
        places = embedding[:, :2]
    else:
        anchors = _arrange(points, clusters[landmarks], trainer)
        places = np.empty((len(embedding), 2), np.float32)
        for leaf in np.unique(leaves):
            own = embedding[rows := np.flatnonzero(leaves == leaf)]
            near = search(own.mean(axis=0, keepdims=True), points, CANDIDATES).rows[0]
            places[rows] = _interpolate(search(own, points[near], 5), anchors[near])
    places = places - (places.min(axis=0) + places.max(axis=0)) / 2
    return 0.5 + places / (2 * np.abs(places).max() or 1)


def _arrange(points: Floats, clusters: Ints, trainer: Trainer) -> Floats:
    """Lower the loss of UMAP, after an early pull that gathers the pieces of each cluster."""
    neighbours = torch.from_numpy(find_neighbors(points, NEIGHBOURS, trainer.rng).rows)
    centred = points - points.mean(axis=0)
    start = centred @ np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]
    places = torch.tensor(4 * start / start.std(), requires_grad=True)
    (n, k), by_cluster, sizes = neighbours.shape, clusters.argsort(), np.bincount(clusters)
    ends = sizes.cumsum()[clusters]

    def terms(step: int) -> dict[str, Tensor]:
        near = places.index_select(0, neighbours[:, step % k])
        kin = places.detach()[by_cluster[trainer.rng.integers(ends - sizes[clusters], ends)]]
        far = places.detach()[torch.randint(n, (STRANGERS, n), generator=trainer.generator)]
        early = max(0, 1 - 2 * step / STEPS)
        return {
            "neighbours": (places - near).square().sum(dim=-1).log1p().mean(),
            "kin": early * ((places - kin).square().sum(dim=-1) + 25).sqrt().mean(),
            "strangers": (1 / ((places - far).square().sum(dim=-1) + 0.01)).log1p().mean(),
        }

    update = Update([places], terms, Adam(0.5, (0.8, 0.99), schedule=one_cycle), WEIGHTS)
    trainer.train([update], iter(range(STEPS)), STEPS, "Drawing the map")
    return places.detach().numpy()


def _interpolate(landmarks: Neighbors, places: Floats) -> Floats:
    """Put each item among its nearest landmarks, discounting those that lie far from the first."""
    near = places[landmarks.rows]
    apart = np.square(near - near[:, :1]).sum(axis=2)
    weights = 1 / ((landmarks.distances + 1e-6) ** 2 * (1 + apart) ** 2)
    return np.einsum("nk,nkd->nd", weights / weights.sum(axis=1, keepdims=True), near)
