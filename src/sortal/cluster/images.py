"""Features of images: a small network that learns to ignore distortion, beside fixed edges."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from sortal._utils.types import Floats, Items
from sortal.base import map_chunks
from sortal.neighbors.graph import Graph, blend, build_graph
from sortal.neighbors.ivf import find_neighbors
from sortal.nn.distortions import distort, relight
from sortal.nn.edges import describe_edges, resize
from sortal.nn.losses.contrastive import info_nce
from sortal.nn.networks import ImageEncoder, in_float64
from sortal.nn.training import Adam, Trainer, Update, as_tensor, one_cycle
from sortal.persistence.tags import stored
from sortal.preprocessing.arrays import sample_rows
from sortal.preprocessing.pca import SAMPLE, ScaledPCA
from sortal.preprocessing.scaling import PixelScaler, as_values

EDGE_COMPONENTS, PIXEL_COMPONENTS = 128, 64
VIEW_WEIGHTS = 3.0, 1.5, 1.0  # in the graph: the network, the edges and the pixels
WHITENING = 0.75  # 0 keeps the spreads of the edge components, and 1 makes them equal
N_POSITIVES = 8  # nearest neighbours that an image may be paired with
OWN_PAIRS = 0.25  # the share of pairs that are one image twice
TEMPERATURE = 0.15
BATCH_SIZE = 256
EPOCHS = 20
MIN_STEPS, MAX_STEPS = 150, 3000
DISTORTION = {"rotation": 12.0, "zoom": 0.12, "shear": 0.15, "shift": 0.06}  # at strength 1
STRENGTHS = np.linspace(0.25, 2, 8)
MAX_RESIDUAL = 1.33  # how much more of a distorted image the edge components may leave out


class _TensorFeatures:
    """Features that are defined on tensors, so that ONNX can trace them, and called on arrays."""

    apply: Callable[..., tuple[Tensor, Tensor]]

    def __call__(self, images: Items) -> tuple[Floats, Floats]:
        points, residual = self.apply(as_values(images))
        return points.numpy(), residual.numpy()


@stored("edge-components")
@dataclass(frozen=True)
class EdgeComponents(_TensorFeatures):
    """Principal components of the edges, partly whitened so that details count beside outlines."""

    projection: ScaledPCA
    gains: Floats

    @classmethod
    def fit(cls, small: Floats, rng: np.random.Generator) -> Self:
        sample = small[sample_rows(np.arange(len(small)), SAMPLE, rng)]
        rows = map_chunks(lambda block: describe_edges(as_tensor(block)).numpy(), sample)
        projection = ScaledPCA.fit(rows, EDGE_COMPONENTS, rng, per_column=False)
        variances = projection(rows)[0].var(axis=0)
        # The floor spares directions that hold only noise, of which a small set has more.
        return cls(projection, (variances + 1 / len(rows) ** 0.75) ** (-WHITENING / 2))

    def apply(self, small: Tensor) -> tuple[Tensor, Tensor]:
        """Return unit components, and the length of the description that they leave out."""
        components, residual = self.projection.apply(describe_edges(small), small.dtype)
        return normalize(components * as_tensor(self.gains)), residual


@stored("image-features")
@dataclass(frozen=True)
class ImageFeatures(_TensorFeatures):
    """Images of any size → their embedding by the network, joined to their edge components."""

    pixels: PixelScaler
    edges: EdgeComponents
    network: ImageEncoder

    def apply(
        self, images: Tensor, precision: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        """Return the points, and the length of the residual that they leave out."""
        return self.of_small(shrink(self.pixels, images, precision))

    def of_small(self, small: Tensor) -> tuple[Tensor, Tensor]:
        """The same for images that have been shrunk."""
        network = in_float64(self.network) if small.dtype == torch.float64 else self.network
        return _join(normalize(network(small)), *self.edges.apply(small))


def learn_images(images: Items, trainer: Trainer) -> tuple[ImageFeatures, Floats, Floats, Graph]:
    """Return the features, what they give for these images, and a graph of three views.

    The network and the edges both make much of a thin stroke, such as the bar of a crossed 7, and
    so cut a kind into islands. Plain pixels show which island belongs where.
    """
    rng, scaling = trainer.rng, PixelScaler.fit(images)
    small = shrink_all(scaling, images, trainer.verbose)
    components = EdgeComponents.fit(small, rng)
    edges, residual = map_chunks(components, small, trainer.verbose)
    network = _train(small, edges, choose_strength(small, components, trainer), trainer)
    embedding = map_chunks(lambda block: _embed(network, block), small, trainer.verbose)
    rows = small.reshape(len(small), -1)
    pixels, _ = map_chunks(ScaledPCA.fit(rows, PIXEL_COMPONENTS, rng, per_column=False), rows)
    graph = blend([build_graph(view, rng) for view in (embedding, edges, pixels)], VIEW_WEIGHTS)
    joined = _join(as_tensor(embedding), as_tensor(edges), as_tensor(residual))
    return ImageFeatures(scaling, components, network), joined[0].numpy(), joined[1].numpy(), graph


def shrink(scaling: PixelScaler, images: Tensor, precision: torch.dtype = torch.float32) -> Tensor:
    """Return the images as the network sees them."""
    return resize(scaling.apply(images).to(precision), ImageEncoder.SIDE).contiguous()


def shrink_all(scaling: PixelScaler, images: Items, verbose: bool) -> Floats:
    return map_chunks(lambda block: shrink(scaling, as_values(block)).numpy(), images, verbose)


def _embed(network: ImageEncoder, small: Floats) -> Floats:
    device = next(network.parameters()).device
    return normalize(network(as_tensor(small).to(device))).cpu().numpy()


def _join(embedding: Tensor, edges: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
    return 0.5**0.5 * torch.cat([embedding, edges], dim=1), 0.5**0.5 * residual


def distort_by(images: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    return distort(images, generator, **{k: strength * limit for k, limit in DISTORTION.items()})


def choose_strength(small: Floats, components: EdgeComponents, trainer: Trainer) -> float:
    """Distort as far as the images still look like the data.

    Handwriting varies in pose and bears a lot. Aligned product shots bear little: there, ignoring
    a large distortion would cost the network the fine texture that tells kinds apart.
    """
    sample = trainer.tensor(small[sample_rows(np.arange(len(small)), 512, trainer.rng)])
    views = [sample, *(distort_by(sample, strength, trainer.generator) for strength in STRENGTHS)]
    plain, *distorted = (components(view.cpu().numpy())[1].mean() for view in views)
    return float(np.interp(MAX_RESIDUAL * plain, np.maximum.accumulate(distorted), STRENGTHS))


def _train(small: Floats, edges: Floats, strength: float, trainer: Trainer) -> ImageEncoder:
    """Match distorted pairs of neighbours: by edges at first, then by the network as well."""
    network = trainer.start(ImageEncoder(small.shape[1]))
    data, generator = trainer.tensor(small), trainer.generator
    n_steps = int(np.clip(EPOCHS * len(data) // BATCH_SIZE, MIN_STEPS, MAX_STEPS))

    positives = trainer.keep(data.new_zeros(len(data), 2 * N_POSITIVES, dtype=torch.int64))
    n_positives = trainer.keep(positives.new_zeros(()))

    def find_positives(points: Floats, count: int) -> None:
        rows = trainer.tensor(find_neighbors(points, count, trainer.rng).rows)
        positives[:, : n_positives.fill_(rows.shape[1])] = rows

    def watch(n_done: int) -> None:
        if n_done == n_steps // 2:
            embedding = map_chunks(lambda block: _embed(network.eval(), block), small)
            find_positives(np.hstack([embedding, edges]), 2 * N_POSITIVES)
            network.train()

    def pair(rows: Tensor) -> Tensor:
        rank, chance = torch.rand(2, len(rows), generator=generator, device=trainer.device)
        others = positives[rows, (rank * n_positives).long()]
        return torch.cat([rows, torch.where(chance < OWN_PAIRS, rows, others)])

    def terms(rows: Tensor) -> dict[str, Tensor]:
        views = relight(distort_by(data[rows], strength, generator), generator)
        first, second = network(views).chunk(2)
        return {"contrast": info_nce(first, second, TEMPERATURE)}

    update = Update(list(network.parameters()), terms, Adam(0.005, (0.9, 0.99), schedule=one_cycle))
    find_positives(edges, N_POSITIVES)
    pairs = map(pair, trainer.batches(len(data), BATCH_SIZE))
    trainer.train([update], pairs, n_steps, "Learning image features", watch=watch)
    return network.eval().cpu()
