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
from sortal._utils.types import Bytes, Data, Floats, Items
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
from sortal.preprocessing.pca import LSA, ScaledPCA
from sortal.preprocessing.scaling import as_values
from sortal.search.quantisation import ScalarQuantiser, fit_components, share_a_unit
from sortal.search.supervision import GraphSupervisor

MAX_BITS = 1024
GRAPH_COMPONENTS, NETWORK_COMPONENTS = 128, 256
BATCH_SIZE = 128  # pairs
EPOCHS = 10
MIN_STEPS, MAX_STEPS = 200, 1500
PUBLISHED_BATCH_SIZE = 250
# A logit this small beside an item's largest could owe its sign to rounding.
ROUNDING, IMAGE_ROUNDING = 1e-5, 1e-4


class Encoding(NamedTuple):
    """All that an index needs of each item, to store it or to search with it."""

    codes: Bytes  # packed
    query_weights: NDArray[np.int8]  # for each bit, the sign that a query wants, and how much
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
    n_bits : int, default=64
        The length of a code, from 1 to 1,024.
    augmentation : str, dict of str to float, or None, default="neighbours"
        "neighbours" learns from the neighbour graph. The others train as published: "adversarial",
        "random", "affine" (images only), a dict of these to weights, or None.
    information_weight : float, default=None
        λ. The default is 1 / (16·n_bits) with "neighbours", and otherwise the published 0.1.
    hidden_sizes : sequence of int, default=(512,)
        The widths of the hidden layers.
    n_steps : int, default=None
        Training steps. The default depends on the number of items.
    scale : "auto" or bool, default="auto"
        Whether each column of an array gets its own scale. "auto" leaves alone columns whose ranges
        are alike, as in an embedding, so that search is by plain Euclidean distance.
    encoder : str or path, default=None
        For texts and photos, a model's name on the Hugging Face hub or its folder. "tfidf" and
        "pixels" need no download. By default a small pretrained encoder is used.
    roles : dict of str to str, default=None
        For a table, the role of any column that should not be guessed: "number", "category",
        "date", "text", "vector", "caption", "id" or "ignore".
    random_state : int, RandomState or None, default=0
        The seed. With None, each fit differs.
    device : str, default="auto"
        Where networks run: "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.
    verbose : bool, default=False
        Whether to show progress.

    Attributes
    ----------
    n_learned_ : int
        The number of distinct items that the codes were learned from.
    n_features_in_ : int
        The number of input columns, where the items have columns.
    feature_names_in_ : ndarray of str
        Their names, if the items were a table.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 20))
    >>> codes = Hasher(10, n_steps=5).fit_transform(X)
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

    def fit(self, X: Data, y: None = None, *, checkpoint: CheckpointLike = None) -> Self:
        """Learn the codes. Copies of an item count once.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            The items: vectors `(n, d)`, images `(n, h, w)` or `(n, h, w, c)`, a table, texts or
            photos.
        y : None, default=None
            Ignored. It is there for scikit-learn's pipelines.
        checkpoint : str or path, default=None
            A file, or a folder of such files, in which the fit keeps its state. After a stop, the
            same call goes on from there.

        Returns
        -------
        Hasher
            This model, fitted.

        Raises
        ------
        InputError
            If the items cannot be read, or a parameter is not allowed.
        CheckpointError
            If the checkpoint is damaged, or belongs to another fit.
        """
        prepared = self.read(X, fitting=True)
        items, is_published = prepared.items, self.augmentation != "neighbours"
        augmentations = check_augmentation(self.augmentation, items) if is_published else {}
        self._adopt(prepared)
        trainer = self._trainer(checkpoint, items)
        sample = learning_sample(items, distinct_rows(items)[0], not prepared.is_scaled, trainer)
        self.n_learned_, items = len(sample), items_at(items, sample)
        per_column = bool(self.scale) and not prepared.is_scaled and items.ndim == 2
        if per_column and self.scale == "auto":
            per_column = not share_a_unit(items, trainer.rng)
        self.features_: Scaling
        if is_published:
            self.features_ = fit_scaling(items, per_column, trainer.rng)
            points = self._learn_as_published(items, augmentations, trainer)
        elif items.ndim > 2:
            self.features_, points, _, graph = learn_images(items, trainer)
            self._learn(points, graph, trainer)
        else:
            self.features_ = fit_components(items, per_column, trainer.rng)
            points = map_chunks(self._points, items, self.verbose)
            self._learn(points, build_graph(points[:, :GRAPH_COMPONENTS], trainer.rng), trainer)
        self.network_.eval().cpu()
        self.quantiser_ = ScalarQuantiser.fit(points, trainer.rng)
        own_units = not (per_column or prepared.is_scaled)
        self.unit_ = self.quantiser_.step * self._length_unit(points, own_units)
        return self

    def transform(self, X: Data) -> Bytes:
        """Return each item's code.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        ndarray of uint8, of shape (n, ceil(n_bits / 8))
            Packed as by `np.packbits(bits, axis=1)`. A file that cannot be read gets zeros.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If the items differ in kind, shape or columns from those of the fit.
        """
        return self._answer(X, self._codes)

    def fit_transform(self, X: Data, y: None = None) -> Bytes:
        """Learn the codes and return them, reading the items once.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            The items: vectors `(n, d)`, images `(n, h, w)` or `(n, h, w, c)`, a table, texts or
            photos.
        y : None, default=None
            Ignored. It is there for scikit-learn's pipelines.

        Returns
        -------
        ndarray of uint8, of shape (n, ceil(n_bits / 8))
            Packed as by `np.packbits(bits, axis=1)`. A file that cannot be read gets zeros.

        Raises
        ------
        InputError
            If the items cannot be read, or a parameter is not allowed.
        """
        prepared = self.read(X, fitting=True)
        return self.fit(prepared)._answer(prepared, self._codes)

    def _encode(self, X: Data) -> Encoding:
        """Return the codes, with what else an `Index` needs."""
        parts = self._answer(X, lambda block: self._encode_points(self._points(block), block))
        return Encoding(*parts)

    def _encode_features(self, features: NDArray[Any]) -> Encoding:
        """Return about what `_encode` gave, from its features alone."""
        points = self.quantiser_.expand(features)
        return Encoding(*map_chunks(self._encode_points, points))._replace(features=features)

    def _answer_tensors(self, values: Tensor) -> tuple[Tensor]:
        """Return the codes by way of float64, in a way that ONNX can trace."""
        features: Any = self.features_
        if isinstance(features, ImageFeatures | ScaledPCA):
            points = features.apply(values, torch.float64)[0]
        else:
            points = features.apply(values).flatten(1).double()
        logits = in_float64(self.network_)(points)
        bits = pad((logits > 0).int(), (0, -self.network_.n_bits % 8)).unflatten(1, (-1, 8))
        return ((bits * 2 ** torch.arange(7, -1, -1)).sum(dim=2).to(torch.uint8),)

    def _learn(self, points: Floats, graph: Graph, trainer: Trainer) -> None:
        supervisor = GraphSupervisor(points[:, :NETWORK_COMPONENTS], graph, self.n_bits, trainer)
        sizes = [supervisor.points.shape[1], *self.hidden_sizes]
        self.network_ = network = trainer.start(HashNetwork(sizes, self.n_bits, asymmetric=True))

        def terms(rows: Tensor) -> dict[str, Tensor]:
            batch, same_cluster = supervisor.draw(rows)
            logits, query_weights = network.logits_and_weights(batch)
            return supervisor.terms(batch, same_cluster, logits, query_weights) | _information(
                logits
            )

        weights = supervisor.weights | self._information_weight(1 / (16 * self.n_bits))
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
        self.network_ = network = trainer.start(HashNetwork(sizes, self.n_bits, asymmetric=False))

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
        """Recompute in float64 any code near a tie, so that all runtimes agree on it."""
        codes, sizes = np.packbits(logits.numpy() > 0, axis=1), np.abs(logits.numpy())
        if items is None or isinstance(self.features_, LSA):
            return codes
        rounding = IMAGE_ROUNDING if items.ndim > 2 else ROUNDING
        if len(rows := np.flatnonzero(sizes.min(axis=1) < rounding * sizes.max(axis=1))):
            codes[rows] = self._answer_tensors(as_values(items[rows]))[0].numpy()
        return codes

    def _encode_points(self, points: Floats, items: Items | None = None) -> Encoding:
        logits, query_weights = self.network_.logits_and_weights(as_tensor(points))
        largest = query_weights.abs().amax(dim=1, keepdim=True).clamp(min=1e-12)
        weights = (127 * query_weights / largest).round().numpy().astype(np.int8)
        return Encoding(self._pack(logits, items), weights, self.quantiser_(points))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    @property
    def _n_features_out(self) -> int:
        return -(-self.network_.n_bits // 8)


def _information(logits: Tensor) -> dict[str, Tensor]:
    return {"information": bit_redundancy(logits) - bit_information(logits)}
