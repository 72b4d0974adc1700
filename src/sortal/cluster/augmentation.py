"""What IMSAT's clustering and hashing share: the inputs, the augmentations and the schedule."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import sparse
from torch import Tensor, nn

from sortal._utils.types import Floats, Items
from sortal.exceptions import InputError
from sortal.neighbors.ivf import find_neighbors
from sortal.nn.distortions import distort, perturb_adversarially, perturb_randomly
from sortal.nn.networks import frozen_statistics
from sortal.nn.training import Trainer
from sortal.preprocessing.pca import LSA
from sortal.preprocessing.scaling import PixelScaler, RobustScaler

AUGMENTATIONS = ("adversarial", "random", "affine")
NEIGHBOUR = 10  # perturbations are measured in distances to this neighbour
EPOCHS = 50
MIN_STEPS = 500
SPARSE_COMPONENTS = 256

#: Items → an array, or a pair of which the first is that array.
Scaling = Callable[[Items], Floats | tuple[Floats, Floats]]


class Augmenter:
    """Holds the inputs, and tells how far each kind of augmentation moves a network's answers."""

    def __init__(
        self,
        inputs: Floats,
        kinds: Mapping[str, float],
        trainer: Trainer,
        adversarial_radius: float = 0.25,
        random_radius: float = 2.5,
    ) -> None:
        neighbours = find_neighbors(inputs.reshape(len(inputs), -1), NEIGHBOUR, trainer.rng)
        self.data = trainer.tensor(inputs)
        self.spacing = trainer.tensor(neighbours.distances[:, -1:])
        self.kinds, self.generator = list(kinds), trainer.generator
        self.adversarial_radius, self.random_radius = adversarial_radius, random_radius

    def __call__(
        self, network: nn.Module, rows: Tensor, divergence: Callable[[Tensor, Tensor], Tensor]
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the logits of these rows, and by kind their divergence from augmented ones."""
        x, spacing = self.data[rows], self.spacing[rows]
        logits = network(x.flatten(1))

        def change(moved: Tensor) -> Tensor:
            return divergence(logits, network(moved))

        with frozen_statistics(network):
            return logits, {
                kind: change(self._move(kind, x, spacing, change)) for kind in self.kinds
            }

    def _move(
        self, kind: str, x: Tensor, spacing: Tensor, change: Callable[[Tensor], Tensor]
    ) -> Tensor:
        if kind == "affine":
            return distort(x, self.generator).flatten(1)
        x = x.flatten(1)
        if kind == "random":
            return perturb_randomly(x, self.random_radius * spacing, self.generator)
        probe = perturb_randomly(x, spacing, self.generator)
        return perturb_adversarially(x, self.adversarial_radius * spacing, probe, change)


def check_augmentation(given: str | Mapping[str, float] | None, items: Items) -> dict[str, float]:
    """Return the weight of each kind of augmentation that the argument asks for."""
    weights = {given: 1.0} if isinstance(given, str) else dict(given or {})
    if not set(weights) <= set(AUGMENTATIONS) or min(weights.values(), default=0) < 0:
        raise InputError(
            f"augmentation must be one of {AUGMENTATIONS}, a dict of these to weights of 0 or "
            f"more, or None; got {given!r}."
        )
    if "affine" in weights and items.ndim == 2:
        raise InputError("Affine augmentation needs images, of shape (n, h, w) or (n, h, w, c).")
    return weights


def published_steps(n_rows: int, batch_size: int) -> int:
    """The paper's 50 passes over the data, but enough steps to learn a small set too."""
    return max(MIN_STEPS, EPOCHS * n_rows // batch_size)


def fit_scaling(items: Items, per_column: bool, rng: np.random.Generator) -> Scaling:
    """Learn to scale items for the network. Only a wide sparse matrix is reduced."""
    if items.ndim > 2:
        return PixelScaler.fit(items)
    if sparse.issparse(items) and items.shape[1] > SPARSE_COMPONENTS:
        return LSA.fit(items, SPARSE_COMPONENTS, rng)
    return RobustScaler.fit(items, rng, per_column=per_column)


def scaled(scaling: Scaling, items: Items) -> Floats:
    """Apply a scaling, without the length that a projection leaves out."""
    result = scaling(items)
    return result[0] if isinstance(result, tuple) else result
