"""Binary codes for items. docs/methods.md explains each stage."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from torch import Tensor
from torch.nn.functional import pad

from sortal._utils.parameters import Count, EncoderName, Range, Weight
from sortal._utils.types import Bytes, Floats, Items
from sortal.base import CheckpointLike, Estimator, map_chunks
from sortal.cluster.augmentation import (
    Augmenter,
    Scaling,
    check_augmentation,
    fit_scaling,
    published_steps,
    scaled,
)
from sortal.cluster.images import ImageFeatures, learn_images
from sortal.cluster.sampling import learning_sample
from sortal.neighbors.graph import Graph, build_graph
from sortal.nn.losses.hashing import bit_consistency, bit_information, bit_redundancy
from sortal.nn.networks import HashNetwork, in_float64
from sortal.nn.training import Adam, Trainer, Update, as_tensor, one_cycle
from sortal.preprocessing.arrays import distinct_rows, items_at
from sortal.preprocessing.base import PreparedData
from sortal.preprocessing.pca import LSA, ScaledPCA
from sortal.preprocessing.scaling import as_values
from sortal.search.quantisation import ScalarQuantiser, fit_components, share_a_unit
from sortal.search.supervision import Teacher

MAX_BITS = 1024
GRAPH_COMPONENTS, NETWORK_COMPONENTS = 128, 256
BATCH_SIZE = 128  # pairs
EPOCHS = 10
MIN_STEPS, MAX_STEPS = 200, 1500
PUBLISHED_BATCH_SIZE = 250
# A logit this small beside an item's largest could owe its sign to rounding.
DOUBT, IMAGE_DOUBT = 1e-5, 1e-4


class Encoding(NamedTuple):
    """All that an index needs of each item, to store it or to search with it."""

    codes: Bytes  # packed
    asks: NDArray[np.int8]  # as a query: the sign that it wants of each bit, and how much
    features: NDArray[Any]  # compact


@dataclass(eq=False, repr=False)
class Hasher(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Give each item a short binary code, so that like items get like codes.

    With a probability for each bit Y_d, minimise IMSAT's objective

        R  +  λ·( Σ_{d≠d'} I(Y_d; Y_d') − Σ_d I(X; Y_d) )

    By default R asks that Hamming distance puts an item's own kind first, and its neighbours
    foremost, as `Clusterer` finds them. In the published setting, which is
    `Hasher(16, augmentation="adversarial", hidden_sizes=(400, 400))`, R is the change of the bits
    under augmentation.

    Parameters
    ----------
    n_bits
        The length of a code, up to 1,024.
    augmentation
        "neighbours", or any value that `IMSAT` takes, which trains as published.
    information_weight
        λ. The default is 1 / (16·n_bits) with "neighbours", and otherwise the published 0.1.
    hidden_sizes
        The widths of the hidden layers.
    n_steps
        Training steps. The default depends on the number of items.
    scale
        Whether each column of an array gets its own scale. "auto" leaves alone columns whose ranges
        are alike, as in an embedding, so that search is by plain Euclidean distance.
    roles, encoder
        How tables, texts and photos are read, as for `Clusterer`.
    random_state, device, verbose
        The seed; "auto", "cpu" or "cuda"; whether to show progress.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 20))
    >>> codes = Hasher(10).fit_transform(X)
    >>> codes.shape, np.unpackbits(codes, axis=1, count=10).shape
    ((50, 2), (50, 10))
    """

    n_bits: Annotated[int, Range(1, MAX_BITS)] = 64
    _: KW_ONLY
    augmentation: str | Mapping[str, float] | None = "neighbours"
    information_weight: Weight | None = None
    hidden_sizes: Collection[int] = (512,)
    n_steps: Count | None = None
    scale: Literal["auto"] | bool = "auto"
    encoder: EncoderName = None

    def fit(self, X: Any, y: None = None, *, checkpoint: CheckpointLike = None) -> Self:
        """Learn the codes. Copies of an item count once. `checkpoint` is as for `Clusterer`."""
        prepared = self.read(X, fitting=True)
        items, is_published = prepared.items, self.augmentation != "neighbours"
        augmentations = check_augmentation(self.augmentation, items) if is_published else {}
        self._adopt(prepared)
        trainer = self._trainer(checkpoint, items)
        sample = learning_sample(items, distinct_rows(items)[0], not prepared.is_scaled, trainer)
        self.n_learned_, items = len(sample), items_at(items, sample)
        each_column = self._scales_columns(prepared, items, trainer.rng)
        self.features_: Scaling
        if is_published:
            self.features_ = fit_scaling(items, each_column, trainer.rng)
            points = self._learn_as_published(items, augmentations, trainer)
        elif items.ndim > 2:
            self.features_, points, _, graph = learn_images(items, trainer)
            self._learn(points, graph, trainer)
        else:
            self.features_ = fit_components(items, each_column, trainer.rng)
            points = map_chunks(self._points, items, self.verbose)
            self._learn(points, build_graph(points[:, :GRAPH_COMPONENTS], trainer.rng), trainer)
        self.network_.eval().cpu()
        self.quantiser_ = ScalarQuantiser.fit(points, trainer.rng)
        own_units = not (each_column or prepared.is_scaled)
        self.unit_ = self.quantiser_.step * self._length_unit(points, own_units)
        return self

    def transform(self, X: Any) -> Bytes:
        """Return the codes, `(n, ceil(n_bits / 8))`, packed as by `np.packbits(bits, axis=1)`."""
        return self._answer(X, self._codes)

    def fit_transform(self, X: Any, y: None = None) -> Bytes:
        """Learn the codes and return them, reading the items once."""
        prepared = self.read(X, fitting=True)
        return self.fit(prepared)._answer(prepared, self._codes)

    def encode(self, X: Any) -> Encoding:
        """Return the codes, with what else an `Index` needs."""
        return Encoding(*self._answer(X, lambda block: self._encode(self._points(block), block)))

    def recode(self, features: NDArray[Any]) -> Encoding:
        """Return about what `encode` gave, from its features alone."""
        points = self.quantiser_.expand(features)
        return Encoding(*map_chunks(self._encode, points))._replace(features=features)

    def answer_tensors(self, values: Tensor) -> tuple[Tensor]:
        """Return the codes by way of float64, in a way that ONNX can trace."""
        features: Any = self.features_
        if isinstance(features, ImageFeatures | ScaledPCA):
            points = features.apply(values, torch.float64)[0]
        else:
            points = features.apply(values).flatten(1).double()
        logits = in_float64(self.network_)(points)
        bits = pad((logits > 0).int(), (0, -self.network_.n_bits % 8)).unflatten(1, (-1, 8))
        return ((bits * 2 ** torch.arange(7, -1, -1)).sum(dim=2).to(torch.uint8),)

    def _scales_columns(
        self, prepared: PreparedData, items: Items, rng: np.random.Generator
    ) -> bool:
        if prepared.is_scaled or items.ndim > 2:
            return False
        return not share_a_unit(items, rng) if self.scale == "auto" else bool(self.scale)

    def _learn(self, points: Floats, graph: Graph, trainer: Trainer) -> None:
        teacher = Teacher(points[:, :NETWORK_COMPONENTS], graph, self.n_bits, trainer)
        sizes = [teacher.points.shape[1], *self.hidden_sizes]
        self.network_ = network = trainer.start(HashNetwork(sizes, self.n_bits, asks=True))

        def terms(rows: Tensor) -> dict[str, Tensor]:
            batch, kin = teacher.draw(rows)
            logits, asks = network.answer(batch)
            return teacher.terms(batch, kin, logits, asks) | _information(logits)

        weights = teacher.weights | self._information_weight(1 / (16 * self.n_bits))
        optimiser = Adam(0.01, (0.9, 0.99), schedule=one_cycle)
        n_steps = int(np.clip(EPOCHS * len(points) // BATCH_SIZE, MIN_STEPS, MAX_STEPS))
        update = Update(list(network.parameters()), terms, optimiser, weights)
        batches = trainer.batches(len(points), BATCH_SIZE)
        trainer.train([update], batches, self.n_steps or n_steps, "Learning the codes")

    def _learn_as_published(
        self, items: Items, augmentations: dict[str, float], trainer: Trainer
    ) -> Floats:
        """Train on the scaled items themselves, and return those as points."""
        inputs = map_chunks(lambda block: scaled(self.features_, block), items)
        augment = Augmenter(inputs, augmentations, trainer)
        sizes = [inputs[0].size, *self.hidden_sizes]
        self.network_ = network = trainer.start(HashNetwork(sizes, self.n_bits, asks=False))

        def terms(rows: Tensor) -> dict[str, Tensor]:
            logits, changes = augment(network, rows, bit_consistency)
            return changes | _information(logits)

        weights = augmentations | self._information_weight(0.1)
        n_steps = self.n_steps or published_steps(len(inputs), PUBLISHED_BATCH_SIZE)
        update = Update(list(network.parameters()), terms, Adam(0.002), weights)
        batches = trainer.batches(len(inputs), PUBLISHED_BATCH_SIZE)
        trainer.train([update], batches, n_steps, "Learning the codes")
        return inputs.reshape(len(inputs), -1)

    def _information_weight(self, default: float) -> dict[str, float]:
        given = self.information_weight
        return {"information": default if given is None else given}

    def _length_unit(self, points: Floats, own_units: bool) -> float:
        """What a length of 1 among points is in the array's units, or else in typical distances."""
        if own_units and isinstance(self.features_, ScaledPCA):
            return self.features_.radius / (float(self.features_.scaling.factor.max()) or 1.0)
        return 1 / (float(np.sqrt(2 * points.var(axis=0).sum())) or 1.0)

    def _points(self, items: Items) -> Floats:
        return scaled(self.features_, items).reshape(items.shape[0], -1)

    def _codes(self, items: Items) -> Bytes:
        return self._pack(self.network_(as_tensor(self._points(items))), items)

    def _pack(self, logits: Tensor, items: Items | None) -> Bytes:
        """Work out a doubtful code again, so that all processors and runtimes agree on it."""
        codes, sizes = np.packbits(logits.numpy() > 0, axis=1), np.abs(logits.numpy())
        if items is None or isinstance(self.features_, LSA):
            return codes
        doubt = IMAGE_DOUBT if items.ndim > 2 else DOUBT
        if len(rows := np.flatnonzero(sizes.min(axis=1) < doubt * sizes.max(axis=1))):
            codes[rows] = self.answer_tensors(as_values(items[rows]))[0].numpy()
        return codes

    def _encode(self, points: Floats, items: Items | None = None) -> Encoding:
        logits, asks = self.network_.answer(as_tensor(points))
        asks = 127 * asks / asks.abs().amax(dim=1, keepdim=True).clamp(min=1e-12)
        return Encoding(
            self._pack(logits, items),
            asks.round().numpy().astype(np.int8),
            self.quantiser_(points),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    @property
    def _n_features_out(self) -> int:
        return -(-self.network_.n_bits // 8)


def _information(logits: Tensor) -> dict[str, Tensor]:
    return {"information": bit_redundancy(logits) - bit_information(logits)}
