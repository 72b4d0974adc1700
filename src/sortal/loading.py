"""From a model file back to its estimator, or from a folder back to its index."""

import dataclasses
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from sortal import storage
from sortal.codes import folders
from sortal.codes.compact import Compressor
from sortal.codes.hasher import Hasher
from sortal.codes.index import Index
from sortal.encoders.photos import PhotoEncoder, Pixels
from sortal.encoders.pretrained import Pretrained
from sortal.encoders.sentences import SentenceEncoder
from sortal.estimator import Model
from sortal.generators.elastic import ElasticInfoGAN
from sortal.generators.fields import Fields
from sortal.generators.gan import GAN
from sortal.generators.infogan import InfoGAN
from sortal.generators.intensities import Intensities
from sortal.generators.latents import Latents
from sortal.generators.vae import VAE
from sortal.generators.warping import Warp
from sortal.graph.tree import Tree
from sortal.inputs.categories import Category
from sortal.inputs.items import ArrayReader
from sortal.inputs.projection import Projection, SparseProjection
from sortal.inputs.roles import Column
from sortal.inputs.rows import Cells, RowReader
from sortal.inputs.scaling import ColumnScaling, PixelScaling
from sortal.inputs.tables import Block, TableReader
from sortal.inputs.tfidf import Tfidf
from sortal.kinds.clusterer import Clusterer
from sortal.kinds.images import EdgeComponents, ImageFeatures
from sortal.kinds.imsat import IMSAT
from sortal.kinds.novelty import Novelty
from sortal.labels.bases import Bumps, Destinations, FixedBasis, LearnedBasis, Powers
from sortal.labels.classifier import FewLabelClassifier
from sortal.labels.posterior import Posterior
from sortal.labels.regressor import FewLabelRegressor
from sortal.labels.semisupervised import Lens, SemiSupervisedGAN
from sortal.nn.generative import Decoder, Recogniser
from sortal.nn.networks import Coder, Head, ImageEncoder, Perceptron
from sortal.plans.abstractions import Binary, Continuous, OneHot
from sortal.plans.causal import CausalInfoGAN
from sortal.plans.chart import Chart
from sortal.plans.critic import PairCritic
from sortal.plans.extents import Extent, Footprint
from sortal.plans.imagination import Imagination
from sortal.plans.pairs import Pairs
from sortal.plans.planner import Planner
from sortal.plans.roadmap import Roadmap
from sortal.sequences.arrays import StepReader
from sortal.sequences.clocks import Clock
from sortal.sequences.films import FilmReader
from sortal.sequences.tables import LogReader
from sortal.states.forms import Frames, Measures
from sortal.states.levels import Levels
from sortal.states.networks import Dynamics
from sortal.states.tdvae import TDVAE
from sortal.states.world import World
from sortal.types import State

Wanted = TypeVar("Wanted", bound=Model)

# Files name these classes and their fields. Renaming one needs a new format and a migration.
ESTIMATORS: dict[str, type[Model]] = {
    kind.__name__: kind
    for kind in (
        CausalInfoGAN,
        Clusterer,
        ElasticInfoGAN,
        FewLabelClassifier,
        FewLabelRegressor,
        GAN,
        Hasher,
        IMSAT,
        InfoGAN,
        Planner,
        SemiSupervisedGAN,
        TDVAE,
        VAE,
    )
}
PARTS = [
    ArrayReader,
    Binary,
    Block,
    Bumps,
    Category,
    Cells,
    Chart,
    Clock,
    Coder,
    Column,
    ColumnScaling,
    Compressor,
    Continuous,
    Decoder,
    Destinations,
    Dynamics,
    EdgeComponents,
    Extent,
    Fields,
    FilmReader,
    FixedBasis,
    Footprint,
    Frames,
    Head,
    ImageEncoder,
    ImageFeatures,
    Imagination,
    Intensities,
    Latents,
    LearnedBasis,
    Lens,
    Levels,
    LogReader,
    Measures,
    Novelty,
    OneHot,
    PairCritic,
    Pairs,
    Perceptron,
    PhotoEncoder,
    Pixels,
    PixelScaling,
    Posterior,
    Powers,
    Pretrained,
    Projection,
    Recogniser,
    Roadmap,
    RowReader,
    SentenceEncoder,
    SparseProjection,
    StepReader,
    TableReader,
    Tfidf,
    Tree,
    Warp,
    World,
]


def load(path: str | PathLike[str], *, encoder: str | PathLike[str] | None = None) -> Any:
    """Read a model or an index that `save` wrote. No code in the file is run.

    `encoder` is a folder that holds the model's pretrained encoder, if that has moved or the hub is
    out of reach. Its weights must be the same.
    """

    def move(source: Pretrained) -> Pretrained:
        return dataclasses.replace(source, name=str(Path(str(encoder)).resolve()), revision=None)

    builders: dict[str, Callable[..., object]] = {part.__name__: part for part in PARTS}
    if encoder is not None:
        builders["Pretrained"] = lambda **fields: move(Pretrained(**fields))
    path = Path(path)
    file = folders.find_manifest(path) if path.is_dir() else path
    state = storage.read(file, builders)
    try:
        if "hasher" in state:
            return Index._restore(_rebuild(state["hasher"], file), state, file.parent)
        return _rebuild(state, file)
    except storage.ModelFileError:
        raise
    except FileNotFoundError as error:
        raise storage.ModelFileError(f"The index lacks {error.filename}. Copy it again.") from error
    except storage.DAMAGE as error:
        raise storage.damaged(file) from error


def load_as(path: Path, kind: type[Wanted], lack: str) -> Wanted:
    """Load a model of one `kind`. Of any other, say that it has this `lack`."""
    if not isinstance(model := load(path), kind):
        raise ValueError(f"{path} is a {type(model).__name__}, which {lack}.")
    return model


def _rebuild(state: State, path: Path) -> Any:
    try:
        model = ESTIMATORS[state["estimator"]](**state["arguments"])
        model.__dict__.update(state["fitted"])
    except (KeyError, TypeError) as error:
        raise storage.ModelFileError(
            f"{path} holds a kind of model that this sortal does not know. Try upgrading sortal."
        ) from error
    return model
