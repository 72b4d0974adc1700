"""The networks that learn the propagated labels, and so answer for any item in one pass.

Each gives a logit for every class, and a last one for being like any of them.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from sortal._utils.types import Floats, Items
from sortal.cluster.images import ImageFeatures, choose_strength, distort_by, shrink_all
from sortal.nn.networks import ImageEncoder, LeafClassifier
from sortal.nn.noise import normal
from sortal.nn.training import Adam, Trainer, Update, one_cycle
from sortal.semi_supervised.propagation import SoftLabels

BATCH_SIZE = 256
LABELLED = 16  # more in each batch
POINT_STEPS, IMAGE_STEPS = (300, 1000), (150, 1500)
EPOCHS = 6
JITTER = 0.3  # link lengths
DISTORTION = 0.7  # as a share of what the features learned to ignore


def distil_points(
    points: Floats, step: float, targets: SoftLabels, n_labelled: int, trainer: Trainer
) -> LeafClassifier:
    """Learn from points, jittered by a share of the graph's `step`."""
    data, width = trainer.tensor(points), points.shape[1]

    def view(rows: Tensor) -> Tensor:
        noise = normal(trainer.generator, len(rows), width)
        return data[rows].add(noise, alpha=JITTER * step / np.sqrt(width))

    network = trainer.start(LeafClassifier(width, targets.proba.shape[1] + 1))
    _distil(network, view, targets, n_labelled, POINT_STEPS, 0.01, trainer)
    return network


def distil_images(
    images: Items, features: ImageFeatures, targets: SoftLabels, n_labelled: int, trainer: Trainer
) -> ImageEncoder:
    """Tune a copy of the features' network on distorted images. It mends some of the labels."""
    small = shrink_all(features.pixels, images, trainer.verbose)
    data = trainer.tensor(small)
    strength = DISTORTION * choose_strength(small, features.edges, trainer)
    network = trainer.start(ImageEncoder(small.shape[1], targets.proba.shape[1] + 1))
    network.maps.load_state_dict(features.network.maps.state_dict())
    for new, old in zip(list(network.rest)[:-1], features.network.rest, strict=False):
        new.load_state_dict(old.state_dict())

    def view(rows: Tensor) -> Tensor:
        return distort_by(data[rows], strength, trainer.generator)

    _distil(network, view, targets, n_labelled, IMAGE_STEPS, 0.005, trainer)
    return network


def _distil(
    network: nn.Module,
    view: Callable[[Tensor], Tensor],
    targets: SoftLabels,
    n_labelled: int,
    steps: tuple[int, int],
    rate: float,
    trainer: Trainer,
) -> None:
    proba, familiarity = map(trainer.tensor, targets)
    both = trainer.batches(len(proba), BATCH_SIZE), trainer.batches(n_labelled, LABELLED)
    batches = map(torch.cat, zip(*both, strict=True))

    def terms(rows: Tensor) -> dict[str, Tensor]:
        logits = network(view(rows)).float()
        return {
            "classes": cross_entropy(logits[:, :-1], proba[rows]),
            "familiarity": binary_cross_entropy_with_logits(logits[:, -1], familiarity[rows]),
        }

    update = Update(list(network.parameters()), terms, Adam(rate, (0.9, 0.99), schedule=one_cycle))
    n_steps = int(np.clip(EPOCHS * len(proba) // BATCH_SIZE, *steps))
    trainer.train([update], batches, n_steps, "Learning the classes")
    network.eval().cpu()
