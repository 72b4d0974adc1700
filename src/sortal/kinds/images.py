"""Features of images: a small network that learns to ignore distortion, beside fixed edges."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from sortal.estimator import in_blocks
from sortal.graph.links import Graph, blend, build_graph
from sortal.graph.neighbours import find_neighbours
from sortal.inputs.projection import Projection
from sortal.inputs.scaling import PixelScaling
from sortal.nn.distortions import distort, relight
from sortal.nn.edges import edge_histograms
from sortal.nn.networks import ImageEncoder
from sortal.objectives.contrastive import info_nce
from sortal.training import Adam, Trainer, Update, as_tensor, one_cycle
from sortal.types import Floats, Items

COMPONENTS = 64
NETWORK_WEIGHT, EDGE_WEIGHT = 0.92, 0.4  # in a point; their squares sum to 1
VIEW_WEIGHTS = 1.0, 0.4, 0.5  # of the network, edges and pixels in the graph
PARTNERS = 5  # nearest neighbours that an image may be paired with
OWN_PAIRS = 0.25  # the share of pairs that are one image twice
TEMPERATURE = 0.15
BATCH_SIZE = 256
EPOCHS = 12
MIN_STEPS, MAX_STEPS = 150, 2200


@dataclass(frozen=True)
class ImageFeatures:
    """Images of any size → their embedding by the network, joined to their edge components."""

    pixels: PixelScaling
    edges: Projection
    network: ImageEncoder

    @classmethod
    def fit(cls, images: Items, trainer: Trainer) -> Self:
        pixels = PixelScaling.fit(images)
        small = in_blocks(lambda block: _resize(pixels, block).numpy(), images, trainer.verbose)
        histograms = in_blocks(lambda block: edge_histograms(as_tensor(block)).numpy(), small)
        edges = Projection.fit(histograms, COMPONENTS, trainer.rng, each_column=False)
        return cls(pixels, edges, _train(small, in_blocks(edges, histograms)[0], trainer))

    def __call__(self, images: Items) -> tuple[Floats, Floats]:
        """Return the points, and the length of the edge histograms that they leave out."""
        small = _resize(self.pixels, images)
        edges, left_out = self.edges(edge_histograms(small).numpy())
        embedding = normalize(self.network(small)).numpy()
        return np.hstack([NETWORK_WEIGHT * embedding, EDGE_WEIGHT * edges]), EDGE_WEIGHT * left_out

    def graph(self, images: Items, points: Floats, rng: np.random.Generator) -> Graph:
        """Link images by the network, by their edges and by their plain pixels, all at once.

        The network and the edges both make much of a thin stroke, such as the bar of a crossed 7,
        and so cut a kind into islands. Pixels show which island belongs where.
        """
        rows = in_blocks(lambda block: _resize(self.pixels, block).flatten(1).numpy(), images)
        pixels, _ = in_blocks(Projection.fit(rows, COMPONENTS, rng, each_column=False), rows)
        views = *np.hsplit(points, [self.network.settings["embedding"]]), pixels
        return blend([build_graph(view, rng) for view in views], VIEW_WEIGHTS)


def _resize(pixels: PixelScaling, images: Items) -> Tensor:
    size = ImageEncoder.SIDE, ImageEncoder.SIDE
    return interpolate(as_tensor(pixels(images)), size, mode="bilinear", antialias=True)


def _train(images: Floats, edges: Floats, trainer: Trainer) -> ImageEncoder:
    """Match distorted pairs of neighbours: by edges at first, then by the network itself."""
    network = trainer.start(ImageEncoder(images.shape[1]))
    data, generator = trainer.tensor(images), trainer.generator
    n_steps = int(np.clip(EPOCHS * len(data) // BATCH_SIZE, MIN_STEPS, MAX_STEPS))

    @torch.no_grad()
    def embed_all() -> Floats:
        network.eval()
        embedding = torch.cat([normalize(network(block)) for block in data.split(512)])
        network.train()
        return embedding.cpu().numpy()

    def pairs() -> Iterator[Tensor]:
        for step, rows in enumerate(trainer.batches(len(data), BATCH_SIZE)):
            if step in (0, n_steps // 2):
                points = embed_all() if step else edges
                partners = trainer.tensor(find_neighbours(points, PARTNERS, trainer.rng).rows)
            rank, chance = torch.rand(2, len(rows), generator=generator, device=trainer.device)
            others = partners[rows, (rank * partners.shape[1]).long()]
            yield torch.cat([rows, torch.where(chance < OWN_PAIRS, rows, others)])

    def terms(rows: Tensor) -> dict[str, Tensor]:
        views = distort(data[rows], generator, rotation=12, zoom=0.12, shear=0.15, shift=0.06)
        first, second = network(relight(views, generator)).chunk(2)
        return {"contrast": info_nce(first, second, TEMPERATURE)}

    update = Update(list(network.parameters()), terms, Adam(0.005, (0.9, 0.99), schedule=one_cycle))
    trainer.train([update], pairs(), n_steps, "Learning image features")
    return network.eval().cpu()
