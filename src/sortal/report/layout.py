"""The map: a place in the plane for each item, near to the items that the model finds like it."""

import numpy as np
import torch
from torch import Tensor

from sortal.graph.neighbours import find_neighbours, search
from sortal.training import Adam, Trainer, Update, one_cycle
from sortal.types import Floats, Ints

LANDMARKS = 4000  # items that are laid out; the others are placed among them
NEIGHBOURS = 12
STRANGERS = 6  # that each landmark is pushed from at each step
STEPS = 150
REPULSION = 2.0


def lay_out(embedding: Floats, landmarks: Ints, trainer: Trainer) -> Floats:
    """Return places `(n, 2)` within the unit square, by the loss of UMAP on some landmarks."""
    points = embedding[landmarks]
    if len(points) < 3:
        places = embedding[:, :2]
    else:
        places = _interpolate(embedding, points, _arrange(points, trainer))
    places = places - (places.min(axis=0) + places.max(axis=0)) / 2
    return 0.5 + places / (2 * np.abs(places).max() or 1)


def _arrange(points: Floats, trainer: Trainer) -> Floats:
    neighbours = torch.from_numpy(find_neighbours(points, NEIGHBOURS, trainer.rng).rows)
    centred = points - points.mean(axis=0)
    start = centred @ np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]
    places = torch.tensor(4 * start / start.std(), requires_grad=True)
    n, k = neighbours.shape

    def terms(step: int) -> dict[str, Tensor]:
        near = places.index_select(0, neighbours[:, step % k])
        far = places.detach()[torch.randint(n, (STRANGERS, n), generator=trainer.generator)]
        return {
            "attraction": (places - near).square().sum(dim=-1).log1p().mean(),
            "repulsion": (1 / ((places - far).square().sum(dim=-1) + 0.01)).log1p().mean(),
        }

    optimiser = Adam(0.5, (0.8, 0.99), schedule=one_cycle)
    update = Update([places], terms, optimiser, {"repulsion": REPULSION * STRANGERS})
    trainer.train([update], iter(range(STEPS)), STEPS, "Drawing the map")
    return places.detach().numpy()


def _interpolate(embedding: Floats, points: Floats, places: Floats) -> Floats:
    """Put each item among its nearest landmarks, discounting those that lie far from the first."""
    rows, distances = search(embedding, points, 5)
    near = places[rows]
    apart = np.square(near - near[:, :1]).sum(axis=2)
    weights = 1 / ((distances + 1e-6) ** 2 * (1 + apart) ** 2)
    return np.einsum("nk,nkd->nd", weights / weights.sum(axis=1, keepdims=True), near)
